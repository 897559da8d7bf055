/* ELF files that no linker here makes, written in memory. */
#include "support/symbol_names.h"

#include "base/alloc.h"
#include "base/file.h"

#include <dwarf.h>
#include <elf.h>
#include <unistd.h>

enum { CODE = SHF_ALLOC | SHF_EXECINSTR, TEXT_OFFSET = 0x1000, TEXT = 0x401000, TEXT_SIZE = 0x1800 };

struct fake_section {
	const char *name;
	uint64_t flags, address, size, alignment;
	const void *bytes; /* Null for NOBITS */
	uint32_t type, link;
};

struct fake_symbol {
	const char *name;
	uint64_t value, size;
	uint8_t type, binding;
	uint16_t section;
};

/* The lists end with a null name. Sections count from 1. */
struct fake_file {
	bool narrow, big_endian;
	uint16_t type, machine;
	const struct fake_section *sections;
	const struct fake_symbol *symbols;
};

static void put(const struct fake_file *file, struct outbuf *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		outbuf_char(out, (char)(value >> 8 * (file->big_endian ? size - 1 - i : i)));
}

/* Puts one value for each letter: b, h and w are 1, 2 and 4 bytes, and a is an address. */
static void put_all(const struct fake_file *file, struct outbuf *out, const char *sizes, const uint64_t *values)
{
	for (; *sizes; sizes++)
		put(file, out, *values++,
		    *sizes == 'b'		  ? 1 :
		    *sizes == 'h'		  ? 2 :
		    *sizes == 'w' || file->narrow ? 4 :
						    8);
}
#define PUT(file, out, sizes, ...) put_all(file, out, sizes, (const uint64_t[]){ __VA_ARGS__ })

static uint64_t add_name(struct outbuf *names, const char *name)
{
	outbuf_write(names, name, strlen(name) + 1);
	return names->size - strlen(name) - 1;
}

static void put_symbols(const struct fake_file *file, struct outbuf *out, struct outbuf *names)
{
	outbuf_fill(out, 0, file->narrow ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym));
	for (const struct fake_symbol *symbol = file->symbols; symbol->name; symbol++) {
		uint64_t name = add_name(names, symbol->name);
		uint64_t info = ELF64_ST_INFO(symbol->binding, symbol->type);
		if (file->narrow)
			PUT(file, out, "waabbh", name, symbol->value, symbol->size, info, 0, symbol->section);
		else
			PUT(file, out, "wbbhaa", name, info, 0, symbol->section, symbol->value, symbol->size);
	}
}

static void put_headers(const struct fake_file *file, struct outbuf *out, uint64_t sections_offset, uint64_t count)
{
	outbuf_string(out, ELFMAG);
	PUT(file, out, "bbb", file->narrow ? ELFCLASS32 : ELFCLASS64, file->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1);
	outbuf_fill(out, 0, EI_NIDENT - out->size);
	uint64_t size = file->narrow ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr);
	PUT(file, out, "hhwaaawhhhhhh", file->type ? file->type : ET_EXEC, file->machine, 1, 0, size, sections_offset,
	    0, size, file->narrow ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr), 1,
	    file->narrow ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr), count, count - 1);
	if (file->narrow)
		PUT(file, out, "waaaaawa", PT_LOAD, TEXT_OFFSET, TEXT, TEXT, TEXT_SIZE, TEXT_SIZE, PF_X, 1);
	else
		PUT(file, out, "wwaaaaaa", PT_LOAD, PF_X, TEXT_OFFSET, TEXT, TEXT, TEXT_SIZE, TEXT_SIZE, 1);
}

static int write_file(const struct fake_file *file)
{
	enum { HEADERS_ROOM = 128 };
	CLEANUP(outbuf_release)
	struct outbuf names = {}, symbols = {}, body = {}, table = {}, whole = {};
	add_name(&names, "");
	put_symbols(file, &symbols, &names);
	VEC(struct fake_section) sections = {};
	VEC_PUSH(&sections, { .name = "" });
	for (const struct fake_section *section = file->sections; section->name; section++)
		VEC_PUSH(&sections, *section);
	VEC_PUSH(&sections, { ".symtab", .size = symbols.size, .bytes = symbols.data, .type = SHT_SYMTAB,
			      .link = sections.count + 1 });
	VEC_PUSH(&sections, { ".strtab", .type = SHT_STRTAB });
	VEC_FOR_EACH (section, &sections) {
		uint64_t name = add_name(&names, section->name);
		if (section->type == SHT_STRTAB) {
			section->bytes = names.data;
			section->size = names.size;
		}
		PUT(file, &table, "wwaaaawwaa", name,
		    section->type  ? section->type :
		    section->bytes ? SHT_PROGBITS :
				     SHT_NOBITS,
		    section->flags, section->address, HEADERS_ROOM + body.size, section->size, section->link, 0,
		    section->alignment, 0);
		if (section->bytes)
			outbuf_write(&body, section->bytes, section->size);
		outbuf_fill(&body, 0, ALIGN_UP(body.size, 8) - body.size);
	}
	put_headers(file, &whole, HEADERS_ROOM + body.size, sections.count);
	outbuf_fill(&whole, 0, HEADERS_ROOM - whole.size);
	outbuf_write(&whole, body.data, body.size);
	outbuf_write(&whole, table.data, table.size);
	VEC_RELEASE(&sections);
	return memory_file(whole.data, whole.size);
}

