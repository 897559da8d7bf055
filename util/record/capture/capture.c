#include "record/capture.h"

#include "base/clock.h"
#include "base/log.h"
#include "hits.h"
#include "holding.h"
#include "id_feature.h"
#include "ident/origin.h"
#include "moved_text.h"
#include "vdso.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>

constexpr uint64_t SWEEP_INTERVAL_NS = NS_PER_SECOND;

struct capture {
	const struct capture_options *options;
	const struct event_list *events;
	struct features *features;
	struct keeper keeper;
	struct files files;
	struct jit_watches jits;
	struct processes processes;
	struct kernel kernel;
	struct vdsos vdsos;
	struct fault_stats stats, stats_written;
	uint64_t wall_offset_ns; /* from a record's time to the wall clock; 0 if we cannot read the records' clock */
	uint64_t next_sweep_ns;
	alignas(8) uint8_t repaired[RECORD_MAX_SIZE];
};

static void write_summary(struct capture *capture)
{
	struct note_buffer buffer;
	struct note note = { .kind = NOTE_STATS, .stats = capture->stats };
	writer_set_summary(capture->keeper.writer, note_encode(&note, &buffer));
	capture->stats_written = capture->stats;
}

static void read_clocks(struct capture *capture)
{
	const struct perf_event_attr *attr = &capture->events->items[0].attr;
	capture->files.now_ns = monotonic_ns();
	if (attr->use_clockid) {
		uint64_t now_ns = clock_now(attr->clockid);
		capture->wall_offset_ns = clock_now(CLOCK_REALTIME) - now_ns;
	}
}

static uint64_t wall_time_of(const struct capture *capture, const struct record *record, bool synthesized)
{
	return synthesized || !capture->wall_offset_ns ? 0 : record->time + capture->wall_offset_ns;
}

static void write_origin(struct capture *capture)
{
	struct utsname system;
	uname(&system);
	uint64_t wall_ns = capture->wall_offset_ns ? clock_now(CLOCK_REALTIME) : 0;
	struct note note = { .kind = NOTE_ORIGIN,
			     .origin = { .wall_ns = wall_ns,
					 .clock_ns = wall_ns - capture->wall_offset_ns,
					 .hostname = system.nodename,
					 .release = system.release,
					 .arch = system.machine } };
	memcpy(note.origin.boot_id, boot_id_current().bytes, sizeof(note.origin.boot_id));
	keeper_write_note(&capture->keeper, &note);
}

struct capture *capture_new(const struct capture_options *options, struct writer *writer,
			    const struct event_list *events, struct features *features)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));
	capture->options = options;
	capture->events = events;
	capture->features = features;
	keeper_init(&capture->keeper, options, writer);
	capture->files.keeper = capture->jits.keeper = &capture->keeper;
	capture->processes.files = capture->kernel.files = &capture->files;
	capture->processes.jits = &capture->jits;
	read_clocks(capture);
	write_summary(capture);
	write_origin(capture);
	return capture;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	capture->keeper.finishing = true;
	keeper_release(&capture->keeper);
	kernel_release(&capture->kernel);
	processes_release(&capture->processes);
	jit_watches_release(&capture->jits);
	files_release(&capture->files);
	free(capture);
}

/* Writes a mapping of `file`, after its notes, and with the file's id if `wants_id` and it has one. */
static void write_mapping(struct capture *capture, const struct record *record, struct file *file, bool wants_id)
{
	struct record written = *record;
	const struct build_id *id = file_short_id(file);
	if (wants_id && id) {
		written.bytes = memcpy(capture->repaired, record->bytes, record->size);
		mapping_set_build_id(capture->repaired, id);
	}
	if (file->kind == BINARY_FILE || file->kind == BINARY_VDSO || !capture->options->ids_in_mmap)
		files_note_mapping(&capture->files, file, &written);
	writer_add(capture->keeper.writer, written.bytes);
}

