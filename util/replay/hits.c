/* Finds the binaries that samples touch, without making frames. */
#include "walk.h"

static struct binary_hits *mark_binary(struct replay *replay, uint32_t binary)
{
	while (replay->hits.count <= binary)
		VEC_PUSH(&replay->hits, { 0 });
	struct binary_hits *hits = &replay->hits.items[binary];
	hits->hit = true;
	return hits;
}

struct marker {
	struct replay *replay;
	struct mapping recent; /* a caller is usually in the same mapping as its callee */
	struct stack_address recent_miss; /* a chain that has lost its frame pointer often goes round in a circle */
};

static struct binary_hits *mark_mapping(struct marker *marker, const struct mapping *mapping)
{
	/* The kernel's image may span its modules. */
	const struct kernel *kernel = &marker->replay->machine.host;
	if (mapping != &kernel->image || !kernel->others.index)
		marker->recent = *mapping;
	return mark_binary(marker->replay, mapping->binary);
}

static inline void mark_address(void *context, struct stack_address at)
{
	struct marker *marker = context;
	if (LIKELY(mapping_holds(&marker->recent, at.address)))
		return;
	if (at.address == marker->recent_miss.address && at.mode == marker->recent_miss.mode)
		return;
	const struct mapping *mapping = replay_find_code(marker->replay, at.address, at.mode);
	if (mapping)
		mark_mapping(marker, mapping);
	else
		marker->recent_miss = at;
}

void replay_mark_hits(struct replay *replay, const struct replay_sample *sample)
{
	const struct sample *fields = &sample->fields;
	const struct mapping *leaf = replay_find_code(replay, fields->ip, sample_mode(sample));
	struct marker marker = { .replay = replay, .recent_miss.mode = FRAME_HYPERVISOR };
	if (leaf)
		mark_mapping(&marker, leaf)->samples++;
	walk_stack(replay, sample, mark_address, &marker);
	for (size_t i = 0; i < 2 * (size_t)fields->branch_count; i++) {
		uint64_t address = load_u64(fields->branches + i / 2 * BRANCH_ENTRY_SIZE + i % 2 * sizeof(uint64_t));
		mark_address(&marker, (struct stack_address){ address, FRAME_USER, false });
		if (!mapping_holds(&marker.recent, address))
			mark_address(&marker, (struct stack_address){ address, FRAME_KERNEL, false });
	}
}

struct binary_hits replay_hits(const struct replay *replay, uint32_t binary)
{
	return binary < replay->hits.count ? replay->hits.items[binary] : (struct binary_hits){ 0 };
}
