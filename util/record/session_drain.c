#include "session.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

constexpr uint64_t NS_PER_MS = 1'000'000;

enum {
	/* The longest that samples wait in a ring, and so the most that a killed recorder loses. */
	PASS_INTERVAL_MS = 200,
	URGENT_PASS_INTERVAL_MS = 10,
	/* Mappings come in bursts, during which we mute the doorbells and look at intervals instead. */
	BURST_INTERVAL_MS = 1,
	LONG_BURST_MS = 100,
	LONG_BURST_INTERVAL_MS = 3,
	QUIET_LOOKS_ENDING_BURST = 2,
	/* A workload that was told to end may still write its JIT map. */
	WORKLOAD_GRACE_MS = 2000,
	/* Reading /proc again after a loss may take this part of our time. */
	RECOVERY_SHARE = 10,
	/* Above this, compression is too slow to be done ahead of every other task. */
	MOST_URGENT_COMPRESSION = 3,
};

/* The first descriptors that are polled. The sample rings follow, then the tracking rings, then the doorbells. */
enum { POLLED_SIGNALS, POLLED_TASK, POLLED_RINGS };

/* Times are of monotonic_ns(). */
struct drain {
	struct session *session;
	VEC(struct pollfd) polled;
	size_t watched_counter; /* the tasks of those before it are gone */
	size_t switches_made;
	uint64_t start, next_pass, next_recovery;
	uint64_t deadline; /* once the workload has been told to end */
	uint64_t burst_start; /* 0 while the doorbells are on */
	unsigned quiet_looks;
	bool look_again; /* a record may have come just before the doorbells went on */
	bool round_is_open, over;
	struct ring_scratch scratch;
};

struct error *session_watch_signals(struct session *session)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGCHLD);
	struct sigaction hangup;
	if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
		sigaddset(&signals, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &signals, nullptr);
	session->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return session->signal_fd < 0 ? error_errno(errno, "cannot watch for signals") : nullptr;
}

/* Going first when woken is what catches the binaries of processes that live for a millisecond. */
static struct error *raise_priority(const struct record_options *options)
{
	int asked = (int)MIN(options->realtime_priority, INT_MAX);
	if (!asked && options->compression_level > MOST_URGENT_COMPRESSION)
		return nullptr;
	struct sched_param priority = { .sched_priority = asked ? asked : sched_get_priority_min(SCHED_FIFO) };
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority) && asked)
		return error_errno(errno, "cannot run at real-time priority %d", asked);
	return nullptr;
}

static void take_sample(struct session *session, struct record *record)
{
	/* Every event's samples start alike: [IDENTIFIER] IP TID TIME [ADDR] [ID] */
	enum { WORD = sizeof(uint64_t) };
	uint64_t fields = session->events.items[0].attr.sample_type;
	const uint8_t *body = record->bytes + sizeof(struct perf_event_header);
	const uint8_t *time = body + (fields & PERF_SAMPLE_IDENTIFIER ? 3 : 2) * (size_t)WORD;
	record->time = load_u64(time);
	if (session->events.count > 1) {
		const uint8_t *id = fields & PERF_SAMPLE_IDENTIFIER ?
					    body :
					    time + (fields & PERF_SAMPLE_ADDR ? 2 : 1) * (size_t)WORD;
		const uint64_t *event = u64_map_find(&session->event_of_id, load_u64(id));
		record->event = event ? (uint32_t)*event : 0;
	}
	struct session_totals *totals = &session->totals;
	totals->first_sample_time = totals->samples++ ? MIN(totals->first_sample_time, record->time) : record->time;
	totals->last_sample_time = MAX(totals->last_sample_time, record->time);
	capture_sample(session->capture, record);
}

static void drain_samples(struct drain *drain, struct ring *ring)
{
	struct session *session = drain->session;
	uint64_t size = ring->head - ring->tail;
	if (!size)
		return;
	for (uint64_t position = ring->tail; position < ring->head;) {
		struct record record = ring_record(ring, position, &drain->scratch);
		position += record.size;
		if (LIKELY(record.type == RECORD_SAMPLE))
			take_sample(session, &record);
		else if (record.type == RECORD_LOST)
			session->totals.lost_samples += record_lost_count(&record);
	}
	uint64_t offset = ring->tail & (ring->size - 1), before_end = MIN(size, ring->size - offset);
	writer_add_ring_bytes(session->writer, ring->data + offset, before_end);
	if (size > before_end)
		writer_add_ring_bytes(session->writer, ring->data, size - before_end);
	ring_consume(ring);
	drain->round_is_open = true;
}

