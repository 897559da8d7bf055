/* json: buildid-list's JSON form, an array with one object on each line. */
#pragma once

#include "collect/collection.h"

struct json_array {
	struct outbuf *out;
	size_t count;
};

/* Starts the next object with its "build_id" and "path". */
void json_begin_binary(struct json_array *array, const struct build_id *id, const char *path);

/* As json_begin_binary(), and adds all that the recording tells. */
void json_begin_collected(struct json_array *array, const struct collected *binary, uint64_t total_samples);

/* Adds a field to the open object. A null `text` is null. */
void json_add_text(struct outbuf *out, const char *key, const char *text);

void json_finish(struct json_array *array);
