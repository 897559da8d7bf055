/* The look-up of programs, libraries and the vdso. */
#include "base/clock.h"
#include "base/file.h"
#include "cache/inode.h"
#include "cache/vdso.h"
#include "search.h"

#include <fcntl.h>
#include <inttypes.h>

const char *recorded_path(struct search *search)
{
	const char *path = search->identity->path;
	return arena_strndup(&search->found->arena, path, mapping_path_length(path));
}

static bool check_fingerprint(struct search *search, const struct candidate *candidate)
{
	const struct fingerprint *wanted = &search->fingerprint;
	bool twin_possible = wanted->id.size && hash128_is_set(wanted->code) && !candidate->foreign;
	struct fingerprint actual = {};
	if ((twin_possible || candidate->status.stx_size == wanted->size) &&
	    !candidate_fingerprint(search, candidate, &actual))
		return false;
	if (hash128_equal(actual.content, wanted->content) ||
	    (twin_possible && build_id_equal(&actual.id, &wanted->id) && hash128_equal(actual.code, wanted->code)))
		return true;
	search->id_is_shared = true;
	return refuse(search, candidate->path,
		      wanted->id.size ? "it has the recorded build id, but other code" :
					"its content is not what was recorded");
}

bool offer_code(struct search *search, struct candidate *candidate)
{
	if (search->id.size && !check_id(search, candidate))
		return false;
	if (!candidate->has_code)
		return false; /* the search for debug files comes back to it */
	if (search->has_fingerprint && !check_fingerprint(search, candidate))
		return false;
	return accept_candidate(search, candidate, &search->code);
}

static bool have_same_code(struct search *search, const struct candidate *a, const struct candidate *b)
{
	struct fingerprint first;
	struct fingerprint second;
	return candidate_fingerprint(search, a, &first) && candidate_fingerprint(search, b, &second) &&
	       hash128_equal(first.code, second.code);
}

/* With only an id to go by, and several files that have it, the one from the recorded path on the host is meant. */
static bool choose_by_id(struct search *search, const struct cached_files *files)
{
	CANDIDATE(best);
	int best_rank = -1;
	bool ambiguous = false;
	VEC_FOR_EACH (file, files) {
		CANDIDATE(candidate);
		if (!open_cached(search, file, true, &candidate) || !check_id(search, &candidate) ||
		    !candidate.has_code)
			continue;
		/* What a container brought is never the kernel's, whatever id it claims. */
		if (candidate.foreign && !file->same_path && search->identity->kind != BINARY_FILE)
			continue;
		int rank = 2 * file->same_path + !candidate.foreign;
		if (rank == best_rank && search->identity->kind == BINARY_FILE) {
			ambiguous |= !have_same_code(search, &best, &candidate);
		} else if (rank > best_rank) {
			candidate_release(&best);
			best = candidate;
			candidate = (struct candidate){ .fd = -1 };
			best_rank = rank;
			ambiguous = false;
		}
	}
	search->id_is_shared |= ambiguous;
	if (ambiguous)
		return refuse(search, best.path, "several programs in the cache share its build id");
	return best.fd >= 0 && accept_candidate(search, &best, &search->code);
}

bool find_code_in_caches(struct search *search, enum store_role role)
{
	struct entry_key key = { search->id, search->fingerprint.content };
	CLEANUP(cached_files_release) struct cached_files files = list_cached(search, &key, role);
	if (!search->has_fingerprint)
		return choose_by_id(search, &files);
	CANDIDATE(candidate);
	VEC_FOR_EACH (file, &files)
		if (open_cached(search, file, true, &candidate) && offer_code(search, &candidate))
			return true;
	return false;
}

static bool offer_from_path(struct search *search, struct candidate *candidate)
{
	if (search->id.size || search->has_fingerprint)
		return offer_code(search, candidate);
	return check_provenance(search, candidate) && accept_candidate(search, candidate, &search->code);
}

static bool try_path(struct search *search, const struct root *root, const char *path)
{
	CANDIDATE(candidate);
	return open_elf(search, root, path, &candidate) && offer_from_path(search, &candidate);
}

