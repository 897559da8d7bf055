#include "view/dump.h"

#include "tally.h"

#include <inttypes.h>

enum { BYTES_PER_LINE = 16, WORD_DIGITS = 16 };

static void dump_line(const uint8_t *bytes, size_t count, size_t offset, struct outbuf *out)
{
	enum { TEXT_COLUMN = 3 * BYTES_PER_LINE + 2, WIDTH = TEXT_COLUMN + BYTES_PER_LINE };
	static const char digits[] = "0123456789abcdef";
	outbuf_string(out, ".  ");
	outbuf_hex(out, offset, 4, '0');
	outbuf_string(out, ": ");
	char *line = memset(outbuf_reserve(out, WIDTH + 1), ' ', WIDTH);
	for (size_t i = 0; i < count; i++) {
		line[3 * i + 1] = digits[bytes[i] >> 4];
		line[3 * i + 2] = digits[bytes[i] & 0xf];
		line[TEXT_COLUMN + i] = (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.');
	}
	line[WIDTH] = '\n';
	out->size += WIDTH + 1;
}

static void dump_bytes(const struct record *record, const char *file, uint64_t offset, struct outbuf *out)
{
	outbuf_printf(out, "\n%#" PRIx64 "@", offset);
	outbuf_safe(out, file);
	outbuf_printf(out, " [%#x]: event: %u\n.\n. ... raw event: size %u bytes\n", record->size, record->type,
		      record->size);
	for (size_t at = 0; at < record->size; at += BYTES_PER_LINE)
		dump_line(record->bytes + at, MIN(BYTES_PER_LINE, record->size - at), at, out);
	outbuf_char(out, '\n');
}

static void dump_chain(const struct sample *sample, struct outbuf *out)
{
	outbuf_printf(out, "... FP chain: nr:%u\n", sample->chain_length);
	for (uint32_t i = 0; i < sample->chain_length; i++) {
		uint64_t address = load_u64(sample->chain + i * sizeof(address));
		outbuf_string(out, "..... ");
		outbuf_decimal(out, i, 2, ' ');
		outbuf_string(out, ": ");
		outbuf_hex(out, address, WORD_DIGITS, '0');
		outbuf_string(out, address == PERF_CONTEXT_KERNEL ? " (PERF_CONTEXT_KERNEL)\n" :
				   address == PERF_CONTEXT_USER	  ? " (PERF_CONTEXT_USER)\n" :
								    "\n");
	}
}

static void dump_branches(const struct sample *sample, struct outbuf *out)
{
	outbuf_printf(out, "... branch stack: nr:%u\n", sample->branch_count);
	struct cursor entries = cursor_over(sample->branches, (size_t)sample->branch_count * BRANCH_ENTRY_SIZE);
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		uint64_t from = cursor_u64(&entries), to = cursor_u64(&entries), flags = cursor_u64(&entries);
		outbuf_printf(out, "..... %2u: %016" PRIx64 " -> %016" PRIx64 " flags %#" PRIx64 "\n", i, from, to,
			      flags);
	}
}

static void dump_registers(uint64_t mask, const struct sample *sample, struct outbuf *out)
{
	outbuf_printf(out, "... user regs: mask %#" PRIx64 " ABI %s\n", mask,
		      sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (const uint8_t *value = sample->user_regs; mask; mask &= mask - 1, value += sizeof(uint64_t))
		outbuf_printf(out, ".... %-5d 0x%016" PRIx64 "\n", __builtin_ctzll(mask), load_u64(value));
}

static void dump_sample(const struct event *event, const struct record *record, const struct sample *sample,
			struct outbuf *out)
{
	outbuf_printf(out, "(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64 "\n", record->misc,
		      sample->pid, sample->tid, sample->ip, sample->period, sample->addr);
	if (sample->chain)
		dump_chain(sample, out);
	if (sample->branches)
		dump_branches(sample, out);
	if (sample->user_regs)
		dump_registers(event->attr.sample_regs_user, sample, out);
	if (sample->user_stack)
		outbuf_printf(out, "... ustack: size %" PRIu64 ", offset %#tx\n", sample->user_stack_size,
			      sample->user_stack - sizeof(uint64_t) - record->bytes - RECORD_HEADER_SIZE);
	if (sample->counter_count)
		outbuf_printf(out, "... sample_read:\n.... group nr %u\n", sample->counter_count);
	for (uint32_t i = 0; i < sample->counter_count; i++) {
		struct sample_counter counter = sample_counter(event, sample, i);
		outbuf_printf(out, "..... id %016" PRIx64 ", value %016" PRIx64 "\n", counter.id, counter.value);
	}
	if (sample->cgroup)
		outbuf_printf(out, " .. cgroup: %" PRIu64 "\n", sample->cgroup);
}

static void dump_meaning(const struct event *event, const struct record *record, uint64_t offset, struct outbuf *out)
{
	struct sample sample;
	bool is_sample = record->type == RECORD_SAMPLE && sample_parse(event, record, &sample);
	if (!is_sample)
		sample_parse_trailer(event, record, &sample);
	if (sample.cpu >= 0)
		outbuf_printf(out, "%d ", sample.cpu);
	outbuf_printf(out, "%" PRIu64 " %#" PRIx64 " [%#x]: ", record->time, offset, record->size);
	record_describe(record, out);
	if (is_sample)
		dump_sample(event, record, &sample, out);
	else
		outbuf_string(out, record->type == RECORD_SAMPLE ? ": shorter than its fields\n" : "\n");
}

struct error *dump_print(const struct reader_options *input, struct outbuf *out)
{
	CLEANUP(tally_release) struct tally tally = {};
	TRY(tally_open(&tally, input));
	const struct event_list *events = &reader_recording(tally.reader)->events;
	for (struct record_batch batch = { .count = 1 }; batch.count && !out->failure;) {
		TRY(tally_next(&tally, &batch));
		uint64_t offset = batch.offset;
		for (size_t i = 0; i < batch.count; i++) {
			const struct record *record = &batch.records[i];
			dump_bytes(record, batch.decompressed ? "(decompressed)" : batch.file, offset, out);
			dump_meaning(&events->items[record->event], record, offset, out);
			offset += record->size + record->payload_size;
		}
	}
	tally_print(&tally, out);
	return nullptr;
}