static void drain_tracking(struct drain *drain)
{
	struct session *session = drain->session;
	bool found = tracker_deliver(session->tracker, session->capture, &session->events.items[0]);
	drain->round_is_open |= found;
	drain->quiet_looks = found ? 0 : drain->quiet_looks + 1;
	if (found && !drain->burst_start) {
		drain->burst_start = monotonic_ns();
		rings_mute_doorbells(&session->rings, true);
	} else if (drain->burst_start && drain->quiet_looks >= QUIET_LOOKS_ENDING_BURST &&
		   session->tracking.rings_doorbell) {
		drain->burst_start = 0;
		rings_mute_doorbells(&session->rings, false);
		drain->look_again = true;
	}
}

/* After lost tracking records, only /proc knows what is mapped. */
static void recover_from_loss(struct drain *drain)
{
	struct session *session = drain->session;
	uint64_t began = monotonic_ns();
	if (began < drain->next_recovery && !drain->over)
		return;
	struct tracking_loss loss = tracker_take_loss(session->tracker);
	if (!loss.count)
		return;
	session->synthesizer.time = MAX(loss.until, clock_now(session->tracking.attr.clockid));
	capture_lost(session->capture, loss.count, loss.since, session->synthesizer.time);
	if (drain->over)
		return;
	CLEANUP(id_list_release) struct id_list processes = {};
	target_processes(&session->target, session->tracker, true, &processes);
	VEC_FOR_EACH (pid, &processes) {
		synthesize_process(&session->synthesizer, *pid);
		if (session->target.kind != TARGET_CPUS)
			tracker_follow(session->tracker, *pid);
	}
	drain->next_recovery = began + (monotonic_ns() - began) * RECOVERY_SHARE;
}

/* The mappings that a sample needs were written before it, so they are read after its ring's head. */
static struct error *pass_over_rings(struct drain *drain)
{
	struct session *session = drain->session;
	VEC_FOR_EACH (ring, &session->rings.samples)
		ring_snapshot(ring);
	drain_tracking(drain);
	synthesize_module_changes(&session->synthesizer, clock_now(session->tracking.attr.clockid));
	VEC_FOR_EACH (ring, &session->rings.samples)
		drain_samples(drain, ring);
	recover_from_loss(drain);

	struct capture_status status = capture_poll(session->capture);
	if (drain->round_is_open && !(status.notes_pending && writer_is_pipe(session->writer))) {
		struct perf_event_header marker = { RECORD_FINISHED_ROUND, 0, sizeof(marker) };
		writer_add(session->writer, &marker);
		drain->round_is_open = false;
	}
	drain->next_pass =
		monotonic_ns() + (status.wants_samples_soon ? URGENT_PASS_INTERVAL_MS : PASS_INTERVAL_MS) * NS_PER_MS;
	return writer_flush(session->writer);
}

/* Stops sampling. The loop goes on for a little while if the workload has yet to end. */
static void stop(struct drain *drain)
{
	struct session *session = drain->session;
	counters_stop(&session->counters);
	drain->switches_made = session->options->switch_times.count;
	drain->polled.items[POLLED_TASK].fd = -1;
	if (drain->deadline || workload_has_ended(&session->workload, false)) {
		drain->over = true;
		return;
	}
	kill(session->workload.pid, SIGTERM);
	session->ended_workload = !session->signal;
	drain->deadline = monotonic_ns() + WORKLOAD_GRACE_MS * NS_PER_MS;
}

static void take_signals(struct drain *drain)
{
	struct session *session = drain->session;
	for (struct signalfd_siginfo info; read(session->signal_fd, &info, sizeof(info)) == sizeof(info);)
		if (info.ssi_signo != SIGCHLD) {
			session->signal = (int)info.ssi_signo;
			stop(drain);
		}
	if (session->workload.program && workload_has_ended(&session->workload, false))
		stop(drain);
}

/* An event hangs up once its thread and all that inherited it are gone. Watching one at a time is enough. */
static void watch_next_task(struct drain *drain)
{
	const struct counters *counters = &drain->session->counters;
	if (++drain->watched_counter < counters->opened.count)
		drain->polled.items[POLLED_TASK].fd = counters->opened.items[drain->watched_counter].fd;
	else
		stop(drain);
}

static uint64_t next_switch_time(const struct drain *drain)
{
	const struct record_options *options = drain->session->options;
	if (drain->switches_made == options->switch_times.count)
		return UINT64_MAX;
	return drain->start + options->switch_times.items[drain->switches_made] * NS_PER_MS;
}

