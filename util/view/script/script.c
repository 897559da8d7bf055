#include "view/script.h"

#include "fields.h"
#include "printer.h"
#include "view/caveats.h"
#include "view/dump.h"
#include "view/header.h"

enum { COMM_WIDTH = 16, ID_WIDTH = 7, CPU_WIDTH = 3, SECONDS_WIDTH = 5, PERIOD_WIDTH = 10, ADDRESS_WIDTH = 16 };

/* How one event's lines look. */
struct layout {
	unsigned fields;
	const char *label; /* its name, padded */
	struct frame_style *frames; /* shared by events that print frames alike */
	VEC(const char *) task_texts; /* the comm, pid and tid columns; null until needed */
};

struct script {
	const struct script_options *options;
	struct printer *printer;
	struct outbuf *out; /* the printer's text */
	struct replay *replay;
	struct names *names;
	struct filter *filter;
	VEC(struct layout) layouts; /* by event */
	VEC(struct frame_style *) styles;
	struct sample_shares shares;
	uint64_t time_base;
	struct arena arena;
};

static void script_release(struct script *script)
{
	printer_free(script->printer);
	VEC_FOR_EACH (layout, &script->layouts)
		VEC_RELEASE(&layout->task_texts);
	VEC_RELEASE(&script->layouts);
	VEC_FOR_EACH (style, &script->styles)
		frame_style_release(*style);
	VEC_RELEASE(&script->styles);
	sample_shares_release(&script->shares);
	arena_release(&script->arena);
	filter_free(script->filter);
	names_free(script->names);
	replay_free(script->replay);
}

static struct frame_style *frame_style_for(struct script *script, unsigned fields, bool in_stack)
{
	VEC_FOR_EACH (style, &script->styles)
		if ((*style)->fields == fields && (*style)->in_stack == in_stack)
			return *style;
	struct frame_style *style = arena_alloc(&script->arena, sizeof(*style));
	*style = (struct frame_style){ .options = script->options,
				       .replay = script->replay,
				       .names = script->names,
				       .fields = fields,
				       .in_stack = in_stack };
	VEC_PUSH(&script->styles, style);
	return style;
}

static void print_column(struct outbuf *out, const char *text, size_t width)
{
	outbuf_fill(out, ' ', width - MIN(width, strlen(text)));
	outbuf_safe(out, text);
}

/* Lays out the events that have appeared since the last call. */
static struct error *add_layouts(struct script *script)
{
	const struct event_list *events = &replay_recording(script->replay)->events;
	size_t label_width = 0;
	VEC_FOR_EACH (event, events)
		label_width = MAX(label_width, strlen(event->name));
	while (script->layouts.count < events->count) {
		const struct event *event = &events->items[script->layouts.count];
		CLEANUP(outbuf_release) struct outbuf label = {};
		print_column(&label, event->name, label_width);
		struct layout layout = { .label = arena_printf(&script->arena, "%s: ", outbuf_text(&label)) };
		TRY(script_fields_of_event(&script->options->fields, event, &layout.fields));
		bool stacks =
			replay_event_has_stacks(event) && layout.fields & SCRIPT_IP && !script->options->hide_stacks;
		layout.frames = frame_style_for(script, layout.fields, stacks);
		VEC_PUSH(&script->layouts, layout);
	}
	return nullptr;
}

static void print_task(struct outbuf *out, const struct layout *layout, const struct task *task)
{
	if (layout->fields & SCRIPT_COMM) {
		print_column(out, task->comm, layout->frames->in_stack ? 0 : COMM_WIDTH);
		outbuf_char(out, ' ');
	}
	if (layout->fields & SCRIPT_PID && layout->fields & SCRIPT_TID)
		outbuf_printf(out, "%*d/%-*d ", ID_WIDTH, task->pid, ID_WIDTH, task->tid);
	else if (layout->fields & (SCRIPT_PID | SCRIPT_TID))
		outbuf_printf(out, "%*d ", ID_WIDTH, layout->fields & SCRIPT_PID ? task->pid : task->tid);
}

static const char *task_text(struct script *script, struct layout *layout, uint32_t task)
{
	while (layout->task_texts.count <= task)
		VEC_PUSH(&layout->task_texts, nullptr);
	if (!layout->task_texts.items[task]) {
		CLEANUP(outbuf_release) struct outbuf text = {};
		print_task(&text, layout, replay_task(script->replay, task));
		layout->task_texts.items[task] = arena_strdup(&script->arena, outbuf_text(&text));
	}
	return layout->task_texts.items[task];
}

