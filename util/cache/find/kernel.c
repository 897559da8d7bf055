/* The look-up of the kernel and its modules. */
#include "../kallsyms.h"
#include "base/file.h"
#include "base/log.h"
#include "ident/running_kernel.h"
#include "search.h"

#include <errno.h>
#include <unistd.h>

#define HIDDEN_ADVICE "run as root, or set the sysctl kernel.kptr_restrict=0"

/* A module's first function lies this close to its start. */
enum { MODULE_START_SLACK = 4096 };

bool is_running_kernel(const struct build_id *id)
{
	struct build_id running = {};
	error_free(build_id_of_kernel(&running));
	return build_id_matches(id, &running);
}

static bool has_symbols(const struct search *search)
{
	return (search->code.fd >= 0 && search->code.has_symbols) ||
	       (search->debug.fd >= 0 && search->debug.has_symbols);
}

static void try_image(struct search *search, const struct root *root, const char *path)
{
	CANDIDATE(candidate);
	if ((goal_is_met(search) && has_symbols(search)) || !open_elf(search, root, path, &candidate) ||
	    !check_id(search, &candidate))
		return;
	if (search->code.fd >= 0 || !offer_code(search, &candidate))
		offer_debug(search, &candidate);
}

static void try_given_vmlinux(struct search *search)
{
	struct finder *finder = search->finder;
	CANDIDATE(candidate);
	if (open_elf(search, &OWN_ROOT, finder->options.vmlinux, &candidate) &&
	    (!search->id.size || check_id(search, &candidate))) {
		search->found->unverified = !search->id.size || !search->identity->reference_address;
		accept_candidate(search, &candidate, candidate.has_code ? &search->code : &search->debug);
		return;
	}
	pthread_mutex_lock(&finder->lock);
	if (!finder->warned_of_vmlinux && !search->identity->guest)
		log_warning("ignoring the kernel image '%s': %s", finder->options.vmlinux,
			    search->found->attempts.items[search->found->attempts.count - 1].refusal);
	finder->warned_of_vmlinux = true;
	pthread_mutex_unlock(&finder->lock);
}

