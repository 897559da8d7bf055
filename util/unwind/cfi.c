/* Finds the FDE that covers an address. */
#include "cfi.h"

#include <dwarf.h>

/* An entry's program runs once for each address in it that is asked for. The largest real ones are tens of kB. */
constexpr int MAX_FDE_SIZE = 1 << 20;
/* A CIE is read once for each FDE. Real ones are about 30 bytes. */
constexpr int MAX_CIE_SIZE = 512;

constexpr int HEADER_VERSION = 1;
constexpr int ENCODING_FORMAT = 0x0f;
constexpr int ENCODING_BASE = 0x70;

static uint64_t read_number(const struct cfi *cfi, struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cfi->address_size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_signed_leb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

uint64_t cfi_read_pointer(const struct cfi *cfi, const struct region *region, struct cursor *cursor, uint8_t encoding)
{
	uint64_t here = region->address + (uint64_t)(cursor->pos - region->bytes);
	uint64_t value = read_number(cfi, cursor, encoding);
	uint8_t base = encoding & (ENCODING_BASE | DW_EH_PE_indirect);
	if (base == DW_EH_PE_pcrel)
		value += here;
	else if (base != DW_EH_PE_absptr)
		cursor->overrun = true;
	return cfi->address_size == 4 ? (uint32_t)value : value;
}

struct entry {
	struct cursor body; /* after the id */
	bool is_cie;
	uint64_t cie_offset, next_offset;
};

/* False at the end of the section. */
static bool read_entry(const struct cfi *cfi, uint64_t offset, struct entry *ret)
{
	struct cursor cursor = cursor_over(cfi->frames.bytes, cfi->frames.size);
	cursor_bytes(&cursor, offset);
	uint64_t length = cursor_u32(&cursor);
	bool is_64_bit = length == UINT32_MAX;
	if (is_64_bit)
		length = cursor_u64(&cursor);
	const uint8_t *body = cursor_bytes(&cursor, length);
	if (!body || cursor.overrun || !length)
		return false;

	uint64_t id_offset = (uint64_t)(body - cfi->frames.bytes);
	ret->body = cursor_over(body, length);
	ret->next_offset = id_offset + length;
	if (cfi->is_debug_frame) {
		ret->cie_offset = is_64_bit ? cursor_u64(&ret->body) : cursor_u32(&ret->body);
		ret->is_cie = ret->cie_offset == (is_64_bit ? UINT64_MAX : UINT32_MAX);
	} else {
		uint32_t distance = cursor_u32(&ret->body);
		ret->cie_offset = id_offset - distance;
		ret->is_cie = distance == 0;
	}
	return !ret->body.overrun;
}

static bool read_augmentation(const struct cfi *cfi, const char *letters, struct cursor *body, struct cfi_function *ret)
{
	struct cursor data = {};
	if (*letters == 'z') {
		uint64_t size = cursor_uleb(body);
		data = cursor_over(cursor_bytes(body, size), size);
		ret->has_augmentation = true;
		letters++;
	}
	for (; *letters; letters++) {
		if (*letters == 'R')
			ret->pointer_encoding = cursor_u8(&data);
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'P')
			read_number(cfi, &data, cursor_u8(&data));
		else if (*letters == 'S')
			ret->is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G') /* aarch64's second signing key and tagged stack */
			return false;
	}
	return !data.overrun;
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct cfi_function *ret)
{
	struct entry cie;
	if (!read_entry(cfi, offset, &cie) || !cie.is_cie || cursor_left(&cie.body) > MAX_CIE_SIZE)
		return false;
	struct cursor *body = &cie.body;
	uint8_t version = cursor_u8(body);
	const char *augmentation = cursor_string(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4) {
		uint8_t address_size = cursor_u8(body), segment_size = cursor_u8(body);
		if (address_size != cfi->address_size || segment_size)
			return false;
	}
	*ret = (struct cfi_function){ .pointer_encoding = DW_EH_PE_absptr };
	ret->code_alignment = cursor_uleb(body);
	ret->data_alignment = cursor_signed_leb(body);
	ret->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	if (!read_augmentation(cfi, augmentation, body, ret))
		return false;
	ret->initial_program = *body;
	return !body->overrun;
}

