#include "record/list.h"

#include "event_names.h"
#include "event_open.h"
#include "pmu.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <fnmatch.h>
#include <time.h>

enum { NAME_WIDTH = 50 };

enum event_class { CLASS_HARDWARE, CLASS_SOFTWARE, CLASS_CACHE, CLASS_PMU, CLASS_RAW, CLASS_BREAKPOINT };

static const struct {
	const char *word, *alias, *label;
} classes[] = {
	[CLASS_HARDWARE] = { "hw", "hardware", "Hardware event" },
	[CLASS_SOFTWARE] = { "sw", "software", "Software event" },
	[CLASS_CACHE] = { "cache", "hwcache", "Hardware cache event" },
	[CLASS_PMU] = { "pmu", "pmu", "Kernel PMU event" },
	[CLASS_RAW] = { "raw", "raw", "Raw event descriptor" },
	[CLASS_BREAKPOINT] = { "breakpoint", "breakpoint", "Hardware breakpoint" },
};

struct listing {
	const struct list_options *options;
	struct outbuf *out;
	size_t count;
};

static bool name_matches(const char *filter, const char *name)
{
	return name && (fnmatch(filter, name, FNM_CASEFOLD) == 0 || strcasestr(name, filter));
}

static bool is_wanted(const struct listing *listing, enum event_class class, const char *name, const char *alias)
{
	for (char **filter = listing->options->filters; *filter; filter++) {
		size_t named = 0;
		while (named < ARRAY_SIZE(classes) && !text_equal(*filter, classes[named].word) &&
		       !text_equal(*filter, classes[named].alias))
			named++;
		if (named < ARRAY_SIZE(classes) ? named == class :
						  name_matches(*filter, name) || name_matches(*filter, alias))
			return true;
	}
	return !listing->options->filters[0];
}

static void print(struct listing *listing, enum event_class class, const char *name, const char *alias)
{
	if (!is_wanted(listing, class, name, alias))
		return;
	listing->count++;
	if (listing->options->names_only) {
		outbuf_printf(listing->out, "%s\n", name);
		return;
	}
	CLEANUP(freep) char *names = alias ? xasprintf("%s OR %s", name, alias) : xstrdup(name);
	outbuf_printf(listing->out, "  %-*s [%s]\n", NAME_WIDTH, names, classes[class].label);
}

/* Without permission there is no telling, and the event is listed. */
static bool kernel_has(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr = dummy_attr(CLOCK_MONOTONIC);
	attr.type = type;
	attr.config = config;
	attr.disabled = attr.exclude_guest = true;
	attr.exclude_hv = false;
	CLEANUP(fd_closep) int fd = event_open(&attr, (struct event_place){ OWN_TASK, -1, NO_GROUP, nullptr });
	return fd >= 0 || errno == EACCES || errno == EPERM;
}

static void list_named_events(struct listing *listing, bool has_counters)
{
	for (const struct named_event *event = named_events; event->name; event++)
		if (event->type == PERF_TYPE_SOFTWARE)
			print(listing, CLASS_SOFTWARE, event->name, event->alias);
		else if (has_counters && kernel_has(event->type, event->config))
			print(listing, CLASS_HARDWARE, event->name, event->alias);
	CLEANUP(outbuf_release) struct outbuf name = {};
	uint64_t config;
	for (unsigned i = 0; has_counters && cache_event_at(i, &name, &config); i++, name.size = 0)
		if (kernel_has(PERF_TYPE_HW_CACHE, config))
			print(listing, CLASS_CACHE, outbuf_text(&name), nullptr);
}

static void list_pmu_events(struct listing *listing)
{
	CLEANUP(string_list_release) struct string_list pmus = {};
	system_list(&pmus, PMU_ROOT);
	VEC_FOR_EACH (pmu, &pmus) {
		CLEANUP(string_list_release) struct string_list events = {};
		pmu_list_events(PMU_ROOT, *pmu, &events);
		VEC_FOR_EACH (event, &events) {
			CLEANUP(freep) char *name = xasprintf("%s/%s/", *pmu, *event);
			print(listing, CLASS_PMU, name, nullptr);
		}
	}
}

static void list_forms(struct listing *listing, const struct string_list *cores)
{
	if (cores->count)
		print(listing, CLASS_RAW, "rNNN", nullptr);
	VEC_FOR_EACH (core, cores) {
		CLEANUP(freep) char *form = xasprintf("%s/t1=v1[,t2=v2,t3 ...]/modifier", *core);
		print(listing, CLASS_RAW, form, nullptr);
	}
	uint32_t type;
	if (pmu_type(PMU_ROOT, "breakpoint", &type))
		print(listing, CLASS_BREAKPOINT, "mem:<addr>[/len][:access]", nullptr);
}

struct error *list_events(const struct list_options *options, struct outbuf *out)
{
	static const char *const perf_only[] = { "tracepoint", "sdt", "metric", "metricgroup", "pfm" };
	for (char **filter = options->filters; *filter; filter++)
		for (size_t i = 0; i < ARRAY_SIZE(perf_only); i++)
			if (text_equal(*filter, perf_only[i]))
				return error_new(ERROR_UNSUPPORTED, "%s events are not supported: use perf for them",
						 *filter);
	struct listing listing = { options, out, 0 };
	CLEANUP(string_list_release) struct string_list cores = {};
	pmu_list_cores(PMU_ROOT, &cores);
	list_named_events(&listing, cores.count > 0);
	list_pmu_events(&listing);
	if (!options->names_only)
		list_forms(&listing, &cores);
	if (!listing.count)
		log_info("This machine has no such events.");
	return nullptr;
}
