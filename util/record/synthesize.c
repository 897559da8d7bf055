#include "synthesize.h"

#include "bpf_programs.h"
#include "cgroups.h"
#include "trailer.h"

#include "base/file.h"
#include "base/log.h"
#include "base/proc.h"
#include "ident/mapping.h"

#include <errno.h>
#include <sys/mman.h>

enum { KERNEL_PID = -1, WORD = sizeof(uint64_t), IDS_PER_INDEX = 1024 };

struct mapping_body {
	int32_t pid, tid;
	uint64_t start, size, pgoff;
	struct inode_id inode;
	uint32_t prot, flags;
};

struct fork_body {
	int32_t pid, ppid, tid, ptid;
	uint64_t time;
};

struct ksymbol_body {
	uint64_t address;
	uint32_t size;
	uint16_t kind, flags;
};

void synthesizer_release(struct synthesizer *synthesizer)
{
	outbuf_release(&synthesizer->bytes);
	module_watch_release(&synthesizer->module_watch);
}

static void start_record(struct outbuf *bytes, uint32_t type, uint16_t misc, const void *body, size_t size)
{
	bytes->size = 0;
	outbuf_write(bytes, &(struct perf_event_header){ type, misc, 0 }, sizeof(struct perf_event_header));
	outbuf_write(bytes, body, size);
}

/* Ends the record that was started, with `name` unless that is null. */
static struct record end_record(struct synthesizer *synthesizer, const char *name)
{
	struct outbuf *bytes = &synthesizer->bytes;
	if (name) {
		outbuf_write(bytes, name, strnlen(name, PATH_MAX - 1));
		outbuf_fill(bytes, 0, WORD - bytes->size % WORD);
	}
	trailer_append(bytes, 0, synthesizer->attr->sample_type, &(struct trailer){ .time = synthesizer->time });
	return record_at(bytes->data, synthesizer->time);
}

static void emit(struct synthesizer *synthesizer, const char *name, const struct inode_id *inode)
{
	struct record record = end_record(synthesizer, name);
	capture_record(synthesizer->capture, &record, inode, true);
}

static void emit_mapping(struct synthesizer *synthesizer, uint16_t misc, const struct mapping_body *body,
			 const char *name)
{
	static_assert(sizeof(body->inode) == MMAP2_IDENTITY_SIZE, "an inode_id is laid out as in the record");
	start_record(&synthesizer->bytes, RECORD_MMAP2, misc, body, sizeof(*body));
	emit(synthesizer, name, body->inode.inode ? &body->inode : nullptr);
}

void synthesize_kernel(struct synthesizer *synthesizer, const struct kernel_bounds *bounds)
{
	const uint64_t upper_half = UINT64_C(1) << 63;
	uint64_t start = bounds->start ? bounds->start : upper_half;
	uint64_t end = bounds->start ? bounds->end : UINT64_MAX;
	CLEANUP(freep) char *name = xasprintf("[kernel.kallsyms]%s", bounds->symbol);
	struct mapping_body body = { .pid = KERNEL_PID, .start = start, .size = end - start, .pgoff = bounds->start };
	emit_mapping(synthesizer, PERF_RECORD_MISC_KERNEL, &body, name);
}

static void emit_module(struct synthesizer *synthesizer, const struct kernel_module *module)
{
	struct mapping_body body = { .pid = KERNEL_PID, .start = module->start, .size = module->size };
	emit_mapping(synthesizer, PERF_RECORD_MISC_KERNEL, &body, module->path);
}

void synthesize_modules(struct synthesizer *synthesizer)
{
	module_watch_start(&synthesizer->module_watch);
	VEC_FOR_EACH (module, &synthesizer->module_watch.modules)
		if (module->start)
			emit_module(synthesizer, module);
}

static void emit_module_change(void *context, const struct module_change *change)
{
	struct synthesizer *synthesizer = context;
	const struct kernel_module *module = change->module;
	synthesizer->time = change->time;
	if (change->loaded) {
		emit_module(synthesizer, module);
		return;
	}
	/* No other record takes a mapping away, and perf obeys it too. */
	struct ksymbol_body body = { module->start, (uint32_t)module->size, PERF_RECORD_KSYMBOL_TYPE_OOL,
				     PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER };
	start_record(&synthesizer->bytes, RECORD_KSYMBOL, 0, &body, sizeof(body));
	emit(synthesizer, module->name, nullptr);
}

