#include "record/record.h"

#include "session.h"

#include "base/file.h"
#include "base/log.h"
#include "cache/directory.h"
#include "cache/usage.h"
#include "rewrite/inject.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS_BASE = 128, NOTABLE_LOSS_DIVISOR = 50, NEGLIGIBLE_LOSS = 4 };
constexpr double MB = 1024.0 * 1024.0;

static void session_release(struct session *session)
{
	synthesizer_release(&session->synthesizer);
	capture_free(session->capture);
	writer_free(session->writer);
	features_release(&session->features);
	u64_map_release(&session->event_of_id);
	event_list_release(&session->events);
	tracker_free(session->tracker);
	counters_release(&session->counters);
	rings_release(&session->rings);
	selection_list_release(&session->selections);
	workload_release(&session->workload);
	target_release(&session->target);
	fd_closep(&session->signal_fd);
	free(session->owners_cache);
	owner_free(session->owner);
}

/* Where the owner's own idperf will look: as their configuration says, or in their home. The caller frees it. */
static char *find_owners_cache(const struct owner *owner)
{
	CLEANUP(freep) char *our_home = getenv("HOME") ? xstrdup(getenv("HOME")) : nullptr;
	struct stat status;
	bool home_is_theirs = our_home && stat(our_home, &status) == 0 && status.st_uid == owner->uid; /* sudo -E */
	const char *home = home_is_theirs ? our_home : owner->home;
	if (!home) {
		log_warning("user %u has no home, so nothing is cached: name a cache with --buildid-dir", owner->uid);
		return nullptr;
	}

	CLEANUP(config_freep) struct config *config = nullptr;
	setenv("HOME", home, true);
	owner_enter(owner);
	error_warn(config_load(&config));
	owner_leave(owner);
	if (our_home)
		setenv("HOME", our_home, true);
	else
		unsetenv("HOME");
	return cache_directory_choose(nullptr, config, home);
}

static struct error *choose_owner_and_cache(struct session *session)
{
	const struct record_options *options = session->options;
	struct capture_options *capture = &session->capture_options;
	*capture = options->capture;
	capture->write_id_feature = !options->no_id_feature;
	capture->write_cache = !options->no_cache && !options->no_id_feature;
	if (options->for_owner)
		TRY(error_wrap(owner_new(options->owner, &session->owner), "option --owner"));
	capture->owner = session->owner;
	if (session->owner && !options->cache_given)
		capture->finder.cache_directory = session->owners_cache = find_owners_cache(session->owner);
	return nullptr;
}

/* `shares_stdout_ret` tells that whatever else is written to standard output would land in the recording. */
static struct error *choose_output(struct session *session, bool *shares_stdout_ret)
{
	const struct record_options *options = session->options;
	struct stat out = {}, named;
	fstat(STDOUT_FILENO, &out);
	session->output = options->output ? options->output : S_ISFIFO(out.st_mode) ? "-" : "perf.data";
	bool is_stdout = text_equal(session->output, "-");
	bool exists = !is_stdout && stat(session->output, &named) == 0;
	*shares_stdout_ret = is_stdout || (exists && !S_ISCHR(named.st_mode) && named.st_dev == out.st_dev &&
					   named.st_ino == out.st_ino);
	if (is_stdout && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE, "will not write a recording to a terminal: redirect it, or name a file");
	if (options->capture.fixup != FIXUP_END || !(is_stdout || (exists && !S_ISREG(named.st_mode))))
		return nullptr;
	if (options->fixup_given)
		return error_new(ERROR_USAGE, "--fixup-buildids=end rewrites a file: for a pipe use live, the default");
	session->capture_options.fixup = FIXUP_LIVE;
	return nullptr;
}

static struct error *repair_finished_file(const struct session *session, struct fault_stats *stats)
{
	struct inject_options options = { .input = { .path = session->output, .force = true },
					  .finder = session->capture_options.finder,
					  .output = session->output,
					  .repair = true };
	struct inject_result result = {};
	owner_enter(session->owner);
	struct error *err = inject_run(&options, &result);
	owner_leave(session->owner);
	stats->fixed += MIN(result.fixed, stats->faults - stats->fixed);
	return error_wrap(err, "cannot repair the build ids");
}

static void tell_faults(const struct session *session, struct fault_stats stats)
{
	if (!stats.faults)
		return;
	log_info("[ idperf record: Failed to parse %ju build ids ]", (uintmax_t)stats.faults);
	if (session->capture_options.fixup == FIXUP_OFF)
		log_info("[ idperf record: Not fixed; 'idperf inject --buildid-mmap2' repairs them ]");
	else
		log_info("[ idperf record: Fixed %ju of %ju build ids ]", (uintmax_t)stats.fixed,
			 (uintmax_t)stats.faults);
}

