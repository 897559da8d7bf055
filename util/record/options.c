#include "record/options.h"

#include "base/log.h"

#include <strings.h>
#include <time.h>
#include <unistd.h>

enum {
	DEFAULT_STACK_SIZE = 8192,
	MAX_STACK_SIZE = 65528, /* a record's size has 16 bits */
	DEFAULT_COMPRESSION_LEVEL = 1,
	MAX_COMPRESSION_LEVEL = 22,
};
constexpr uint64_t MAX_RING_SIZE = UINT64_C(4) << 30;
constexpr uint32_t MAX_DELAY_MS = UINT32_MAX;

static const char *const fixup_modes[] = { [FIXUP_LIVE] = "live", [FIXUP_END] = "end", [FIXUP_OFF] = "off", nullptr };

struct error *call_graph_parse_stack_size(const char *text, struct call_graph *call_graph)
{
	uint64_t size;
	if (!parse_size(text, &size) || !size || size > MAX_STACK_SIZE)
		return error_new(ERROR_USAGE, "'%s' is not a stack size of 1 to %d bytes", text, MAX_STACK_SIZE);
	call_graph->stack_size = ALIGN_UP(size, sizeof(uint64_t));
	return nullptr;
}

struct error *call_graph_parse(const char *text, struct call_graph *call_graph)
{
	static const char *const modes[] = { "none", "fp", "dwarf", "lbr", nullptr };
	CLEANUP(string_list_release) struct string_list parts = {};
	string_list_split(&parts, text);
	int mode = CALL_GRAPH_NONE;
	if (!text_equal(text, "no"))
		TRY(cli_choose(parts.count ? parts.items[0] : "", modes, &mode));
	call_graph->mode = mode;
	if (parts.count < 2)
		return nullptr;
	if (parts.count == 2 && mode == CALL_GRAPH_DWARF)
		return call_graph_parse_stack_size(parts.items[1], call_graph);
	uint64_t depth;
	if (parts.count > 2 || mode != CALL_GRAPH_FP || !parse_u64(parts.items[1], &depth) || depth > UINT16_MAX)
		return error_new(ERROR_USAGE, "'%s' is not supported: use fp[,DEPTH], dwarf[,SIZE] or lbr", text);
	call_graph->max_depth = depth;
	return nullptr;
}

static struct error *configure_call_graph(const struct config *config, const char *key,
					  struct error *(*parse)(const char *, struct call_graph *),
					  struct call_graph *call_graph)
{
	const char *text = nullptr;
	config_get_string(config, key, &text);
	struct error *err = text ? parse(text, call_graph) : nullptr;
	return err ? config_blame(config, key, err) : nullptr;
}

static struct error *configure_build_ids(const struct config *config, struct record_options *options)
{
	enum { CACHE, NO_CACHE, SKIP, MMAP, NO_MMAP };
	static const char *const choices[] = { "cache", "no-cache", "skip", "mmap", "no-mmap", nullptr };
	int choice = CACHE;
	TRY(config_get_choice(config, "record.build-id", choices, &choice));
	options->no_cache = choice == NO_CACHE;
	options->no_id_feature = choice == SKIP;
	options->capture.ids_in_mmap = choice != NO_MMAP;

	int fixup = FIXUP_LIVE;
	TRY(config_get_choice(config, "record.fixup-buildids", fixup_modes, &fixup));
	options->capture.fixup = fixup;

	/* The environment's servers are used only on request: a recording should not wait for the network. */
	const char *urls = nullptr;
	config_get_string(config, "record.debuginfod", &urls);
	options->capture.finder.debuginfod_urls = finder_servers_meant(urls);
	return nullptr;
}

struct error *record_options_init(struct record_options *options, const struct config *config,
				  const struct finder_options *finder)
{
	*options = (struct record_options){
		.sampling = { .call_graph = { .mode = CALL_GRAPH_FP, .stack_size = DEFAULT_STACK_SIZE },
			      .clock_id = CLOCK_MONOTONIC,
			      .inherit = true },
		.capture.finder = *finder,
	};
	struct call_graph *call_graph = &options->sampling.call_graph;
	TRY(configure_call_graph(config, "call-graph.dump-size", call_graph_parse_stack_size, call_graph));
	TRY(configure_call_graph(config, "call-graph.record-mode", call_graph_parse, call_graph));
	TRY(configure_call_graph(config, "record.call-graph", call_graph_parse, call_graph));
	return configure_build_ids(config, options);
}

void record_options_release(struct record_options *options)
{
	VEC_RELEASE(&options->sampling.events);
	VEC_RELEASE(&options->switch_times);
	string_list_release(&options->sampling.cgroups);
	string_list_release(&options->target.pids);
	string_list_release(&options->target.tids);
}

static struct sampling_options *sampling_of(void *target)
{
	return &((struct record_options *)target)->sampling;
}

struct error *record_parse_event(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	VEC_PUSH(&sampling_of(target)->events, argument);
	return nullptr;
}

struct error *record_parse_cgroups(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	/* An empty name keeps an event's place. */
	for (const char *name = argument;; name++) {
		size_t length = strcspn(name, ",");
		VEC_PUSH(&sampling_of(target)->cgroups, xstrndup(name, length));
		name += length;
		if (!*name)
			return nullptr;
	}
}

static struct error *parse_positive(const char *text, uint64_t *ret)
{
	if (!parse_u64(text, ret) || !*ret || *ret > INT64_MAX)
		return error_new(ERROR_USAGE, "'%s' is not a whole number of 1 or more", text);
	return nullptr;
}

struct error *record_parse_frequency(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	if (strcasecmp(argument, "max") != 0)
		return parse_positive(argument, &sampling_of(target)->frequency);
	sampling_of(target)->frequency = FREQUENCY_MAX;
	return nullptr;
}

