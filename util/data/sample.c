#include "data/sample.h"

#include "format.h"

static inline uint64_t take_word(const uint8_t **at)
{
	uint64_t word = load_u64(*at);
	*at += sizeof(word);
	return word;
}

/* Field by field: compilers clear a structure of this size with a string instruction that is slow to start. */
static inline void sample_clear(const struct event *event, struct sample *sample)
{
	sample->ip = sample->time = sample->addr = sample->id = sample->cgroup = 0;
	sample->period = event->attr.sample_period;
	sample->pid = sample->tid = sample->cpu = -1;
	sample->chain_length = sample->counter_count = sample->branch_count = 0;
	sample->chain = sample->counters = sample->branches = sample->user_regs = sample->user_stack = nullptr;
	sample->user_regs_abi = sample->user_stack_size = sample->user_stack_room = 0;
}

/* The fields from TID to CPU, which samples and trailers have in the same order. Returns what follows them. */
static inline const uint8_t *parse_origin(uint64_t fields, const uint8_t *at, struct sample *sample)
{
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = (int32_t)load_u32(at);
		sample->tid = (int32_t)load_u32(at + sizeof(uint32_t));
		at += sizeof(uint64_t);
	}
	if (fields & PERF_SAMPLE_TIME)
		sample->time = take_word(&at);
	if (fields & PERF_SAMPLE_ADDR)
		sample->addr = take_word(&at);
	if (fields & PERF_SAMPLE_ID)
		sample->id = take_word(&at);
	if (fields & PERF_SAMPLE_STREAM_ID)
		at += sizeof(uint64_t);
	if (fields & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)load_u32(at);
		at += sizeof(uint64_t);
	}
	return at;
}

static void parse_counters(uint64_t format, struct cursor *rest, struct sample *sample)
{
	if (format & PERF_FORMAT_GROUP) {
		uint64_t count = cursor_u64(rest);
		cursor_bytes(rest, fields_size(format & READ_TIMES));
		sample->counters = cursor_array(rest, count, counter_size(format));
		sample->counter_count = (uint32_t)count;
	} else {
		sample->counters = cursor_bytes(rest, counter_size(format) + fields_size(format & READ_TIMES));
		sample->counter_count = 1;
	}
}

