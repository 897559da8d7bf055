#include "tracker.h"

#include "trailer.h"

#include "base/table.h"
#include "ident/mapping.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
	/* A ring with less room than this may have had to drop a record. */
	LARGEST_RECORD = 2 * PATH_MAX,
	/* pid, tid, start, size and pgoff of an MMAP2 */
	PLACE_OFFSET = sizeof(struct perf_event_header),
	PLACE_SIZE = MMAP2_IDENTITY_OFFSET - PLACE_OFFSET,
	FIRST_PRUNING = 1024,
};

constexpr uint64_t TRACKING_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER;

struct tracking_trailer {
	int32_t pid, tid;
	uint64_t time, id;
};

struct queued {
	struct trailer trailer;
	size_t offset, size; /* of its header and body in `queue_bytes`. Offsets rise in the order of arrival */
	struct inode_id inode;
};

/* The kernel writes a mapping's two records one after the other, as a rule the twin's first. */
struct ring_state {
	uint8_t twin_place[PLACE_SIZE];
	struct inode_id twin_inode; /* zero once used */
	size_t unpaired; /* the last record's index in the queue plus 1, if it is an MMAP2 without an inode */
	uint64_t last_time;
};

struct tracking_event {
	int fd;
	uint64_t id;
};

enum role { ROLE_MAIN, ROLE_TWIN, ROLE_DOORBELL };

enum process_state { PROCESS_RUNS, PROCESS_LEADER_EXITED };

struct tracker {
	struct tracker_options options;
	struct ring_list *rings;
	const struct ring_list *doorbells;
	struct ring_state *states;
	VEC(struct tracking_event) events;
	VEC(int) helper_fds; /* of twins and doorbells */
	struct u64_map twin_ids;
	struct u64_map followed; /* pid to enum process_state */
	size_t next_pruning;
	VEC(struct queued) queue;
	struct outbuf queue_bytes, spare_bytes, delivery;
	bool may_have_lost;
	struct tracking_loss loss; /* as LOST records tell it, which count the twin's too */
	uint64_t lost_earlier;
	struct ring_scratch scratch;
};

struct tracker *tracker_new(const struct tracker_options *options, struct rings *rings)
{
	struct tracker *tracker = xcalloc(1, sizeof(*tracker));
	tracker->options = *options;
	tracker->options.attr.sample_type = TRACKING_FIELDS;
	tracker->options.attr.sample_id_all = true;
	tracker->rings = &rings->tracking;
	tracker->doorbells = &rings->doorbells;
	tracker->states = xcalloc(tracker->rings->count, sizeof(*tracker->states));
	tracker->next_pruning = FIRST_PRUNING;
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	VEC_FOR_EACH (event, &tracker->events)
		close(event->fd);
	VEC_FOR_EACH (fd, &tracker->helper_fds)
		close(*fd);
	VEC_RELEASE(&tracker->helper_fds);
	VEC_RELEASE(&tracker->events);
	VEC_RELEASE(&tracker->queue);
	u64_map_release(&tracker->twin_ids);
	u64_map_release(&tracker->followed);
	outbuf_release(&tracker->queue_bytes);
	outbuf_release(&tracker->spare_bytes);
	outbuf_release(&tracker->delivery);
	free(tracker->states);
	free(tracker);
}

static struct error *open_on_ring(struct tracker *tracker, const struct ring *ring, pid_t tid, enum role role)
{
	struct perf_event_attr attr = tracker->options.attr;
	if (role == ROLE_DOORBELL)
		attr.mmap2 = attr.sample_id_all = 0;
	if (role != ROLE_MAIN)
		attr.build_id = attr.comm = attr.comm_exec = attr.task = attr.ksymbol = attr.cgroup = attr.namespaces =
			0;
	struct event_place place = { tid, ring->cpu, NO_GROUP, nullptr };
	int fd = event_open(&attr, place);
	if (fd < 0)
		return errno == ESRCH ? nullptr : event_open_error(errno, nullptr, &attr, place);
	uint64_t id = 0;
	struct error *err = event_connect(fd, ring->fd, &id);
	if (role == ROLE_TWIN)
		u64_map_ensure(&tracker->twin_ids, id, 0);
	if (role == ROLE_MAIN)
		VEC_PUSH(&tracker->events, { fd, id });
	else
		VEC_PUSH(&tracker->helper_fds, fd);
	return err;
}

struct error *tracker_attach(struct tracker *tracker, pid_t tid)
{
	/* The kernel serves the newest event first, so the doorbell rings when both records are there. */
	for (size_t i = 0; i < tracker->rings->count; i++) {
		const struct ring *ring = &tracker->rings->items[i];
		if (tracker->options.rings_doorbell)
			TRY(open_on_ring(tracker, &tracker->doorbells->items[i], tid, ROLE_DOORBELL));
		TRY(open_on_ring(tracker, ring, tid, ROLE_MAIN));
		if (tracker->options.attr.build_id)
			TRY(open_on_ring(tracker, ring, tid, ROLE_TWIN));
	}
	return nullptr;
}