static void print_time(struct script *script, uint64_t time)
{
	const struct script_options *options = script->options;
	if (options->relative_time || options->delta_time) {
		uint64_t base = script->time_base ? script->time_base : time;
		script->time_base = options->delta_time ? time : base;
		time -= MIN(base, time);
	}
	outbuf_decimal(script->out, time / NS_PER_SECOND, SECONDS_WIDTH, ' ');
	outbuf_char(script->out, '.');
	if (options->nanoseconds)
		outbuf_decimal(script->out, time % NS_PER_SECOND, 9, '0');
	else
		outbuf_decimal(script->out, time % NS_PER_SECOND / 1000, 6, '0');
	outbuf_string(script->out, ": ");
}

static void print_misc(struct outbuf *out, const struct record *record)
{
	static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = { "", "K", "U", "H", "G", "g", "", "" };
	outbuf_printf(out, "%-6s", modes[record_cpumode(record)]);
}

/* The columns after the task's that samples and other records share. */
static void print_moment(struct script *script, unsigned fields, const struct record *record,
			 const struct sample *sample)
{
	if (fields & SCRIPT_CPU) {
		outbuf_char(script->out, '[');
		if (sample->cpu < 0)
			outbuf_printf(script->out, "%0*d", CPU_WIDTH, sample->cpu);
		else
			outbuf_decimal(script->out, (uint64_t)sample->cpu, CPU_WIDTH, '0');
		outbuf_string(script->out, "] ");
	}
	if (fields & SCRIPT_MISC)
		print_misc(script->out, record);
	if (fields & SCRIPT_TIME)
		print_time(script, sample->time);
}

static void print_stack(struct script *script, struct frame_style *style, const struct replay_sample *sample)
{
	struct stack stack = replay_stack(script->replay, sample);
	outbuf_char(script->out, '\n');
	printer_add_frames(script->printer, style, stack, replay_stack_addresses(script->replay));
}

static void print_places(struct script *script, const struct layout *layout, const struct replay_sample *sample,
			 uint32_t leaf)
{
	struct outbuf *out = script->out;
	if (layout->fields & SCRIPT_ADDR) {
		outbuf_hex(out, sample->fields.addr, ADDRESS_WIDTH, ' ');
		if (sample->fields.addr)
			frame_style_describe(layout->frames,
					     replay_frame_at(script->replay, sample, sample->fields.addr), out);
	}
	if (layout->fields & SCRIPT_CGROUP) {
		const char *path = replay_cgroup_path(script->replay, sample->fields.cgroup);
		outbuf_char(out, ' ');
		outbuf_safe(out, path ? path : "unknown");
	}
	if (layout->frames->in_stack) {
		print_stack(script, layout->frames, sample);
	} else if (layout->fields & SCRIPT_IP) {
		printer_add_frames(script->printer, layout->frames, (struct stack){ &leaf, 1 }, &sample->fields.ip);
	}
	if (layout->fields & (SCRIPT_BRSTACK | SCRIPT_BRSTACKSYM | SCRIPT_BRSTACKOFF))
		frame_style_branches(layout->frames, sample, out);
}

static struct error *print_sample(void *context, const struct replay_sample *sample)
{
	struct script *script = context;
	if (UNLIKELY(sample->event >= script->layouts.count))
		TRY(add_layouts(script));
	struct layout *layout = &script->layouts.items[sample->event];
	if (!layout->fields || !filter_accepts_moment(script->filter, &sample->fields) ||
	    !filter_accepts_task(script->filter, sample->task))
		return nullptr;
	uint32_t leaf = replay_leaf(script->replay, sample);
	if (!filter_accepts_frame(script->filter, leaf))
		return nullptr;
	if (layout->fields & SCRIPT_IP && layout->fields & (SCRIPT_SYM | SCRIPT_SRCLINE))
		sample_shares_add(&script->shares, leaf, 1);

	struct outbuf *out = script->out;
	outbuf_string(out, task_text(script, layout, sample->task));
	print_moment(script, layout->fields, sample->record, &sample->fields);
	if (layout->fields & SCRIPT_PERIOD) {
		outbuf_decimal(out, sample->fields.period, PERIOD_WIDTH, ' ');
		outbuf_char(out, ' ');
	}
	if (layout->fields & SCRIPT_EVENT)
		outbuf_string(out, layout->label);
	print_places(script, layout, sample, leaf);
	outbuf_char(out, '\n');
	return printer_end_line(script->printer);
}

