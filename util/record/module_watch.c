#include "module_watch.h"

#include "base/file.h"
#include "base/text.h"

/* It rises with every module that comes or goes, and with every device. */
#define UEVENT_COUNT "/sys/kernel/uevent_seqnum"

void module_watch_start(struct module_watch *watch)
{
	char *count = file_read_text(UEVENT_COUNT);
	kernel_modules_read(&watch->modules);
	watch->uevent_count = count;
}

void module_watch_release(struct module_watch *watch)
{
	kernel_modules_release(&watch->modules);
	free(watch->uevent_count);
}

static bool is_listed(const struct kernel_modules *list, const struct kernel_module *module)
{
	VEC_FOR_EACH (other, list)
		if (other->start == module->start && other->load == module->load &&
		    text_equal(other->name, module->name))
			return true;
	return false;
}

/* Does a module that is in `others` but not in `own` lie at any of this one's addresses? */
static bool changes_hands(const struct kernel_module *module, const struct kernel_modules *own,
			  const struct kernel_modules *others)
{
	VEC_FOR_EACH (other, others)
		if ((other->start - module->start < module->size || module->start - other->start < other->size) &&
		    !is_listed(own, other))
			return true;
	return false;
}

void module_watch_update(struct module_watch *watch, struct kernel_modules *current, uint64_t now,
			 module_change_taker *take, void *context)
{
	struct kernel_modules *earlier = &watch->modules;
	VEC_FOR_EACH (module, earlier)
		if (module->start && !is_listed(current, module))
			take(context,
			     &(struct module_change){ module, false,
						      changes_hands(module, earlier, current) ? watch->time : now });
	VEC_FOR_EACH (module, current)
		if (module->start && !is_listed(earlier, module))
			take(context,
			     &(struct module_change){ module, true,
						      changes_hands(module, current, earlier) ? now : watch->time });
	kernel_modules_release(earlier);
	*earlier = *current;
	*current = (struct kernel_modules){};
	watch->time = now;
}

void module_watch_look(struct module_watch *watch, uint64_t now, module_change_taker *take, void *context)
{
	CLEANUP(freep) char *count = watch->uevent_count ? file_read_text(UEVENT_COUNT) : nullptr;
	if (!count)
		return;
	if (text_equal(count, watch->uevent_count)) {
		watch->time = now;
		return;
	}
	struct kernel_modules current = {};
	/* A list that could not be read, as for want of descriptors, would seem to have lost every module. */
	if (!kernel_modules_read(&current))
		return;
	free(watch->uevent_count);
	watch->uevent_count = TAKE(count);
	module_watch_update(watch, &current, now, take, context);
}