void tracker_follow(struct tracker *tracker, pid_t pid)
{
	*u64_map_ensure(&tracker->followed, (uint64_t)pid, 0) = PROCESS_RUNS;
}

void tracker_followed(const struct tracker *tracker, struct id_list *ret)
{
	VEC_FOR_EACH (entry, &tracker->followed.entries)
		VEC_PUSH(ret, (pid_t)entry->key);
	id_list_sort(ret);
}

/* A process can outlive its first thread, so only asking tells that it is gone. */
static void prune_followed(struct tracker *tracker)
{
	struct u64_map *followed = &tracker->followed;
	if (followed->entries.count < tracker->next_pruning)
		return;
	for (size_t i = followed->entries.count; i-- > 0;) {
		struct u64_entry entry = followed->entries.items[i];
		if (entry.value == PROCESS_LEADER_EXITED && kill((pid_t)entry.key, 0) && errno == ESRCH)
			u64_map_remove(followed, entry.key);
	}
	tracker->next_pruning = MAX(FIRST_PRUNING, 2 * followed->entries.count);
}

/* Keeps `followed` up to date, and tells whether the record is of one of those processes. */
static bool concerns_us(struct tracker *tracker, const struct record *record, pid_t writer)
{
	if (record->type == RECORD_KSYMBOL || record->type == RECORD_CGROUP)
		return true;
	bool is_task = record->type == RECORD_FORK || record->type == RECORD_EXIT;
	struct task_record task = is_task ? record_task(record) : (struct task_record){ .pid = writer };
	/* Every task outside our pid namespace is 0, and one's mappings would misname another's samples. */
	if (task.pid <= 0 || tracker->options.all_tasks)
		return task.pid > 0;
	uint64_t *state = u64_map_find(&tracker->followed, (uint64_t)(record->type == RECORD_FORK ? writer : task.pid));
	bool ours = state || !tracker->options.whole_cpus;
	if (!is_task || task.pid != task.tid)
		return ours;
	if (record->type == RECORD_EXIT && state)
		*state = PROCESS_LEADER_EXITED;
	else if (record->type == RECORD_FORK && ours)
		tracker_follow(tracker, task.pid);
	else if (record->type == RECORD_FORK)
		u64_map_remove(&tracker->followed, (uint64_t)task.pid);
	return ours;
}

static void take_twin(struct tracker *tracker, struct ring_state *state, struct record record)
{
	/* Old kernels set this bit for every listener once one has asked for ids. */
	record.misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct inode_id inode = {};
	if (record.type != RECORD_MMAP2 || !mapping_inode(&record, &inode))
		return;
	struct queued *earlier = state->unpaired ? &tracker->queue.items[state->unpaired - 1] : nullptr;
	const uint8_t *place = record.bytes + PLACE_OFFSET;
	state->unpaired = 0;
	if (earlier && memcmp(tracker->queue_bytes.data + earlier->offset + PLACE_OFFSET, place, PLACE_SIZE) == 0) {
		earlier->inode = inode;
	} else {
		memcpy(state->twin_place, place, PLACE_SIZE);
		state->twin_inode = inode;
	}
}

static void enqueue(struct tracker *tracker, struct ring_state *state, const struct record *record,
		    struct trailer trailer)
{
	struct queued queued = {
		trailer, tracker->queue_bytes.size, record->size - sizeof(struct tracking_trailer), {}
	};
	outbuf_write(&tracker->queue_bytes, record->bytes, queued.size);
	bool is_mapping = record->type == RECORD_MMAP2;
	if (is_mapping && !mapping_inode(record, &queued.inode) &&
	    memcmp(state->twin_place, record->bytes + PLACE_OFFSET, PLACE_SIZE) == 0)
		queued.inode = state->twin_inode;
	state->twin_inode = (struct inode_id){};
	VEC_PUSH(&tracker->queue, queued);
	state->unpaired = is_mapping && !queued.inode.inode ? tracker->queue.count : 0;
}

static void suspect_loss(struct tracker *tracker, uint64_t since)
{
	tracker->loss.since = tracker->may_have_lost ? MIN(tracker->loss.since, since) : since;
	tracker->may_have_lost = true;
}

