#include "layout.h"

#include "module.h"

#include "base/text.h"

enum { SMALLEST_PAGE = 1 << 12, LARGEST_PAGE = 1 << 16 };

static void add_piece(struct layout *layout, uint64_t offset, uint64_t address, uint64_t size)
{
	range_map_add(&layout->by_offset, offset, range_end(offset, size), address - offset);
	range_map_add(&layout->by_address, address, range_end(address, size), offset - address);
}

static struct error *place_kernel(struct layout *layout, const struct elf_sources *sources,
				  const struct elf_file *object, const struct symbol_section *symbols)
{
	bool shifted = sources->reference_address && *sources->reference_symbol;
	uint64_t shift = 0;
	for (size_t i = symbols->count; shifted;) {
		if (!i--)
			return error_new(ERROR_NOT_FOUND, "cannot place the kernel: '%s' has no symbol '%s'",
					 sources->path, sources->reference_symbol);
		GElf_Sym symbol = symbol_section_get(symbols, i);
		if (text_equal(symbol_section_name(symbols, &symbol), sources->reference_symbol)) {
			shift = sources->reference_address - symbol.st_value;
			break;
		}
	}
	/* Per-CPU variables have addresses from 0, which are not where they are. */
	VEC_FOR_EACH (range, &object->placed)
		if (range->start)
			add_piece(layout, range->start + shift, range->start, range->end - range->start);
	return nullptr;
}

/* A debug file keeps its segments' addresses and sizes, so the size of the mapping tells which one it is. */
static struct error *place_by_mapping(struct layout *layout, const struct elf_sources *sources,
				      const struct elf_file *object)
{
	GElf_Phdr segment;
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		for (int index = 0; elf_file_next_segment(object, PT_LOAD, &index, &segment);) {
			uint64_t start = segment.p_vaddr / page * page;
			uint64_t size = ALIGN_UP(segment.p_vaddr + segment.p_memsz, page) - start;
			if ((segment.p_flags & PF_X) && (size == sources->mapping_size || !sources->mapping_size)) {
				add_piece(layout, sources->mapping_pgoff, start, size);
				return nullptr;
			}
		}
	}
	/* A loader first maps the whole span of a file with the rights of its first segment, which starts the file. */
	if (elf_file_next_segment(object, PT_LOAD, &(int){}, &segment) && (segment.p_flags & PF_X) &&
	    !segment.p_offset) {
		add_piece(layout, 0, segment.p_vaddr, segment.p_memsz);
		return nullptr;
	}
	return error_new(ERROR_NOT_FOUND,
			 "cannot use the debug file of '%s' without the binary: no segment fits the mapping",
			 sources->path);
}

struct error *layout_init(struct layout *layout, const struct elf_sources *sources, const struct elf_file *object,
			  const struct symbol_section *symbols)
{
	*layout = (struct layout){};
	GElf_Phdr segment;
	if (object->header.e_type == ET_REL)
		add_piece(layout, 0, MODULE_BASE, UINT32_MAX);
	else if (sources->reference_symbol)
		TRY(place_kernel(layout, sources, object, symbols));
	else if (sources->code_fd < 0)
		TRY(place_by_mapping(layout, sources, object));
	else
		for (int index = 0; elf_file_next_segment(object, PT_LOAD, &index, &segment);)
			add_piece(layout, segment.p_offset, segment.p_vaddr, segment.p_filesz);
	range_map_finish(&layout->by_offset, LOWEST_VALUE_WINS);
	range_map_finish(&layout->by_address, LOWEST_VALUE_WINS);
	return nullptr;
}

void layout_release(struct layout *layout)
{
	range_map_release(&layout->by_offset);
	range_map_release(&layout->by_address);
}

static bool translate(const struct range_map *map, uint64_t from, uint64_t *ret)
{
	const struct range *range = range_map_find(map, from);
	if (range)
		*ret = from + range->value;
	return range;
}

bool layout_address(const struct layout *layout, uint64_t offset, uint64_t *ret)
{
	return translate(&layout->by_offset, offset, ret);
}

bool layout_offset(const struct layout *layout, uint64_t address, uint64_t *ret)
{
	return translate(&layout->by_address, address, ret);
}
