#include "view/caveats.h"

#include "base/log.h"

#include <inttypes.h>

enum {
	MAX_BINARIES_LISTED = 20, /* unless verbose */
	MAX_STACK_COPY = 65528,
};

/* Nearly every binary has a few bytes outside its symbols, so smaller shares go unmentioned. */
constexpr double NOTABLE_PERCENTAGE = 1.0;
/* Even a program with frame pointers spends some time in libraries without. */
constexpr double NOTABLE_BROKEN_PERCENTAGE = 10.0;

struct binary_share {
	uint32_t binary;
	uint64_t samples, unnamed;
	uint32_t unnamed_callers; /* distinct ones, where its list of symbols is known to have holes */
};

struct collector {
	struct replay *replay;
	struct names *names;
	VEC(struct binary_share) binaries;
	uint64_t total, unmapped, reused;
	struct string_list *lines;
};

void sample_shares_release(struct sample_shares *shares)
{
	VEC_RELEASE(&shares->by_frame);
}

static int compare_shares(const void *left, const void *right)
{
	const struct binary_share *a = left;
	const struct binary_share *b = right;
	return a->unnamed != b->unnamed ? COMPARE(b->unnamed, a->unnamed) : COMPARE(a->binary, b->binary);
}

static bool may_lack_names(struct collector *collector, uint32_t binary)
{
	if (!names_needed(collector->names, binary))
		return false;
	enum binary_kind kind = catalog_identity(replay_catalog(collector->replay), binary)->kind;
	const struct symbols *symbols = names_symbols(collector->names, binary);
	return symbols &&
	       (kind == BINARY_JIT || (kind == BINARY_FILE && !text_equal(symbols_source(symbols), ".symtab")));
}

static void count_unnamed_callers(struct collector *collector, const struct sample_shares *shares)
{
	CLEANUP(freep) bool *has_holes = xcalloc(collector->binaries.count, sizeof(*has_holes));
	for (uint32_t binary = 0; binary < collector->binaries.count; binary++)
		has_holes[binary] = may_lack_names(collector, binary);
	for (uint32_t index = 0; index < replay_frame_count(collector->replay); index++) {
		const struct frame *frame = replay_frame(collector->replay, index);
		bool is_leaf = index < shares->by_frame.count && shares->by_frame.items[index];
		if (!is_leaf && frame->binary < collector->binaries.count && has_holes[frame->binary] &&
		    names_symbol(collector->names, index) == NO_INDEX)
			collector->binaries.items[names_representative(collector->names, frame->binary)]
				.unnamed_callers++;
	}
}

static void sum_by_binary(struct collector *collector, const struct sample_shares *shares)
{
	for (uint32_t binary = 0; binary < catalog_count(replay_catalog(collector->replay)); binary++)
		VEC_PUSH(&collector->binaries, { .binary = binary });
	for (uint32_t frame = 0; frame < shares->by_frame.count; frame++) {
		uint64_t samples = shares->by_frame.items[frame];
		uint32_t binary = replay_frame(collector->replay, frame)->binary;
		collector->total += samples;
		if (binary >= collector->binaries.count) {
			collector->unmapped += samples;
		} else if (samples) {
			struct binary_share *share =
				&collector->binaries.items[names_representative(collector->names, binary)];
			share->samples += samples;
			uint32_t function = names_symbol(collector->names, frame);
			if (function == NO_INDEX)
				share->unnamed += samples;
			else if (names_function(collector->names, function)->symbol.reused)
				collector->reused += samples;
		}
	}
	if (replay_has_stacks(collector->replay))
		count_unnamed_callers(collector, shares);
	VEC_SORT(&collector->binaries, compare_shares);
}

