/* Finds the binaries that samples touch, without making frames. */
#include "walk.h"

static struct binary_hits *mark_binary(struct replay *replay, uint32_t binary)
{
	while (replay->hits.count <= binary)
		VEC_PUSH(&replay->hits, {});
	struct binary_hits *hits = &replay->hits.items[binary];
	hits->hit = true;
	return hits;
}

static uint32_t binary_of(const struct mapping *mapping)
{
	return mapping ? mapping->binary : NO_INDEX;
}

/* Most addresses fall in a page that has been seen, be it code or the garbage of a chain without frame pointers. */
static inline uint32_t user_binary_at(struct replay *replay, uint64_t address)
{
	enum { PAGE_SIZE = 4096 };
	const struct process *process = replay->process;
	uint64_t page = address / PAGE_SIZE * PAGE_SIZE;
	struct cached_page *slot = &replay->page_cache[(address / PAGE_SIZE + process->version) % PAGE_CACHE_SIZE];
	if (LIKELY(slot->page == page && slot->version == process->version))
		return slot->binary;
	const struct mapping *next = space_next(&process->code, page);
	bool is_empty = (!next || next->start > page + (PAGE_SIZE - 1)) && !process->code_before_exec.index;
	if (!is_empty && !(next && next->start <= page && next->end - page >= PAGE_SIZE))
		return binary_of(process_find_code(process, address));
	*slot = (struct cached_page){ page, process->version, is_empty ? NO_INDEX : next->binary };
	return slot->binary;
}

static inline uint32_t binary_at(struct replay *replay, struct stack_address at)
{
	if (at.mode == FRAME_USER)
		return user_binary_at(replay, at.address);
	if (at.mode == FRAME_KERNEL)
		return binary_of(kernel_find_code(&replay->machine.host, at.address));
	return binary_of(replay_find_code(replay, at.address, at.mode));
}

struct marker {
	struct replay *replay;
	uint32_t recent; /* a caller is usually in the same binary as its callee */
};

static inline void mark_address(void *context, struct stack_address at)
{
	struct marker *marker = context;
	uint32_t binary = binary_at(marker->replay, at);
	if (binary != marker->recent && binary != NO_INDEX) {
		mark_binary(marker->replay, binary);
		marker->recent = binary;
	}
}

void replay_mark_hits(struct replay *replay, const struct replay_sample *sample)
{
	const struct sample *fields = &sample->fields;
	struct marker marker = { replay,
				 binary_at(replay, (struct stack_address){ fields->ip, sample_mode(sample), false }) };
	if (marker.recent != NO_INDEX)
		mark_binary(replay, marker.recent)->samples++;
	walk_stack(replay, sample, mark_address, &marker);
	for (size_t i = 0; i < 2 * (size_t)fields->branch_count; i++) {
		uint64_t address = load_u64(fields->branches + i / 2 * BRANCH_ENTRY_SIZE + i % 2 * sizeof(uint64_t));
		bool in_user_code = user_binary_at(replay, address) != NO_INDEX;
		mark_address(&marker,
			     (struct stack_address){ address, in_user_code ? FRAME_USER : FRAME_KERNEL, false });
	}
}

struct binary_hits replay_hits(const struct replay *replay, uint32_t binary)
{
	return binary < replay->hits.count ? replay->hits.items[binary] : (struct binary_hits){};
}