static bool read_function(const struct cfi *cfi, const struct entry *fde, struct cfi_function *ret)
{
	if (fde->is_cie || cursor_left(&fde->body) > MAX_FDE_SIZE || !read_cie(cfi, fde->cie_offset, ret))
		return false;
	struct cursor body = fde->body;
	ret->start = cfi_read_pointer(cfi, &cfi->frames, &body, ret->pointer_encoding);
	ret->size = read_number(cfi, &body, ret->pointer_encoding);
	if (ret->has_augmentation)
		cursor_bytes(&body, cursor_uleb(&body));
	ret->program = body;
	return !body.overrun;
}

struct header {
	uint64_t frames_address;
	const uint8_t *table; /* sorted pairs of a function's address and its FDE's, both from the header's */
	uint64_t count;
};

constexpr size_t PAIR_SIZE = 2 * sizeof(int32_t);

static struct header read_header(const struct cfi *cfi)
{
	struct header header = {};
	struct cursor cursor = cursor_over(cfi->header.bytes, cfi->header.size);
	if (cursor_u8(&cursor) != HEADER_VERSION)
		return header;
	uint8_t address_encoding = cursor_u8(&cursor), count_encoding = cursor_u8(&cursor);
	uint8_t table_encoding = cursor_u8(&cursor);
	uint64_t address = cfi_read_pointer(cfi, &cfi->header, &cursor, address_encoding);
	if (cursor.overrun)
		return header;
	header.frames_address = address;
	header.count = read_number(cfi, &cursor, count_encoding);
	if (!cursor.overrun && header.count && table_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		header.table = cursor_array(&cursor, header.count, PAIR_SIZE);
	return header;
}

uint64_t cfi_frames_address(const struct cfi *cfi)
{
	return read_header(cfi).frames_address;
}

static int compare_index_entries(const void *left, const void *right)
{
	const struct cfi_index_entry *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->offset, b->offset);
}

static void build_index(struct cfi *cfi)
{
	struct entry entry;
	struct cfi_function function;
	for (uint64_t offset = 0; read_entry(cfi, offset, &entry); offset = entry.next_offset) {
		/* Linkers leave the entries of discarded functions at address 0. */
		if (read_function(cfi, &entry, &function) && function.start && function.size)
			VEC_PUSH(&cfi->index, (struct cfi_index_entry){ function.start, offset });
	}
	VEC_SORT(&cfi->index, compare_index_entries);
	cfi->indexed = true;
}

static struct cfi_index_entry index_entry(const struct cfi *cfi, const struct header *header, size_t position)
{
	if (!header->table)
		return cfi->index.items[position];
	const uint8_t *pair = header->table + position * PAIR_SIZE;
	uint64_t base = cfi->header.address;
	return (struct cfi_index_entry){
		.start = base + (uint64_t)(int32_t)load_u32(pair),
		.offset = base + (uint64_t)(int32_t)load_u32(pair + sizeof(int32_t)) - cfi->frames.address,
	};
}

/* The two entries around an address; those that do not exist have the offset SIZE_MAX. */
struct neighbours {
	struct cfi_index_entry at_or_below, above;
};

static struct neighbours search(struct cfi *cfi, uint64_t address)
{
	struct header header = read_header(cfi);
	if (!header.table && !cfi->indexed)
		build_index(cfi);
	struct neighbours found = { { 0, SIZE_MAX }, { UINT64_MAX, SIZE_MAX } };
	size_t low = 0, high = header.table ? header.count : cfi->index.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct cfi_index_entry entry = index_entry(cfi, &header, middle);
		if (entry.start <= address) {
			found.at_or_below = entry;
			low = middle + 1;
		} else {
			found.above = entry;
			high = middle;
		}
	}
	return found;
}

uint64_t cfi_next_function(struct cfi *cfi, uint64_t address)
{
	return search(cfi, address).above.start;
}

bool cfi_find_function(struct cfi *cfi, uint64_t address, struct cfi_function *ret)
{
	struct entry fde;
	return read_entry(cfi, search(cfi, address).at_or_below.offset, &fde) && read_function(cfi, &fde, ret) &&
	       address - ret->start < ret->size;
}

void cfi_release(struct cfi *cfi)
{
	VEC_RELEASE(&cfi->index);
}
