#include "module.h"

#include "base/text.h"

/* A kernel that cannot unload modules frees their exit code with their init code. */
static bool module_keeps_exit_code(const struct elf_file *object)
{
	struct cursor facts = elf_file_bytes(object, elf_file_section(object, ".modinfo"));
	while (cursor_left(&facts)) {
		const char *fact = cursor_string(&facts);
		if (starts_with(fact, "vermagic="))
			return strstr(fact, " mod_unload");
	}
	return true;
}

/*
 * The loader puts the sections of lasting code one after another, in the file's order. Init code and data go
 * elsewhere, and nothing is known of what follows a section of stubs, whose size the loader chooses.
 */
void module_place_code(struct elf_file *object, const struct elf_file *code)
{
	bool keeps_exit_code = module_keeps_exit_code(code);
	uint64_t size = 0;
	VEC_FOR_EACH (section, &object->sections) {
		GElf_Shdr *header = &section->header;
		if (!(header->sh_flags & SHF_ALLOC) || !(header->sh_flags & SHF_EXECINSTR) ||
		    starts_with(section->name, ".init") || (!keeps_exit_code && starts_with(section->name, ".exit")))
			continue;
		if (starts_with(section->name, ".plt") || text_equal(section->name, ".stubs") ||
		    text_equal(section->name, ".text.ftrace_trampoline"))
			break;
		size = ALIGN_UP(size, MAX(header->sh_addralign, 1));
		header->sh_addr = MODULE_BASE + size;
		section->placed = true;
		size += header->sh_size;
	}
	elf_file_index_placed(object);
}

/* How many bytes a relocation fills with a plain address or offset; 0 for the other kinds, and -1 for a machine. */
static int absolute_size(uint16_t machine, uint32_t type)
{
	static const struct {
		uint16_t machine;
		uint32_t narrow, wide;
	} kinds[] = {
		{ EM_X86_64, R_X86_64_32, R_X86_64_64 },
		{ EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64 },
		{ EM_386, R_386_32, R_386_32 },
		{ EM_ARM, R_ARM_ABS32, R_ARM_ABS32 },
		{ EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64 },
		{ EM_S390, R_390_32, R_390_64 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].machine != machine)
			continue;
		if (type == kinds[i].narrow)
			return sizeof(uint32_t);
		return type == kinds[i].wide ? sizeof(uint64_t) : 0;
	}
	return -1;
}

static uint64_t relocated_value(const struct elf_file *object, const GElf_Sym *symbol, uint64_t addend)
{
	const struct elf_section *home =
		symbol->st_shndx < object->sections.count ? &object->sections.items[symbol->st_shndx] : nullptr;
	if (!home || ((home->header.sh_flags & SHF_ALLOC) && !home->placed))
		return 0;
	return (home->placed ? home->header.sh_addr : 0) + symbol->st_value + addend;
}

[[gnu::nonnull]] static void apply(const struct elf_file *object, const struct relocation *relocation,
				   const GElf_Sym *symbol, uint8_t *place, int size)
{
	struct cursor stored = { .pos = place, .end = place + size, .swap = object->swap };
	uint64_t addend = relocation->has_addend ? relocation->addend : cursor_u32(&stored);
	uint64_t value = relocated_value(object, symbol, addend);
	if (size == sizeof(uint32_t))
		store_u32(place, object->swap ? __builtin_bswap32((uint32_t)value) : (uint32_t)value);
	else
		store_u64(place, object->swap ? __builtin_bswap64(value) : value);
}

struct error *module_relocate(const struct elf_file *object, const struct elf_section *target, uint8_t *bytes,
			      size_t size)
{
	const struct elf_section *list = nullptr;
	VEC_FOR_EACH (section, &object->sections)
		if (section_has_relocations(section) && section->header.sh_info == target - object->sections.items)
			list = section;
	if (!list)
		return nullptr;
	struct symbol_section symbols =
		elf_file_symbols(object, elf_file_section_numbered(object, list->header.sh_link));
	struct cursor cursor = elf_file_bytes(object, list);
	for (struct relocation relocation; elf_file_next_relocation(object, list, &cursor, &relocation);) {
		int width = absolute_size(object->header.e_machine, relocation.type);
		if (width < 0)
			return error_new(ERROR_UNSUPPORTED, "the relocations of machine %u are unknown",
					 object->header.e_machine);
		if (relocation.symbol >= symbols.count || relocation.offset > size ||
		    (size_t)width > size - relocation.offset)
			return error_new(ERROR_CORRUPT, "a relocation is damaged");
		GElf_Sym symbol = symbol_section_get(&symbols, relocation.symbol);
		if (width)
			apply(object, &relocation, &symbol, bytes + relocation.offset, width);
	}
	return nullptr;
}