static void explain_missing_id(struct file *file)
{
	if (file->examined || file->explained)
		return;
	file->explained = true;
	log_verbose("cannot read the build id of '%s': %s%s", file->sighting.mmap.name, strerror(file->failure),
		    file->kind == BINARY_FILE ? "; its records keep device and inode" : "");
}

/* For a mapping of a user file that came without an id: counts the fault, and tells whether to supply the id. */
static bool judge_missing_id(struct capture *capture, struct file *file, bool is_code, bool synthesized)
{
	const struct capture_options *options = capture->options;
	if (!options->ids_in_mmap)
		return false;
	if (synthesized || !options->kernel_gives_ids) {
		explain_missing_id(file);
		return true;
	}
	/* What is mapped as data and cannot be opened is as a rule a scratch file or shared memory. */
	if (file->examined ? !file_short_id(file) : !is_code)
		return false;
	bool repairs = options->fixup == FIXUP_LIVE && file->examined;
	capture->stats.faults++;
	capture->stats.fixed += repairs;
	log_verbose("the kernel gave no build id for '%s'%s", file->sighting.mmap.name, repairs ? "; repaired" : "");
	return repairs;
}

static void take_file_mapping(struct capture *capture, const struct record *record, const struct inode_id *inode,
			      bool synthesized)
{
	struct sighting sighting = { .mmap = record_mmap(record),
				     .wall_ns = wall_time_of(capture, record, synthesized) };
	struct process *process = processes_ensure(&capture->processes, sighting.mmap.pid);
	sighting.parent_pid = process->parent_pid;
	bool has_id = mapping_build_id(record, &sighting.id);
	if (!mapping_inode(record, &sighting.inode) && inode)
		sighting.inode = *inode;

	enum arrival arrival = process->executable ? ARRIVAL_OTHER : ARRIVAL_EXECUTED;
	struct file *file =
		files_identify(&capture->files, &sighting, synthesized ? ARRIVAL_BEFORE_RECORDING : arrival);
	bool is_code = sighting.mmap.prot & PROT_EXEC;
	write_mapping(capture, record, file, !has_id && judge_missing_id(capture, file, is_code, synthesized));
	if (is_code)
		process_map(&capture->processes, process, &sighting.mmap, file, record->time);
	/* Few events can tell which data they touched, so with -d being mapped has to be enough. */
	if (capture->options->keep_all || (!is_code && file->examined))
		holding_hit(&capture->files, file);
	if (!file->opened.is_elf && jit_is_dump_name(sighting.mmap.name))
		jit_watch_add_dump(process_watch_jit(&capture->processes, process, sighting.mmap.tid, record->time),
				   &sighting);
}

static void take_vdso_mapping(struct capture *capture, const struct record *record)
{
	struct mmap_record mmap = record_mmap(record);
	struct file *file = vdso_identify(&capture->vdsos, &capture->files, &mmap);
	explain_missing_id(file);
	write_mapping(capture, record, file, capture->options->ids_in_mmap);
	process_map(&capture->processes, processes_ensure(&capture->processes, mmap.pid), &mmap, file, record->time);
	if (capture->options->keep_all)
		holding_hit(&capture->files, file);
}

static void take_anonymous_code(struct capture *capture, const struct record *record)
{
	struct mmap_record mmap = record_mmap(record);
	struct process *process = processes_ensure(&capture->processes, mmap.pid);
	if (is_moved_text(&capture->files, process, &mmap)) {
		struct note note = { .kind = NOTE_MOVED_TEXT, .moved_text = { mmap.pid, mmap.start, record->time } };
		keeper_write_note(&capture->keeper, &note);
	} else if (!covers_executable(process, &mmap)) {
		process_map(&capture->processes, process, &mmap, nullptr, record->time);
	}
	process_watch_jit(&capture->processes, process, mmap.tid, record->time);
	writer_add(capture->keeper.writer, record->bytes);
}

static bool samples_kernel(const struct event_list *events)
{
	VEC_FOR_EACH (event, events)
		if (!event->attr.exclude_kernel)
			return true;
	return false;
}

