/*
 * Linkers differ in the order, size and sections of their stubs, but each stub jumps through a slot of the GOT and
 * that slot's relocation names the function. So the stubs are decoded, not counted.
 */
#include "plt.h"

#include "base/table.h"
#include "base/text.h"

#include <endian.h>

enum { MAX_NAME = 4096, MAX_STUBS = 1 << 20 };

struct stub {
	uint64_t address, size, slot;
	uint64_t offset; /* in the file */
	bool named;
	const char *function; /* once it is named; null if the slot's function has no name */
};

struct stub_list {
	struct stub *items;
	size_t count, capacity;
};

bool section_is_plt(const struct elf_section *section)
{
	return section->placed && (section->header.sh_flags & SHF_EXECINSTR) &&
	       (text_equal(section->name, ".plt") || starts_with(section->name, ".plt.") ||
		text_equal(section->name, ".iplt"));
}

static bool take_prefix(struct cursor *code, const char *bytes, size_t operand_size)
{
	size_t size = strlen(bytes);
	if (cursor_left(code) < size + operand_size || memcmp(code->pos, bytes, size) != 0)
		return false;
	cursor_bytes(code, size);
	return true;
}

static void skip_instruction(struct cursor *code, const char *opcode, size_t operand_size)
{
	if (take_prefix(code, opcode, operand_size))
		cursor_bytes(code, operand_size);
}

static uint64_t section_address(const struct elf_file *object, const char *name)
{
	const struct elf_section *section = elf_file_section(object, name);
	return section ? section->header.sh_addr : 0;
}

/* The slot that the x86 stub at the cursor jumps through, or 0. `got` is what %ebx holds in 32-bit code. */
static uint64_t x86_slot(const struct elf_file *object, struct cursor code, uint64_t address, uint64_t got)
{
	const uint8_t *start = code.pos;
	skip_instruction(&code, "\xf3\x0f\x1e", 1); /* endbr */
	skip_instruction(&code, "\x41\xbb", sizeof(uint32_t)); /* mold: mov $index, %r11d */
	skip_instruction(&code, "\xb9", sizeof(uint32_t)); /* mold: mov $index, %ecx */
	skip_instruction(&code, "\xf2", 0); /* bnd */
	if (object->header.e_machine == EM_386 && take_prefix(&code, "\xff\xa3", sizeof(uint32_t)))
		return (uint32_t)(got + cursor_u32(&code));
	if (!take_prefix(&code, "\xff\x25", sizeof(uint32_t)))
		return 0;
	uint32_t operand = cursor_u32(&code);
	if (object->header.e_machine == EM_386)
		return operand;
	return address + (uint64_t)(code.pos - start) + (uint64_t)(int32_t)operand;
}

/* A stub has 16 bytes, or 8 when it is only the jump and its padding. */
static uint64_t x86_stub_size(struct cursor code)
{
	enum { SHORT_SIZE = 8, LONG_SIZE = 16, JUMP_SIZE = 6 };
	if (cursor_left(&code) < LONG_SIZE)
		return cursor_left(&code);
	if (take_prefix(&code, "\xf2\xff", JUMP_SIZE - 1))
		return SHORT_SIZE;
	if (!take_prefix(&code, "\xff", JUMP_SIZE - 1))
		return LONG_SIZE;
	cursor_bytes(&code, JUMP_SIZE - 1);
	return take_prefix(&code, "\x66\x90", 0) || take_prefix(&code, "\xcc\xcc\xff", 0) ? SHORT_SIZE : LONG_SIZE;
}

static void find_x86_stubs(const struct elf_file *object, const struct elf_section *section, uint64_t got,
			   struct stub_list *stubs)
{
	uint64_t address = section->header.sh_addr;
	for (struct cursor code = elf_file_bytes(object, section); cursor_left(&code) && stubs->count < MAX_STUBS;) {
		struct stub stub = { .address = address,
				     .size = x86_stub_size(code),
				     .slot = x86_slot(object, code, address, got) };
		if (stub.slot)
			VEC_PUSH(stubs, stub);
		cursor_bytes(&code, stub.size);
		address += stub.size;
	}
}

