/*
 * Layouts are spelled one letter per field: b, h, w and q are integers of 1, 2, 4 and 8 bytes, s is a feature's
 * string, * is words up to the end, and [...] is a 32-bit count followed by that many of what the brackets hold.
 */
#include "swap.h"

static const char *const record_layouts[] = {
	[RECORD_MMAP] = "wwqqq",
	[RECORD_LOST] = "qq",
	[RECORD_COMM] = "ww",
	[RECORD_EXIT] = "wwwwq",
	[RECORD_THROTTLE] = "qqq",
	[RECORD_UNTHROTTLE] = "qqq",
	[RECORD_FORK] = "wwwwq",
	[RECORD_READ] = "ww*",
	[RECORD_MMAP2] = "wwqqqwwqqww",
	[RECORD_AUX] = "qqq",
	[RECORD_ITRACE_START] = "ww",
	[RECORD_LOST_SAMPLES] = "q",
	[RECORD_SWITCH_CPU_WIDE] = "ww",
	[RECORD_NAMESPACES] = "ww*",
	[RECORD_KSYMBOL] = "qwhh",
	[RECORD_BPF_EVENT] = "hhw",
	[RECORD_CGROUP] = "q",
	[RECORD_TEXT_POKE] = "qhh",
	[RECORD_AUX_OUTPUT_HW_ID] = "q",
	[RECORD_CALLCHAIN_DEFERRED] = "*",
	[RECORD_EVENT_TYPE] = "q",
	[RECORD_TRACING_DATA] = "w",
	[RECORD_BUILD_ID] = "w",
	[RECORD_ID_INDEX] = "*",
	[RECORD_AUXTRACE_INFO] = "ww*",
	[RECORD_AUXTRACE] = "qqqwwww",
	[RECORD_AUXTRACE_ERROR] = "wwwwwwqq",
	[RECORD_STAT_CONFIG] = "*",
	[RECORD_STAT] = "qww*",
	[RECORD_STAT_ROUND] = "*",
	[RECORD_TIME_CONV] = "qqqqq",
	[RECORD_FEATURE] = "q",
	[RECORD_COMPRESSED2] = "q",
};

static const char *const feature_layouts[FEATURE_LIMIT] = {
	[FEATURE_HOSTNAME] = "s",	 [FEATURE_OSRELEASE] = "s",
	[FEATURE_VERSION] = "s",	 [FEATURE_ARCH] = "s",
	[FEATURE_NRCPUS] = "ww",	 [FEATURE_CPUDESC] = "s",
	[FEATURE_CPUID] = "s",		 [FEATURE_TOTAL_MEM] = "q",
	[FEATURE_CMDLINE] = "[s]",	 [FEATURE_NUMA_TOPOLOGY] = "[wqqs]",
	[FEATURE_PMU_MAPPINGS] = "[ws]", [FEATURE_GROUP_DESC] = "[sww]",
	[FEATURE_AUXTRACE] = "*",	 [FEATURE_CACHE] = "w[wwwwsss]",
	[FEATURE_SAMPLE_TIME] = "*",	 [FEATURE_MEM_TOPOLOGY] = "*",
	[FEATURE_CLOCKID] = "*",	 [FEATURE_DIR_FORMAT] = "*",
	[FEATURE_COMPRESSED] = "wwwww",	 [FEATURE_CPU_PMU_CAPS] = "[ss]",
	[FEATURE_CLOCK_DATA] = "wwqq",	 [FEATURE_HYBRID_TOPOLOGY] = "[ss]",
	[FEATURE_PMU_CAPS] = "[[ss]s]",	 [FEATURE_E_MACHINE] = "ww",
	[FEATURE_CLN_SIZE] = "w",
};

enum { THREAD_NAME_SIZE = 16 };
enum cpu_map_encoding { CPU_MAP_LIST, CPU_MAP_MASK, CPU_MAP_RANGE };