static void tell_totals(const struct session *session, struct fault_stats stats)
{
	const struct session_totals *totals = &session->totals;
	if (totals->lost_samples)
		log_warning("lost %ju samples (%.2f%%): try a lower -F or a larger -m", (uintmax_t)totals->lost_samples,
			    percent_of(totals->lost_samples, totals->lost_samples + totals->samples));
	if (stats.lost)
		log_warning("lost %ju mapping and task records, so some names are unverified: try a larger -m",
			    (uintmax_t)stats.lost);
	struct writer_totals bytes = writer_totals(session->writer);
	CLEANUP(outbuf_release) struct outbuf details = {};
	if (totals->samples)
		outbuf_printf(&details, " (%ju samples)", (uintmax_t)totals->samples);
	if (bytes.after_compression)
		outbuf_printf(&details, ", compressed (original %.3f MB, ratio is %.3f)",
			      (double)bytes.before_compression / MB,
			      (double)bytes.before_compression / (double)bytes.after_compression);
	log_info("[ idperf record: Woken up %ju times to write data ]", (uintmax_t)totals->wakeups);
	tell_faults(session, stats);
	log_info("[ idperf record: Captured and wrote %.3f MB %s%s ]", (double)bytes.written / MB, session->output,
		 outbuf_text(&details));
}

static void tell_of_large_cache(const struct session *session)
{
	if (!session->capture_options.write_cache || log_level() < LOG_NORMAL)
		return;
	owner_enter(session->owner);
	cache_warn_if_large(session->capture_options.finder.cache_directory);
	owner_leave(session->owner);
}

/* Leaves a readable recording whatever `failure` stopped it, and consumes that. */
static struct error *finish_output(struct session *session, struct error *failure)
{
	struct session_totals *totals = &session->totals;
	uint64_t lost = synthesize_lost_samples(session->writer, &session->counters);
	/* The count has losses that no LOST record could tell, but also a few that have nothing to do with the rings.
	 */
	if (totals->lost_samples || lost > totals->samples / NOTABLE_LOSS_DIVISOR + NEGLIGIBLE_LOSS)
		totals->lost_samples = MAX(totals->lost_samples, lost);
	const uint64_t span[] = { totals->first_sample_time, totals->last_sample_time };
	features_set(&session->features, FEATURE_SAMPLE_TIME, span, sizeof(span));
	struct fault_stats stats = capture_finish(session->capture);
	owner_enter(session->owner);
	failure = error_first(failure, writer_finish(session->writer));
	owner_leave(session->owner);
	TRY(failure);
	TRY(workload_failure(&session->workload));
	if (session->capture_options.fixup == FIXUP_END && stats.faults)
		failure = repair_finished_file(session, &stats);
	tell_of_large_cache(session);
	tell_totals(session, stats);
	return failure;
}

static struct record_ending await_ending(struct session *session)
{
	struct workload *workload = &session->workload;
	if (!workload_has_ended(workload, false)) {
		/* The recording is safe now, so another Ctrl-C may end the wait. */
		sigset_t none;
		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, nullptr);
		workload_has_ended(workload, true);
	}
	int status = workload->wait_status;
	if (!WIFSIGNALED(status))
		return (struct record_ending){ WEXITSTATUS(status), session->signal };
	if (WTERMSIG(status) == SIGTERM && (session->ended_workload || session->signal))
		return (struct record_ending){ 0, session->signal };
	if (!session->signal)
		log_info("%s: %s", workload->program, strsignal(WTERMSIG(status)));
	return (struct record_ending){ 0, WTERMSIG(status) };
}

/* Otherwise the recording could take the place of a closed standard error, and our messages land in it. */
static void occupy_standard_descriptors(void)
{
	int fd;
	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	fd_closep(&fd);
}

static struct error *prepare_workload(struct session *session, bool shares_stdout)
{
	const char *program = session->options->command[0];
	struct error *err = workload_prepare(&session->workload, session->options->command, shares_stdout);
	bool is_mode = text_equal(program, "fp") || text_equal(program, "lbr") || text_equal(program, "dwarf") ||
		       starts_with(program, "dwarf,");
	if (err && is_mode)
		return error_wrap(err, "-g takes no mode, so use --call-graph %s", program);
	return err;
}

struct error *record_run(const struct record_options *options, struct record_ending *ret)
{
	CLEANUP(session_release) struct session session = { .options = options, .signal_fd = -1 };
	*ret = (struct record_ending){};
	bool shares_stdout;
	occupy_standard_descriptors();
	TRY(choose_owner_and_cache(&session));
	TRY(choose_output(&session, &shares_stdout));
	TRY(target_resolve(&session.target, options));
	if (options->command[0])
		TRY(prepare_workload(&session, shares_stdout));
	if (session.target.kind == TARGET_WORKLOAD)
		target_set_workload(&session.target, session.workload.pid);
	TRY(session_open_events(&session));
	if (options->dry_run)
		return nullptr;
	TRY(session_begin_output(&session));
	TRY(finish_output(&session, session_drain(&session)));
	*ret = await_ending(&session);
	return nullptr;
}

int record_end(struct record_ending ending)
{
	if (!ending.signal)
		return ending.status;
	prctl(PR_SET_DUMPABLE, false); /* a core of ours would replace the workload's */
	signal(ending.signal, SIG_DFL);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, ending.signal);
	pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
	raise(ending.signal);
	return SIGNAL_STATUS_BASE + ending.signal;
}
