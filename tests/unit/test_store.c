#include "support/unit.h"

#include "base/file.h"
#include "base/pool.h"
#include "cache/store.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct cache {
	char root[32];
	struct arena arena;
};

static int remove_one(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int type,
		      [[maybe_unused]] struct FTW *walk)
{
	return remove(path);
}

static void cache_release(struct cache *cache)
{
	nftw(cache->root, remove_one, 16, FTW_DEPTH | FTW_PHYS);
	arena_release(&cache->arena);
}

#define CACHE(name) \
	CLEANUP(cache_release) struct cache name = { .root = "/tmp/idperf-test-XXXXXX" }; \
	assert_non_null(mkdtemp((name).root))

static const char *path_in(struct cache *cache, const char *path)
{
	return arena_printf(&cache->arena, "%s/%s", cache->root, path);
}

static struct store_entry entry_for(const char *path, const char *text)
{
	struct store_entry entry = { .path = path, .fingerprint.id = { 2, { 0xab, 0xcd } }, .mode = 0755 };
	CLEANUP(fd_closep) int fd = memory_file(text, strlen(text));
	assert_ok(content_hash_compute(fd, &entry.fingerprint.content));
	return entry;
}

static struct error *add_text(const struct cache *cache, const struct store_entry *entry, const char *text)
{
	CLEANUP(fd_closep) int fd = memory_file(text, strlen(text));
	return store_add(cache->root, entry, fd);
}

static void assert_holds(struct cache *cache, const char *path, const char *text)
{
	CLEANUP(freep) char *content = file_read_text(path_in(cache, path));
	assert_non_null(content);
	assert_string_equal(content, text);
}

#define PERFS_FILE ".build-id/ab/cd/elf"

TEST(no_path_leads_out_of_the_cache_or_onto_its_links)
{
	static const char *const cases[][2] = {
		{ "/usr//bin/./app (deleted)", "usr/bin/app/abcd" },
		{ "/../../etc/..", "_../_../etc/_../abcd" },
		{ "/.build-id/ab", "_.build-id/ab/abcd" },
		{ "/[kernel.kallsyms]", "_[kernel.kallsyms]/abcd" },
		{ "/app/0123456789abcdef/elf", "app/0123456789abcdef/_elf/abcd" },
		{ "/", "[unknown]/abcd" },
	};
	struct entry_key key = { .id = { 2, { 0xab, 0xcd } } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(freep) char *entry = layout_entry(cases[i][0], &key);
		assert_string_equal(entry, cases[i][1]);
	}

	CACHE(cache);
	char path[PATH_MAX] = {};
	for (size_t i = 0; i + 1 < sizeof(path); i++)
		path[i] = i % 300 ? 'x' : '/';
	struct store_entry entry = entry_for(path, "text");
	assert_ok(add_text(&cache, &entry, "text"));
	assert_holds(&cache, PERFS_FILE, "text");
}

TEST(nothing_is_written_through_a_link)
{
	CACHE(cache);
	CACHE(outside);
	assert_int_equal(symlink(outside.root, path_in(&cache, "usr")), 0);
	struct store_entry entry = entry_for("/usr/app", "text");
	assert_fails(add_text(&cache, &entry, "text"), "Not a directory");
	assert_int_equal(rmdir(outside.root), 0);
}

TEST(bytes_that_changed_leave_no_trace)
{
	CACHE(cache);
	struct store_entry entry = entry_for("/app", "text");
	assert_fails(add_text(&cache, &entry, "other"), "changed");
	assert_int_equal(rmdir(cache.root), 0);
}

