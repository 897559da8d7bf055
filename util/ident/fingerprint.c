#include "ident/fingerprint.h"

#include "base/file.h"
#include "ident/elf_file.h"

#include <endian.h>
#include <errno.h>

#define XXH_STATIC_LINKING_ONLY /* for a state on the stack */
#include <xxhash.h>

enum { CHUNK_SIZE = 128 * 1024 };

struct code_range {
	uint64_t offset, end, address;
};

/* The code sections in file order, and how far the hash has come through them. */
struct code_hasher {
	XXH3_state_t state;
	VEC(struct code_range) ranges;
	size_t next;
};

struct build_id_text hash128_format(struct hash128 hash)
{
	struct build_id bytes = { .size = sizeof(hash) };
	store_u64(bytes.bytes, htobe64(hash.high));
	store_u64(bytes.bytes + sizeof(hash.high), htobe64(hash.low));
	return build_id_format(&bytes);
}

bool hash128_parse(const char *hex, struct hash128 *ret)
{
	struct build_id bytes;
	if (!build_id_parse(hex, &bytes) || bytes.size != sizeof(*ret))
		return false;
	ret->high = be64toh(load_u64(bytes.bytes));
	ret->low = be64toh(load_u64(bytes.bytes + sizeof(ret->high)));
	return true;
}

static struct hash128 digest(const XXH3_state_t *state)
{
	XXH128_hash_t hash = XXH3_128bits_digest(state);
	return (struct hash128){ hash.low64, hash.high64 };
}

/* Takes the code out of the chunk at `offset`, so that the file is read only once. */
static void hash_code(struct code_hasher *code, const uint8_t *chunk, uint64_t offset, uint64_t size)
{
	for (; code->next < code->ranges.count; code->next++) {
		const struct code_range *range = &code->ranges.items[code->next];
		if (range->offset >= offset + size)
			return;
		if (range->offset >= offset) {
			uint64_t address = htole64(range->address);
			XXH3_128bits_update(&code->state, &address, sizeof(address));
		}
		uint64_t first = MAX(range->offset, offset);
		uint64_t end = MIN(range->end, offset + size);
		if (first < end)
			XXH3_128bits_update(&code->state, chunk + (first - offset), end - first);
		if (range->end > end)
			return;
	}
}

/* `code` may be null. */
static struct error *hash_file(int fd, struct code_hasher *code, struct hash128 *ret, uint64_t *size_ret)
{
	CLEANUP(freep) uint8_t *chunk = xmalloc(CHUNK_SIZE);
	XXH3_state_t state;
	XXH3_INITSTATE(&state);
	XXH3_128bits_reset(&state);
	uint64_t offset = 0;
	for (ssize_t got = CHUNK_SIZE; got == CHUNK_SIZE; offset += (uint64_t)got) {
		got = fd_read_at(fd, chunk, CHUNK_SIZE, offset);
		if (got < 0)
			return error_errno(errno, "cannot read it");
		XXH3_128bits_update(&state, chunk, (size_t)got);
		if (code)
			hash_code(code, chunk, offset, (uint64_t)got);
	}
	*ret = digest(&state);
	*size_ret = offset;
	return nullptr;
}

struct error *content_hash_compute(int fd, struct hash128 *ret)
{
	uint64_t size;
	return hash_file(fd, nullptr, ret, &size);
}

struct error *elf_read_build_id(int fd, struct build_id *ret)
{
	CLEANUP(elf_file_release) struct elf_file file = {};
	TRY(elf_file_init(&file, fd));
	*ret = elf_file_build_id(&file);
	return nullptr;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct code_range *a = left;
	const struct code_range *b = right;
	return COMPARE(a->offset, b->offset) ?: COMPARE(a->end, b->end) ?: COMPARE(a->address, b->address);
}

/* Sections that overlap are cut, so that no byte is hashed twice however many headers claim it. */
static void list_code(const struct elf_file *file, struct code_hasher *code)
{
	VEC_FOR_EACH (section, &file->sections) {
		const GElf_Shdr *header = &section->header;
		struct code_range range = { header->sh_offset, header->sh_offset + header->sh_size, header->sh_addr };
		if (elf_section_is_code(section) && header->sh_type == SHT_PROGBITS && range.offset < range.end)
			VEC_PUSH(&code->ranges, range);
	}
	VEC_SORT(&code->ranges, compare_ranges);
	for (size_t i = 1; i < code->ranges.count; i++) {
		struct code_range *range = &code->ranges.items[i];
		range->offset = MAX(range->offset, range[-1].end);
		range->end = MAX(range->end, range->offset);
	}
}

struct error *fingerprint_compute(int fd, struct fingerprint *ret)
{
	CLEANUP(elf_file_release) struct elf_file file = {};
	TRY(elf_file_init(&file, fd));
	*ret = (struct fingerprint){ .id = elf_file_build_id(&file) };

	struct code_hasher code = {};
	XXH3_128bits_reset(&code.state);
	list_code(&file, &code);
	struct error *err = hash_file(fd, &code, &ret->content, &ret->size);
	if (code.ranges.count)
		ret->code = digest(&code.state);
	VEC_RELEASE(&code.ranges);
	return err;
}