static void take_kernel_mapping(struct capture *capture, const struct record *record, enum binary_kind kind)
{
	struct mmap_record mmap = record_mmap(record);
	struct file *file = kernel_identify(&capture->kernel, kind, &mmap);
	explain_missing_id(file);
	write_mapping(capture, record, file, capture->options->ids_in_mmap);
	if (kind == BINARY_KERNEL && samples_kernel(capture->events))
		kernel_expect_samples(&capture->kernel);
	if (capture->options->keep_all)
		kernel_hit(&capture->kernel, mmap.start);
}

static void take_mapping(struct capture *capture, const struct record *record, const struct inode_id *inode,
			 bool synthesized)
{
	enum binary_kind kind = mapping_kind(record);
	if (kind == BINARY_FILE)
		take_file_mapping(capture, record, inode, synthesized);
	else if (kind == BINARY_VDSO)
		take_vdso_mapping(capture, record);
	else if (kind == BINARY_JIT)
		take_anonymous_code(capture, record);
	else if (kind == BINARY_KERNEL || kind == BINARY_MODULE)
		take_kernel_mapping(capture, record, kind);
	else
		writer_add(capture->keeper.writer, record->bytes);
}

void capture_record(struct capture *capture, const struct record *record, const struct inode_id *inode,
		    bool synthesized)
{
	if (record->type == RECORD_MMAP2) {
		take_mapping(capture, record, inode, synthesized);
		return;
	}
	if (record->type == RECORD_FORK) {
		struct task_record task = record_task(record);
		processes_fork(&capture->processes, &task, record->time, wall_time_of(capture, record, synthesized));
	} else if (record->type == RECORD_EXIT) {
		struct task_record task = record_task(record);
		processes_exit(&capture->processes, &task);
	} else if (record->type == RECORD_COMM && record_comm(record).exec) {
		processes_exec(&capture->processes, record_comm(record).pid, record->time);
	}
	writer_add(capture->keeper.writer, record->bytes);
}

void capture_sample(struct capture *capture, const struct record *record)
{
	hits_find(&capture->processes, &capture->kernel, &capture->events->items[record->event], record);
}

void capture_lost(struct capture *capture, uint64_t count, uint64_t first_time, uint64_t last_time)
{
	capture->stats.lost += count;
	keeper_write_note(&capture->keeper, &(struct note){ .kind = NOTE_GAP, .gap = { first_time, last_time } });
}

/* Lets go of the files that nothing maps: now and then, and at once where holding one keeps a mount busy. */
static void sweep(struct capture *capture, bool process_was_forgotten)
{
	if (capture->files.now_ns >= capture->next_sweep_ns) {
		capture->next_sweep_ns = capture->files.now_ns + SWEEP_INTERVAL_NS;
		processes_find_ended(&capture->processes);
	} else if (!process_was_forgotten || !holding_blocks_unmount(&capture->files)) {
		return;
	}
	processes_mark_files(&capture->processes);
	holding_drop_unused(&capture->files);
}

bool capture_became_urgent(const struct capture *capture)
{
	return capture->keeper.became_urgent;
}

struct capture_status capture_poll(struct capture *capture)
{
	capture->keeper.became_urgent = false;
	read_clocks(capture);
	sweep(capture, processes_poll(&capture->processes));
	struct capture_status files = holding_poll(&capture->files);
	struct capture_status jits = jit_watches_poll(&capture->jits);
	if (memcmp(&capture->stats, &capture->stats_written, sizeof(capture->stats)) != 0)
		write_summary(capture);
	return (struct capture_status){ files.notes_pending || jits.notes_pending,
					files.wants_samples_soon || jits.wants_samples_soon };
}

struct fault_stats capture_finish(struct capture *capture)
{
	capture->keeper.finishing = true;
	jit_watches_finish(&capture->jits);
	holding_finish(&capture->files);
	job_queue_finish(capture->keeper.look_ups);
	if (!capture->options->ids_in_mmap && capture->options->write_id_feature)
		id_feature_set(&capture->files, capture->features);
	write_summary(capture);
	return capture->stats;
}
