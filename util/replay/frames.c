/* Turns a sample's addresses into numbered frames. */
#include "walk.h"

#include <time.h>

static uint64_t hash_frame(struct frame frame)
{
	uint64_t words[2];
	static_assert(sizeof(words) == sizeof(frame), "a frame has no padding, so it hashes and compares as bytes");
	memcpy(words, &frame, sizeof(words));
	return hash_pair(words[0], words[1]);
}

static uint32_t intern_frame(struct replay *replay, struct frame frame)
{
	uint64_t hash = hash_frame(frame);
	INDEX_TABLE_FOR_EACH (index, &replay->frame_table, hash)
		if (memcmp(&replay->frames.items[index], &frame, sizeof(frame)) == 0)
			return index;
	uint32_t index = (uint32_t)replay->frames.count;
	index_table_add(&replay->frame_table, hash, index);
	VEC_PUSH(&replay->frames, frame);
	return index;
}

static struct frame frame_in(const struct mapping *mapping, struct stack_address at)
{
	return (struct frame){ .offset = mapping ? at.address - mapping->start + mapping->offset : at.address,
			       .binary = mapping ? mapping->binary : NO_INDEX,
			       .mode = at.mode,
			       .is_return_address = at.is_return_address };
}

/* The symbols of JIT code that a jitdump describes, whose frames depend on the time; otherwise null. */
static struct symbols *timed_symbols(struct replay *replay, uint32_t number)
{
	if (number == NO_INDEX || !catalog_identity(replay->catalog, number)->jitdump_path)
		return nullptr;
	struct binary *binary = binaries_get(&replay->binaries, number);
	binary_load(binary);
	return binary->symbols;
}

bool replay_has_jitdump_clock(const struct replay *replay)
{
	const struct perf_event_attr *attr = &replay->recording->events.items[0].attr;
	return attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
}

uint32_t replay_jit_version(struct replay *replay, uint32_t binary, uint64_t address, uint64_t time)
{
	struct symbols *timed = timed_symbols(replay, binary);
	return timed ? symbols_version_at(timed, address, replay_has_jitdump_clock(replay) ? time : 0) : 0;
}

/* A forked child may compile into memory that it inherited, with no mapping record to show it. Its own map tells. */
static uint32_t jit_author(struct replay *replay, struct frame frame, uint64_t time)
{
	if (frame.binary == NO_INDEX || catalog_identity(replay->catalog, frame.binary)->kind != BINARY_JIT)
		return frame.binary;
	uint32_t own = catalog_jit(replay->catalog, replay->process->jit_heir);
	if (own == frame.binary)
		return own;
	struct binary *binary = binaries_get(&replay->binaries, own);
	binary_load(binary);
	uint64_t address = frame.offset - frame.is_return_address;
	struct symbol symbol;
	bool is_own = binary->symbols &&
		      symbols_find(binary->symbols, address, replay_jit_version(replay, own, address, time), &symbol);
	return is_own ? own : frame.binary;
}

/* `slot`, unless it is null, gets the answer when that will keep. */
static uint32_t resolve(struct replay *replay, uint64_t time, struct stack_address at, struct cached_frame *slot,
			uint32_t tag)
{
	const struct mapping *mapping = replay_find_code(replay, at.address, at.mode);
	if (!mapping && at.mode == FRAME_USER)
		mapping = space_find(&replay->process->data, at.address);
	struct frame frame = frame_in(mapping, at);
	if (!mapping && at.is_return_address && replay->merge_unmapped_callers)
		frame.offset = 0;
	if (UNLIKELY(replay->process->jit_heir))
		frame.binary = jit_author(replay, frame, time);
	struct symbols *timed = timed_symbols(replay, frame.binary);
	if (timed)
		frame.version = replay_jit_version(replay, frame.binary, frame.offset - frame.is_return_address, time);
	uint32_t index = intern_frame(replay, frame);
	if (slot && !timed)
		*slot = (struct cached_frame){ at.address, tag, index };
	return index;
}

static inline struct cached_frame *cache_slot(const struct replay *replay, uint64_t address, uint32_t tag)
{
	uint64_t mixed = (address ^ (uint64_t)tag << 24) * 0x9e3779b97f4a7c15;
	return &replay->frame_cache[mixed >> (64 - __builtin_ctz(FRAME_CACHE_SIZE))];
}

static void fetch_frame(struct replay *replay, struct frame coming)
{
	/* The slot that was asked for half the way back has arrived, and tells which frame to ask for. */
	uint32_t *hash = &replay->fetched_hashes[replay->fetch_step++ % (FETCH_DISTANCE / 2)];
	uint32_t frame = index_table_first(&replay->frame_table, *hash);
	if (frame != NO_INDEX)
		prefetch(&replay->frames.items[frame]);
	*hash = (uint32_t)hash_frame(coming);
	index_table_prefetch(&replay->frame_table, *hash);
}

