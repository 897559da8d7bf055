#include "header_features.h"

#include "view/evlist.h"

#include <inttypes.h>
#include <time.h>

constexpr uint64_t NS_PER_MICROSECOND = 1000;

/* What a feature's printer works with. Loops over counts in the body stop when it is overrun. */
struct page {
	const struct recording *recording;
	struct cursor body;
	struct outbuf *out;
};

static bool has_more(const struct page *page, uint64_t done, uint64_t count)
{
	return done < count && !page->body.overrun;
}

/* Copies `text`, with the body's next string for %s and its next number of 4 or 8 bytes for %w or %q. */
static void fill_in(struct page *page, const char *text)
{
	for (; *text; text++) {
		if (*text != '%')
			outbuf_char(page->out, *text);
		else if (*++text == 's')
			outbuf_safe(page->out, feature_read_string(&page->body));
		else
			outbuf_decimal(page->out, *text == 'w' ? cursor_u32(&page->body) : cursor_u64(&page->body), 0,
				       ' ');
	}
}

/* Reads a count, and fills `text` in that many times. */
static void fill_in_each(struct page *page, const char *text, const char *separator)
{
	for (uint32_t i = 0, count = cursor_u32(&page->body); has_more(page, i, count); i++) {
		outbuf_string(page->out, i ? separator : "");
		fill_in(page, text);
	}
}

static void print_cpu_counts(struct page *page)
{
	uint32_t available = cursor_u32(&page->body), online = cursor_u32(&page->body);
	outbuf_printf(page->out, "# nrcpus online : %u\n# nrcpus avail : %u\n", online, available);
}

static void print_command_line(struct page *page)
{
	outbuf_string(page->out, "# cmdline : ");
	fill_in_each(page, "%s ", "");
	outbuf_char(page->out, '\n');
}

static void print_attr_field(void *out, const char *name, const char *value)
{
	outbuf_printf(out, ", %s = %s", name, value);
}

static void print_events(struct page *page)
{
	struct outbuf *out = page->out;
	VEC_FOR_EACH (event, &page->recording->events) {
		outbuf_string(out, "# event : name = ");
		outbuf_safe(out, event->name);
		outbuf_string(out, ", ");
		for (size_t i = 0; i < event->ids.count; i++)
			outbuf_printf(out, "%s %" PRIu64, i ? "," : ", id = {", event->ids.items[i]);
		outbuf_string(out, event->ids.count ? " }" : "");
		event_attr_visit(event, print_attr_field, out);
		outbuf_char(out, '\n');
	}
}

static void skip_strings(struct cursor *body)
{
	for (uint32_t count = cursor_u32(body); count && !body->overrun; count--)
		feature_read_string(body);
}

/* The body has sockets, threads, each CPU's core and socket, dies, and each CPU's die; older ones stop early. */
static void print_cpu_topology(struct page *page)
{
	struct cursor cpu_counts = features_cursor(&page->recording->features, FEATURE_NRCPUS);
	uint32_t cpu_count = cursor_u32(&cpu_counts);
	fill_in_each(page, "# sibling sockets : %s\n", "");
	struct page places = *page;
	skip_strings(&places.body);
	struct page dies = places;
	cursor_array(&dies.body, cpu_count, 2 * sizeof(uint32_t));
	bool has_places = !dies.body.overrun;
	fill_in_each(&dies, "# sibling dies    : %s\n", "");
	fill_in_each(page, "# sibling threads : %s\n", "");
	if (!has_places)
		outbuf_string(page->out, "# Core ID and Socket ID information is not available\n");
	for (uint32_t cpu = 0; has_places && cpu < cpu_count; cpu++) {
		outbuf_printf(page->out, "# CPU %u: Core ID %d, ", cpu, (int32_t)cursor_u32(&places.body));
		if (cursor_left(&dies.body))
			outbuf_printf(page->out, "Die ID %d, ", (int32_t)cursor_u32(&dies.body));
		outbuf_printf(page->out, "Socket ID %d\n", (int32_t)cursor_u32(&places.body));
	}
}