static const struct fake_section program_sections[] = {
	{ ".text", CODE, TEXT, .size = 0x1000 },
	{ ".fini", CODE, TEXT + 0x1000, .size = 0x800 },
	{ ".comment", .size = 1 },
	{},
};

static const struct fake_symbol program_symbols[] = {
	{ "tail", TEXT + 0xf00, 0, STT_FUNC, STB_LOCAL, 1 },
	{ "_text", TEXT, 0, STT_NOTYPE, STB_GLOBAL, 1 },
	{ "weak_but_longest", TEXT, 0x10, STT_FUNC, STB_WEAK, 1 },
	{ "local_and_longer", TEXT, 0x10, STT_FUNC, STB_LOCAL, 1 },
	{ "__with_underscores", TEXT, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "short", TEXT, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "chosen", TEXT, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "second", TEXT, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "outer", TEXT + 0x100, 0x100, STT_FUNC, STB_GLOBAL, 1 },
	{ "inner", TEXT + 0x120, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "first_label", TEXT + 0x300, 0, STT_NOTYPE, STB_GLOBAL, 1 },
	{ "label", TEXT + 0x300, 0, STT_NOTYPE, STB_LOCAL, 1 },
	{ "$x.1", TEXT + 0x310, 0, STT_NOTYPE, STB_LOCAL, 1 },
	{ "thumb", TEXT + 0x401, 0x10, STT_FUNC, STB_GLOBAL, 1 },
	{ "absolute", TEXT + 0x500, 0x10, STT_FUNC, STB_GLOBAL, SHN_ABS },
	{ "unloaded", TEXT + 0x500, 0x10, STT_FUNC, STB_GLOBAL, 3 },
	{ "_etext", TEXT + 0x1000, 0, STT_NOTYPE, STB_GLOBAL, 1 },
	{},
};

static const struct fake_file program = { .machine = EM_AARCH64,
					  .sections = program_sections,
					  .symbols = program_symbols };

/* The file, as the code file unless `sources` has a mapping. */
struct loaded {
	int fd;
	struct symbols *symbols;
	struct error *err;
};

static struct loaded load(const struct fake_file *file, struct elf_sources sources)
{
	struct loaded loaded = { .fd = write_file(file) };
	sources.path = "fake";
	sources.code_fd = sources.mapping_size ? -1 : loaded.fd;
	sources.debug_fd = sources.mapping_size ? loaded.fd : -1;
	loaded.err = symbols_from_elf(&sources, &loaded.symbols);
	return loaded;
}

static void loaded_release(struct loaded *loaded)
{
	assert_ok(loaded->err);
	symbols_free(loaded->symbols);
	close(loaded->fd);
}

TEST(aliases_and_sizes_follow_perf_in_every_class_and_byte_order)
{
	static const struct {
		uint64_t distance;
		const char *name;
	} expected[] = { { 0, "chosen" },    { 0x10, "?" },  { 0x11f, "outer" }, { 0x120, "inner" },
			 { 0x130, "outer" }, { 0x200, "?" }, { 0x3ff, "label" }, { 0x500, "?" },
			 { 0xfff, "tail" },  { 0x1000, "?" } };
	for (int variant = 0; variant < 4; variant++) {
		struct fake_file file = program;
		file.narrow = variant & 1;
		file.big_endian = variant & 2;
		file.machine = file.narrow ? EM_ARM : EM_AARCH64;
		CLEANUP(loaded_release) struct loaded loaded = load(&file, (struct elf_sources){});
		for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
			assert_name(loaded.symbols, TEXT_OFFSET + expected[i].distance, expected[i].name);
		assert_name(loaded.symbols, TEXT_OFFSET + 0x400, file.narrow ? "thumb" : "label");
		assert_int_equal(symbols_count(loaded.symbols), 6);
		assert_int_equal(symbols_get(loaded.symbols, 1).offset, TEXT_OFFSET + 0x100);
		assert_int_equal(symbols_get(loaded.symbols, 1).address, TEXT + 0x100);
	}
}