/* A stub is [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; ...; br x17, and reaches to the next one. */
static void find_aarch64_stubs(const struct elf_file *object, const struct elf_section *section,
			       struct stub_list *stubs)
{
	static const uint32_t adrp_mask = 0x9f00001f, adrp_x16 = 0x90000010, load_mask = 0xffc003ff,
			      load_x17 = 0xf9400211, bti_c = 0xd503245f, header_store = 0xa9bf7bf0;
	enum {
		WORD = 4,
		PAGE_BITS = 12,
		PAGE_LOW_SHIFT = 29,
		PAGE_HIGH_SHIFT = 5,
		PAGE_HIGH_BITS = 19,
		LOAD_SHIFT = 10
	};
	struct cursor code = elf_file_bytes(object, section);
	size_t first = stubs->count;
	for (size_t at = 0; at + 2 * WORD <= cursor_left(&code) && stubs->count < MAX_STUBS; at += WORD) {
		uint32_t adrp = le32toh(load_u32(code.pos + at));
		uint32_t load = le32toh(load_u32(code.pos + at + WORD));
		uint32_t before = at ? le32toh(load_u32(code.pos + at - WORD)) : 0;
		if ((adrp & adrp_mask) != adrp_x16 || (load & load_mask) != load_x17 || before == header_store)
			continue;
		int64_t high = adrp >> PAGE_HIGH_SHIFT & ((1 << PAGE_HIGH_BITS) - 1);
		high -= high >> (PAGE_HIGH_BITS - 1) << PAGE_HIGH_BITS;
		uint64_t address = section->header.sh_addr + at;
		uint64_t page = (address >> PAGE_BITS) + (uint64_t)(high * 4) + (adrp >> PAGE_LOW_SHIFT & 3);
		struct stub stub = { .address = address - (before == bti_c ? WORD : 0) };
		stub.slot = (page << PAGE_BITS) + ((load & ~load_mask) >> LOAD_SHIFT) * sizeof(uint64_t);
		stub.size = section->header.sh_addr + section->header.sh_size - stub.address;
		if (stubs->count > first)
			stubs->items[stubs->count - 1].size -= stub.size;
		VEC_PUSH(stubs, stub);
	}
}

static bool is_indirect(uint16_t machine, uint32_t type)
{
	return type == (machine == EM_X86_64 ? R_X86_64_IRELATIVE :
			machine == EM_386    ? R_386_IRELATIVE :
					       R_AARCH64_IRELATIVE);
}

static const char *resolver_name(const struct elf_file *object, struct symtab *functions,
				 const struct relocation *relocation)
{
	struct cursor slot = elf_file_bytes_at(object, relocation->offset);
	uint64_t address = relocation->has_addend ? relocation->addend : elf_file_word(object, &slot);
	const struct symtab_entry *resolver = symtab_find(functions, address);
	return resolver && resolver->address == address && resolver->indirect ? resolver->name : nullptr;
}

/* Returns whether it is the first relocation to name a stub. */
static bool name_stub(const struct elf_file *object, struct symtab *functions, const struct symbol_section *symbols,
		      const struct relocation *relocation, struct stub *stub)
{
	bool has_symbol = relocation->symbol && relocation->symbol < symbols->count;
	if (stub->named || !(has_symbol || is_indirect(object->header.e_machine, relocation->type)))
		return false;
	GElf_Sym symbol = has_symbol ? symbol_section_get(symbols, relocation->symbol) : (GElf_Sym){};
	stub->named = true;
	stub->function =
		has_symbol ? symbol_section_name(symbols, &symbol) : resolver_name(object, functions, relocation);
	return true;
}

