/* pmu: the kernel's sources of events, as sysfs describes them. `root` is the folder that has one entry for each. */
#pragma once

#include "system.h"

#include <linux/perf_event.h>

#define PMU_ROOT "/sys/bus/event_source/devices"

/* False when there is no such PMU. */
bool pmu_type(const char *root, const char *pmu, uint32_t *ret);

/* The CPUs on which its events can be opened; none if that is any. */
void pmu_cpus(const char *root, const char *pmu, struct cpu_list *ret);

/* The PMUs of the processors themselves: more than one where cores differ. */
void pmu_list_cores(const char *root, struct string_list *ret);

/* The names of a PMU's events. */
void pmu_list_events(const char *root, const char *pmu, struct string_list *ret);

/* The terms that an event's name, in any letter case, stands for; null if it has none. The caller frees them. */
char *pmu_event_terms(const char *root, const char *pmu, const char *name);

/* Puts a term's value in the bits that the PMU gives it. ERROR_NOT_FOUND if it has no such term. */
[[nodiscard]] struct error *pmu_set_term(const char *root, const char *pmu, const char *term, uint64_t value,
					 struct perf_event_attr *attr);

/* The word of the attr called "config", "config1" or "config2"; otherwise null. */
__u64 *attr_config_word(struct perf_event_attr *attr, const char *name);