static bool is_shown(const struct script_options *options, uint32_t type)
{
	switch (type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return options->show_mmap;
	case RECORD_COMM:
	case RECORD_FORK:
	case RECORD_EXIT:
		return options->show_task;
	case RECORD_LOST:
		return options->show_lost;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return options->show_switch;
	case RECORD_NAMESPACES:
		return options->show_namespaces;
	case RECORD_CGROUP:
		return options->show_cgroup;
	case RECORD_KSYMBOL:
	case RECORD_BPF_EVENT:
		return options->show_bpf;
	default:
		return false;
	}
}

/* Whom a record is about. A synthesized one has an empty trailer, and a fork's trailer names the parent. */
static uint32_t subject_of(struct script *script, const struct record *record, const struct sample *trailer)
{
	int32_t pid = trailer->pid;
	int32_t tid = trailer->tid;
	if (record->type == RECORD_COMM) {
		pid = record_comm(record).pid;
		tid = record_comm(record).tid;
	} else if ((record->type == RECORD_MMAP || record->type == RECORD_MMAP2) && record_mmap(record).pid > 0) {
		pid = record_mmap(record).pid;
		tid = record_mmap(record).tid;
	} else if (record->type == RECORD_FORK || record->type == RECORD_EXIT) {
		pid = record_task(record).pid;
		tid = record_task(record).tid;
	}
	return replay_task_of(script->replay, pid, tid);
}

static struct error *print_record(void *context, const struct record *record)
{
	struct script *script = context;
	const struct recording *recording = replay_recording(script->replay);
	if (record->type == RECORD_FINISHED_ROUND) {
		if (script->options->show_round)
			outbuf_string(script->out, "PERF_RECORD_FINISHED_ROUND\n");
		/* A live recorder may now pause, and what it has sent should not wait for a full buffer. */
		return recording->seekable ? printer_end_line(script->printer) : printer_flush(script->printer);
	}
	if (!is_shown(script->options, record->type))
		return nullptr;
	if (record->event >= script->layouts.count)
		TRY(add_layouts(script));

	struct sample trailer;
	sample_parse_trailer(&recording->events.items[record->event], record, &trailer);
	uint32_t subject = subject_of(script, record, &trailer);
	bool in_kernel = record_cpumode(record) == PERF_RECORD_MISC_KERNEL && !trailer.time;
	if ((trailer.time && !filter_accepts_moment(script->filter, &trailer)) ||
	    (!in_kernel && !filter_accepts_task(script->filter, subject)))
		return nullptr;

	/* Tracking records come from the dummy event, but read best in the columns of the samples around them. */
	struct layout *layout =
		&script->layouts.items[event_is_dummy(&recording->events.items[record->event]) ? 0 : record->event];
	struct task task = { trailer.pid, trailer.tid, replay_task(script->replay, subject)->comm };
	print_task(script->out, layout, &task);
	print_moment(script, layout->fields, record, &trailer);
	if (record->type == RECORD_LOST)
		outbuf_printf(script->out, "PERF_RECORD_LOST lost %ju", (uintmax_t)record_lost_count(record));
	else
		record_describe(record, script->out);
	outbuf_char(script->out, '\n');
	return printer_end_line(script->printer);
}

struct error *script_print(const struct script_options *options, struct outbuf *out, struct string_list *caveats_ret)
{
	CLEANUP(script_release) struct script script = { .options = options };
	TRY(replay_open(&options->replay, &script.replay));
	const struct recording *recording = replay_recording(script.replay);

	struct names_options naming = options->names;
	naming.lines = script_fields_include(&options->fields, SCRIPT_SRCLINE);
	naming.inlines &= !options->hide_stacks && replay_has_stacks(script.replay);
	script.names = names_new(script.replay, &naming);
	TRY(filter_new(&options->filter, script.replay, script.names, &script.filter));
	TRY(add_layouts(&script));

	if (options->header)
		header_print_known(recording, replay_catalog(script.replay), options->full_header, out);
	script.printer = printer_new(script.names, out);
	script.out = printer_text(script.printer);
	struct error *err = replay_run(script.replay, &(struct replay_handler){ print_sample, print_record, &script });
	TRY(error_first(err, printer_flush(script.printer)));
	caveats_collect(script.replay, script.names, &script.shares, caveats_ret);
	return nullptr;
}