static void print_numa_topology(struct page *page)
{
	for (uint32_t i = 0, count = cursor_u32(&page->body); has_more(page, i, count); i++) {
		uint32_t node = cursor_u32(&page->body);
		outbuf_printf(page->out, "# node%u meminfo  : ", node);
		fill_in(page, "total = %q kB, free = %q kB\n");
		outbuf_printf(page->out, "# node%u cpu list : ", node);
		fill_in(page, "%s\n");
	}
}

static void print_pmu_mappings(struct page *page)
{
	uint32_t count = cursor_u32(&page->body);
	outbuf_string(page->out, count ? "# pmu mappings: " : "# pmu mappings: not available");
	for (uint32_t i = 0; has_more(page, i, count); i++) {
		uint32_t type = cursor_u32(&page->body);
		fill_in(page, i ? ", %s = " : "%s = ");
		outbuf_decimal(page->out, type, 0, ' ');
	}
	outbuf_char(page->out, '\n');
}

static void print_groups(struct page *page)
{
	VEC_FOR_EACH (event, &page->recording->events) {
		if (event->member_count < 2)
			continue;
		outbuf_string(page->out, "# group: ");
		evlist_write_group(event, page->out);
		outbuf_char(page->out, '\n');
	}
}

static void print_padded_string(struct page *page, int width)
{
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, feature_read_string(&page->body));
	outbuf_printf(page->out, " %*s", width, outbuf_text(&safe));
}

static void print_caches(struct page *page)
{
	enum { TYPE_COLUMNS = -15, SIZE_COLUMNS = 8 };
	outbuf_string(page->out, "# CPU cache info:\n");
	cursor_u32(&page->body); /* the version */
	for (uint32_t i = 0, count = cursor_u32(&page->body); has_more(page, i, count); i++) {
		fill_in(page, "#  L%w");
		cursor_array(&page->body, 3, sizeof(uint32_t)); /* line size, sets and ways */
		print_padded_string(page, TYPE_COLUMNS);
		print_padded_string(page, SIZE_COLUMNS);
		fill_in(page, " [%s]\n");
	}
}

static void print_sample_times(struct page *page)
{
	uint64_t times[2];
	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		times[i] = cursor_u64(&page->body);
		outbuf_printf(page->out, "# time of %s sample : %" PRIu64 ".%06" PRIu64 "\n", i ? "last" : "first",
			      times[i] / NS_PER_SECOND, times[i] % NS_PER_SECOND / NS_PER_MICROSECOND);
	}
	outbuf_printf(page->out, "# sample duration : %10.3f ms\n", (double)(times[1] - times[0]) / 1e6);
}

static bool bit_is_set(const uint8_t *words, uint64_t bit)
{
	return load_u64(words + bit / 64 * sizeof(uint64_t)) >> bit % 64 & 1;
}

/* Writes the set bits as "0-3,8", and returns their number. */
static uint64_t write_ranges(const uint8_t *words, uint64_t bit_count, struct outbuf *out)
{
	uint64_t total = 0;
	for (uint64_t bit = 0; bit < bit_count; bit++) {
		uint64_t first = bit;
		while (bit < bit_count && bit_is_set(words, bit))
			bit++;
		if (bit > first)
			outbuf_printf(out, "%s%" PRIu64, total ? "," : "", first);
		if (bit > first + 1)
			outbuf_printf(out, "-%" PRIu64, bit - 1);
		total += bit - first;
	}
	return total;
}

static void print_memory_topology(struct page *page)
{
	static const char units[] = " KMG";
	struct cursor *body = &page->body;
	cursor_u64(body); /* the version */
	uint64_t block_size = cursor_u64(body), count = cursor_u64(body);
	outbuf_printf(page->out, "# memory nodes (nr %" PRIu64 ", block size %#" PRIx64 "):\n", count, block_size);
	for (uint64_t i = 0; has_more(page, i, count); i++) {
		uint64_t node = cursor_u64(body);
		cursor_u64(body); /* its size in bits, which the bitmap repeats */
		uint64_t bit_count = cursor_u64(body);
		const uint8_t *words = cursor_array(body, bit_count / 64 + (bit_count % 64 > 0), sizeof(uint64_t));
		CLEANUP(outbuf_release) struct outbuf ranges = {};
		uint64_t size = block_size * write_ranges(words, words ? bit_count : 0, &ranges);
		const char *unit = units;
		for (; size >= 1024 && unit[1]; unit++)
			size /= 1024;
		outbuf_printf(page->out, "#  %3" PRIu64 " [%" PRIu64 "%c]: %s\n", node, size, *unit,
			      outbuf_text(&ranges));
	}
}

