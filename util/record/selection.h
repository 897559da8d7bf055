/* selection: the events that the user asked for, from the text of -e to the attrs that the kernel is given. */
#pragma once

#include "system.h"

#include "record/options.h"

struct selection {
	char *name;
	struct perf_event_attr attr;
	uint32_t position; /* among the events as they were written; one may stand for an event on each kind of core */
	uint32_t leader; /* index of its group's leader; its own if it stands alone */
	uint32_t member_count; /* of the group that it leads, itself included; otherwise 0 */
	char *group_name;
	struct cpu_list cpus; /* that it can be opened on; none if that is any */

	/* What its modifiers and terms ask beyond the attr. */
	uint64_t period, frequency;
	struct call_graph call_graph;
	bool has_call_graph, has_inherit, has_privilege, has_guest_choice;
	bool most_precise, reads_group, is_default;

	bool settled; /* the kernel has accepted the attr */
};

/* All zeros is empty. */
struct selection_list {
	struct selection *items;
	size_t count, capacity;
};

void selection_list_release(struct selection_list *list);

/* Appends the events of one -e. `pmu_root` is PMU_ROOT outside tests. */
[[nodiscard]] struct error *selection_parse(struct selection_list *list, const char *text, const char *pmu_root);

/* What the attrs depend on besides the options. */
struct sampling_setting {
	uint64_t max_frequency;
	uint16_t machine; /* ELF e_machine */
	bool per_cpu; /* the target is CPUs and not tasks */
	bool start_on_exec;
};

/* Parses the events of `options` and completes their attrs, except for the bits that ask for tracking records. */
[[nodiscard]] struct error *selection_configure(struct selection_list *list, const struct sampling_options *options,
						const struct sampling_setting *setting, const char *pmu_root);

/* The bytes per second that one busy CPU can be expected to produce. */
uint64_t selection_data_rate(const struct selection_list *list);
