#include "json.h"

#include <inttypes.h>

static void write_text(struct outbuf *out, const char *text)
{
	if (text)
		outbuf_json(out, text);
	else
		outbuf_string(out, "null");
}

void json_add_text(struct outbuf *out, const char *key, const char *text)
{
	outbuf_printf(out, ", \"%s\": ", key);
	write_text(out, text);
}

void json_begin_binary(struct json_array *array, const struct build_id *id, const char *path)
{
	outbuf_string(array->out, array->count++ ? "},\n  {\"build_id\": " : "[\n  {\"build_id\": ");
	write_text(array->out, id->size ? build_id_format(id).text : nullptr);
	json_add_text(array->out, "path", path);
}

void json_begin_collected(struct json_array *array, const struct collected *binary, uint64_t total_samples)
{
	static const char *const kinds[] = {
		[BINARY_FILE] = "file",	    [BINARY_VDSO] = "vdso", [BINARY_KERNEL] = "kernel",
		[BINARY_MODULE] = "module", [BINARY_JIT] = "jit",   [BINARY_KSYMBOL] = "ksymbol",
		[BINARY_OTHER] = "other",
	};
	const struct identity *identity = &binary->identity;
	struct build_id id = collected_id(binary);
	json_begin_binary(array, &id, identity->path);
	json_add_text(array->out, "kind", kinds[identity->kind]);
	json_add_text(array->out, "content_hash",
		      identity->fate == FILE_FINGERPRINTED ? hash128_format(identity->fingerprint.content).text :
							     nullptr);
	outbuf_printf(array->out, ", \"hit\": %s, \"samples\": %" PRIu64 ", \"percent\": %.2f",
		      binary->hits.hit ? "true" : "false", binary->hits.samples,
		      percent_of(binary->hits.samples, total_samples));
}

void json_finish(struct json_array *array)
{
	outbuf_string(array->out, array->count ? "}\n]\n" : "[]\n");
}