static void print_clock_resolution(struct page *page)
{
	uint64_t resolution_ns = cursor_u64(&page->body);
	outbuf_printf(page->out, "# clockid frequency: %" PRIu64 " MHz\n", 1000 / MAX(resolution_ns, 1));
}

static void print_count_or_empty(struct page *page, const char *name)
{
	uint32_t count = cursor_u32(&page->body);
	outbuf_printf(page->out, "# %s ", name);
	if (count)
		outbuf_printf(page->out, ": %u entries\n", count);
	else
		outbuf_string(page->out, "empty\n");
}

static void print_bpf_programs(struct page *page)
{
	print_count_or_empty(page, "bpf_prog_info");
}

static void print_btf(struct page *page)
{
	print_count_or_empty(page, "btf info");
}

static void print_compression(struct page *page)
{
	cursor_u32(&page->body); /* the version */
	outbuf_printf(page->out, "# compressed : %s", cursor_u32(&page->body) == 1 ? "Zstd" : "Unknown");
	fill_in(page, ", level = %w, ratio = %w\n");
}

static void print_capabilities(struct page *page, const char *pmu)
{
	struct cursor ahead = page->body;
	outbuf_string(page->out, "# ");
	outbuf_safe(page->out, pmu);
	outbuf_printf(page->out, " pmu capabilities: %s", cursor_u32(&ahead) ? "" : "not available");
	fill_in_each(page, "%s=%s", ", ");
	outbuf_char(page->out, '\n');
}

static void print_cpu_capabilities(struct page *page)
{
	print_capabilities(page, "cpu");
}

/* Each PMU's name comes after its capabilities. */
static void print_pmu_capabilities(struct page *page)
{
	for (uint32_t i = 0, count = cursor_u32(&page->body); has_more(page, i, count); i++) {
		struct page capabilities = *page;
		for (uint64_t k = 0, strings = 2 * (uint64_t)cursor_u32(&page->body); has_more(page, k, strings); k++)
			feature_read_string(&page->body);
		print_capabilities(&capabilities, feature_read_string(&page->body));
	}
}