struct error *record_parse_period(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	return parse_positive(argument, &sampling_of(target)->period);
}

struct error *record_parse_call_graph(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	sampling_of(target)->stacks = true;
	return call_graph_parse(argument, &sampling_of(target)->call_graph);
}

struct error *record_parse_branch_any(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	sampling_of(target)->branch_filter = negated ? 0 : PERF_SAMPLE_BRANCH_ANY;
	return nullptr;
}

struct error *record_parse_branch_filter(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	/* In the order of their bits. */
	static const char *const filters[] = { "u",	   "k",	       "hv",	   "any",	"any_call",  "any_ret",
					       "ind_call", "abort_tx", "in_tx",	   "no_tx",	"cond",	     "stack",
					       "ind_jmp",  "call",     "no_flags", "no_cycles", "save_type", "hw_index",
					       "priv",	   "counter",  nullptr };
	CLEANUP(string_list_release) struct string_list names = {};
	string_list_split(&names, argument);
	uint64_t mask = 0;
	VEC_FOR_EACH (name, &names) {
		int bit;
		TRY(cli_choose(*name, filters, &bit));
		mask |= UINT64_C(1) << bit;
	}
	if (!(mask & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		mask |= PERF_SAMPLE_BRANCH_ANY;
	sampling_of(target)->branch_filter = mask;
	return nullptr;
}

struct error *record_parse_clock(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	static const struct {
		const char *name, *alias;
		int32_t id;
	} clocks[] = {
		{ "monotonic", "mono", CLOCK_MONOTONIC },
		{ "monotonic_raw", "raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", "real", CLOCK_REALTIME },
		{ "boottime", "boot", CLOCK_BOOTTIME },
		{ "tai", "tai", CLOCK_TAI },
	};
	static const char prefix[] = "CLOCK_";
	const char *name = strncasecmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : argument;
	uint64_t number;
	bool is_number = parse_u64(argument, &number);
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (is_number ? number == (uint64_t)clocks[i].id :
				strcasecmp(name, clocks[i].name) == 0 || strcasecmp(name, clocks[i].alias) == 0) {
			sampling_of(target)->clock_id = clocks[i].id;
			return nullptr;
		}
	return error_new(ERROR_USAGE, "'%s' is not one of monotonic, monotonic_raw, realtime, boottime, tai", argument);
}

struct error *record_parse_no_inherit(void *target, [[maybe_unused]] const char *argument, bool negated)
{
	sampling_of(target)->inherit = negated;
	sampling_of(target)->inherit_given = true;
	return nullptr;
}

struct error *record_parse_ring_size(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	uint64_t page_size = (uint64_t)getpagesize();
	uint64_t size;
	bool in_pages = parse_u64(argument, &size);
	if ((!in_pages && !parse_size(argument, &size)) || !size || size > MAX_RING_SIZE / (in_pages ? page_size : 1))
		return error_new(ERROR_USAGE, "'%s' is not a number of pages, or a size such as 8M, of up to %s",
				 argument, format_size(MAX_RING_SIZE).text);
	size *= in_pages ? page_size : 1;
	uint64_t rounded = page_size;
	while (rounded < size)
		rounded *= 2;
	if (rounded != size)
		log_info("rounding mmap pages size to %s (%ju pages)", format_size(rounded).text,
			 (uintmax_t)(rounded / page_size));
	((struct record_options *)target)->ring_size = rounded;
	return nullptr;
}

struct error *record_parse_max_size(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	if (!parse_size(argument, &((struct record_options *)target)->max_size))
		return error_new(ERROR_USAGE, "'%s' is not a size such as 200M", argument);
	return nullptr;
}

struct error *record_parse_compression(void *target, const char *argument, bool negated)
{
	uint64_t level = negated ? 0 : DEFAULT_COMPRESSION_LEVEL;
	if (argument && (!parse_u64(argument, &level) || level > MAX_COMPRESSION_LEVEL))
		return error_new(ERROR_USAGE, "'%s' is not a level from 1 to %d", argument, MAX_COMPRESSION_LEVEL);
	((struct record_options *)target)->compression_level = (int)level;
	return nullptr;
}

static bool add_switch_time(struct record_options *options, const char *text)
{
	uint64_t time;
	size_t count = options->switch_times.count;
	if (!parse_u64(text, &time) || time > MAX_DELAY_MS || (count && time <= options->switch_times.items[count - 1]))
		return false;
	VEC_PUSH(&options->switch_times, time);
	return true;
}

struct error *record_parse_delay(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	struct record_options *options = target;
	options->switch_times.count = 0;
	if (text_equal(argument, "0") || add_switch_time(options, argument))
		return nullptr;
	CLEANUP(string_list_release) struct string_list spans = {};
	string_list_split(&spans, argument);
	bool valid = spans.count > 0;
	VEC_FOR_EACH (span, &spans) {
		char *end = *span;
		const char *start = strsep(&end, "-");
		valid = valid && end && add_switch_time(options, start) && add_switch_time(options, end);
	}
	if (!valid)
		return error_new(ERROR_USAGE,
				 "'%s' is not a number of milliseconds, or rising spans such as 10-20,50-90", argument);
	return nullptr;
}

struct error *record_parse_fixup(void *target, const char *argument, [[maybe_unused]] bool negated)
{
	struct record_options *options = target;
	int mode;
	TRY(cli_choose(argument, fixup_modes, &mode));
	options->capture.fixup = mode;
	options->fixup_given = true;
	return nullptr;
}

struct error *record_parse_owner(void *target, const char *argument, bool negated)
{
	struct record_options *options = target;
	options->for_owner = !negated;
	options->owner = argument;
	return nullptr;
}
