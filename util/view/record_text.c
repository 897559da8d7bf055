/* One line for a record, in the words of perf's -D and --show-*-events, which other tools parse. */
#include "view/dump.h"

#include "ident/mapping.h"
#include "ident/notes.h"

#include <inttypes.h>
#include <sys/mman.h>

static void describe_mapping(const struct record *record, struct outbuf *out)
{
	struct mmap_record mapping = record_mmap(record);
	outbuf_printf(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mapping.pid, mapping.tid, mapping.start,
		      mapping.size, mapping.pgoff);
	if (record->type == RECORD_MMAP) {
		outbuf_printf(out, "]: %c ", mapping.prot & PROT_EXEC ? 'x' : 'r');
	} else {
		struct build_id id;
		struct inode_id inode = {};
		mapping_inode(record, &inode);
		if (mapping_build_id(record, &id))
			outbuf_printf(out, " <%s>", build_id_format(&id).text);
		else
			outbuf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, inode.major, inode.minor, inode.inode,
				      inode.generation);
		outbuf_printf(out, "]: %c%c%c%c ", mapping.prot & PROT_READ ? 'r' : '-',
			      mapping.prot & PROT_WRITE ? 'w' : '-', mapping.prot & PROT_EXEC ? 'x' : '-',
			      mapping.flags & MAP_SHARED ? 's' : 'p');
	}
	outbuf_safe(out, mapping.name);
}

static void describe_comm(const struct record *record, struct outbuf *out)
{
	struct comm_record comm = record_comm(record);
	outbuf_string(out, comm.exec ? " exec: " : ": ");
	outbuf_safe(out, comm.name);
	outbuf_printf(out, ":%d/%d", comm.pid, comm.tid);
}

static void describe_switch(const struct record *record, struct outbuf *out)
{
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	outbuf_printf(out, " %-11s", !leaves ? "IN" : preempted ? "OUT preempt" : "OUT");
	if (record->type == RECORD_SWITCH_CPU_WIDE) {
		struct cursor body = record_body(record);
		int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
		outbuf_printf(out, "  %s pid/tid: %5d/%-5d", leaves ? "next" : "prev", pid, tid);
	}
}

static void describe_ksymbol(const struct record *record, struct outbuf *out)
{
	struct ksymbol_record symbol = record_ksymbol(record);
	outbuf_printf(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.address, symbol.size,
		      symbol.kind, symbol.removed);
	outbuf_safe(out, symbol.name);
}

static void describe_build_id(const struct record *record, struct outbuf *out)
{
	struct cursor bytes = cursor_over(record->bytes, record->size);
	struct build_id_entry entry;
	if (build_id_entry_next(&bytes, &entry)) {
		outbuf_printf(out, " %s ", build_id_format(&entry.id).text);
		outbuf_safe(out, entry.name);
	}
}

static void write_hash(struct outbuf *out, const char *name, struct hash128 hash)
{
	outbuf_printf(out, ", %s %016" PRIx64 "%016" PRIx64, name, hash.high, hash.low);
}

static void write_mapping_key(struct outbuf *out, const struct mapping_key *key)
{
	outbuf_printf(out, "the mapping of %d at %#" PRIx64 ", time %" PRIu64, key->pid, key->start, key->time);
}

static void describe_fingerprint(const struct note *note, struct outbuf *out)
{
	static const char *const fates[] = {
		[FILE_PENDING] = "pending",	[FILE_FINGERPRINTED] = "fingerprinted", [FILE_NOT_ELF] = "not ELF",
		[FILE_UNTOUCHED] = "untouched", [FILE_UNREADABLE] = "unreadable",	[FILE_CHANGED] = "changed",
	};
	const struct fingerprint *fingerprint = &note->fingerprint.fingerprint;
	enum file_fate fate = note->fingerprint.fate;
	outbuf_printf(out, "file %u: %s", note->fingerprint.number, fate < ARRAY_SIZE(fates) ? fates[fate] : "?");
	if (fate == FILE_UNREADABLE)
		outbuf_printf(out, " (%s)", strerror(note->fingerprint.error_number));
	if (fingerprint->id.size)
		outbuf_printf(out, ", id %s", build_id_format(&fingerprint->id).text);
	if (fate == FILE_FINGERPRINTED) {
		outbuf_printf(out, ", size %" PRIu64, fingerprint->size);
		write_hash(out, "content", fingerprint->content);
		write_hash(out, "code", fingerprint->code);
	}
}

