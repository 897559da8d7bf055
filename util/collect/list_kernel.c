#include "collect/list.h"

#include "ident/running_kernel.h"
#include "json.h"

#include <inttypes.h>

/* `array` is null for plain text. */
static void list_map(struct outbuf *out, struct json_array *array, const struct build_id *id, uint64_t start,
		     uint64_t end, const char *name)
{
	if (array) {
		json_begin_binary(array, id, name);
		outbuf_printf(out, ", \"start\": \"0x%" PRIx64 "\", \"end\": \"0x%" PRIx64 "\"", start, end);
		return;
	}
	CLEANUP(freep) char *rest = xasprintf("%16" PRIx64 " %16" PRIx64 " %s", start, end, name);
	list_line(out, id, rest);
}

static void list_maps(struct outbuf *out, struct json_array *array, const struct build_id *kernel_id)
{
	struct kernel_bounds bounds = kernel_bounds_read();
	list_map(out, array, kernel_id, bounds.start, bounds.end, "[kernel.kallsyms]");
	CLEANUP(kernel_modules_release) struct kernel_modules modules = {};
	kernel_modules_read(&modules);
	VEC_FOR_EACH (module, &modules) {
		struct build_id id = {};
		error_free(build_id_of_module(module->name, &id));
		list_map(out, array, &id, module->start, module->start + module->size, module->path);
	}
}

struct error *list_running_kernel(bool with_maps, bool json, struct outbuf *out)
{
	struct build_id id;
	TRY(build_id_of_kernel(&id));
	struct json_array array = { .out = out };
	if (with_maps)
		list_maps(out, json ? &array : nullptr, &id);
	else if (json)
		json_begin_binary(&array, &id, "[kernel.kallsyms]");
	else
		outbuf_printf(out, "%s\n", build_id_format(&id).text);
	if (json)
		json_finish(&array);
	return nullptr;
}
