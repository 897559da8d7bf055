#include "id_feature.h"

void id_feature_set(const struct files *files, struct features *features)
{
	CLEANUP(outbuf_release) struct outbuf body = {};
	CLEANUP(string_pool_release) struct string_pool listed = {};
	VEC_FOR_EACH (item, &files->all) {
		const struct file *file = *item;
		if (!file->hit || !file->opened.id.size)
			continue;
		bool in_kernel = file->kind == BINARY_KERNEL || file->kind == BINARY_MODULE;
		struct build_id_entry entry = {
			.id = file->opened.id,
			.cpumode = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
			.pid = -1,
			.name = file->kind == BINARY_KERNEL ? "[kernel.kallsyms]" : file->sighting.mmap.name,
		};
		size_t start = body.size;
		size_t listed_count = listed.strings.count;
		build_id_entry_append(&body, &entry);
		if (string_pool_add(&listed, body.data + start, body.size - start) < listed_count)
			body.size = start;
	}
	if (body.size)
		features_set(features, FEATURE_BUILD_ID, body.data, body.size);
}