static void print_clock(struct page *page)
{
	static const char *const clocks[] = { [CLOCK_REALTIME] = "realtime",
					      [CLOCK_MONOTONIC] = "monotonic",
					      [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
					      [CLOCK_BOOTTIME] = "boottime",
					      [CLOCK_TAI] = "tai" };
	struct clock_reference clock;
	if (!features_clock(&page->recording->features, &clock))
		return;
	const char *name =
		((uint32_t)clock.clock_id < ARRAY_SIZE(clocks) ? clocks[clock.clock_id] : nullptr) ?: "unknown";
	time_t seconds = (time_t)(clock.wall_ns / NS_PER_SECOND);
	uint64_t microseconds = clock.wall_ns % NS_PER_SECOND / NS_PER_MICROSECOND;
	struct tm local;
	char date[32] = "";
	if (localtime_r(&seconds, &local))
		strftime(date, sizeof(date), "%F %T", &local);
	outbuf_printf(page->out, "# clockid: %s (%d)\n", name, clock.clock_id);
	outbuf_printf(page->out,
		      "# reference time: %s.%06" PRIu64 " = %jd.%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64 " (%s)\n",
		      date, microseconds, (intmax_t)seconds, microseconds, clock.clock_ns / NS_PER_SECOND,
		      clock.clock_ns % NS_PER_SECOND, name);
}

static void print_hybrid_topology(struct page *page)
{
	outbuf_string(page->out, "# hybrid cpu system:\n");
	fill_in_each(page, "# %s cpu list : %s\n", "");
}

static const struct printer {
	const char *name;
	const char *text; /* for fill_in() */
	void (*print)(struct page *page);
	bool needs_full_info;
} printers[] = {
#define ROW(feature, ...) [FEATURE_##feature] = { .name = #feature, __VA_ARGS__ }
	ROW(TRACING_DATA),
	ROW(BUILD_ID),
	ROW(HOSTNAME, .text = "# hostname : %s\n"),
	ROW(OSRELEASE, .text = "# os release : %s\n"),
	ROW(VERSION, .text = "# perf version : %s\n"),
	ROW(ARCH, .text = "# arch : %s\n"),
	ROW(NRCPUS, .print = print_cpu_counts),
	ROW(CPUDESC, .text = "# cpudesc : %s\n"),
	ROW(CPUID, .text = "# cpuid : %s\n"),
	ROW(TOTAL_MEM, .text = "# total memory : %q kB\n"),
	ROW(CMDLINE, .print = print_command_line),
	ROW(EVENT_DESC, .print = print_events),
	ROW(CPU_TOPOLOGY, .print = print_cpu_topology, .needs_full_info = true),
	ROW(NUMA_TOPOLOGY, .print = print_numa_topology, .needs_full_info = true),
	ROW(BRANCH_STACK, .text = "# contains samples with branch stack\n"),
	ROW(PMU_MAPPINGS, .print = print_pmu_mappings),
	ROW(GROUP_DESC, .print = print_groups),
	ROW(AUXTRACE, .text = "# contains AUX area data (e.g. instruction trace)\n"),
	ROW(STAT, .text = "# contains stat data\n"),
	ROW(CACHE, .print = print_caches, .needs_full_info = true),
	ROW(SAMPLE_TIME, .print = print_sample_times),
	ROW(MEM_TOPOLOGY, .print = print_memory_topology, .needs_full_info = true),
	ROW(CLOCKID, .print = print_clock_resolution),
	ROW(DIR_FORMAT, .text = "# directory data version : %q\n"),
	ROW(BPF_PROG_INFO, .print = print_bpf_programs),
	ROW(BPF_BTF, .print = print_btf),
	ROW(COMPRESSED, .print = print_compression),
	ROW(CPU_PMU_CAPS, .print = print_cpu_capabilities),
	ROW(CLOCK_DATA, .print = print_clock),
	ROW(HYBRID_TOPOLOGY, .print = print_hybrid_topology, .needs_full_info = true),
	ROW(PMU_CAPS, .print = print_pmu_capabilities),
	ROW(CPU_DOMAIN_INFO),
	ROW(E_MACHINE, .text = "# e_machine : %w\n#   e_flags : %w\n"),
	ROW(CLN_SIZE, .text = "# cacheline size: %w\n"),
#undef ROW
};

void header_write_features(const struct recording *recording, bool full_info, struct outbuf *out)
{
	for (unsigned feature = FEATURE_TRACING_DATA; feature < ARRAY_SIZE(printers); feature++) {
		const struct printer *printer = &printers[feature];
		struct page page = { recording, features_cursor(&recording->features, feature), out };
		/* The events are known from their attrs too, which matters for a recording that lost its features. */
		if (!features_has(&recording->features, feature) && feature != FEATURE_EVENT_DESC)
			continue;
		if (printer->needs_full_info && !full_info)
			outbuf_printf(out, "# %s info available, use -I to display\n", printer->name);
		else if (printer->print)
			printer->print(&page);
		else if (printer->text)
			fill_in(&page, printer->text);
		if (page.body.overrun)
			outbuf_printf(out, "# %s is damaged\n", printer->name);
	}
}

void header_write_missing_features(const struct features *features, struct outbuf *out)
{
	outbuf_string(out, "# missing features: ");
	for (unsigned feature = FEATURE_TRACING_DATA; feature < ARRAY_SIZE(printers); feature++)
		if (!features_has(features, feature))
			outbuf_printf(out, "%s ", printers[feature].name);
	outbuf_char(out, '\n');
}