TEST(a_vmlinux_is_shifted_by_its_reference_symbol)
{
	struct elf_sources sources = { .reference_symbol = "_text", .reference_address = 0xffffffff9a000000 };
	CLEANUP(loaded_release) struct loaded shifted = load(&program, sources);
	assert_name(shifted.symbols, 0xffffffff9a000100, "outer");
	assert_name(shifted.symbols, TEXT + 0x100, "?");
	CLEANUP(loaded_release)
	struct loaded hidden = load(&program, (struct elf_sources){ .reference_symbol = "_text" });
	assert_name(hidden.symbols, TEXT + 0x100, "outer");
	sources.reference_symbol = "_stext";
	CLEANUP(loaded_release) struct loaded lost = load(&program, sources);
	assert_fails(TAKE(lost.err), "no symbol '_stext'");
}

TEST(a_debug_file_alone_is_placed_by_a_mapping_that_fits)
{
	CLEANUP(loaded_release)
	struct loaded small_pages =
		load(&program, (struct elf_sources){ .mapping_pgoff = 0x7000, .mapping_size = 0x2000 });
	assert_name(small_pages.symbols, 0x7100, "outer");
	CLEANUP(loaded_release)
	struct loaded large_pages = load(&program, (struct elf_sources){ .mapping_size = 0x10000 });
	assert_name(large_pages.symbols, 0x1100, "outer");
	CLEANUP(loaded_release)
	struct loaded part = load(&program, (struct elf_sources){ .mapping_pgoff = 0x2000, .mapping_size = 0x1000 });
	assert_fails(TAKE(part.err), "no segment fits");
}

TEST(a_module_is_laid_out_as_the_kernel_does)
{
	static const char *const facts[] = { "vermagic=6.1.0 SMP mod_unload ", "vermagic=6.1.0 SMP " };
	static const struct fake_symbol symbols[] = {
		{ "hot", 0, 0x11, STT_FUNC, STB_GLOBAL, 1 },
		{ "init", 0, 0x100, STT_FUNC, STB_GLOBAL, 2 },
		{ "table", 0, 0x100, STT_OBJECT, STB_GLOBAL, 3 },
		{ "exit", 0, 0x20, STT_FUNC, STB_GLOBAL, 4 },
		{ "cold", 4, 0x10, STT_FUNC, STB_GLOBAL, 5 },
		{ "late", 0, 0x100, STT_FUNC, STB_GLOBAL, 7 },
		{},
	};
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
		const struct fake_section sections[] = {
			{ ".text", CODE, .size = 0x11, .alignment = 16 },
			{ ".init.text", CODE, .size = 0x100 },
			{ ".rodata", SHF_ALLOC, .size = 0x100 },
			{ ".exit.text", CODE, .size = 0x20, .alignment = 16 },
			{ ".text.unlikely", CODE, .size = 0x14, .alignment = 16 },
			{ ".plt", CODE, .size = 1 },
			{ ".text.late", CODE, .size = 0x100 },
			{ ".modinfo", SHF_ALLOC, .size = strlen(facts[i]) + 1, .bytes = facts[i] },
			{},
		};
		CLEANUP(loaded_release)
		struct loaded module =
			load(&(struct fake_file){ .type = ET_REL, .sections = sections, .symbols = symbols },
			     (struct elf_sources){});
		bool keeps_exit = i == 0;
		assert_name(module.symbols, 0, "hot");
		assert_name(module.symbols, 0x11, "?");
		assert_name(module.symbols, 0x20, keeps_exit ? "exit" : "?");
		assert_name(module.symbols, 0x80, "?");
		struct symbol cold;
		assert_true(symbols_find(module.symbols, keeps_exit ? 0x44 : 0x24, 0, &cold));
		assert_string_equal(cold.name, "cold");
		assert_string_equal(cold.section, ".text.unlikely");
		assert_int_equal(cold.address, 4);
	}
}