static void find_vmlinux(struct search *search)
{
	static const struct {
		const char *before, *after; /* the release; no `after` where the name has none */
	} places[] = {
		{ "/boot/vmlinux", nullptr },
		{ "/boot/vmlinux-", "" },
		{ DEBUG_DIRECTORY "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ DEBUG_DIRECTORY "/lib/modules/", "/vmlinux" },
		{ DEBUG_DIRECTORY "/boot/vmlinux-", ".debug" },
	};
	const struct root *root = &search->finder->root;
	const char *release = search->origin->release;
	if (search->code.fd < 0)
		find_code_in_caches(search, STORE_ELF);
	try_image(search, root, "vmlinux");
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (!places[i].after)
			try_image(search, root, places[i].before);
		else if (release)
			try_image(search, root,
				  SEARCH_PRINTF(search, "%s%s%s", places[i].before, release, places[i].after));
	find_local_debug(search);
}

static bool check_addresses(struct search *search, const struct candidate *candidate)
{
	if (kallsyms_has_addresses(candidate->fd))
		return true;
	if (text_equal(candidate->path, LIVE_KALLSYMS))
		search->found->advice = search->origin->owner == 0 && geteuid() != 0 ?
						"this is root's recording: record with --owner, or use sudo" :
						HIDDEN_ADVICE;
	return refuse(search, candidate->path, "its addresses are hidden");
}

static bool accept_kallsyms(struct search *search, struct candidate *candidate)
{
	search->found->id = search->id;
	return accept_file(search, candidate, &search->found->kallsyms);
}

static bool is_live_kallsyms(const struct candidate *candidate)
{
	struct stat live;
	struct stat status;
	return stat(LIVE_KALLSYMS, &live) == 0 && fstat(candidate->fd, &status) == 0 && live.st_dev == status.st_dev;
}

/* A kallsyms has no id, so only the place of the kernel in it can speak for one that the user gives. */
static bool try_given_kallsyms(struct search *search)
{
	const struct identity *identity = search->identity;
	CANDIDATE(candidate);
	if (open_file(search, &OWN_ROOT, search->finder->options.kallsyms, &candidate) &&
	    check_addresses(search, &candidate)) {
		bool live = is_live_kallsyms(&candidate);
		if (!live || !search->id.size || is_running_kernel(&search->id)) {
			uint64_t address = kallsyms_early_address(candidate.fd, identity->reference_symbol);
			search->found->unverified =
				!(live && search->id.size) && address != identity->reference_address;
			return accept_kallsyms(search, &candidate);
		}
		refuse(search, candidate.path, "the running kernel is not the one that was recorded");
	}
	log_warning("ignoring '%s': %s", candidate.path,
		    search->found->attempts.items[search->found->attempts.count - 1].refusal);
	return false;
}

static bool find_kallsyms(struct search *search)
{
	CANDIDATE(candidate);
	/* Without the kernel's recorded place there is no shifting a copy from some other boot. */
	bool can_shift = search->identity->reference_address;
	CLEANUP(cached_files_release)
	struct cached_files files = list_cached(search, &(struct entry_key){ .id = search->id }, STORE_KALLSYMS);
	VEC_FOR_EACH (file, &files)
		if (can_shift && open_cached(search, file, false, &candidate) && check_addresses(search, &candidate))
			return accept_kallsyms(search, &candidate);
	bool same_boot = search->origin->same_boot && !search->identity->guest;
	if (!(search->id.size ? is_running_kernel(&search->id) : same_boot) || !(can_shift || same_boot))
		return list_absent(search, LIVE_KALLSYMS, "the running kernel is not the one that was recorded");
	return open_file(search, &OWN_ROOT, LIVE_KALLSYMS, &candidate) && check_addresses(search, &candidate) &&
	       accept_kallsyms(search, &candidate);
}

/* Callers take a kallsyms to mean that no ELF file has symbols. */
static void download_image(struct search *search)
{
	if (search->found->kallsyms.fd >= 0 && search->goal != FIND_DEBUG_INFO)
		return;
	download_debug(search);
	if (has_symbols(search))
		fd_closep(&search->found->kallsyms.fd);
}

void find_kernel(struct search *search)
{
	const struct finder_options *options = &search->finder->options;
	const struct identity *identity = search->identity;
	struct found *found = search->found;
	if (!search->id.size && search->origin->same_boot && !identity->guest)
		error_free(build_id_of_kernel(&search->id));
	if (options->kallsyms && !identity->guest && try_given_kallsyms(search))
		return;
	bool use_images = !options->ignore_vmlinux && search->id.size && identity->reference_address;
	if (options->vmlinux && !options->ignore_vmlinux)
		try_given_vmlinux(search);
	if (use_images)
		find_vmlinux(search);
	if (!has_symbols(search))
		find_kallsyms(search);
	if (use_images)
		download_image(search);

	if (found->advice)
		return;
	if (!identity->reference_address) {
		found->cause = "the kernel's address was hidden from the recorder";
		found->advice = "record as root, or set the sysctl kernel.kptr_restrict=0";
	} else if (!search->id.size) {
		found->cause = "the recording has no build id for the kernel, and is not from this boot";
		found->advice = "give that kernel with -k VMLINUX or --kallsyms FILE";
	} else {
		found->cause = SEARCH_PRINTF(search, "kernel %s is neither running nor in the cache",
					     build_id_format(&search->id).text);
		found->advice = "give it with -k VMLINUX, or run 'idperf archive' where it runs";
	}
}

static bool offer_module_lines(struct search *search, const char *text, const char *path, uint64_t start, bool proved)
{
	CLEANUP(outbuf_release) struct outbuf lines = {};
	uint64_t lowest = kallsyms_extract_module(text, search->identity->short_name, start, &lines);
	if (!lowest || (!proved && lowest - start >= MODULE_START_SLACK))
		return list_absent(search, path, "it does not show the module where it was recorded");
	CANDIDATE(extract);
	extract.path = path;
	extract.fd = fd_from_memory("kallsyms", lines.data, lines.size);
	if (extract.fd < 0)
		return refuse(search, path, "cannot be copied (%s)", strerror(errno));
	search->found->module_start = start;
	search->found->unverified |= !proved;
	return accept_kallsyms(search, &extract);
}

/* The text of /proc/kallsyms, read once for all modules. */
static const char *live_kallsyms(struct finder *finder)
{
	pthread_mutex_lock(&finder->lock);
	if (!finder->live_kallsyms) {
		struct outbuf text = {};
		error_free(file_read_all(LIVE_KALLSYMS, &text));
		outbuf_text(&text);
		finder->live_kallsyms = text.data;
	}
	pthread_mutex_unlock(&finder->lock);
	return finder->live_kallsyms;
}

static struct build_id loaded_module_id(struct search *search)
{
	const char *name = search->identity->short_name + 1;
	struct build_id id = {};
	error_free(build_id_of_module(arena_strndup(&search->found->arena, name, strcspn(name, "]")), &id));
	return id;
}

/* A whole kallsyms tells of a module only by its name and place. */
static bool try_whole_kallsyms(struct search *search, const struct candidate *candidate)
{
	CLEANUP(outbuf_release) struct outbuf text = {};
	error_free(fd_read_all(candidate->fd, candidate->path, &text));
	return offer_module_lines(search, outbuf_text(&text), candidate->path, search->identity->start, false);
}

static bool find_module_kallsyms(struct search *search)
{
	CANDIDATE(candidate);
	CLEANUP(cached_files_release)
	struct cached_files own = list_cached(search, &(struct entry_key){ .id = search->id }, STORE_KALLSYMS);
	VEC_FOR_EACH (file, &own)
		if (open_cached(search, file, false, &candidate) &&
		    (search->found->module_start = kallsyms_extract_start(candidate.fd)))
			return accept_kallsyms(search, &candidate);

	struct build_id loaded = loaded_module_id(search);
	uint64_t start = kernel_module_start(search->identity->short_name);
	bool proved = build_id_matches(&search->id, &loaded);
	if (start && (proved || (!search->id.size && search->origin->same_boot && start == search->identity->start)))
		return offer_module_lines(search, live_kallsyms(search->finder), LIVE_KALLSYMS, start, proved);
	if (proved)
		search->found->advice = HIDDEN_ADVICE;

	const char *given = search->finder->options.kallsyms;
	if (given && open_file(search, &OWN_ROOT, given, &candidate) && try_whole_kallsyms(search, &candidate))
		return true;
	struct entry_key kernel = { .id = search->origin->kernel_id };
	CLEANUP(cached_files_release) struct cached_files kernels = list_cached(search, &kernel, STORE_KALLSYMS);
	VEC_FOR_EACH (file, &kernels)
		if (!search->origin->by_idperf && open_cached(search, file, false, &candidate) &&
		    try_whole_kallsyms(search, &candidate))
			return true;
	return false;
}

static void find_module_file(struct search *search)
{
	static const char *const endings[] = { "", ".xz", ".zst", ".gz" };
	const char *path = search->identity->path;
	const char *suffix = strstr(path_base(path), ".ko");
	if (path[0] != '/')
		return;
	CANDIDATE(candidate);
	if (!search->id.size) {
		if (open_elf(search, &search->finder->root, path, &candidate) && check_provenance(search, &candidate))
			accept_candidate(search, &candidate, &search->code);
		return;
	}
	try_image(search, &search->finder->root, path);
	if (!suffix)
		return;
	const char *plain = SEARCH_PRINTF(search, "%.*s.ko", (int)(suffix - path), path);
	for (size_t i = 0; search->code.fd < 0 && i < ARRAY_SIZE(endings); i++)
		try_image(search, &search->finder->root, SEARCH_PRINTF(search, "%s%s", plain, endings[i]));
	try_image(search, &search->finder->root, SEARCH_PRINTF(search, DEBUG_DIRECTORY "%s", plain));
	try_image(search, &search->finder->root, SEARCH_PRINTF(search, DEBUG_DIRECTORY "%s.debug", plain));
}

void find_module(struct search *search)
{
	const struct identity *identity = search->identity;
	/* perf reads a late id from the file, which an upgrade may have put in place of the module that is loaded. */
	if (identity->id_source == ID_LATE && search->origin->same_boot && !identity->guest) {
		struct build_id loaded = loaded_module_id(search);
		if (loaded.size && !build_id_matches(&search->id, &loaded) &&
		    kernel_module_start(identity->short_name) == identity->start) {
			search->id = loaded;
			search->found->unverified = true; /* it may also have been loaded anew since */
		}
	}
	if (search->id.size)
		find_code_in_caches(search, STORE_ELF);
	find_module_file(search);
	find_local_debug(search);
	if (!has_symbols(search) && !identity->guest)
		find_module_kallsyms(search);
	download_image(search);
}