static uint64_t next_look_time(const struct drain *drain, uint64_t now)
{
	if (!drain->burst_start)
		return drain->look_again ? now : UINT64_MAX;
	bool is_long = now - drain->burst_start > LONG_BURST_MS * NS_PER_MS;
	return now + (is_long ? LONG_BURST_INTERVAL_MS : BURST_INTERVAL_MS) * NS_PER_MS;
}

static bool any_readable(const struct pollfd *polled, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (polled[i].revents & POLLIN)
			return true;
	return false;
}

static struct error *wait_and_drain(struct drain *drain)
{
	struct session *session = drain->session;
	struct pollfd *polled = drain->polled.items;
	size_t before_tracking = POLLED_RINGS + session->rings.samples.count;
	uint64_t now = monotonic_ns();
	uint64_t until = MIN(MIN(drain->next_pass, next_switch_time(drain)), next_look_time(drain, now));
	drain->look_again = false;
	int timeout = until > now ? (int)(ALIGN_UP(until - now, NS_PER_MS) / NS_PER_MS) : 0;
	if (poll(polled, drain->polled.count, timeout) < 0)
		return errno == EINTR ? nullptr : error_errno(errno, "cannot wait for samples");

	now = monotonic_ns();
	if (now >= next_switch_time(drain)) {
		bool on = drain->switches_made++ % 2 == 0;
		counters_switch(&session->counters, on);
		log_info("Events %s", on ? "enabled" : "disabled");
	}
	/* The watched event shares a ring's wake-up, and takes it for itself. */
	bool ring_is_filling = any_readable(polled + POLLED_TASK, before_tracking - POLLED_TASK);
	if (polled[POLLED_SIGNALS].revents)
		take_signals(drain);
	if (polled[POLLED_TASK].revents & (POLLHUP | POLLERR) && polled[POLLED_TASK].fd >= 0)
		watch_next_task(drain);
	drain->over |= drain->deadline && now >= drain->deadline;
	if (drain->over)
		return nullptr;
	if (!ring_is_filling && now < drain->next_pass) {
		drain_tracking(drain);
		if (capture_became_urgent(session->capture))
			drain->next_pass = MIN(drain->next_pass, now + URGENT_PASS_INTERVAL_MS * NS_PER_MS);
		return nullptr;
	}
	session->totals.wakeups++;
	return pass_over_rings(drain);
}

static void start(struct drain *drain)
{
	struct session *session = drain->session;
	bool watches_tasks = session->target.kind == TARGET_TASKS;
	VEC_PUSH(&drain->polled, { session->signal_fd, POLLIN, 0 });
	VEC_PUSH(&drain->polled, { watches_tasks ? session->counters.opened.items[0].fd : -1, POLLIN, 0 });
	const struct ring_list *lists[] = { &session->rings.samples, &session->rings.tracking,
					    &session->rings.doorbells };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		VEC_FOR_EACH (ring, lists[i])
			VEC_PUSH(&drain->polled, { ring->fd, POLLIN, 0 });

	take_signals(drain);
	if (drain->over || drain->deadline)
		return;
	if (session->options->switch_times.count)
		log_info("Events disabled");
	else if (session->target.kind != TARGET_WORKLOAD)
		counters_switch(&session->counters, true);
	if (session->workload.program)
		workload_start(&session->workload);
	drain->start = monotonic_ns();
	drain->burst_start = session->tracking.rings_doorbell ? 0 : drain->start;
	drain->next_pass = drain->start + URGENT_PASS_INTERVAL_MS * NS_PER_MS;
}

static void check_size(struct drain *drain)
{
	enum { KB = 1024 };
	struct session *session = drain->session;
	uint64_t limit = session->options->max_size;
	if (!limit || drain->deadline || drain->over || writer_totals(session->writer).written < limit)
		return;
	log_info("[ idperf record: size limit reached (%ju KB), stopping session ]",
		 (uintmax_t)writer_totals(session->writer).written / KB);
	stop(drain);
}

struct error *session_drain(struct session *session)
{
	TRY(raise_priority(session->options));
	CLEANUP(freep) struct drain *drain = xcalloc(1, sizeof(*drain));
	drain->session = session;
	start(drain);
	struct error *err = nullptr;
	while (!drain->over && !err) {
		err = wait_and_drain(drain);
		check_size(drain);
	}
	if (err)
		stop(drain);
	sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){});
	drain->over = true;
	session->totals.wakeups++;
	err = error_first(err, pass_over_rings(drain));
	VEC_RELEASE(&drain->polled);
	return err;
}