/* Puts a unit in which `outer` has `leaf` inlined, followed by a byte in the given form. Returns the frames there. */
static size_t read_tiny_unit(bool big_endian, uint8_t form, uint8_t origin, size_t room)
{
	enum { LEAF = 24 };
	const uint8_t abbreviations[] = {
		1,
		DW_TAG_compile_unit,
		1,
		DW_AT_low_pc,
		DW_FORM_addr,
		DW_AT_high_pc,
		DW_FORM_data4,
		0,
		0,
		2,
		DW_TAG_subprogram,
		0,
		DW_AT_name,
		DW_FORM_string,
		0,
		0,
		3,
		DW_TAG_subprogram,
		1,
		DW_AT_low_pc,
		DW_FORM_addr,
		DW_AT_high_pc,
		DW_FORM_data4,
		0,
		0,
		4,
		DW_TAG_inlined_subroutine,
		0,
		DW_AT_abstract_origin,
		DW_FORM_ref1,
		DW_AT_low_pc,
		DW_FORM_addr,
		DW_AT_high_pc,
		DW_FORM_data4,
		DW_AT_call_column,
		form,
		0,
		0,
		0,
	};
	struct fake_file file = program;
	file.big_endian = big_endian;
	CLEANUP(outbuf_release) struct outbuf info = {};
	PUT(&file, &info, "whwbbaw", 56, 4, 0, 8, 1, TEXT, 0x1000);
	PUT(&file, &info, "bbbbbb", 2, 'l', 'e', 'a', 'f', 0);
	PUT(&file, &info, "baw", 3, TEXT + 0x100, 0x100);
	PUT(&file, &info, "bbawbbb", 4, origin ? origin : LEAF, TEXT + 0x110, 4, 1, 0, 0);
	file.sections = (const struct fake_section[]){
		program_sections[0],
		{ ".debug_abbrev", .size = sizeof(abbreviations), .bytes = abbreviations },
		{ ".debug_info", .size = info.size, .bytes = info.data },
		{},
	};
	CLEANUP(loaded_release) struct loaded loaded = load(&file, (struct elf_sources){});
	struct source_frame frames[2];
	size_t count = symbols_source_frames(loaded.symbols, TEXT_OFFSET + 0x113, 0, SOURCE_LINES, frames, room);
	if (count == 2)
		assert_string_equal(frames[0].function, "leaf");
	assert_name(loaded.symbols, TEXT_OFFSET + 0x113, "outer");
	return count;
}

TEST(debug_info_that_cannot_be_read_leaves_the_symbols)
{
	enum { UNKNOWN_FORM = 0x7f, THE_CALL_ITSELF = 43 };
	assert_int_equal(read_tiny_unit(false, DW_FORM_data1, 0, 2), 2);
	assert_int_equal(read_tiny_unit(true, DW_FORM_data1, 0, 2), 2);
	assert_int_equal(read_tiny_unit(false, DW_FORM_data1, 0, 1), 1);
	assert_int_equal(read_tiny_unit(false, DW_FORM_data1, THE_CALL_ITSELF, 2), 1);
	assert_int_equal(read_tiny_unit(false, UNKNOWN_FORM, 0, 2), 0);
}

/* Returns how many of some offsets have a name. */
static size_t look_around(int fd, uint64_t *seed)
{
	enum { LOOKUPS = 200, CODE_SPAN = 0x10000, MAX_FRAMES = 8 };
	CLEANUP(symbols_freep) struct symbols *symbols = nullptr;
	CLEANUP(error_freep)
	struct error *err =
		symbols_from_elf(&(struct elf_sources){ .code_fd = fd, .debug_fd = -1, .path = "damaged" }, &symbols);
	size_t named = 0;
	for (size_t i = 0; !err && i < LOOKUPS; i++) {
		uint64_t offset = symbols_count(symbols) ?
					  symbols_get(symbols, random_next(seed) % symbols_count(symbols)).offset :
					  random_next(seed) % CODE_SPAN;
		named += strcmp(name_at_time(symbols, offset, 0), "?") != 0;
		struct source_frame frames[MAX_FRAMES];
		assert_in_range(symbols_source_frames(symbols, offset, 0, SOURCE_LINES, frames, MAX_FRAMES), 0,
				MAX_FRAMES);
	}
	return named;
}

TEST(damage_anywhere_in_a_real_program_is_survived)
{
	enum { ROUNDS = 40, FLIPS = 300 };
	CLEANUP(outbuf_release) struct outbuf original = {};
	assert_ok(file_read_all("/proc/self/exe", &original));
	uint64_t seed = 1;
	size_t named = 0;
	for (size_t round = 0; round < ROUNDS; round++) {
		CLEANUP(freep) char *bytes = xmemdup(original.data, original.size);
		for (size_t i = 0; i < FLIPS; i++)
			bytes[random_next(&seed) % original.size] = (char)random_next(&seed);
		CLEANUP(fd_closep) int fd = memory_file(bytes, original.size);
		named += look_around(fd, &seed);
	}
	assert_true(named > ROUNDS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aliases_and_sizes_follow_perf_in_every_class_and_byte_order),
		cmocka_unit_test(a_vmlinux_is_shifted_by_its_reference_symbol),
		cmocka_unit_test(a_debug_file_alone_is_placed_by_a_mapping_that_fits),
		cmocka_unit_test(a_module_is_laid_out_as_the_kernel_does),
		cmocka_unit_test(debug_info_that_cannot_be_read_leaves_the_symbols),
		cmocka_unit_test(damage_anywhere_in_a_real_program_is_survived),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
