#include "base/file.h"
#include "find/search.h"
#include "kallsyms.h"
#include "store_replace.h"

#include <fcntl.h>

struct storing {
	struct finder *finder;
	const char *directory;
	const struct identity *identity;
	const struct found *found;
	struct string_list *entries;
};

static bool is_in_cache(const struct storing *storing, const struct found_file *file)
{
	return starts_with(file->path, storing->directory) && file->path[strlen(storing->directory)] == '/';
}

/* `preferred` tells that the look-up would have taken the cache's file, had that been as good. */
static struct error *keep(const struct storing *storing, struct store_entry entry, const struct found_file *file,
			  bool preferred)
{
	struct stat status;
	if (!entry.mode && stat(file->path, &status) == 0)
		entry.mode = store_mode(file->path, &status);
	if (preferred && !is_in_cache(storing, file))
		TRY(store_replace(storing->directory, &entry, file->fd));
	else
		TRY(store_add(storing->directory, &entry, file->fd));
	char *place = storing->entries ? store_locate(storing->directory, &entry) : nullptr;
	if (place && !string_list_has(storing->entries, place))
		VEC_PUSH(storing->entries, place);
	else
		free(place);
	return nullptr;
}

static const char *entry_path(const struct identity *identity)
{
	return identity->kind == BINARY_KERNEL ? LAYOUT_KERNEL : identity->path;
}

static struct error *keep_supplement(const struct storing *storing, const struct found_file *file)
{
	CLEANUP(elf_file_release) struct elf_file elf = {};
	CLEANUP(error_freep) struct error *err = elf_file_init(&elf, file->fd);
	struct store_entry entry = { .role = STORE_DEBUG, .path = "[dwz]" };
	CLEANUP(freep) char *name = err ? nullptr : read_supplement_link(&elf, &entry.fingerprint.id);
	if (!name)
		return nullptr;
	CLEANUP(found_release) struct found supplement;
	find_supplement(storing->finder, &entry.fingerprint.id, name, file->path, &supplement);
	return supplement.debug.fd < 0 ? nullptr : keep(storing, entry, &supplement.debug, true);
}

static struct error *keep_code(const struct storing *storing, struct fingerprint *ret)
{
	const struct found *found = storing->found;
	const struct identity *identity = storing->identity;
	TRY(finder_fingerprint(storing->finder, &found->code, is_in_cache(storing, &found->code), ret));
	if (!build_id_equal(&ret->id, &found->id))
		return error_new(ERROR_CORRUPT, "it changed while it was being copied");
	struct store_entry entry = { .role = identity->kind == BINARY_VDSO ? STORE_VDSO : STORE_ELF,
				     .path = entry_path(identity),
				     .fingerprint = *ret,
				     .mode = identity->kind == BINARY_VDSO ? S_IRUSR | S_IRGRP | S_IROTH : 0,
				     .foreign = found->foreign };
	return keep(storing, entry, &found->code, false);
}

static struct error *keep_elf_files(const struct storing *storing)
{
	const struct found *found = storing->found;
	struct store_entry debug = { .role = STORE_DEBUG,
				     .path = entry_path(storing->identity),
				     .fingerprint.id = found->id };
	if (found->code.fd >= 0)
		TRY(keep_code(storing, &debug.fingerprint));
	if (found->debug.fd >= 0)
		TRY(keep(storing, debug, &found->debug, true));
	const struct found_file *richest = found->debug.fd >= 0 ? &found->debug : &found->code;
	return richest->fd >= 0 ? keep_supplement(storing, richest) : nullptr;
}

static struct error *keep_kallsyms(const struct storing *storing)
{
	const struct found *found = storing->found;
	const struct finder_options *options = &storing->finder->options;
	struct store_entry entry = { .role = STORE_KALLSYMS,
				     .path = entry_path(storing->identity),
				     .fingerprint.id = found->id };
	if (found->kallsyms.fd >= 0 && found->id.size && !options->kallsyms)
		return keep(storing, entry, &found->kallsyms, false);
	/* The running kernel's goes in even beside a vmlinux, for --ignore-vmlinux and for when that is not kept. */
	if (storing->identity->kind != BINARY_KERNEL || !is_running_kernel(&found->id))
		return nullptr;
	CLEANUP(fd_closep) int fd = open(LIVE_KALLSYMS, O_RDONLY | O_CLOEXEC);
	return kallsyms_has_addresses(fd) ? keep(storing, entry, &(struct found_file){ fd, LIVE_KALLSYMS }, false) :
					    nullptr;
}

static struct error *keep_kernel_vdso(const struct storing *storing)
{
	const struct found *found = storing->found;
	struct store_entry entry = { .role = STORE_KERNEL_VDSO,
				     .path = LAYOUT_KERNEL,
				     .fingerprint.id = found->kernel_id,
				     .mode = S_IRUSR | S_IRGRP | S_IROTH };
	return found->kernel_id.size ? keep(storing, entry, &found->code, false) : nullptr;
}

static struct error *keep_jit(const struct storing *storing, enum jit_format format, const struct found_file *file)
{
	if (file->fd < 0)
		return nullptr;
	const struct jit_capture *capture = &storing->identity->jit[format];
	struct store_entry entry = { .role = STORE_JIT, .mode = S_IRUSR };
	TRY(content_hash_compute(file->fd, &entry.fingerprint.content));
	if (capture->present && hash128_equal(capture->content, entry.fingerprint.content))
		return keep(storing, entry, file, false);
	entry.role = format == JIT_MAP ? STORE_LATE_MAP : STORE_LATE_DUMP;
	entry.fingerprint.content = storing->found->process_key;
	return keep(storing, entry, file, true);
}

struct error *store_found(struct finder *finder, const struct identity *identity, const struct found *found,
			  struct string_list *entries_ret)
{
	struct storing storing = { finder, finder->options.cache_directory, identity, found, entries_ret };
	if (!storing.directory || found->unverified)
		return nullptr;
	if (identity->kind == BINARY_JIT)
		return error_first(keep_jit(&storing, JIT_MAP, &found->code),
				   keep_jit(&storing, JIT_DUMP, &found->debug));
	TRY(keep_kallsyms(&storing));
	TRY(keep_kernel_vdso(&storing));
	return identity->kind != BINARY_KERNEL || finder->options.cache_vmlinux ? keep_elf_files(&storing) : nullptr;
}