static void describe_note(const struct note *note, struct outbuf *out)
{
	outbuf_string(out, " idperf ");
	switch (note->kind) {
	case NOTE_STATS:
		outbuf_printf(out, "stats: faults %" PRIu64 ", lost %" PRIu64 ", fixed %" PRIu64, note->stats.faults,
			      note->stats.lost, note->stats.fixed);
		break;
	case NOTE_FILE:
		outbuf_printf(out, "file %u%s is ", note->file.number, note->file.has_no_id ? " (no id)" : "");
		outbuf_safe(out, note->file.name);
		break;
	case NOTE_BINDING:
		outbuf_printf(out, "file %u%s is behind ", note->binding.number,
			      note->binding.has_no_id ? " (no id)" : "");
		write_mapping_key(out, &note->binding.mapping);
		break;
	case NOTE_FINGERPRINT:
		describe_fingerprint(note, out);
		break;
	case NOTE_JIT:
		outbuf_printf(out, "%s of %d (inner pid %d): size %" PRIu64,
			      note->jit.format == JIT_MAP ? "JIT map" : "jitdump", note->jit.pid, note->jit.inner_pid,
			      note->jit.size);
		write_hash(out, "content", note->jit.content);
		break;
	case NOTE_MOVED_TEXT:
		outbuf_string(out, "moved text in ");
		write_mapping_key(out, &note->moved_text);
		break;
	case NOTE_GAP:
		outbuf_printf(out, "gap from %" PRIu64 " to %" PRIu64, note->gap.first, note->gap.last);
		break;
	case NOTE_ORIGIN:
		outbuf_printf(out, "origin: time %" PRIu64 " is %" PRIu64 " ns after 1970, on ", note->origin.clock_ns,
			      note->origin.wall_ns);
		outbuf_safe(out, note->origin.hostname);
		break;
	}
}

/* Bodies that are only numbers. In the text, %h, %w and %q stand for fields of 2, 4 and 8 bytes, and %x for 8 in hex.
 */
static const char *const number_texts[] = {
	[RECORD_LOST] = ": id:%q: lost:%q",
	[RECORD_THROTTLE] = ": time:%q: id:%q",
	[RECORD_UNTHROTTLE] = ": time:%q: id:%q",
	[RECORD_READ] = ": %w %w",
	[RECORD_AUX] = " offset: %x size: %x flags: %x",
	[RECORD_ITRACE_START] = " pid: %w tid: %w",
	[RECORD_LOST_SAMPLES] = ": lost samples :%q",
	[RECORD_NAMESPACES] = " %w/%w - nr_namespaces: %q",
	[RECORD_BPF_EVENT] = " type %h, flags %h, id %w",
	[RECORD_TEXT_POKE] = " %x old len %h new len %h",
	[RECORD_AUX_OUTPUT_HW_ID] = " hw_id: %x",
	[RECORD_CALLCHAIN_DEFERRED] = ": cookie %x, nr %q",
	[RECORD_TRACING_DATA] = " size: %w",
	[RECORD_ID_INDEX] = " nr: %q",
	[RECORD_AUXTRACE_INFO] = " type: %w",
	[RECORD_AUXTRACE] = " size: %x  offset: %x  ref: %x  idx: %w  tid: %w  cpu: %w",
	[RECORD_THREAD_MAP] = " nr: %q",
	[RECORD_EVENT_UPDATE] = " kind: %q id: %q",
	[RECORD_FEATURE] = " nr: %q",
};

static void describe_numbers(const struct record *record, struct outbuf *out)
{
	struct cursor body = record_body(record);
	for (const char *text = record->type < ARRAY_SIZE(number_texts) ? number_texts[record->type] : nullptr;
	     text && *text; text++) {
		if (*text != '%')
			outbuf_char(out, *text);
		else if (*++text == 'x')
			outbuf_printf(out, "%#" PRIx64, cursor_u64(&body));
		else if (*text == 'q')
			outbuf_decimal(out, cursor_u64(&body), 0, ' ');
		else
			outbuf_printf(out, "%d", *text == 'w' ? (int32_t)cursor_u32(&body) : cursor_u16(&body));
	}
}

void record_describe(const struct record *record, struct outbuf *out)
{
	outbuf_string(out, "PERF_RECORD_");
	outbuf_string(out, record_type_name(record->type) ?: "UNKNOWN");
	struct note note;
	switch (record->type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		describe_mapping(record, out);
		break;
	case RECORD_COMM:
		describe_comm(record, out);
		break;
	case RECORD_FORK:
	case RECORD_EXIT: {
		struct task_record task = record_task(record);
		outbuf_printf(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.ppid, task.ptid);
		break;
	}
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		describe_switch(record, out);
		break;
	case RECORD_KSYMBOL:
		describe_ksymbol(record, out);
		break;
	case RECORD_CGROUP:
		outbuf_printf(out, " cgroup: %" PRIu64 " ", record_cgroup(record).id);
		outbuf_safe(out, record_cgroup(record).path);
		break;
	case RECORD_BUILD_ID:
		describe_build_id(record, out);
		break;
	default:
		if (note_decode(record, &note))
			describe_note(&note, out);
		else
			describe_numbers(record, out);
	}
}