/* A process that still runs has the file, though it be deleted or in a container. */
static bool find_in_process(struct search *search)
{
	const struct identity *identity = search->identity;
	struct live_process process;
	if (search->finder->root.fd >= 0 || !find_live_process(search, &process) ||
	    process.start_ns > search->origin->end_ns)
		return false;
	if (open_process_root(search) && try_path(search, &search->process_root, recorded_path(search)))
		return true;
	if (!search->id.size && !search->has_fingerprint && !identity->inode.inode)
		return false;
	const char *links[] = { SEARCH_PRINTF(search, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, identity->pid,
					      identity->start, identity->start + identity->size),
				SEARCH_PRINTF(search, "/proc/%d/exe", identity->pid) };
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		CANDIDATE(candidate);
		if (open_elf(search, &OWN_ROOT, links[i], &candidate)) {
			candidate.foreign = true;
			if (offer_from_path(search, &candidate))
				return true;
		}
	}
	return false;
}

/* perf links the file that it read into the cache, and that link outlives the file's name. */
static bool is_file_that_perf_read(const struct search *search, const struct cached_file *file,
				   const struct candidate *candidate)
{
	const struct identity *identity = search->identity;
	if (identity->inode.inode && inode_is_file(&identity->inode, candidate->fd))
		return true;
	struct statx entry;
	if (!file->same_path || statx(AT_FDCWD, file->entry, 0, STATX_BTIME, &entry) ||
	    !(entry.stx_mask & candidate->status.stx_mask & STATX_BTIME))
		return false;
	struct stamp stamp;
	layout_read_stamp(file->path, &(struct stat){}, &stamp);
	int64_t made = statx_time_ns(entry.stx_btime);
	bool is_link = statx_time_ns(candidate->status.stx_btime) < made && !hash128_is_set(stamp.content);
	return is_link && made <= search->origin->end_ns &&
	       origin_order(search->origin, made, identity->mapped_time) != TIME_BEFORE;
}

static bool late_id_is_wrong(struct search *search, const struct candidate *at_path)
{
	if (!search->origin->same_machine || search->identity->guest)
		return false;
	if (at_path->fd >= 0 && build_id_matches(&search->id, &at_path->id) && search->finder->root.fd < 0 &&
	    disproves_late_id(search, at_path))
		return true;
	struct entry_key key = { .id = search->id };
	CLEANUP(cached_files_release) struct cached_files files = list_cached(search, &key, STORE_ELF);
	CANDIDATE(candidate);
	VEC_FOR_EACH (file, &files)
		if (open_cached(search, file, true, &candidate) && build_id_matches(&search->id, &candidate.id) &&
		    is_file_that_perf_read(search, file, &candidate) && disproves_late_id(search, &candidate))
			return true;
	return false;
}

static bool looks_identical(const struct statx *a, const struct statx *b)
{
	return a->stx_size == b->stx_size && statx_time_ns(a->stx_mtime) == statx_time_ns(b->stx_mtime);
}

/*
 * Other code may have got into the cache with the recorded id. A file with that id that has been at the recorded path
 * since before the recording ended is the better witness.
 */
static bool is_witness(const struct search *search, const struct candidate *at_path)
{
	return at_path->fd >= 0 && at_path->has_code && build_id_matches(&search->id, &at_path->id) &&
	       statx_time_ns(at_path->status.stx_mtime) <= search->origin->end_ns;
}

static void prefer_witness(struct search *search, struct candidate *at_path)
{
	if (!is_witness(search, at_path) || looks_identical(&at_path->status, &search->code.status))
		return;
	struct fingerprint cached;
	struct fingerprint witness;
	if (!candidate_fingerprint(search, &search->code, &cached) ||
	    !candidate_fingerprint(search, at_path, &witness) || hash128_equal(cached.content, witness.content))
		return;
	VEC_FOR_EACH (attempt, &search->found->attempts)
		if (attempt->path == search->code.path)
			attempt->refusal = "the file at the recorded path has the same build id, and differs";
	accept_candidate(search, at_path, &search->code);
}

static bool is_exact(struct search *search, const struct candidate *candidate)
{
	struct fingerprint actual;
	return candidate->status.stx_size == search->fingerprint.size &&
	       candidate_fingerprint(search, candidate, &actual) &&
	       hash128_equal(actual.content, search->fingerprint.content);
}

