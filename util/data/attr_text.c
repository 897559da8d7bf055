/* Spells an attr's fields as perf does, for event_attr_visit(). */
#include "format.h"

#include <inttypes.h>

/* Lists of names are words with a space after each. */
static const char types[] = "HARDWARE SOFTWARE TRACEPOINT HW_CACHE RAW BREAKPOINT ";
static const char hardware_events[] =
	"CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES BUS_CYCLES "
	"STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES ";
static const char software_events[] =
	"CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN PAGE_FAULTS_MAJ "
	"ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES ";
static const char sample_fields[] =
	"IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER STACK_USER WEIGHT DATA_SRC "
	"IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT ";
static const char read_fields[] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST ";
static const char branch_kinds[] =
	"USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK IND_JUMP CALL NO_FLAGS "
	"NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS ";
static const char flags[] =
	"disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm freq "
	"inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all exclude_host exclude_guest "
	"exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward "
	"namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap "
	"defer_callchain defer_output ";

enum { PRECISE_IP_BIT = 15, PRECISE_IP_WIDTH = 2 };

/* The fields that follow the flags. */
static const struct {
	const char *name;
	uint8_t offset, size;
	bool hex;
	const char *bit_names;
} later_fields[] = {
	{ "{ wakeup_events, wakeup_watermark }", 48, 4, false, nullptr },
	{ "bp_type", 52, 4, false, nullptr },
	{ "{ bp_addr, config1 }", 56, 8, true, nullptr },
	{ "{ bp_len, config2 }", 64, 8, true, nullptr },
	{ "branch_sample_type", 72, 8, false, branch_kinds },
	{ "sample_regs_user", 80, 8, true, nullptr },
	{ "sample_stack_user", 88, 4, false, nullptr },
	{ "clockid", 92, 4, false, nullptr },
	{ "sample_regs_intr", 96, 8, true, nullptr },
	{ "aux_watermark", 104, 4, false, nullptr },
	{ "sample_max_stack", 108, 2, false, nullptr },
	{ "aux_sample_size", 112, 4, false, nullptr },
	{ "sig_data", 120, 8, false, nullptr },
	{ "config3", 128, 8, true, nullptr },
	{ "config4", 136, 8, true, nullptr },
};

struct visit {
	attr_visitor *function;
	void *context;
	struct outbuf value;
};

/* Hands on the value written so far, unless it is empty. */
static void emit(struct visit *visit, const char *name)
{
	if (visit->value.size)
		visit->function(visit->context, name, outbuf_text(&visit->value));
	visit->value.size = 0;
}

static const char *next_word(const char *words)
{
	return strchr(words, ' ') + 1;
}

static int word_length(const char *words)
{
	return (int)strcspn(words, " ");
}

static void write_choice(struct outbuf *out, const char *prefix, const char *names, uint64_t index)
{
	for (; index && *names; index--)
		names = next_word(names);
	if (*names)
		outbuf_printf(out, " (%s%.*s)", prefix, word_length(names), names);
}

static void write_bits(struct outbuf *out, const char *names, uint64_t bits)
{
	for (uint64_t bit = 1; *names; names = next_word(names), bit <<= 1) {
		if (bits & bit)
			outbuf_printf(out, "%s%.*s", out->size ? "|" : "", word_length(names), names);
		bits &= ~bit;
	}
	if (bits)
		outbuf_printf(out, "%s%#" PRIx64, out->size ? "|" : "", bits);
}

static void write_number(struct outbuf *out, uint64_t value, bool hex)
{
	if (value)
		outbuf_printf(out, hex ? "%#" PRIx64 : "%" PRIu64, value);
}

static void visit_flags(struct visit *visit, uint64_t word)
{
	unsigned bit = 0;
	for (const char *names = flags; *names; names = next_word(names)) {
		unsigned width = bit == PRECISE_IP_BIT ? PRECISE_IP_WIDTH : 1;
		CLEANUP(freep) char *name = xstrndup(names, (size_t)word_length(names));
		write_number(&visit->value, word >> bit & ((1U << width) - 1), false);
		emit(visit, name);
		bit += width;
	}
}

static uint64_t load_field(const struct event *event, size_t offset, size_t size)
{
	if (offset + size > event->attr_size)
		return 0;
	const uint8_t *at = event->attr_bytes + offset;
	return size == sizeof(uint16_t) ? load_u16(at) : size == sizeof(uint32_t) ? load_u32(at) : load_u64(at);
}

void event_attr_visit(const struct event *event, attr_visitor *function, void *context)
{
	const struct perf_event_attr *attr = &event->attr;
	struct visit visit = { .function = function, .context = context };
	struct outbuf *value = &visit.value;
	outbuf_printf(value, "%" PRIu32, attr->type);
	write_choice(value, "PERF_TYPE_", types, attr->type);
	emit(&visit, "type");
	write_number(value, attr->size, false);
	emit(&visit, "size");
	outbuf_printf(value, "%#" PRIx64, (uint64_t)attr->config);
	if (attr->type == PERF_TYPE_HARDWARE)
		write_choice(value, "PERF_COUNT_HW_", hardware_events, attr->config & PERF_HW_EVENT_MASK);
	if (attr->type == PERF_TYPE_SOFTWARE)
		write_choice(value, "PERF_COUNT_SW_", software_events, attr->config);
	emit(&visit, "config");
	write_number(value, attr->sample_period, false);
	emit(&visit, "{ sample_period, sample_freq }");
	write_bits(value, sample_fields, attr->sample_type);
	emit(&visit, "sample_type");
	write_bits(value, read_fields, attr->read_format);
	emit(&visit, "read_format");
	visit_flags(&visit, load_field(event, ATTR_FLAGS_OFFSET, sizeof(uint64_t)));
	for (size_t i = 0; i < ARRAY_SIZE(later_fields); i++) {
		uint64_t number = load_field(event, later_fields[i].offset, later_fields[i].size);
		if (later_fields[i].bit_names)
			write_bits(value, later_fields[i].bit_names, number);
		else
			write_number(value, number, later_fields[i].hex);
		emit(&visit, later_fields[i].name);
	}
	outbuf_release(value);
}
