#include "cache/content.h"

#include "base/file.h"
#include "kallsyms.h"

enum { LEAST_ADDRESS_DIGITS = 8, MOST_ADDRESS_DIGITS = 16 };

static struct error *check_id(const struct build_id *claimed, const struct build_id *actual)
{
	if (!claimed->size || build_id_matches(claimed, actual))
		return nullptr;
	if (!actual->size)
		return error_new(ERROR_CORRUPT, "it has no build id");
	return error_new(ERROR_CORRUPT, "it has the build id %s", build_id_format(actual).text);
}

static struct error *check_hash(struct hash128 claimed, struct hash128 actual)
{
	bool sound = !hash128_is_set(claimed) || hash128_equal(claimed, actual);
	return sound ? nullptr : error_new(ERROR_CORRUPT, "its content is not what was stored");
}

/* One without an id is tied to its binary by a checksum, which the look-up tests. */
static struct error *check_debug_file(int fd, const struct entry_key *key)
{
	struct build_id id;
	TRY(elf_read_build_id(fd, &id));
	return id.size ? check_id(&key->id, &id) : nullptr;
}

static struct error *check_kallsyms(int fd)
{
	char head[MOST_ADDRESS_DIGITS + 2] = {};
	size_t digits = fd_read_at(fd, head, sizeof(head) - 1, 0) > 0 ? strspn(head, "0123456789abcdef") : 0;
	bool sound = (digits >= LEAST_ADDRESS_DIGITS && head[digits] == ' ') || kallsyms_extract_start(fd);
	return sound ? nullptr : error_new(ERROR_CORRUPT, "it is not a list of kernel symbols");
}

struct error *content_check(int fd, enum store_role role, const struct entry_key *key, struct hash128 stamped,
			    struct fingerprint *fingerprint_ret)
{
	*fingerprint_ret = (struct fingerprint){ .id = key->id, .content = key->content };
	if (role >= STORE_JIT && key->id.size)
		return error_new(ERROR_CORRUPT, "JIT code has no build id");
	switch (role) {
	case STORE_ELF:
	case STORE_VDSO:
		TRY(fingerprint_compute(fd, fingerprint_ret));
		TRY(check_id(&key->id, &fingerprint_ret->id));
		TRY(check_hash(stamped, fingerprint_ret->content));
		return check_hash(key->content, fingerprint_ret->content);
	case STORE_JIT:
		TRY(content_hash_compute(fd, &fingerprint_ret->content));
		return check_hash(key->content, fingerprint_ret->content);
	case STORE_DEBUG:
		return check_debug_file(fd, key);
	case STORE_KALLSYMS:
		return check_kallsyms(fd);
	case STORE_KERNEL_VDSO:
		return elf_read_build_id(fd, &(struct build_id){});
	default:
		return nullptr; /* a JIT file found after the recording: nothing vouches for its content */
	}
}
