#include "pmu.h"

#include <strings.h>

enum { WORD_BITS = 64 };

bool pmu_type(const char *root, const char *pmu, uint32_t *ret)
{
	int64_t type = system_read_number(-1, "%s/%s/type", root, pmu);
	if (type >= 0)
		*ret = (uint32_t)type;
	return type >= 0;
}

void pmu_cpus(const char *root, const char *pmu, struct cpu_list *ret)
{
	CLEANUP(freep) char *text = system_read("%s/%s/cpus", root, pmu);
	if (!text)
		text = system_read("%s/%s/cpumask", root, pmu);
	if (text)
		error_free(cpu_list_parse(text, ret));
}

void pmu_list_cores(const char *root, struct string_list *ret)
{
	uint32_t type;
	if (pmu_type(root, "cpu", &type)) {
		VEC_PUSH(ret, xstrdup("cpu"));
		return;
	}
	CLEANUP(string_list_release) struct string_list pmus = {};
	system_list(&pmus, "%s", root);
	VEC_FOR_EACH (pmu, &pmus) {
		CLEANUP(freep) char *cpus = system_read("%s/%s/cpus", root, *pmu);
		if (cpus && *cpus)
			VEC_PUSH(ret, xstrdup(*pmu));
	}
}

void pmu_list_events(const char *root, const char *pmu, struct string_list *ret)
{
	CLEANUP(string_list_release) struct string_list files = {};
	system_list(&files, "%s/%s/events", root, pmu);
	VEC_FOR_EACH (file, &files)
		if (!ends_with(*file, ".scale") && !ends_with(*file, ".unit") && !ends_with(*file, ".per-pkg") &&
		    !ends_with(*file, ".snapshot"))
			VEC_PUSH(ret, xstrdup(*file));
}

char *pmu_event_terms(const char *root, const char *pmu, const char *name)
{
	CLEANUP(string_list_release) struct string_list events = {};
	pmu_list_events(root, pmu, &events);
	VEC_FOR_EACH (event, &events)
		if (strcasecmp(*event, name) == 0)
			return system_read("%s/%s/events/%s", root, pmu, *event);
	return nullptr;
}

__u64 *attr_config_word(struct perf_event_attr *attr, const char *name)
{
	if (text_equal(name, "config"))
		return &attr->config;
	if (text_equal(name, "config1"))
		return &attr->config1;
	return text_equal(name, "config2") ? &attr->config2 : nullptr;
}

static struct error *refuse_term(const char *root, const char *pmu, const char *term)
{
	CLEANUP(string_list_release) struct string_list terms = {};
	system_list(&terms, "%s/%s/format", root, pmu);
	CLEANUP(outbuf_release) struct outbuf listed = {};
	VEC_FOR_EACH (known, &terms)
		outbuf_printf(&listed, "%s, ", *known);
	return error_new(ERROR_NOT_FOUND, "'%s' has no event or term '%s': its terms are %sconfig, period, freq, name",
			 pmu, term, outbuf_text(&listed));
}

struct error *pmu_set_term(const char *root, const char *pmu, const char *term, uint64_t value,
			   struct perf_event_attr *attr)
{
	/* Such as "config:0-7,32-35" */
	CLEANUP(freep) char *format = system_read("%s/%s/format/%s", root, pmu, term);
	if (!format)
		return refuse_term(root, pmu, term);
	char *ranges = format;
	__u64 *word = attr_config_word(attr, strsep(&ranges, ":"));
	CLEANUP(cpu_list_release) struct cpu_list bits = {}; /* the same notation */
	CLEANUP(error_freep) struct error *malformed = cpu_list_parse(ranges ? ranges : "", &bits);
	if (!word || malformed || bits.items[bits.count - 1] >= WORD_BITS)
		return error_new(ERROR_UNSUPPORTED, "the term '%s' of '%s' is not supported", term, pmu);
	if (bits.count < WORD_BITS && value >> bits.count)
		return error_new(ERROR_USAGE, "the value of '%s' is too large: the most is %#jx", term,
				 (uintmax_t)((UINT64_C(1) << bits.count) - 1));
	VEC_FOR_EACH (bit, &bits) {
		*word = (*word & ~(1ULL << *bit)) | (value & 1) << *bit;
		value >>= 1;
	}
	return nullptr;
}