void replay_fetch_ahead(struct replay *replay, const struct record *record)
{
	const struct event *event = &replay->recording->events.items[record->event];
	uint64_t wanted = PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	if (record->type != RECORD_SAMPLE || (event->attr.sample_type & wanted) != wanted)
		return;
	struct sample_start start = sample_parse_start(event, record);
	bool in_user = record_cpumode(record) == PERF_RECORD_MISC_USER;
	const struct thread *thread = in_user ? machine_recent_thread(&replay->machine, start.pid, start.tid) : nullptr;
	if (in_user && !thread)
		return;
	prefetch(cache_slot(replay, start.ip, 2 * (thread ? thread->process->version : replay->machine.host.version)));
	if (replay->frames.count <= FRAME_CACHE_SIZE / 2)
		return;
	const struct mapping *mapping =
		thread ? replay_find_user_code(replay, thread->process, start.ip) : &replay->machine.host.image;
	fetch_frame(replay,
		    frame_in(mapping, (struct stack_address){ start.ip, thread ? FRAME_USER : FRAME_KERNEL, false }));
}

static inline uint32_t cache_tag(const struct replay *replay, struct stack_address at)
{
	return (at.mode == FRAME_USER ? replay->process->version : replay->machine.host.version) * 2 +
	       at.is_return_address;
}

static inline uint32_t frame_of(struct replay *replay, uint64_t time, struct stack_address at)
{
	if (UNLIKELY(at.mode > FRAME_KERNEL))
		return resolve(replay, time, at, nullptr, 0);
	uint32_t tag = cache_tag(replay, at);
	struct cached_frame *slot = cache_slot(replay, at.address, tag);
	if (LIKELY(slot->address == at.address && slot->tag == tag))
		return slot->frame;
	return resolve(replay, time, at, slot, tag);
}

uint32_t replay_leaf(struct replay *replay, const struct replay_sample *sample)
{
	replay->leaves_asked++;
	return frame_of(replay, sample->fields.time,
			(struct stack_address){ sample->fields.ip, sample_mode(sample), false });
}

struct frame replay_locate(struct replay *replay, const struct replay_sample *sample)
{
	struct stack_address at = { sample->fields.ip, sample_mode(sample), false };
	return frame_in(replay_find_code(replay, at.address, at.mode), at);
}

uint32_t replay_frame_at(struct replay *replay, const struct replay_sample *sample, uint64_t address)
{
	struct stack_address at = { .address = address, .mode = FRAME_USER };
	const struct mapping *data = space_find(&replay->process->data, address);
	if (data)
		return intern_frame(replay, frame_in(data, at));
	if (!replay_find_code(replay, address, FRAME_USER) && replay_find_code(replay, address, FRAME_KERNEL))
		at.mode = FRAME_KERNEL;
	return frame_of(replay, sample->fields.time, at);
}

struct stack_builder {
	struct replay *replay;
	uint32_t depth;
	struct missed_frame *next_miss;
};

/* It has no branch on what the cache holds, so the processor reads the slots of a whole stack at once. */
static inline void add_frame(void *context, struct stack_address at)
{
	struct stack_builder *builder = context;
	struct replay *replay = builder->replay;
	uint32_t tag = cache_tag(replay, at);
	const struct cached_frame *slot = cache_slot(replay, at.address, tag);
	replay->stack_addresses.items[builder->depth] = at.address;
	replay->stack.items[builder->depth] = slot->frame;
	*builder->next_miss = (struct missed_frame){ builder->depth++, at.mode, at.is_return_address };
	builder->next_miss += (slot->address != at.address) | (slot->tag != tag) | (at.mode > FRAME_KERNEL);
}

static struct stack_address address_of_miss(const struct replay *replay, const struct missed_frame *miss)
{
	return (struct stack_address){ replay->stack_addresses.items[miss->position], miss->mode,
				       miss->is_return_address };
}

/* Their places in the table, and then the frames there, are asked for together. */
static void fetch_misses(struct replay *replay, const struct missed_frame *misses, size_t count)
{
	uint32_t hashes[FETCH_DISTANCE];
	count = MIN(count, ARRAY_SIZE(hashes));
	for (size_t i = 0; i < count; i++) {
		struct stack_address at = address_of_miss(replay, &misses[i]);
		hashes[i] = (uint32_t)hash_frame(frame_in(replay_find_code(replay, at.address, at.mode), at));
		index_table_prefetch(&replay->frame_table, hashes[i]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t frame = index_table_first(&replay->frame_table, hashes[i]);
		if (frame != NO_INDEX)
			prefetch(&replay->frames.items[frame]);
	}
}

struct stack replay_stack(struct replay *replay, const struct replay_sample *sample)
{
	size_t room = (size_t)sample->fields.chain_length + 1 + MAX_UNWOUND_FRAMES;
	VEC_RESERVE(&replay->stack, room);
	VEC_RESERVE(&replay->stack_addresses, room);
	VEC_RESERVE(&replay->misses, room);
	struct stack_builder builder = { replay, 0, replay->misses.items };
	walk_stack(replay, sample, add_frame, &builder);
	size_t count = (size_t)(builder.next_miss - replay->misses.items);
	if (count > 1 && replay->frames.count > FRAME_CACHE_SIZE / 2)
		fetch_misses(replay, replay->misses.items, count);
	for (const struct missed_frame *miss = replay->misses.items; miss < builder.next_miss; miss++)
		replay->stack.items[miss->position] =
			frame_of(replay, sample->fields.time, address_of_miss(replay, miss));
	return (struct stack){ replay->stack.items, builder.depth };
}

const uint64_t *replay_stack_addresses(const struct replay *replay)
{
	return replay->stack_addresses.items;
}

const struct frame *replay_frame(const struct replay *replay, uint32_t frame)
{
	return &replay->frames.items[frame];
}

uint32_t replay_frame_count(const struct replay *replay)
{
	return (uint32_t)replay->frames.count;
}