/* Reverses the next `size` bytes and returns them as a number. */
static uint64_t swap_next(struct cursor *cursor, size_t size)
{
	uint8_t *at = (uint8_t *)cursor_bytes(cursor, size);
	if (!at)
		return 0;
	switch (size) {
	case sizeof(uint16_t):
		store_u16(at, __builtin_bswap16(load_u16(at)));
		return load_u16(at);
	case sizeof(uint32_t):
		store_u32(at, __builtin_bswap32(load_u32(at)));
		return load_u32(at);
	default:
		store_u64(at, __builtin_bswap64(load_u64(at)));
		return load_u64(at);
	}
}

static uint64_t swap_word(struct cursor *cursor)
{
	return swap_next(cursor, sizeof(uint64_t));
}

static uint32_t swap_u32(struct cursor *cursor)
{
	return (uint32_t)swap_next(cursor, sizeof(uint32_t));
}

static void swap_array(struct cursor *cursor, uint64_t count, size_t item_size)
{
	for (; count && !cursor->overrun; count--)
		swap_next(cursor, item_size);
}

void swap_words(void *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	swap_array(&cursor, size / sizeof(uint64_t), sizeof(uint64_t));
}

static const char *closing_bracket(const char *opening)
{
	for (int depth = 0;; opening++) {
		depth += (*opening == '[') - (*opening == ']');
		if (!depth)
			return opening;
	}
}

static void swap_layout(struct cursor *cursor, const char *layout)
{
	for (; layout && *layout && *layout != ']'; layout++) {
		switch (*layout) {
		case 'b':
			cursor_u8(cursor);
			break;
		case 'h':
			swap_next(cursor, sizeof(uint16_t));
			break;
		case 'w':
			swap_u32(cursor);
			break;
		case 'q':
			swap_word(cursor);
			break;
		case 's':
			cursor_bytes(cursor, swap_u32(cursor));
			break;
		case '*':
			swap_array(cursor, cursor_left(cursor) / sizeof(uint64_t), sizeof(uint64_t));
			break;
		default:
			for (uint32_t count = swap_u32(cursor); count && !cursor->overrun; count--)
				swap_layout(cursor, layout + 1);
			layout = closing_bracket(layout);
		}
	}
}

/* A big-endian compiler lays bit fields out from the top of a word down. `widths` ends with 0; the rest are one bit. */
static void swap_bit_fields(struct cursor *cursor, const uint8_t *widths)
{
	uint8_t *at = (uint8_t *)cursor->pos;
	uint64_t theirs = swap_word(cursor), ours = 0;
	if (cursor->overrun)
		return;
	for (unsigned bit = 0, width; bit < 64; bit += width) {
		width = *widths ? *widths++ : 1;
		ours |= (theirs >> (64 - bit - width) & ((UINT64_C(1) << width) - 1)) << bit;
	}
	store_u64(at, ours);
}

void swap_attr(uint8_t *attr, size_t size)
{
	static const uint8_t flags_up_to_precise_ip[] = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 0 };
	struct cursor cursor = cursor_over(attr, size);
	swap_layout(&cursor, "wwqqqq");
	swap_bit_fields(&cursor, flags_up_to_precise_ip);
	swap_layout(&cursor, "wwqqqqwwqwhhww*");
}

/* The one-word fields of a sample or trailer. */
static void swap_fixed_fields(struct cursor *cursor, uint64_t fields)
{
	static const uint64_t order[] = { PERF_SAMPLE_IP, PERF_SAMPLE_TID,	 PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR,
					  PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU,  PERF_SAMPLE_PERIOD };
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (fields & order[i])
			swap_layout(cursor, order[i] & (PERF_SAMPLE_TID | PERF_SAMPLE_CPU) ? "ww" : "q");
}

static void swap_counters(struct cursor *cursor, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? swap_word(cursor) : 1;
	size_t size = fields_size(format & READ_TIMES) + MIN(count, RECORD_MAX_SIZE) * counter_size(format);
	swap_array(cursor, size / sizeof(uint64_t), sizeof(uint64_t));
}