/* For a binary that has symbols, but not where the samples fell. */
static char *explain_gaps(struct collector *collector, uint32_t binary)
{
	const struct symbols *symbols = names_symbols(collector->names, binary);
	const struct found *found = names_found(collector->names, binary);
	const struct identity *identity = catalog_identity(replay_catalog(collector->replay), binary);
	enum binary_kind kind = identity->kind;
	if (!symbols)
		return xstrdup("no file backs this memory");
	if (kind == BINARY_JIT && identity->jitdump_path && !replay_has_jitdump_clock(collector->replay))
		return xstrdup("its jitdump names reused addresses only by CLOCK_MONOTONIC; record with -k 1");
	if (kind == BINARY_JIT)
		return xstrdup("the runtime did not list this code");
	if (kind != BINARY_FILE || text_equal(symbols_source(symbols), ".symtab"))
		return xasprintf("no symbol covers them (%s)", symbols_source(symbols));
	if (!found->id.size)
		return xstrdup("it is stripped and has no build id; profile an unstripped build");
	return xasprintf(
		"it is stripped; install its debug package, or add to DEBUGINFOD_URLS a server with build id %s",
		build_id_format(&found->id).text);
}

/* Null when the binary has all the names that matter. */
static char *describe_missing_names(struct collector *collector, const struct binary_share *share)
{
	const char *path = names_binary_path(collector->names, share->binary);
	const char *problem = names_problem(collector->names, share->binary);
	double unnamed = percent_of(share->unnamed, collector->total);
	if (problem && !share->samples)
		return xasprintf("no names for callers in '%s': %s", path, problem);
	if (!problem && unnamed < NOTABLE_PERCENTAGE)
		return nullptr;
	CLEANUP(freep) char *why = problem ? nullptr : explain_gaps(collector, share->binary);
	return xasprintf("no names for %.2f%% of samples in '%s': %s", unnamed, path, problem ? problem : why);
}

/* A stripped program that spends its time in libraries has no unnamed samples, only unnamed callers. */
static void add_caller_caveat(struct collector *collector)
{
	const struct binary_share *worst = nullptr;
	size_t count = 0;
	VEC_FOR_EACH (share, &collector->binaries) {
		if (!share->unnamed_callers || percent_of(share->unnamed, collector->total) >= NOTABLE_PERCENTAGE)
			continue;
		count++;
		if (!worst || share->unnamed_callers > worst->unnamed_callers)
			worst = share;
	}
	if (!worst)
		return;
	CLEANUP(freep) char *others = count > 1 ? xasprintf(" (and in %zu more)", count - 1) : xstrdup("");
	CLEANUP(freep) char *why = explain_gaps(collector, worst->binary);
	VEC_PUSH(collector->lines, xasprintf("no names for some callers in '%s'%s: %s",
					     names_binary_path(collector->names, worst->binary), others, why));
}

static void add_binary_caveats(struct collector *collector)
{
	size_t missing = 0;
	size_t unverified = 0;
	const char *unverified_path = nullptr;
	VEC_FOR_EACH (share, &collector->binaries) {
		if (!names_needed(collector->names, share->binary) ||
		    names_representative(collector->names, share->binary) != share->binary)
			continue;
		if (names_unverified(collector->names, share->binary) && !unverified++)
			unverified_path = names_binary_path(collector->names, share->binary);
		CLEANUP(freep) char *line = describe_missing_names(collector, share);
		if (line && (++missing <= MAX_BINARIES_LISTED || log_level() >= LOG_VERBOSE))
			VEC_PUSH(collector->lines, TAKE(line));
	}
	if (missing > MAX_BINARIES_LISTED && log_level() < LOG_VERBOSE)
		VEC_PUSH(collector->lines,
			 xasprintf("no names in %zu more files: 'idperf buildid-list --explain' lists them",
				   missing - MAX_BINARIES_LISTED));
	if (unverified) {
		CLEANUP(freep) char *others = unverified > 1 ? xasprintf(" and %zu more", unverified - 1) : xstrdup("");
		VEC_PUSH(collector->lines,
			 xasprintf("names from '%s'%s are unverified: the recording cannot prove that this is what ran",
				   unverified_path, others));
	}
}