static void collect_ring(struct tracker *tracker, struct ring *ring, struct ring_state *state)
{
	ring_snapshot(ring);
	if (ring->head == ring->tail)
		return;
	for (uint64_t position = ring->tail; position < ring->head;) {
		struct record record = ring_record(ring, position, &tracker->scratch);
		position += record.size;
		struct tracking_trailer found;
		memcpy(&found, record.bytes + record.size - sizeof(found), sizeof(found));
		if (record.type == RECORD_LOST) {
			if (!(tracker->options.attr.read_format & PERF_FORMAT_LOST))
				suspect_loss(tracker, state->last_time);
			tracker->loss.count += record_lost_count(&record);
			tracker->loss.until = MAX(tracker->loss.until, found.time);
			state->twin_inode = (struct inode_id){};
		} else if (u64_map_find(&tracker->twin_ids, found.id)) {
			take_twin(tracker, state, record);
		} else {
			enqueue(tracker, state, &record,
				(struct trailer){ found.pid, found.tid, ring->cpu, found.time, 0 });
		}
		state->last_time = found.time;
	}
	/* A LOST record comes only with the next record that fits, which may be never. */
	uint64_t old_tail = ring->tail;
	ring_consume(ring);
	if (__atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST) - old_tail + LARGEST_RECORD > ring->size)
		suspect_loss(tracker, state->last_time);
}

static void collect(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->rings->count; i++)
		collect_ring(tracker, &tracker->rings->items[i], &tracker->states[i]);
}

static int compare_queued(const void *a, const void *b)
{
	const struct queued *first = a, *second = b;
	int order = COMPARE(first->trailer.time, second->trailer.time);
	return order ? order : COMPARE(first->offset, second->offset);
}

static void sort_queue(struct tracker *tracker)
{
	VEC_SORT(&tracker->queue, compare_queued);
	for (size_t i = 0; i < tracker->rings->count; i++)
		tracker->states[i].unpaired = 0;
}

void tracker_peek_forks(struct tracker *tracker, void (*visit)(void *context, struct task_record fork), void *context)
{
	collect(tracker);
	sort_queue(tracker);
	VEC_FOR_EACH (queued, &tracker->queue) {
		struct record record = record_at(tracker->queue_bytes.data + queued->offset, queued->trailer.time);
		if (record.type == RECORD_FORK)
			visit(context, record_task(&record));
	}
}

bool tracker_has_just_forked(struct tracker *tracker, pid_t tid, uint64_t start, uint64_t end)
{
	size_t known = tracker->queue.count;
	collect(tracker);
	for (size_t i = known; i < tracker->queue.count; i++) {
		const struct queued *queued = &tracker->queue.items[i];
		struct record record = record_at(tracker->queue_bytes.data + queued->offset, queued->trailer.time);
		if (record.type != RECORD_FORK)
			continue;
		struct task_record fork = record_task(&record);
		if (fork.ptid == tid && fork.time >= start && fork.time < end)
			return true;
	}
	return false;
}

static void deliver(struct tracker *tracker, struct queued *queued, struct capture *capture, const struct event *event)
{
	struct outbuf *bytes = &tracker->delivery;
	bytes->size = 0;
	outbuf_write(bytes, tracker->queue_bytes.data + queued->offset, queued->size);
	queued->trailer.id = event->ids.count ? event->ids.items[0] : 0;
	trailer_append(bytes, 0, event->attr.sample_type, &queued->trailer);
	struct record record = record_at(bytes->data, queued->trailer.time);
	if (concerns_us(tracker, &record, queued->trailer.pid))
		capture_record(capture, &record, queued->inode.inode ? &queued->inode : nullptr, false);
}

bool tracker_deliver(struct tracker *tracker, struct capture *capture, const struct event *first_event)
{
	collect(tracker);
	if (!tracker->queue.count)
		return false;
	uint64_t latest = 0;
	VEC_FOR_EACH (queued, &tracker->queue)
		latest = MAX(latest, queued->trailer.time);
	/* Rings are read in turn, so a record's cause may have reached an earlier ring after we had read that. */
	collect(tracker);
	sort_queue(tracker);

	struct outbuf kept_bytes = tracker->spare_bytes;
	size_t kept = kept_bytes.size = 0;
	VEC_FOR_EACH (queued, &tracker->queue) {
		if (queued->trailer.time <= latest) {
			deliver(tracker, queued, capture, first_event);
			continue;
		}
		outbuf_write(&kept_bytes, tracker->queue_bytes.data + queued->offset, queued->size);
		queued->offset = kept_bytes.size - queued->size;
		tracker->queue.items[kept++] = *queued;
	}
	tracker->queue.count = kept;
	tracker->spare_bytes = tracker->queue_bytes;
	tracker->queue_bytes = kept_bytes;
	if (!kept)
		prune_followed(tracker);
	return true;
}

struct tracking_loss tracker_take_loss(struct tracker *tracker)
{
	if (!tracker->may_have_lost)
		return (struct tracking_loss){};
	struct tracking_loss loss = tracker->loss;
	uint64_t read_format = tracker->options.attr.read_format;
	if (read_format & PERF_FORMAT_LOST) {
		uint64_t total = 0;
		VEC_FOR_EACH (event, &tracker->events)
			total += event_read_lost(event->fd, read_format, event->id);
		loss.count = total - tracker->lost_earlier;
		tracker->lost_earlier = total;
	}
	tracker->loss = (struct tracking_loss){};
	tracker->may_have_lost = false;
	return loss;
}