static void swap_branches(struct cursor *cursor, uint64_t kinds)
{
	/* mispredicted, predicted, in transaction, aborted, cycles, type, speculation, new type, privilege */
	static const uint8_t flag_widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3, 0 };
	uint64_t count = swap_word(cursor);
	if (kinds & PERF_SAMPLE_BRANCH_HW_INDEX)
		swap_word(cursor);
	for (uint64_t i = 0; i < count && !cursor->overrun; i++) {
		swap_layout(cursor, "qq");
		swap_bit_fields(cursor, flag_widths);
	}
	if (kinds & BRANCH_SAMPLE_COUNTERS)
		swap_array(cursor, count, sizeof(uint64_t));
}

static void swap_registers(struct cursor *cursor, uint64_t mask)
{
	uint64_t abi = swap_word(cursor);
	swap_array(cursor, abi ? (uint64_t)__builtin_popcountll(mask) : 0, sizeof(uint64_t));
	if (abi & REGS_ABI_SIMD) {
		uint64_t vectors = swap_word(cursor), vector_words = swap_word(cursor);
		uint64_t predicates = swap_word(cursor), predicate_words = swap_word(cursor);
		swap_array(cursor, vectors * vector_words + predicates * predicate_words, sizeof(uint64_t));
	}
}