static void find_code(struct search *search)
{
	const struct root *root = &search->finder->root;
	const char *path = recorded_path(search);
	bool cached = search->has_fingerprint && find_code_in_caches(search, STORE_ELF);
	if (cached && is_exact(search, &search->code))
		return;
	CANDIDATE(at_path);
	if (!open_elf(search, root, path, &at_path))
		candidate_release(&at_path);
	if (cached) {
		if (at_path.fd >= 0 && is_exact(search, &at_path))
			accept_candidate(search, &at_path, &search->code);
		return;
	}
	if (search->identity->id_source == ID_LATE && late_id_is_wrong(search, &at_path)) {
		search->id.size = 0;
		memset(search->id.bytes, 0, sizeof(search->id.bytes));
		candidate_release(&at_path);
	}
	if (!search->has_fingerprint && search->id.size && find_code_in_caches(search, STORE_ELF)) {
		prefer_witness(search, &at_path);
		return;
	}
	if (search->id_is_shared && !search->has_fingerprint && !is_witness(search, &at_path))
		return;
	if ((at_path.fd >= 0 && offer_from_path(search, &at_path)) || find_in_process(search))
		return;
	if (search->finder->options.symfs && (search->id.size || search->has_fingerprint))
		try_path(search, root, path_base(path));
}

static void explain_fate(struct search *search)
{
	const struct identity *identity = search->identity;
	struct found *found = search->found;
	if (identity->fate == FILE_NOT_ELF) {
		found->cause = "it is not an ELF file";
		found->advice = "";
	} else if (identity->fate == FILE_CHANGED) {
		found->cause = "it was overwritten before the recorder could copy it";
	} else if (identity->fate == FILE_UNREADABLE) {
		found->cause =
			SEARCH_PRINTF(search, "the recorder could not open it (%s)", strerror(identity->error_number));
	}
}

void find_binary(struct search *search)
{
	search->has_fingerprint = search->identity->fate == FILE_FINGERPRINTED;
	if (search->has_fingerprint)
		search->fingerprint = search->identity->fingerprint;
	explain_fate(search);
	if (search->identity->fate == FILE_NOT_ELF)
		return;
	find_code(search);
	CANDIDATE(candidate);
	if (search->code.fd < 0 && download_elf(search, DOWNLOAD_EXECUTABLE, &candidate))
		offer_code(search, &candidate);
	find_local_debug(search);
	download_debug(search);
}

/* Every process of one kind on one kernel has the same vdso. */
static bool ran_with_our_vdso(const struct search *search)
{
	const struct identity *identity = search->identity;
	return identity->fate != FILE_UNREADABLE && !identity->guest &&
	       (identity->start > UINT32_MAX) == (UINTPTR_MAX > UINT32_MAX) &&
	       (search->origin->same_boot || is_running_kernel(&search->origin->kernel_id));
}

static bool find_vdso_of_kernel(struct search *search)
{
	struct entry_key kernel = { .id = search->origin->kernel_id };
	CLEANUP(cached_files_release) struct cached_files files = list_cached(search, &kernel, STORE_KERNEL_VDSO);
	CANDIDATE(candidate);
	VEC_FOR_EACH (file, &files)
		if (open_cached(search, file, true, &candidate) && !candidate.foreign &&
		    candidate.elf.is_64_bit == (search->identity->start > UINT32_MAX))
			return accept_candidate(search, &candidate, &search->code);
	return false;
}

/* The kernel patches its code to suit the processor, so a vdso is known by its id alone. */
void find_vdso(struct search *search)
{
	if (!search->id.size || !find_code_in_caches(search, STORE_VDSO)) {
		int fd = -1;
		error_free(vdso_open_own(&fd));
		CANDIDATE(own);
		if (fd >= 0 && adopt_elf(search, fd, "[vdso]", &own) &&
		    (search->id.size ? check_id(search, &own) : ran_with_our_vdso(search)))
			accept_candidate(search, &own, &search->code);
	}
	if (!search->id.size && search->identity->fate != FILE_UNREADABLE && !search->identity->guest &&
	    (search->code.fd >= 0 || find_vdso_of_kernel(search)))
		search->found->kernel_id = search->origin->kernel_id;
	if (search->code.fd < 0)
		search->found->cause =
			search->id.size ? "it is not this kernel's vdso, and is not in the cache" :
					  "the recording has no build id for it, and it may not be the one we have";
	find_local_debug(search);
	download_debug(search);
}
