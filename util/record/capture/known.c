#include "known.h"

#include "base/clock.h"
#include "base/table.h"

#include <fcntl.h>
#include <unistd.h>

enum { SLOT_COUNT = 8192, SLOT_SPACING = 256 };

/* File times are coarse: a file that is younger than this could change again and keep its version. */
constexpr uint64_t SETTLING_NS = NS_PER_SECOND / 20;

struct slot {
	struct file_version version;
	struct fingerprint fingerprint;
	uint64_t checksum;
};
static_assert(sizeof(struct slot) <= SLOT_SPACING, "slots overlap");

static uint64_t slot_offset(const struct file_version *version)
{
	return hash_pair(version->device, version->inode) % SLOT_COUNT * SLOT_SPACING;
}

static uint64_t slot_checksum(const struct slot *slot)
{
	return hash_bytes(slot, offsetof(struct slot, checksum));
}

int known_open(const char *cache_directory, bool writable)
{
	CLEANUP(freep) char *directory = xasprintf("%s/.idperf", cache_directory);
	CLEANUP(freep) char *path = xasprintf("%s/fingerprints", directory);
	if (writable)
		error_free(make_directories(directory, 0755));
	return open(path, (writable ? O_RDWR | O_CREAT : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

bool known_find(int table, const struct file_version *version, const struct build_id *id, struct fingerprint *ret)
{
	struct slot slot;
	if (table < 0 || fd_read_at(table, &slot, sizeof(slot), slot_offset(version)) != sizeof(slot) ||
	    slot.checksum != slot_checksum(&slot) || !file_version_equal(&slot.version, version) ||
	    !build_id_equal(id, &slot.fingerprint.id))
		return false;
	*ret = slot.fingerprint;
	return true;
}

void known_add(int table, const struct file_version *version, const struct fingerprint *fingerprint)
{
	/* Whole seconds are what images such as squashfs show, for whatever they hold. */
	if (table < 0 || version->changed_ns % NS_PER_SECOND == 0 ||
	    version->changed_ns + SETTLING_NS > clock_now(CLOCK_REALTIME))
		return;
	struct slot slot;
	memset(&slot, 0, sizeof(slot));
	slot.version = *version;
	slot.fingerprint = *fingerprint;
	slot.checksum = slot_checksum(&slot);
	[[maybe_unused]] ssize_t written = pwrite(table, &slot, sizeof(slot), (off_t)slot_offset(version));
}