/* Raw data, the user's stack and AUX data are memory images, and stay as they were. */
static void swap_sample(struct cursor *cursor, const struct perf_event_attr *attr)
{
	uint64_t fields = attr->sample_type;
	if (fields & PERF_SAMPLE_IDENTIFIER)
		swap_word(cursor);
	swap_fixed_fields(cursor, fields);
	if (fields & PERF_SAMPLE_READ)
		swap_counters(cursor, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		swap_array(cursor, swap_word(cursor), sizeof(uint64_t));
	if (fields & PERF_SAMPLE_RAW)
		swap_layout(cursor, "s");
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(cursor, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER)
		swap_registers(cursor, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER) {
		uint64_t size = swap_word(cursor);
		cursor_bytes(cursor, size);
		swap_array(cursor, size > 0, sizeof(uint64_t));
	}
	uint64_t middle = fields & (PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION);
	swap_array(cursor, (uint64_t)__builtin_popcountll(middle), sizeof(uint64_t));
	if (fields & PERF_SAMPLE_REGS_INTR)
		swap_registers(cursor, attr->sample_regs_intr);
	uint64_t last = fields & (PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE |
				  PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX);
	swap_array(cursor, (uint64_t)__builtin_popcountll(last), sizeof(uint64_t));
}

static void swap_kernel_record(const struct decoder *decoder, const struct record *record)
{
	const struct event_list *events = &decoder->recording->events;
	size_t id_offset = decoder_id_offset(decoder, record);
	uint64_t id = id_offset ? __builtin_bswap64(load_u64(record->bytes + id_offset)) : 0;
	uint32_t index = decoder_event_of_id(decoder, id);
	if (!events->count)
		return;
	const struct event *event = &events->items[index == NO_INDEX ? 0 : index];
	struct cursor body = record_body(record);
	if (record->type == RECORD_SAMPLE) {
		swap_sample(&body, &event->attr);
		return;
	}
	size_t trailer_size = event->layout.trailer_size;
	if (trailer_size && trailer_size <= cursor_left(&body)) {
		body.end -= trailer_size;
		struct cursor trailer = cursor_over(body.end, trailer_size);
		swap_fixed_fields(&trailer, event->attr.sample_type & TRAILER_FIELDS);
		swap_layout(&trailer, "*");
	}
	if (record->type == RECORD_MMAP2 && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		swap_layout(&body, record_layouts[RECORD_MMAP]);
		cursor_bytes(&body, MMAP2_IDENTITY_SIZE);
		swap_layout(&body, "ww");
	} else {
		swap_layout(&body, record_layouts[record->type]);
	}
}

static void swap_cpu_map(struct cursor *body)
{
	uint64_t encoding = swap_next(body, sizeof(uint16_t));
	if (encoding == CPU_MAP_RANGE) {
		swap_layout(body, "bbhh");
		return;
	}
	uint64_t count = swap_next(body, sizeof(uint16_t));
	if (encoding == CPU_MAP_LIST) {
		swap_array(body, count, sizeof(uint16_t));
	} else if (swap_next(body, sizeof(uint16_t)) == sizeof(uint32_t)) {
		swap_array(body, count, sizeof(uint32_t));
	} else {
		swap_u32(body);
		swap_array(body, count, sizeof(uint64_t));
	}
}

static void swap_attr_record(struct cursor *body)
{
	if (cursor_left(body) < PERF_ATTR_SIZE_VER0)
		return;
	uint32_t size = __builtin_bswap32(load_u32(body->pos + offsetof(struct perf_event_attr, size)));
	size_t present = MIN(size ?: PERF_ATTR_SIZE_VER0, cursor_left(body));
	swap_attr((uint8_t *)cursor_bytes(body, present), present);
	swap_layout(body, "*");
}

static void swap_tool_record(const struct record *record)
{
	struct cursor body = record_body(record);
	if (record->type == RECORD_ATTR) {
		swap_attr_record(&body);
	} else if (record->type == RECORD_CPU_MAP) {
		swap_cpu_map(&body);
	} else if (record->type == RECORD_THREAD_MAP) {
		for (uint64_t count = swap_word(&body); count && !body.overrun; count--) {
			swap_word(&body);
			cursor_bytes(&body, THREAD_NAME_SIZE);
		}
	} else if (record->type == RECORD_EVENT_UPDATE) {
		uint64_t kind = swap_word(&body);
		swap_word(&body);
		if (kind == EVENT_UPDATE_SCALE)
			swap_word(&body);
		if (kind == EVENT_UPDATE_CPUS)
			swap_cpu_map(&body);
	} else if (record->type < ARRAY_SIZE(record_layouts)) {
		swap_layout(&body, record_layouts[record->type]);
	}
}

void swap_record(const struct decoder *decoder, uint8_t *bytes)
{
	struct cursor header = cursor_over(bytes, RECORD_HEADER_SIZE);
	swap_layout(&header, "whh");
	struct record record = record_at(bytes);
	if (record_is_from_tool(&record))
		swap_tool_record(&record);
	else
		swap_kernel_record(decoder, &record);
}

static void swap_build_ids(struct cursor *body)
{
	while (cursor_left(body) >= RECORD_HEADER_SIZE) {
		swap_layout(body, "wh");
		uint64_t size = swap_next(body, sizeof(uint16_t));
		swap_u32(body);
		cursor_bytes(body, size - RECORD_HEADER_SIZE - sizeof(uint32_t));
	}
}

static void swap_event_descriptions(struct cursor *body)
{
	uint32_t count = swap_u32(body), attr_size = swap_u32(body);
	for (; count && !body->overrun; count--) {
		uint8_t *attr = (uint8_t *)cursor_bytes(body, attr_size);
		swap_attr(attr, attr ? attr_size : 0);
		uint32_t id_count = swap_u32(body);
		swap_layout(body, "s");
		swap_array(body, id_count, sizeof(uint64_t));
	}
}

static void swap_cpu_topology(struct cursor *body, struct cursor cpu_counts)
{
	uint64_t cpus = cursor_u32(&cpu_counts);
	swap_layout(body, "[s][s]");
	swap_array(body, 2 * cpus, sizeof(uint32_t));
	swap_layout(body, "[s]");
	swap_array(body, cpus, sizeof(uint32_t));
}

void swap_feature(struct features *features, enum feature feature)
{
	struct cursor body = features_cursor(features, feature);
	if (feature == FEATURE_BUILD_ID)
		swap_build_ids(&body);
	else if (feature == FEATURE_EVENT_DESC)
		swap_event_descriptions(&body);
	else if (feature == FEATURE_CPU_TOPOLOGY)
		swap_cpu_topology(&body, features_cursor(features, FEATURE_NRCPUS));
	else
		swap_layout(&body, feature_layouts[feature]);
}