void synthesize_module_changes(struct synthesizer *synthesizer, uint64_t now)
{
	module_watch_look(&synthesizer->module_watch, now, emit_module_change, synthesizer);
}

static void emit_bpf_function(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct synthesizer *synthesizer = context;
	struct ksymbol_body body = { address, size, PERF_RECORD_KSYMBOL_TYPE_BPF, 0 };
	start_record(&synthesizer->bytes, RECORD_KSYMBOL, 0, &body, sizeof(body));
	emit(synthesizer, name, nullptr);
}

void synthesize_bpf_programs(struct synthesizer *synthesizer)
{
	bpf_programs_walk(emit_bpf_function, synthesizer);
}

static void emit_cgroup(void *context, uint64_t id, const char *name)
{
	struct synthesizer *synthesizer = context;
	start_record(&synthesizer->bytes, RECORD_CGROUP, 0, &id, sizeof(id));
	emit(synthesizer, name, nullptr);
}

void synthesize_cgroups(struct synthesizer *synthesizer)
{
	cgroups_walk(emit_cgroup, synthesizer);
}

void synthesize_comm(struct synthesizer *synthesizer, pid_t pid, pid_t tid, const char *name)
{
	enum { LONGEST_COMM = 15 }; /* /proc adds more to the names of kernel threads */
	CLEANUP(freep) char *comm = xasprintf("%.*s", (int)(LONGEST_COMM), name);
	const int32_t body[] = { pid, tid };
	start_record(&synthesizer->bytes, RECORD_COMM, 0, body, sizeof(body));
	emit(synthesizer, comm, nullptr);
}

static void emit_namespaces(struct synthesizer *synthesizer, pid_t pid, pid_t tid)
{
	static const char *const kinds[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	struct {
		int32_t pid, tid;
		uint64_t count;
		struct perf_ns_link_info links[ARRAY_SIZE(kinds)];
	} body = { .pid = pid, .tid = tid, .count = ARRAY_SIZE(kinds) };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		CLEANUP(freep) char *path = xasprintf("/proc/%d/ns/%s", tid, kinds[i]);
		struct stat status;
		if (stat(path, &status) == 0)
			body.links[i] = (struct perf_ns_link_info){ status.st_dev, status.st_ino };
	}
	start_record(&synthesizer->bytes, RECORD_NAMESPACES, 0, &body, sizeof(body));
	emit(synthesizer, nullptr, nullptr);
}

static void emit_thread(struct synthesizer *synthesizer, pid_t pid, pid_t tid, pid_t parent)
{
	CLEANUP(freep) char *name = system_read("/proc/%d/task/%d/comm", pid, tid);
	if (!name)
		return;
	struct fork_body body = { pid, parent, tid, parent, synthesizer->time };
	start_record(&synthesizer->bytes, RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, &body, sizeof(body));
	emit(synthesizer, nullptr, nullptr);
	synthesize_comm(synthesizer, pid, tid, name);
	if (synthesizer->attr->namespaces)
		emit_namespaces(synthesizer, pid, tid);
}

/* Undoes the one escape of /proc/PID/maps. */
static void restore_newlines(char *name)
{
	static const char escape[] = "\\012";
	for (char *at = name; (at = strstr(at, escape)); at++) {
		*at = '\n';
		memmove(at + 1, at + strlen(escape), strlen(at + strlen(escape)) + 1);
	}
}

struct maps_line {
	struct mapping_body body;
	const char *name;
};

static bool parse_maps_line(char *line, pid_t pid, struct maps_line *ret)
{
	struct proc_mapping mapping;
	if (!proc_mapping_parse(line, &mapping))
		return false;
	struct mapping_body body = { .pid = pid,
				     .tid = pid,
				     .start = mapping.start,
				     .size = mapping.end - mapping.start,
				     .pgoff = mapping.offset,
				     .inode = { mapping.major, mapping.minor, mapping.inode, 0 },
				     .prot = mapping.prot,
				     .flags = mapping.flags };
	char *name = mapping.name;
	restore_newlines(name);
	*ret = (struct maps_line){ body, name };
	if (!*name || starts_with(name, "[anon:")) {
		ret->name = "//anon";
		ret->body.pgoff = body.start;
	}
	return true;
}

