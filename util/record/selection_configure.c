#include "selection.h"

#include "base/log.h"
#include "unwind/unwind.h"

#include <elf.h>

enum {
	DEFAULT_FREQUENCY = 4000,
	AARCH64_LINK_REGISTER = 30,
	/* Guesses, in bytes, for sizing the rings. */
	TYPICAL_SAMPLE = 48,
	TYPICAL_CALL_CHAIN = 256,
	TYPICAL_BRANCH_STACK = 768,
};

static struct error *limit_frequency(const struct sampling_options *options, const struct sampling_setting *setting,
				     uint64_t *frequency)
{
	uintmax_t most = setting->max_frequency;
	if (*frequency == FREQUENCY_MAX) {
		log_info("info: Using a maximum frequency rate of %ju Hz", most);
	} else if (*frequency > most) {
		CLEANUP(freep)
		char *problem = xasprintf(
			"%ju Hz is over the limit, as kernel.perf_event_max_sample_rate is %ju (raise it with "
			"'sudo sysctl kernel.perf_event_max_sample_rate=%ju')",
			(uintmax_t)*frequency, most, (uintmax_t)*frequency);
		if (options->strict_frequency)
			return error_new(ERROR_LIMIT, "%s", problem);
		log_warning("%s: sampling at %ju Hz", problem, most);
	}
	*frequency = MIN(*frequency, most);
	return nullptr;
}

static uint64_t chosen_fields(const struct sampling_options *options, const struct sampling_setting *setting)
{
	const struct sample_fields *fields = &options->fields;
	const struct {
		bool chosen;
		uint64_t bits;
	} choices[] = {
		{ true, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME },
		{ fields->cpu || setting->per_cpu, PERF_SAMPLE_CPU },
		{ fields->address, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC },
		{ fields->period, PERF_SAMPLE_PERIOD },
		{ fields->raw, PERF_SAMPLE_RAW | PERF_SAMPLE_CPU },
		{ fields->weight, PERF_SAMPLE_WEIGHT_STRUCT },
		{ fields->identifier, PERF_SAMPLE_IDENTIFIER },
		{ fields->cgroup, PERF_SAMPLE_CGROUP },
		{ fields->physical_address, PERF_SAMPLE_PHYS_ADDR },
		{ fields->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE },
		{ fields->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE },
		{ fields->transaction, PERF_SAMPLE_TRANSACTION },
		{ options->branch_filter != 0, PERF_SAMPLE_BRANCH_STACK },
	};
	uint64_t bits = 0;
	for (size_t i = 0; i < ARRAY_SIZE(choices); i++)
		bits |= choices[i].chosen ? choices[i].bits : 0;
	return bits;
}

static struct call_graph call_graph_of(const struct selection *selection, const struct sampling_options *options)
{
	const struct call_graph *own = &selection->call_graph, *common = &options->call_graph;
	enum call_graph_mode mode = options->stacks ? common->mode : CALL_GRAPH_NONE;
	if (selection->has_call_graph)
		mode = own->mode;
	else if (own->max_depth && mode == CALL_GRAPH_NONE)
		mode = CALL_GRAPH_FP;
	return (struct call_graph){ mode, own->stack_size ? own->stack_size : common->stack_size,
				    own->max_depth ? own->max_depth : common->max_depth };
}

static struct error *configure_stacks(struct selection *selection, const struct sampling_options *options,
				      uint16_t machine)
{
	struct perf_event_attr *attr = &selection->attr;
	struct call_graph call_graph = call_graph_of(selection, options);
	if (call_graph.mode == CALL_GRAPH_NONE)
		return nullptr;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = call_graph.max_depth;
	attr->exclude_callchain_kernel = options->user_callchains;
	attr->exclude_callchain_user = options->kernel_callchains;
	if (call_graph.mode == CALL_GRAPH_DWARF) {
		attr->sample_regs_user = unwind_register_mask(machine);
		if (!attr->sample_regs_user)
			return error_new(ERROR_UNSUPPORTED, "--call-graph dwarf is not supported on this architecture");
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = call_graph.stack_size;
		attr->exclude_callchain_user = true;
	} else if (call_graph.mode == CALL_GRAPH_LBR) {
		if (options->branch_filter || attr->exclude_user)
			return error_new(ERROR_USAGE,
					 "--call-graph lbr needs user space and the branch hardware to "
					 "itself, so it cannot go with -b, -j or an event of the kernel only");
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_HW_INDEX;
	} else if (machine == EM_AARCH64) {
		/* A leaf function's caller is only there. */
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = UINT64_C(1) << AARCH64_LINK_REGISTER;
	}
	return nullptr;
}

