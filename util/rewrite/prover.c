#include "prover.h"

#include "base/file.h"
#include "base/log.h"
#include "cache/store.h"

enum { MAX_REFUSALS_TOLD = 40 }; /* without -v */

void prover_release(struct prover *prover)
{
	VEC_FOR_EACH (verdict, &prover->verdicts)
		free(verdict->refusal);
	VEC_RELEASE(&prover->verdicts);
}

/* Is it a locale archive, a font, a jitdump or the like, for which no id was ever to be had? */
static bool is_data_file(const struct identity *identity)
{
	if (identity->kind != BINARY_FILE || (identity->executable && !ends_with(identity->path, ".dump")))
		return false;
	if (identity->fate == FILE_UNREADABLE)
		return true;
	CLEANUP(fd_closep) int fd = -1;
	struct build_id id;
	CLEANUP(error_freep)
	struct error *err = file_open_regular(-1, identity->path, &fd, nullptr) ?: elf_read_build_id(fd, &id);
	return err && err->kind == ERROR_UNSUPPORTED;
}

static char *explain_refusal(struct found *found, const struct identity *identity)
{
	if (found->unverified)
		return xstrdup("nothing in the recording proves that the file here is the one that was mapped");
	VEC_FOR_EACH (attempt, &found->attempts)
		if (attempt->refusal && !attempt->absent && text_equal(attempt->path, identity->path))
			return xstrdup(attempt->refusal);
	/* The advice is on how to get names, which is no help with proof. */
	found->advice = nullptr;
	CLEANUP(outbuf_release) struct outbuf reason = {};
	found_explain(found, identity, &reason);
	return xstrdup(outbuf_text(&reason));
}

static struct verdict reach_verdict(struct prover *prover, uint32_t binary)
{
	struct origin origin;
	struct identity identity = *catalog_complete(prover->catalog, binary, &origin);
	struct verdict verdict = { .kind = VERDICT_PROVEN, .id = identity.id, .mapped_time = identity.mapped_time };
	if (identity.id_source == ID_MAPPED)
		return verdict;
	bool was_read = identity.fate == FILE_FINGERPRINTED || identity.fate == FILE_UNTOUCHED;
	if (was_read || identity.fate == FILE_NOT_ELF || is_data_file(&identity))
		return (struct verdict){ .kind = VERDICT_HAS_NO_ID };

	/* An id that was read later, by path, may be of a file that had taken the place of the mapped one. */
	struct build_id late_id = identity.id;
	if (identity.kind == BINARY_FILE) {
		identity.id_source = ID_NONE;
		identity.id = (struct build_id){};
	}
	CLEANUP(found_release) struct found found;
	finder_find(prover->finder, &identity, &origin, FIND_CODE, &found);
	verdict.id = found.id;
	if ((found.code.fd < 0 && found.kallsyms.fd < 0) || found.unverified)
		return (struct verdict){ .kind = VERDICT_REFUSED, .refusal = explain_refusal(&found, &identity) };
	if (late_id.size && !build_id_matches(&late_id, &found.id))
		return (struct verdict){ .kind = VERDICT_REFUSED,
					 .refusal =
						 xstrdup("its build id is not the one that the recording has for it") };
	/* Once a vdso has an id, perf looks for it only in the cache. */
	if (identity.kind == BINARY_VDSO)
		error_free(store_found(prover->finder, &identity, &found, nullptr));
	return found.id.size ? verdict : (struct verdict){ .kind = VERDICT_HAS_NO_ID };
}

const struct verdict *prover_judge(struct prover *prover, uint32_t binary)
{
	while (prover->verdicts.count <= binary)
		VEC_PUSH(&prover->verdicts, (struct verdict){});
	struct verdict *verdict = &prover->verdicts.items[binary];
	/* Records are not stored in order of time, and the file may have changed since a yet earlier mapping. */
	if (verdict->kind == VERDICT_PENDING ||
	    (verdict->kind == VERDICT_PROVEN &&
	     catalog_identity(prover->catalog, binary)->mapped_time < verdict->mapped_time))
		*verdict = reach_verdict(prover, binary);
	return verdict;
}

void prover_tell_refusal(struct prover *prover, uint32_t binary)
{
	CLEANUP(freep) char *refusal = TAKE(prover->verdicts.items[binary].refusal);
	if (refusal && (++prover->refusals_told <= MAX_REFUSALS_TOLD || log_level() >= LOG_VERBOSE))
		log_warning("no build id for '%s': %s", catalog_identity(prover->catalog, binary)->path, refusal);
}

void prover_tell_rest(const struct prover *prover)
{
	if (prover->refusals_told > MAX_REFUSALS_TOLD && log_level() < LOG_VERBOSE)
		log_warning("no build id for %zu more files; -v names them", prover->refusals_told - MAX_REFUSALS_TOLD);
}
