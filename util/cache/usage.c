#include "cache/usage.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "inventory.h"

#include <fcntl.h>
#include <unistd.h>

enum { ENTRIES_PER_CALL = 64 };

constexpr uint64_t LARGE_CACHE_SIZE = UINT64_C(10) << 30;
#define TALLY_DIRECTORY ".idperf"
#define TALLY_NAME "usage"
constexpr uint64_t UNMEASURED = UINT64_MAX;

/* Successive calls measure the buckets of links in turn. Ids are hashes, so each bucket is a fair sample. */
struct tally {
	uint64_t next_bucket;
	uint64_t sizes[BUCKETS];
};

static void load_tally(const char *path, struct tally *tally)
{
	CLEANUP(fd_closep) int fd = -1;
	error_free(file_open_regular(-1, path, &fd, nullptr));
	if (fd >= 0 && fd_read_at(fd, tally, sizeof(*tally), 0) == sizeof(*tally))
		return;
	tally->next_bucket = 0;
	for (size_t i = 0; i < BUCKETS; i++)
		tally->sizes[i] = UNMEASURED;
}

/* Failure only means that the next call starts over. */
static void save_tally(const char *directory, const char *path, const struct tally *tally)
{
	CLEANUP(atomic_file_release) struct atomic_file file = ATOMIC_FILE_INIT;
	CLEANUP(error_freep)
	struct error *err =
		layout_make_directory(directory, TALLY_DIRECTORY) ?: atomic_file_create(&file, path, DEFFILEMODE);
	if (!err && fd_write_all(file.fd, tally, sizeof(*tally)))
		err = atomic_file_commit(&file);
}

/* Returns the number of entries that it measured. */
static size_t measure_bucket(int root, unsigned number, uint64_t *size_ret)
{
	CLEANUP(link_list_release) struct link_list bucket = {};
	links_read_bucket(root, number, ENTRIES_PER_CALL, &bucket);
	*size_ret = 0;
	VEC_FOR_EACH (link, &bucket.links)
		*size_ret += entry_measure(root, link->location).size;
	return bucket.links.count;
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Buckets not yet measured count as the lower median of the others, so one huge entry is not multiplied. */
static uint64_t estimate_size(struct tally tally)
{
	qsort(tally.sizes, ID_BUCKETS, sizeof(*tally.sizes), compare_sizes);
	uint64_t total = tally.sizes[ID_BUCKETS] == UNMEASURED ? 0 : tally.sizes[ID_BUCKETS];
	size_t measured = 0;
	for (; measured < ID_BUCKETS && tally.sizes[measured] != UNMEASURED; measured++)
		total += tally.sizes[measured];
	return measured ? total + tally.sizes[(measured - 1) / 2] * (ID_BUCKETS - measured) : total;
}

void usage_forget(int root)
{
	CLEANUP(fd_closep) int directory = location_open(root, TALLY_DIRECTORY, O_PATH | O_DIRECTORY);
	if (directory >= 0)
		unlinkat(directory, TALLY_NAME, 0);
}

void cache_warn_if_large(const char *directory)
{
	CLEANUP(fd_closep) int root = -1;
	if (directory)
		error_free(cache_open_root(directory, &root));
	if (root < 0)
		return;
	CLEANUP(freep) char *path = xasprintf("%s/" TALLY_DIRECTORY "/" TALLY_NAME, directory);
	struct tally tally;
	load_tally(path, &tally);
	size_t buckets = 0;
	for (size_t entries = 0; buckets < BUCKETS && entries < ENTRIES_PER_CALL; buckets++) {
		unsigned number = tally.next_bucket++ % BUCKETS;
		entries += measure_bucket(root, number, &tally.sizes[number]);
	}
	if (buckets < BUCKETS)
		save_tally(directory, path, &tally);
	uint64_t size = estimate_size(tally);
	if (size > LARGE_CACHE_SIZE)
		log_info("[ idperf record: the cache %s has passed 10 GB (about %s); "
			 "'idperf buildid-cache --prune --max-size 5G' shrinks it ]",
			 directory, format_size(size).text);
}
