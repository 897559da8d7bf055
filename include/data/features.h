/*
 * features: the optional sections of a recording's header. Each is kept as its body in native byte order, so one
 * that we do not know survives a rewrite. All zeros is an empty set.
 */
#pragma once

#include "base/cursor.h"
#include "base/text.h"
#include "data/event.h"

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO,
	FEATURE_E_MACHINE,
	FEATURE_CLN_SIZE,
	FEATURE_LIMIT = 256,
};

struct features {
	struct feature_body {
		uint8_t *bytes; /* Null when the feature is absent */
		size_t size;
	} bodies[FEATURE_LIMIT];
};

static inline bool features_has(const struct features *features, enum feature feature)
{
	return features->bodies[feature].bytes != nullptr;
}

/* Copies the body. */
void features_set(struct features *features, enum feature feature, const void *bytes, size_t size);
void features_release(struct features *features);

/* A feature that is one string (HOSTNAME, OSRELEASE, ARCH...). Null when absent or malformed. */
const char *features_string(const struct features *features, enum feature feature);
void features_set_string(struct features *features, enum feature feature, const char *text);

/* Appends a string in the form that feature bodies use. */
void feature_write_string(struct outbuf *body, const char *text);

/* A cursor over a feature's body; empty when it is absent. */
struct cursor features_cursor(const struct features *features, enum feature feature);

/* Reads a string in that form, in place; "" when it is malformed, which counts as an overrun. */
const char *feature_read_string(struct cursor *body);

/* CLOCK_DATA: one instant on both the wall clock and the clock of the records. */
struct clock_reference {
	int32_t clock_id;
	uint64_t wall_ns, clock_ns;
};
bool features_clock(const struct features *features, struct clock_reference *ret);

/* The times of the first and last sample. False if the recording does not say. */
bool features_sample_span(const struct features *features, uint64_t *first_ret, uint64_t *last_ret);
