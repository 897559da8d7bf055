#include "backend.h"
#include "debug_info.h"
#include "elf_table.h"
#include "go.h"
#include "layout.h"
#include "module.h"
#include "plt.h"

#include "base/keyed.h"
#include "ident/elf_packed.h"
#include "unwind/unwind.h"

struct listed {
	uint64_t offset;
	const struct symtab_entry *entry;
};

struct listing {
	struct listed *items;
	size_t count, capacity;
};

struct elf_symbols {
	struct symbols symbols;
	struct elf_sources sources;
	struct elf_file code, debug, mini;
	const struct elf_file *primary; /* the code file if there is one */
	struct layout layout;
	struct symtab table;
	struct symtab stubs; /* made on first need */
	bool has_stubs;
	struct unwind_table *frames; /* made on first need */
	struct go_table *go;
	struct debug_info *debug_info;
	struct arena names;
	struct listing listing;
};

/* A symbol without a size ends with its section, or where the unwinding tables show another function. */
static uint64_t sizeless_limit(void *context, uint64_t address)
{
	struct elf_symbols *elf = context;
	const struct elf_section *section = elf_file_section_at(elf->primary, address);
	if (!section)
		return address;
	uint64_t size = section->header.sh_size - (address - section->header.sh_addr);
	if (elf->code.elf && elf->code.header.e_type != ET_REL && (section->header.sh_flags & SHF_EXECINSTR)) {
		if (!elf->frames)
			elf->frames = unwind_table_new(elf->sources.code_fd, nullptr, nullptr);
		uint64_t offset = section->header.sh_offset + (address - section->header.sh_addr);
		size = MIN(size, unwind_table_next_function(elf->frames, offset) - offset);
	}
	return range_end(address, size);
}

static struct symbol make_symbol(const struct elf_symbols *elf, const struct symtab_entry *entry, uint64_t offset)
{
	struct symbol symbol = { entry->name, offset, entry->size, entry->address, nullptr, entry->binding, false };
	const struct elf_section *section =
		elf->primary->header.e_type == ET_REL ? elf_file_section_at(elf->primary, entry->address) : nullptr;
	if (section) {
		symbol.address -= section->header.sh_addr;
		symbol.section = section->name;
	}
	return symbol;
}

static struct symtab *stubs(struct elf_symbols *elf)
{
	if (!elf->has_stubs) {
		plt_add_symbols(elf->primary, &elf->table, &elf->names, &elf->stubs);
		symtab_finish(&elf->stubs);
		elf->has_stubs = true;
	}
	return &elf->stubs;
}

static bool is_in_plt(const struct elf_symbols *elf, uint64_t address)
{
	const struct elf_section *section = elf_file_section_at(elf->primary, address);
	return section && section_is_plt(section);
}

static bool elf_find(struct symbols *symbols, uint64_t offset, [[maybe_unused]] uint32_t version, struct symbol *ret)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	uint64_t address;
	if (!layout_address(&elf->layout, offset, &address))
		return false;
	const struct symtab_entry *entry = is_in_plt(elf, address) ? symtab_find(stubs(elf), address) : nullptr;
	if (!entry)
		entry = symtab_find(&elf->table, address);
	if (entry)
		*ret = make_symbol(elf, entry, offset - (address - entry->address));
	return entry;
}

static void list_entry(struct elf_symbols *elf, const struct symtab *table, const struct symtab_entry *entry,
		       struct listing *listing)
{
	struct listed item = { .entry = entry };
	bool hidden = table == &elf->table && symtab_find(stubs(elf), entry->address);
	if (!hidden && layout_offset(&elf->layout, entry->address, &item.offset))
		VEC_PUSH(listing, item);
}

/* The symbols that have `part` in their names, in order of offset. */
static void list_symbols(struct elf_symbols *elf, const char *part, struct listing *listing)
{
	struct symtab *tables[] = { &elf->table, stubs(elf) };
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		size_t position = 0;
		for (const struct symtab_entry *entry; (entry = symtab_search(tables[i], part, &position));)
			list_entry(elf, tables[i], entry, listing);
	}
	KEYED_SORT(listing);
}

static size_t elf_count(struct symbols *symbols)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	if (!elf->listing.count)
		list_symbols(elf, "", &elf->listing);
	return elf->listing.count;
}

static bool elf_search(struct symbols *symbols, const char *part, struct symbol_list *ret)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	struct listing listing = {};
	list_symbols(elf, part, &listing);
	VEC_FOR_EACH (item, &listing)
		VEC_PUSH(ret, make_symbol(elf, item->entry, item->offset));
	VEC_RELEASE(&listing);
	return true;
}