/* Anonymous code that carries on from a file's mapping may be that file's text, moved onto huge pages. */
static void recognize_moved_text(struct synthesizer *synthesizer, struct maps_line *line,
				 const struct maps_line *before)
{
	if (!before->body.inode.inode || before->body.start + before->body.size != line->body.start ||
	    !(text_equal(line->name, "//anon") || starts_with(line->name, "/anon_hugepage")))
		return;
	struct maps_line as_file = { line->body, before->name };
	as_file.body.inode = before->body.inode;
	as_file.body.pgoff = before->body.pgoff + before->body.size;
	start_record(&synthesizer->bytes, RECORD_MMAP2, PERF_RECORD_MISC_USER, &as_file.body, sizeof(as_file.body));
	struct record record = end_record(synthesizer, as_file.name);
	if (capture_finds_moved_text(&record))
		*line = as_file;
}

static void emit_maps_lines(struct synthesizer *synthesizer, pid_t pid, char *lines)
{
	struct maps_line line, before = {};
	for (char *text; (text = strsep(&lines, "\n")) && parse_maps_line(text, pid, &line); before = line)
		if (line.body.prot & PROT_EXEC) {
			recognize_moved_text(synthesizer, &line, &before);
			emit_mapping(synthesizer, PERF_RECORD_MISC_USER, &line.body, line.name);
		} else if (synthesizer->attr->mmap_data && line.body.prot & PROT_READ) {
			emit_mapping(synthesizer, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_DATA, &line.body,
				     line.name);
		}
}

static void emit_maps(struct synthesizer *synthesizer, pid_t pid, const struct id_list *threads)
{
	CLEANUP(outbuf_release) struct outbuf maps = {};
	/* A thread that has exited, as the first may have, shows none. */
	for (size_t i = 0; i < threads->count && !maps.size; i++) {
		CLEANUP(freep) char *path = xasprintf("/proc/%d/task/%d/maps", pid, threads->items[i]);
		CLEANUP(error_freep) struct error *err = file_read_all(path, &maps);
		if (err && err->number == EACCES) {
			log_verbose("%s", err->message);
			synthesizer->unreadable++;
			return;
		}
	}
	outbuf_text(&maps);
	emit_maps_lines(synthesizer, pid, maps.data);
}

void synthesize_process(struct synthesizer *synthesizer, pid_t pid)
{
	struct task_status process;
	if (!system_task_status(pid, &process))
		return;
	CLEANUP(id_list_release) struct id_list threads = {};
	system_threads(pid, &threads);
	id_list_sort(&threads);
	emit_thread(synthesizer, pid, pid, process.parent);
	VEC_FOR_EACH (tid, &threads)
		if (*tid != pid)
			emit_thread(synthesizer, pid, *tid, pid);
	emit_maps(synthesizer, pid, &threads);
}

void synthesize_id_index(struct writer *writer, const struct counters *counters)
{
	CLEANUP(outbuf_release) struct outbuf bytes = {};
	/* perf refuses an id that no attr lists, and an attr in a pipe cannot list many. */
	if (writer_is_pipe(writer) && counters->opened.count > IDS_PER_INDEX)
		return;
	for (size_t first = 0; first < counters->opened.count; first += IDS_PER_INDEX) {
		uint64_t count = MIN(IDS_PER_INDEX, counters->opened.count - first);
		start_record(&bytes, RECORD_ID_INDEX, 0, &count, sizeof(count));
		for (size_t i = first; i < first + count; i++) {
			const struct counter *counter = &counters->opened.items[i];
			const int64_t entry[] = { (int64_t)counter->id, counter->ring,
						  counters->rings->items[counter->ring].cpu, counter->tid };
			outbuf_write(&bytes, entry, sizeof(entry));
		}
		trailer_append(&bytes, 0, 0, &(struct trailer){});
		writer_add(writer, bytes.data);
	}
}

uint64_t synthesize_lost_samples(struct writer *writer, const struct counters *counters)
{
	CLEANUP(outbuf_release) struct outbuf bytes = {};
	uint64_t total = 0;
	VEC_FOR_EACH (counter, &counters->opened) {
		const struct perf_event_attr *attr = &counters->selections->items[counter->event].attr;
		uint64_t lost = event_read_lost(counter->fd, attr->read_format, counter->id);
		if (!lost)
			continue;
		start_record(&bytes, RECORD_LOST_SAMPLES, 0, &lost, sizeof(lost));
		trailer_append(&bytes, 0, attr->sample_type, &(struct trailer){ .id = counter->id });
		writer_add(writer, bytes.data);
		total += lost;
	}
	return total;
}
