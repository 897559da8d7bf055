#include "view/export.h"

#include "view/paths.h"

struct piece {
	const char *text;
	size_t length;
};

/* A semicolon separates frames, and readers split a command's name at spaces. */
static struct piece folded_name(const struct label *label, struct arena *arena)
{
	char *text = arena_printf(arena, "%s;", label->name);
	size_t length = strlen(text);
	for (char *at = text; at < text + length - 1; at++) {
		if (*at == ';')
			*at = ':';
		else if (*at == ' ' && label->kind == LABEL_COMMAND)
			*at = '_';
	}
	return (struct piece){ text, length };
}

void export_folded(const struct profile *profile, uint32_t event, bool count_samples, struct outbuf *out)
{
	CLEANUP(paths_release) struct paths paths = { .by_name = true, .from_command = true };
	paths_add(&paths, profile, event);

	CLEANUP(freep) uint64_t *sums = xcalloc(paths_count(&paths), sizeof(*sums));
	VEC_FOR_EACH (weight, &paths.weights)
		sums[weight->path] += count_samples ? weight->entry->samples : weight->entry->period;

	CLEANUP(arena_release) struct arena arena = {};
	CLEANUP(freep) struct piece *names = xcalloc(paths.labels.count, sizeof(*names));
	for (size_t label = 0; label < paths.labels.count; label++)
		names[label] = folded_name(&paths.labels.items[label], &arena);

	for (uint32_t index = 0; index < paths_count(&paths) && !out->failure; index++) {
		struct path path = paths_get(&paths, index);
		for (uint32_t i = 0; i < path.length; i++)
			outbuf_write(out, names[path.labels[i]].text,
				     names[path.labels[i]].length - (i + 1 == path.length));
		outbuf_char(out, ' ');
		outbuf_decimal(out, sums[index], 0, ' ');
		outbuf_char(out, '\n');
	}
}