/* From the end, since linkers put the relative relocations first, and a large library has a million of those. */
static void name_stubs(const struct elf_file *object, struct symtab *functions, struct stub_list *stubs)
{
	CLEANUP(u64_map_release) struct u64_map by_slot = {};
	for (size_t i = 0; i < stubs->count; i++)
		u64_map_ensure(&by_slot, stubs->items[i].slot, i);
	size_t unnamed = by_slot.entries.count;
	size_t unread = object->size; /* sections could overlap */
	for (size_t index = object->sections.count; unnamed && index--;) {
		const struct elf_section *section = &object->sections.items[index];
		struct cursor all = elf_file_bytes(object, section);
		if (!section->placed || !section_has_relocations(section) || cursor_left(&all) > unread)
			continue;
		unread -= cursor_left(&all);
		struct symbol_section symbols =
			elf_file_symbols(object, elf_file_section_numbered(object, section->header.sh_link));
		size_t size = elf_file_relocation_size(object, section);
		for (size_t entry = cursor_left(&all) / size; unnamed && entry--;) {
			struct cursor cursor = all;
			cursor_bytes(&cursor, entry * size);
			struct relocation relocation;
			elf_file_next_relocation(object, section, &cursor, &relocation);
			const uint64_t *number = u64_map_find(&by_slot, relocation.offset);
			if (number && stubs->items)
				unnamed -= name_stub(object, functions, &symbols, &relocation, &stubs->items[*number]);
		}
	}
}

static void add_entry(struct symtab *table, uint64_t address, uint64_t size, const char *name)
{
	VEC_PUSH(&table->entries, { .address = address, .name = name, .size = (uint32_t)size, .binding = 'g' });
}

/* As in perf, the code that binds a function at its first call is ".plt". */
static void add_binder(const struct elf_file *object, const struct stub_list *stubs, struct symtab *table)
{
	const struct elf_section *section = elf_file_section(object, ".plt");
	uint64_t size = section ? section->header.sh_size : 0;
	VEC_FOR_EACH (stub, stubs)
		if (section)
			size = MIN(size, stub->address - section->header.sh_addr);
	if (size)
		add_entry(table, section->header.sh_addr, size, section->name);
}

/* Returns how many of them have no relocation. */
static size_t find_stubs(const struct elf_file *object, struct symtab *functions, const char *got_name,
			 struct stub_list *stubs)
{
	enum { MAX_SECTIONS = 8 };
	uint64_t got = section_address(object, got_name);
	size_t sections = 0;
	VEC_FOR_EACH (section, &object->sections) {
		if (!section_is_plt(section) || ++sections > MAX_SECTIONS)
			continue;
		size_t first = stubs->count;
		if (object->header.e_machine == EM_AARCH64)
			find_aarch64_stubs(object, section, stubs);
		else
			find_x86_stubs(object, section, got, stubs);
		for (size_t i = first; i < stubs->count; i++)
			stubs->items[i].offset =
				stubs->items[i].address - section->header.sh_addr + section->header.sh_offset;
	}
	name_stubs(object, functions, stubs);
	size_t unnamed = 0;
	VEC_FOR_EACH (stub, stubs)
		unnamed += !stub->named;
	return unnamed;
}

void plt_add_symbols(const struct elf_file *object, struct symtab *functions, struct arena *names, struct symtab *table)
{
	uint16_t machine = object->header.e_machine;
	if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
		return;
	/* In 32-bit code %ebx points at .got.plt, or at .got from some linkers. The right one fits the relocations. */
	struct stub_list stubs = {};
	size_t unnamed = find_stubs(object, functions, ".got.plt", &stubs);
	if (unnamed && machine == EM_386) {
		struct stub_list others = {};
		bool better = find_stubs(object, functions, ".got", &others) < unnamed;
		VEC_RELEASE(better ? &stubs : &others);
		stubs = better ? others : stubs;
	}
	add_binder(object, &stubs, table);
	VEC_FOR_EACH (stub, &stubs) {
		if (stub->function && *stub->function)
			add_entry(table, stub->address, stub->size,
				  arena_printf(names, "%.*s@plt", MAX_NAME, stub->function));
		else if (stub->named)
			add_entry(table, stub->address, stub->size,
				  arena_printf(names, "offset_%#jx@plt", (uintmax_t)stub->offset));
	}
	VEC_RELEASE(&stubs);
}