static struct symbol elf_get(struct symbols *symbols, size_t index)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	elf_count(symbols);
	return make_symbol(elf, elf->listing.items[index].entry, elf->listing.items[index].offset);
}

/* Go's own table comes before its DWARF, which says the same but is compressed. */
static size_t elf_source_frames(struct symbols *symbols, [[maybe_unused]] uint32_t version, struct source_query query)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	if (!layout_address(&elf->layout, query.address, &query.address) || is_in_plt(elf, query.address))
		return 0;
	size_t count = elf->go ? go_table_frames(elf->go, query) : 0;
	return count || !elf->debug_info ? count : debug_info_frames(elf->debug_info, query);
}

static void elf_free(struct symbols *symbols)
{
	struct elf_symbols *elf = (struct elf_symbols *)symbols;
	VEC_RELEASE(&elf->listing);
	debug_info_free(elf->debug_info);
	go_table_free(elf->go);
	unwind_table_free(elf->frames);
	symtab_release(&elf->table);
	symtab_release(&elf->stubs);
	arena_release(&elf->names);
	elf_file_release(&elf->mini);
	layout_release(&elf->layout);
	elf_file_release(&elf->code);
	elf_file_release(&elf->debug);
	free(elf);
}

static const struct symbols_backend backend = {
	.free = elf_free,
	.find = elf_find,
	.count = elf_count,
	.get = elf_get,
	.search = elf_search,
	.source_frames = elf_source_frames,
};

/* MiniDebugInfo: a small ELF file with the functions that .dynsym lacks. */
static struct error *open_mini(struct elf_symbols *elf, const struct elf_section *section)
{
	uint8_t *bytes;
	size_t size;
	TRY(elf_file_unpack_xz(elf->primary, section, &bytes, &size));
	return elf_file_from_memory(&elf->mini, bytes, size, section->name);
}

static const char *add_without_symtab(struct elf_symbols *elf)
{
	if (elf->go) {
		go_table_add_symbols(elf->go, &elf->table);
		return "Go pclntab";
	}
	const struct elf_section *mini = elf_file_section(elf->primary, ".gnu_debugdata");
	if (mini)
		error_warn(
			error_wrap(open_mini(elf, mini), "cannot read the MiniDebugInfo of '%s'", elf->sources.path));
	return elf_table_add(&elf->table, &elf->mini, SHT_SYMTAB) ? "MiniDebugInfo" : ".dynsym only";
}

static struct error *open_files(struct elf_symbols *elf)
{
	const struct elf_sources *sources = &elf->sources;
	elf->primary = sources->code_fd >= 0 ? &elf->code : &elf->debug;
	if (sources->code_fd < 0) {
		TRY(elf_file_map(&elf->debug, sources->debug_fd, sources->path));
	} else {
		TRY(elf_file_map(&elf->code, sources->code_fd, sources->path));
		if (sources->debug_fd >= 0)
			error_warn(error_wrap(elf_file_map(&elf->debug, sources->debug_fd, sources->path),
					      "ignoring a debug file"));
	}
	if (elf->code.header.e_type == ET_REL)
		module_place_code(&elf->code, elf->primary);
	if (elf->debug.header.e_type == ET_REL)
		module_place_code(&elf->debug, elf->primary);
	return nullptr;
}

struct error *symbols_from_elf(const struct elf_sources *sources, struct symbols **ret)
{
	struct elf_symbols *elf = xcalloc(1, sizeof(*elf));
	elf->symbols.backend = &backend;
	elf->sources = *sources;
	elf->sources.path = arena_strdup(&elf->names, sources->path ? sources->path : "");
	elf->table = elf->stubs = (struct symtab){ .sizeless_limit = sizeless_limit, .context = elf };
	CLEANUP(symbols_freep) struct symbols *symbols = &elf->symbols;
	TRY(open_files(elf));

	const struct elf_file *richest = elf_file_section_of_type(&elf->debug, SHT_SYMTAB) ? &elf->debug : elf->primary;
	struct symbol_section full = elf_file_symbols(richest, elf_file_section_of_type(richest, SHT_SYMTAB));
	TRY(layout_init(&elf->layout, &elf->sources, elf->primary, &full));
	elf->go = go_table_new(elf->primary);
	symbols->source = elf_table_add(&elf->table, richest, SHT_SYMTAB) ? ".symtab" : add_without_symtab(elf);
	elf_table_add(&elf->table, elf->primary, SHT_DYNSYM);
	if (!elf->table.entries.count)
		symbols->source = "no symbol table";
	symtab_finish(&elf->table);
	elf->debug_info = debug_info_new(&elf->debug, &elf->sources);
	if (!elf->debug_info)
		elf->debug_info = debug_info_new(&elf->code, &elf->sources);
	*ret = TAKE(symbols);
	return nullptr;
}
