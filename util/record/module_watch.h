/* module_watch: the kernel writes no record when a module is loaded or unloaded, so the recorder looks. */
#pragma once

#include "ident/running_kernel.h"

/* All zeros watches nothing. */
struct module_watch {
	struct kernel_modules modules; /* as they were at `time` */
	uint64_t time;
	char *uevent_count;
};

struct module_change {
	const struct kernel_module *module;
	bool loaded;
	uint64_t time;
};

typedef void module_change_taker(void *context, const struct module_change *change);

/* Reads the modules that are loaded now. */
void module_watch_start(struct module_watch *watch);
void module_watch_release(struct module_watch *watch);

/* Tells what has changed since the last look, at next to no cost if nothing has. `now` is of the records' clock. */
void module_watch_look(struct module_watch *watch, uint64_t now, module_change_taker *take, void *context);

/*
 * The same for a list that the caller has read, and which this consumes. The moment of a change is not known, so a
 * module counts as loaded from the last look and unloaded from this one. Where two have had the same addresses in
 * between, that time belongs to neither.
 */
void module_watch_update(struct module_watch *watch, struct kernel_modules *current, uint64_t now,
			 module_change_taker *take, void *context);
