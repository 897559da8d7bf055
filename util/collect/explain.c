#include "explain.h"

#include "base/table.h"
#include "json.h"
#include "replay/names.h"

#include <inttypes.h>

struct explanation {
	const struct collected *binary;
	const struct found *found;
	struct symbols *symbols;
	const char *problem;
};

static void describe_identity(const struct identity *identity, struct outbuf *out)
{
	const struct build_id *id = identity->fingerprint.id.size ? &identity->fingerprint.id : &identity->id;
	const struct inode_id *inode = &identity->inode;
	if (id->size)
		outbuf_printf(out, "build id %s%s", build_id_format(id).text,
			      identity->id_source == ID_LATE ? " (read by path after the recording)" : "");
	else
		outbuf_string(out, "no build id");
	if (identity->fate == FILE_FINGERPRINTED)
		outbuf_printf(out, ", content hash %s", hash128_format(identity->fingerprint.content).text);
	else if (inode->inode)
		outbuf_printf(out, ", device %u:%u, inode %" PRIu64, inode->major, inode->minor, inode->inode);
	if (identity->jit[JIT_MAP].present)
		outbuf_string(out, ", JIT map captured");
	if (identity->jit[JIT_DUMP].present)
		outbuf_string(out, ", jitdump captured");
}

static const char *path_if_found(const struct found_file *file)
{
	return file->fd >= 0 ? file->path : nullptr;
}

static void print_field(struct outbuf *out, const char *label, const char *text, const char *remark)
{
	if (!text)
		return;
	outbuf_printf(out, "%9s%-11s", "", label);
	outbuf_safe(out, text);
	if (remark) {
		outbuf_string(out, ": ");
		outbuf_safe(out, remark);
	}
	outbuf_char(out, '\n');
}

static void print_explanation(const struct explanation *explanation, uint64_t total, struct outbuf *out)
{
	const struct collected *binary = explanation->binary;
	const struct found *found = explanation->found;
	uint64_t samples = binary->hits.samples;
	outbuf_printf(out, "%6.2f%%  ", percent_of(samples, total));
	outbuf_safe(out, binary->identity.path);
	if (samples)
		outbuf_printf(out, " (%" PRIu64 " sample%s)\n", samples, samples == 1 ? "" : "s");
	else
		outbuf_string(out, " (only as a caller)\n");

	CLEANUP(outbuf_release) struct outbuf identity = {};
	describe_identity(&binary->identity, &identity);
	print_field(out, "identity:", outbuf_text(&identity), nullptr);
	print_field(out, "file:", path_if_found(&found->code),
		    found->unverified ? "unverified, as nothing in the recording can prove it" : nullptr);
	print_field(out, "debug:", path_if_found(&found->debug), nullptr);
	print_field(out, "kallsyms:", path_if_found(&found->kallsyms), nullptr);
	print_field(out, "symbols:", explanation->symbols ? symbols_source(explanation->symbols) : nullptr, nullptr);
	VEC_FOR_EACH (attempt, &found->attempts)
		if (attempt->refusal && (!attempt->absent || explanation->problem))
			print_field(out, attempt->absent ? "tried:" : "refused:", attempt->path, attempt->refusal);
	print_field(out, "no names:", explanation->problem, nullptr);
}

static void add_explanation(const struct explanation *explanation, uint64_t total, struct json_array *array)
{
	struct outbuf *out = array->out;
	const struct found *found = explanation->found;
	json_begin_collected(array, explanation->binary, total);
	json_add_text(out, "file", path_if_found(&found->code));
	json_add_text(out, "debug_file", path_if_found(&found->debug));
	json_add_text(out, "kallsyms", path_if_found(&found->kallsyms));
	json_add_text(out, "symbols", explanation->symbols ? symbols_source(explanation->symbols) : nullptr);
	json_add_text(out, "problem", explanation->problem);
	outbuf_printf(out, ", \"unverified\": %s, \"candidates\": [", found->unverified ? "true" : "false");
	VEC_FOR_EACH (attempt, &found->attempts) {
		outbuf_printf(out, "%s{\"accepted\": %s", attempt == found->attempts.items ? "" : ", ",
			      attempt->refusal ? "false" : "true");
		json_add_text(out, "path", attempt->path);
		json_add_text(out, "reason", attempt->refusal);
		outbuf_char(out, '}');
	}
	outbuf_char(out, ']');
}

static int compare_shares(const void *left, const void *right)
{
	const struct collected *a = left;
	const struct collected *b = right;
	int order = COMPARE(b->hits.samples, a->hits.samples);
	order = order ? order : strcmp(a->identity.path, b->identity.path);
	return order ? order : COMPARE(a->binary, b->binary);
}

/* One entry for each row that report would show. */
static void merge_identities(const struct collection *collection, struct names *names, struct collection *rows)
{
	CLEANUP(u64_map_release) struct u64_map row_of = {};
	names_prefetch(names);
	VEC_FOR_EACH (binary, &collection->binaries) {
		uint32_t representative = names_representative(names, binary->binary);
		uint64_t row = *u64_map_ensure(&row_of, representative, rows->binaries.count);
		if (row >= rows->binaries.count)
			VEC_PUSH(&rows->binaries, *binary);
		else
			rows->binaries.items[row].hits.samples += binary->hits.samples;
	}
	VEC_SORT(&rows->binaries, compare_shares);
}

void explain_collection(const struct collection *collection, bool json, struct outbuf *out)
{
	CLEANUP(names_freep) struct names *names = names_new(collection->replay, &(struct names_options){});
	CLEANUP(collection_release) struct collection rows = {};
	merge_identities(collection, names, &rows);
	struct json_array array = { .out = out };
	VEC_FOR_EACH (row, &rows.binaries) {
		struct explanation explanation = { row, names_found(names, row->binary),
						   names_symbols(names, row->binary), nullptr };
		explanation.problem = names_problem(names, row->binary);
		if (json) {
			add_explanation(&explanation, collection->samples, &array);
			continue;
		}
		if (row != rows.binaries.items)
			outbuf_char(out, '\n');
		print_explanation(&explanation, collection->samples, out);
	}
	if (json)
		json_finish(&array);
	else if (!rows.binaries.count)
		outbuf_string(out, "No sample fell in any binary.\n");
}