static void add_recording_caveats(const struct collector *collector)
{
	const struct replay_totals *totals = replay_totals(collector->replay);
	struct string_list *lines = collector->lines;
	if (totals->in_gaps)
		VEC_PUSH(lines,
			 xasprintf(
				 "no user names for %.2f%% of samples: the kernel dropped mapping records at that time",
				 percent_of(totals->in_gaps, totals->samples)));
	else if (percent_of(collector->unmapped, collector->total) >= NOTABLE_PERCENTAGE)
		VEC_PUSH(lines,
			 xasprintf("no names for %.2f%% of samples: the recording has no mapping at their addresses",
				   percent_of(collector->unmapped, collector->total)));
	if (percent_of(collector->reused, collector->total) >= NOTABLE_PERCENTAGE)
		VEC_PUSH(lines,
			 xasprintf("%.2f%% of samples are at addresses that a JIT map gives to several functions: "
				   "a jitdump (node --perf-prof) tells them apart, if recorded with -k 1",
				   percent_of(collector->reused, collector->total)));
	if (totals->lost_records)
		VEC_PUSH(lines, xasprintf("the kernel dropped %" PRIu64
					  " records (%.2f%%): record with a larger -m or a lower -F",
					  totals->lost_records,
					  percent_of(totals->lost_records, totals->lost_records + totals->samples)));
	if (totals->not_unwindable)
		VEC_PUSH(lines,
			 xasprintf("%.1f%% of stacks were not unwound: that takes the registers of x86 or aarch64",
				   percent_of(totals->not_unwindable, totals->unwound)));
	if (!totals->cut_short)
		return;
	CLEANUP(freep)
	char *advice = totals->stack_copy_size >= MAX_STACK_COPY ?
			       xstrdup("that is the most, so build with frame pointers and record with -g") :
			       xasprintf("record with --call-graph dwarf,%" PRIu64,
					 MIN(4 * totals->stack_copy_size, MAX_STACK_COPY));
	VEC_PUSH(lines, xasprintf("%.2f%% of stacks were cut short by the %" PRIu64 " bytes copied: %s",
				  percent_of(totals->cut_short, totals->unwound), totals->stack_copy_size, advice));
}

void caveats_collect(struct replay *replay, struct names *names, const struct sample_shares *shares,
		     struct string_list *ret)
{
	struct collector collector = { .replay = replay, .names = names, .lines = ret };
	sum_by_binary(&collector, shares);
	add_binary_caveats(&collector);
	add_caller_caveat(&collector);
	add_recording_caveats(&collector);
	VEC_RELEASE(&collector.binaries);
}

/* Is the first caller in user space no code at all? */
static bool breaks_at_once(const struct replay *replay, struct stack stack)
{
	/* The kernel's frames come first. */
	uint32_t first = 0;
	for (uint32_t end = stack.depth, middle = 0; first < end; middle = first + (end - first) / 2) {
		if (replay_frame(replay, stack.frames[middle])->mode == FRAME_USER)
			end = middle;
		else
			first = middle + 1;
	}
	return first + 1 < stack.depth && replay_frame(replay, stack.frames[first])->binary != NO_INDEX &&
	       replay_frame(replay, stack.frames[first + 1])->binary == NO_INDEX;
}

void caveats_of_profile(const struct profile *profile, struct string_list *ret)
{
	CLEANUP(sample_shares_release) struct sample_shares shares = {};
	uint64_t total = 0;
	uint64_t broken = 0;
	bool has_callers = profile->has_callers;
	CLEANUP(freep) uint64_t *by_stack = xcalloc(has_callers ? profile->stacks.count : 0, sizeof(*by_stack));
	VEC_FOR_EACH (entry, &profile->entries) {
		sample_shares_add(&shares, entry->leaf, entry->samples);
		total += entry->samples;
		if (has_callers)
			by_stack[entry->stack] += entry->samples;
	}
	for (size_t stack = 0; has_callers && stack < profile->stacks.count; stack++)
		broken += breaks_at_once(profile->replay, profile->stacks.items[stack]) ? by_stack[stack] : 0;
	caveats_collect(profile->replay, profile->names, &shares, ret);
	if (percent_of(broken, total) >= NOTABLE_BROKEN_PERCENTAGE)
		VEC_PUSH(ret, xasprintf("%.2f%% of stacks have false callers, as code without frame pointers gives: "
					"record with --call-graph dwarf, or build with -fno-omit-frame-pointer",
					percent_of(broken, total)));
}

void caveats_print(const struct string_list *caveats)
{
	if (log_level() >= LOG_NORMAL)
		VEC_FOR_EACH (line, caveats)
			log_warning("%s", *line);
}