TEST(perfs_link_goes_to_the_first_file_that_is_not_foreign)
{
	CACHE(cache);
	const char *const texts[] = { "foreign", "first", "second" };
	const char *const linked[] = { "foreign", "first", "first" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct store_entry entry = entry_for("/app", texts[i]);
		entry.foreign = i == 0;
		assert_false(store_has(cache.root, &entry));
		assert_ok(add_text(&cache, &entry, texts[i]));
		assert_holds(&cache, PERFS_FILE, linked[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct store_entry entry = entry_for("/app", texts[i]);
		assert_true(store_has(cache.root, &entry));
	}
}

TEST(a_dangling_link_or_a_changed_entry_is_replaced)
{
	CACHE(cache);
	assert_ok(layout_write_link(cache.root, ".build-id/ab/cd", "gone/abcd", false));
	struct store_entry entry = entry_for("/app", "text");
	assert_ok(add_text(&cache, &entry, "text"));
	assert_int_equal(truncate(path_in(&cache, PERFS_FILE), 1), 0);
	assert_false(store_has(cache.root, &entry));
	assert_ok(add_text(&cache, &entry, "text"));
	assert_holds(&cache, PERFS_FILE, "text");
}

static mode_t mode_of(const char *path)
{
	struct stat status;
	assert_int_equal(stat(path, &status), 0);
	return status.st_mode & ALLPERMS;
}

TEST(a_copy_is_no_more_readable_than_its_original)
{
	CACHE(cache);
	const char *original = path_in(&cache, "original");
	close(creat(original, 0600));
	static const mode_t cases[][3] = {
		{ 0755, 04755, 0755 }, { 0755, 0750, 0700 }, { 0700, 0644, 0600 }, { 0705, 0644, 0600 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stat status;
		assert_false(chmod(cache.root, cases[i][0]) || chmod(original, cases[i][1]) || stat(original, &status));
		struct store_entry entry = entry_for("/app", "text");
		entry.mode = store_mode(original, &status);
		assert_ok(add_text(&cache, &entry, "text"));
		assert_int_equal(mode_of(path_in(&cache, PERFS_FILE)), cases[i][2]);
		unlink(path_in(&cache, PERFS_FILE));
	}
}

TEST(kallsyms_is_private_and_must_have_addresses)
{
	CACHE(cache);
	struct store_entry entry = { STORE_KALLSYMS, LAYOUT_KERNEL, .fingerprint.id = { 2, { 0xab, 0xcd } },
				     .mode = 0444 };
	assert_fails(add_text(&cache, &entry, "0000000000000000 T _text\n"), "hidden");
	assert_ok(add_text(&cache, &entry, "0000000000000000 A per_cpu\nffffffff81000000 T _text\n"));
	assert_int_equal(mode_of(path_in(&cache, ".build-id/ab/cd/kallsyms")), 0600);
}

TEST(use_is_recorded_without_changing_the_originals_time)
{
	CACHE(cache);
	struct store_entry entry = entry_for("/app", "text");
	entry.modified.tv_sec = 1000;
	assert_ok(add_text(&cache, &entry, "text"));
	const char *path = path_in(&cache, PERFS_FILE);
	assert_int_equal(
		utimensat(AT_FDCWD, path, (struct timespec[]){ { .tv_sec = 2000 }, { .tv_nsec = UTIME_OMIT } }, 0), 0);
	assert_true(store_has(cache.root, &entry));
	struct stat status;
	assert_true(stat(path, &status) == 0 && status.st_atime > 2000 && status.st_mtime == 1000);
}

static const char *const RIVALS[] = { "one", "two", "three", "four" };

static void add_rival(void *context, size_t index)
{
	const char *text = RIVALS[index % ARRAY_SIZE(RIVALS)];
	struct store_entry entry = entry_for("/app", text);
	error_warn(add_text(context, &entry, text));
}

TEST(rivals_for_one_id_are_all_kept)
{
	CACHE(cache);
	pool_run_on(8, 16, add_rival, &cache);
	for (size_t i = 0; i < ARRAY_SIZE(RIVALS); i++) {
		struct store_entry entry = entry_for("/app", RIVALS[i]);
		CLEANUP(freep) char *place = store_locate(cache.root, &entry);
		assert_non_null(place);
		assert_holds(&cache, arena_printf(&cache.arena, "%s/elf", place), RIVALS[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_leads_out_of_the_cache_or_onto_its_links),
		cmocka_unit_test(nothing_is_written_through_a_link),
		cmocka_unit_test(bytes_that_changed_leave_no_trace),
		cmocka_unit_test(perfs_link_goes_to_the_first_file_that_is_not_foreign),
		cmocka_unit_test(a_dangling_link_or_a_changed_entry_is_replaced),
		cmocka_unit_test(a_copy_is_no_more_readable_than_its_original),
		cmocka_unit_test(kallsyms_is_private_and_must_have_addresses),
		cmocka_unit_test(use_is_recorded_without_changing_the_originals_time),
		cmocka_unit_test(rivals_for_one_id_are_all_kept),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