static void parse_branches(uint64_t kinds, struct cursor *rest, struct sample *sample)
{
	uint64_t count = cursor_u64(rest);
	if (kinds & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_u64(rest);
	sample->branches = cursor_array(rest, count, BRANCH_ENTRY_SIZE);
	sample->branch_count = (uint32_t)count;
	if (kinds & BRANCH_SAMPLE_COUNTERS)
		cursor_array(rest, count, sizeof(uint64_t));
}

static const uint8_t *parse_registers(struct cursor *rest, size_t size, uint64_t *abi_ret)
{
	uint64_t abi = cursor_u64(rest);
	*abi_ret = abi & ~(uint64_t)REGS_ABI_SIMD;
	const uint8_t *registers = abi ? cursor_bytes(rest, size) : nullptr;
	if (abi & REGS_ABI_SIMD) {
		uint64_t vectors = cursor_u64(rest), vector_words = cursor_u64(rest);
		uint64_t predicates = cursor_u64(rest), predicate_words = cursor_u64(rest);
		cursor_array(rest, vectors, MIN(vector_words, RECORD_MAX_SIZE) * sizeof(uint64_t));
		cursor_array(rest, predicates, MIN(predicate_words, RECORD_MAX_SIZE) * sizeof(uint64_t));
	}
	return registers;
}

static void parse_user_stack(struct cursor *rest, struct sample *sample)
{
	sample->user_stack_room = cursor_u64(rest);
	if (!sample->user_stack_room)
		return;
	sample->user_stack = cursor_bytes(rest, sample->user_stack_room);
	uint64_t used = cursor_u64(rest);
	sample->user_stack_size = MIN(used, sample->user_stack_room);
}

/* Everything after the fixed fields, for the samples that have more than a callchain there. */
static bool parse_variable_fields(const struct event *event, struct cursor rest, struct sample *sample)
{
	const struct perf_event_attr *attr = &event->attr;
	uint64_t fields = attr->sample_type;
	if (fields & PERF_SAMPLE_READ)
		parse_counters(attr->read_format, &rest, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		uint64_t length = cursor_u64(&rest);
		sample->chain = cursor_array(&rest, length, sizeof(uint64_t));
		sample->chain_length = (uint32_t)length;
	}
	if (fields & PERF_SAMPLE_RAW)
		cursor_bytes(&rest, cursor_u32(&rest));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(attr->branch_sample_type, &rest, sample);
	if (fields & PERF_SAMPLE_REGS_USER)
		sample->user_regs = parse_registers(&rest, event->layout.user_regs_size, &sample->user_regs_abi);
	if (fields & PERF_SAMPLE_STACK_USER)
		parse_user_stack(&rest, sample);
	/* Of what remains only the cgroup is of use. */
	if (fields & PERF_SAMPLE_CGROUP) {
		uint64_t abi;
		if (fields & PERF_SAMPLE_WEIGHT_TYPE)
			cursor_u64(&rest);
		cursor_bytes(&rest, fields_size(fields & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
		if (fields & PERF_SAMPLE_REGS_INTR)
			parse_registers(&rest, fields_size(attr->sample_regs_intr), &abi);
		if (fields & PERF_SAMPLE_PHYS_ADDR)
			cursor_u64(&rest);
		sample->cgroup = cursor_u64(&rest);
	}
	return !rest.overrun;
}

bool sample_parse(const struct event *event, const struct record *record, struct sample *ret)
{
	uint64_t fields = event->attr.sample_type;
	sample_clear(event, ret);
	if (UNLIKELY(record->size < event->layout.sample_fixed_size))
		return false;
	const uint8_t *at = record->bytes + RECORD_HEADER_SIZE;
	if (fields & PERF_SAMPLE_IDENTIFIER)
		ret->id = take_word(&at);
	if (fields & PERF_SAMPLE_IP)
		ret->ip = take_word(&at);
	at = parse_origin(fields, at, ret);
	if (fields & PERF_SAMPLE_PERIOD)
		ret->period = take_word(&at);

	size_t left = record->size - event->layout.sample_fixed_size;
	uint64_t variable_fields = fields & ~(uint64_t)SAMPLE_FIXED_FIELDS;
	if (variable_fields != PERF_SAMPLE_CALLCHAIN)
		return !variable_fields || parse_variable_fields(event, cursor_over(at, left), ret);
	if (UNLIKELY(left < sizeof(uint64_t)))
		return false;
	uint64_t length = take_word(&at);
	ret->chain = at;
	ret->chain_length = (uint32_t)length;
	return length < left / sizeof(uint64_t);
}

void sample_parse_trailer(const struct event *event, const struct record *record, struct sample *ret)
{
	sample_clear(event, ret);
	size_t size = event->layout.trailer_size;
	if (!size || record_is_from_tool(record) || record->size < RECORD_HEADER_SIZE + size)
		return;
	uint64_t fields = event->attr.sample_type & TRAILER_FIELDS;
	const uint8_t *at = parse_origin(fields, record->bytes + record->size - size, ret);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		ret->id = load_u64(at);
}

struct sample_counter sample_counter(const struct event *event, const struct sample *sample, uint32_t index)
{
	uint64_t format = event->attr.read_format;
	const uint8_t *at = sample->counters + index * counter_size(format);
	struct sample_counter counter = { .value = take_word(&at), .id = sample->id };
	if (!(format & PERF_FORMAT_GROUP))
		at += fields_size(format & READ_TIMES);
	if (format & PERF_FORMAT_ID)
		counter.id = load_u64(at);
	return counter;
}