/* `frequency` is that of the options, or 0 if they give a period. */
static struct error *configure_rate(struct selection *selection, const struct sampling_options *options,
				    const struct sampling_setting *setting, uint64_t frequency)
{
	struct perf_event_attr *attr = &selection->attr;
	bool keeps_own_period = selection->period || (attr->sample_period && !options->period && !options->frequency);
	if (selection->frequency) {
		frequency = selection->frequency;
		TRY(limit_frequency(options, setting, &frequency));
	}
	attr->freq = frequency && !keeps_own_period;
	if (attr->freq) {
		attr->sample_freq = frequency;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	} else if (selection->period || options->period) {
		attr->sample_period = selection->period ? selection->period : options->period;
	}
	return nullptr;
}

static void configure_flags(struct selection *selection, const struct sampling_options *options,
			    const struct sampling_setting *setting, bool leads)
{
	struct perf_event_attr *attr = &selection->attr;
	attr->size = PERF_ATTR_SIZE_VER7;
	attr->sample_type = chosen_fields(options, setting);
	attr->branch_sample_type = options->branch_filter;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	if (options->thread_counts || options->running_time)
		attr->read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->inherit_stat = options->thread_counts;
	attr->sample_id_all = true;
	attr->use_clockid = true;
	attr->clockid = options->clock_id;
	attr->disabled = leads;
	attr->enable_on_exec = leads && setting->start_on_exec;
	if (!selection->has_inherit)
		attr->inherit = options->inherit && !setting->per_cpu;
	if (options->all_user || options->all_kernel) {
		attr->exclude_kernel = options->all_user;
		attr->exclude_user = options->all_kernel;
	}
}

/* With :S the leader's samples carry the counts of the whole group, and the others take none of their own. */
static void configure_group_reading(struct selection *selection, const struct selection *leader)
{
	struct perf_event_attr *attr = &selection->attr;
	bool follows = leader->reads_group && selection != leader;
	if (follows) {
		attr->sample_type = leader->attr.sample_type;
		attr->freq = false;
		attr->sample_period = 0;
		attr->sample_regs_user = leader->attr.sample_regs_user;
		attr->sample_stack_user = leader->attr.sample_stack_user;
		attr->branch_sample_type = leader->attr.branch_sample_type;
	}
	if (follows || selection->reads_group) {
		attr->sample_type |= PERF_SAMPLE_READ;
		attr->read_format |= leader->member_count ? PERF_FORMAT_GROUP : 0;
	}
}

static struct error *check_options(const struct sampling_options *options)
{
	if (options->period && options->frequency)
		return error_new(ERROR_USAGE, "cannot set a frequency (-F) and a period (-c) at the same time");
	if (options->all_user && options->all_kernel)
		return error_new(ERROR_USAGE, "--all-user and --all-kernel exclude each other");
	return nullptr;
}

static struct error *parse_events(struct selection_list *list, const struct sampling_options *options,
				  const char *pmu_root)
{
	VEC_FOR_EACH (text, &options->events)
		TRY(selection_parse(list, *text, pmu_root));
	if (list->count)
		return nullptr;
	TRY(selection_parse(list, "cycles:P", pmu_root));
	VEC_FOR_EACH (selection, list)
		selection->is_default = true;
	return nullptr;
}

struct error *selection_configure(struct selection_list *list, const struct sampling_options *options,
				  const struct sampling_setting *setting, const char *pmu_root)
{
	TRY(check_options(options));
	TRY(parse_events(list, options, pmu_root));
	uint64_t frequency = options->frequency;
	if (frequency)
		TRY(limit_frequency(options, setting, &frequency));
	else if (!options->period)
		frequency = MIN(DEFAULT_FREQUENCY, setting->max_frequency);

	VEC_FOR_EACH (selection, list) {
		const struct selection *leader = &list->items[selection->leader];
		struct perf_event_attr *attr = &selection->attr;
		configure_flags(selection, options, setting, selection == leader);
		TRY(configure_rate(selection, options, setting, frequency));
		TRY(configure_stacks(selection, options, setting->machine));
		if ((list->count > 1 || selection->reads_group) && !options->fields.identifier)
			attr->sample_type |= PERF_SAMPLE_ID;
		configure_group_reading(selection, leader);
		if (options->no_samples)
			attr->sample_period = 0;
		attr->context_switch = options->switch_events && selection->position == 0;
	}
	return nullptr;
}

uint64_t selection_data_rate(const struct selection_list *list)
{
	uint64_t rate = 0;
	VEC_FOR_EACH (selection, list) {
		const struct perf_event_attr *attr = &selection->attr;
		bool is_clock = attr->type == PERF_TYPE_SOFTWARE &&
				(attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
		uint64_t frequency = DEFAULT_FREQUENCY;
		if (attr->freq || !attr->sample_period)
			frequency = attr->sample_freq;
		else if (is_clock)
			frequency = NS_PER_SECOND / attr->sample_period;
		rate += frequency * (TYPICAL_SAMPLE + attr->sample_stack_user +
				     (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? TYPICAL_CALL_CHAIN : 0) +
				     (attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? TYPICAL_BRANCH_STACK : 0));
	}
	return rate;
}
