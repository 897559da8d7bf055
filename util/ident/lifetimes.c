#include "lifetimes.h"

#include "base/keyed.h"

void lifetimes_release(struct lifetimes *lifetimes)
{
	VEC_RELEASE(&lifetimes->events);
}

void lifetimes_add(struct lifetimes *lifetimes, const struct record *record)
{
	if (record->type == RECORD_COMM && record_comm(record).exec) {
		VEC_PUSH(&lifetimes->events, { (uint32_t)record_comm(record).pid, record->time, false });
	} else if (record->type == RECORD_FORK || record->type == RECORD_EXIT) {
		struct task_record task = record_task(record);
		bool is_exit = record->type == RECORD_EXIT;
		if (task.pid == task.tid && (is_exit || !task.synthesized))
			VEC_PUSH(&lifetimes->events, { (uint32_t)task.pid, record->time, is_exit });
	}
}

void lifetimes_finish(struct lifetimes *lifetimes)
{
	KEYED_SORT(&lifetimes->events);
}

struct life_end lifetimes_end_of(const struct lifetimes *lifetimes, int32_t pid, uint64_t start)
{
	const struct life_event *events = lifetimes->events.items;
	size_t last = KEYED_RANK(&lifetimes->events, (uint32_t)pid), first = last;
	struct life_end end = {};
	while (first && events[first - 1].pid == (uint32_t)pid) {
		const struct life_event *event = &events[--first];
		if (!event->is_exit && event->time > start)
			end.next_start = MIN(end.next_start ?: event->time, event->time);
	}
	for (size_t i = first; i < last; i++)
		if (events[i].is_exit && events[i].time > start && events[i].time <= (end.next_start ?: UINT64_MAX))
			end.exit_time = MAX(end.exit_time, events[i].time);
	return end;
}
