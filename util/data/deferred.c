#include "deferred.h"

#include "data/sample.h"
#include "format.h"

/* Past this, waiting samples are given out without user frames. It counts the frames they may yet get. */
enum { MAX_WAITING_BYTES = 256 << 20, MAX_JOINED_FRAMES = 1024 };

enum { DEFERRAL_WORDS = 2 }; /* the marker and the cookie */

struct user_frames {
	const uint8_t *addresses;
	size_t count;
};

static size_t waiting_cost(const struct record *record)
{
	return record->size + MAX_JOINED_FRAMES * sizeof(uint64_t);
}

static void forget_samples(struct joiner *joiner, struct waiting_thread *thread)
{
	VEC_FOR_EACH (record, &thread->samples) {
		joiner->waiting_bytes -= waiting_cost(record);
		free((void *)record->bytes);
	}
	thread->samples.count = 0;
}

static void forget_threads(struct joiner *joiner)
{
	VEC_FOR_EACH (thread, &joiner->threads) {
		forget_samples(joiner, thread);
		VEC_RELEASE(&thread->samples);
	}
	VEC_RELEASE(&joiner->threads);
	u64_map_release(&joiner->thread_of_tid);
	joiner->thread_of_tid = (struct u64_map){};
}

void joiner_release(struct joiner *joiner)
{
	forget_threads(joiner);
	VEC_RELEASE(&joiner->output);
	arena_release(&joiner->output_bytes);
}

/* A copy of a sample with `frames` in place of the deferral that ends its chain. */
static struct record join(struct joiner *joiner, const struct event *event, struct record record,
			  struct user_frames frames)
{
	struct sample sample;
	sample_parse(event, &record, &sample);
	size_t chain_offset = (size_t)(sample.chain - record.bytes), kept = sample.chain_length - DEFERRAL_WORDS;
	size_t head_size = chain_offset + kept * sizeof(uint64_t);
	size_t tail_size = record.size - head_size - DEFERRAL_WORDS * sizeof(uint64_t);
	size_t room = (RECORD_MAX_SIZE - head_size - tail_size) / sizeof(uint64_t);
	size_t added = frames.count ? MIN(MIN(frames.count, MAX_JOINED_FRAMES) + 1, room) : 0;
	size_t size = head_size + added * sizeof(uint64_t) + tail_size;

	uint8_t *bytes = arena_alloc(&joiner->output_bytes, size);
	memcpy(bytes, record.bytes, head_size);
	if (added) {
		store_u64(bytes + head_size, PERF_CONTEXT_USER);
		memcpy(bytes + head_size + sizeof(uint64_t), frames.addresses, (added - 1) * sizeof(uint64_t));
	}
	memcpy(bytes + size - tail_size, record.bytes + record.size - tail_size, tail_size);
	store_u64(bytes + chain_offset - sizeof(uint64_t), kept + added);
	store_u16(bytes + offsetof(struct perf_event_header, size), (uint16_t)size);
	record.bytes = bytes;
	record.size = (uint16_t)size;
	return record;
}

static void give_out(struct joiner *joiner, const struct event_list *events, struct waiting_thread *thread,
		     struct user_frames frames)
{
	VEC_FOR_EACH (record, &thread->samples)
		VEC_PUSH(&joiner->output, join(joiner, &events->items[record->event], *record, frames));
	forget_samples(joiner, thread);
}

static void give_up_waiting(struct joiner *joiner, const struct event_list *events)
{
	VEC_FOR_EACH (thread, &joiner->threads)
		give_out(joiner, events, thread, (struct user_frames){});
	forget_threads(joiner);
}

/* False for a sample that has nothing to wait for. */
static bool hold_back(struct joiner *joiner, const struct event_list *events, const struct record *record)
{
	struct sample sample;
	if (!sample_parse(&events->items[record->event], record, &sample) || sample.chain_length < DEFERRAL_WORDS)
		return false;
	const uint8_t *deferral = sample.chain + (sample.chain_length - DEFERRAL_WORDS) * sizeof(uint64_t);
	if (load_u64(deferral) != CONTEXT_USER_DEFERRED)
		return false;
	uint64_t cookie = load_u64(deferral + sizeof(uint64_t));

	if (joiner->waiting_bytes > MAX_WAITING_BYTES)
		give_up_waiting(joiner, events);
	uint64_t index = *u64_map_ensure(&joiner->thread_of_tid, (uint32_t)sample.tid, joiner->threads.count);
	if (index == joiner->threads.count)
		VEC_PUSH(&joiner->threads, (struct waiting_thread){});
	struct waiting_thread *thread = &joiner->threads.items[index];
	if (thread->cookie != cookie)
		give_out(joiner, events, thread, (struct user_frames){});
	thread->cookie = cookie;
	struct record copy = *record;
	copy.bytes = xmemdup(record->bytes, record->size);
	VEC_PUSH(&thread->samples, copy);
	joiner->waiting_bytes += waiting_cost(record);
	return true;
}

/* For a CALLCHAIN_DEFERRED or EXIT record: its thread's samples have nothing more to wait for. */
static void end_wait(struct joiner *joiner, const struct event_list *events, const struct record *record)
{
	struct sample trailer;
	sample_parse_trailer(&events->items[record->event], record, &trailer);
	int32_t tid = record->type == RECORD_EXIT ? record_task(record).tid : trailer.tid;
	const uint64_t *index = u64_map_find(&joiner->thread_of_tid, (uint32_t)tid);
	if (!index)
		return;
	struct waiting_thread *thread = &joiner->threads.items[*index];
	struct user_frames frames = {};
	struct cursor body = record_body(record);
	if (record->type == RECORD_CALLCHAIN_DEFERRED && cursor_u64(&body) == thread->cookie) {
		uint64_t count = cursor_u64(&body);
		frames.addresses = cursor_array(&body, count, sizeof(uint64_t));
		frames.count = frames.addresses ? count : 0;
	}
	give_out(joiner, events, thread, frames);
}

void joiner_process(struct joiner *joiner, const struct event_list *events, struct record_batch *batch)
{
	joiner->output.count = 0;
	arena_release(&joiner->output_bytes);
	if (!batch->count)
		give_up_waiting(joiner, events);
	for (size_t i = 0; i < batch->count; i++) {
		const struct record *record = &batch->records[i];
		if (record->type == RECORD_SAMPLE && hold_back(joiner, events, record))
			continue;
		/* A marker would promise that nothing as old as the waiting samples is still to come. */
		if (record->type == RECORD_FINISHED_ROUND && joiner->waiting_bytes)
			continue;
		if (record->type == RECORD_CALLCHAIN_DEFERRED || record->type == RECORD_EXIT)
			end_wait(joiner, events, record);
		VEC_PUSH(&joiner->output, *record);
	}
	batch->records = joiner->output.items;
	batch->count = joiner->output.count;
}
