#include "inventory.h"

#include "base/file.h"
#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MAX_DEPTH = 256, /* each level of the search for unlinked entries holds a descriptor */
	MIN_UNLINKED_KEY_LENGTH = 16, /* a shorter name, such as "2024", is anybody's */
};

static int compare_link_locations(const void *left, const void *right)
{
	return strcmp(((const struct entry_link *)left)->location, ((const struct entry_link *)right)->location);
}

static int compare_entries(const void *left, const void *right)
{
	const struct cache_entry *a = left;
	const struct cache_entry *b = right;
	int order = strcmp(a->path, b->path);
	return order ? order : strcmp(a->location, b->location);
}

struct scan {
	struct inventory *inventory;
	struct string_pool locations; /* of the linked entries */
	struct outbuf location;
};

static struct cache_entry entry_at(struct inventory *inventory, const char *location)
{
	struct arena *arena = &inventory->links.arena;
	struct cache_entry entry = { .location = arena_strdup(arena, location),
				     .path = location_origin(location, arena),
				     .usage = entry_measure(inventory->root, location) };
	layout_parse_key(path_base(location), &entry.key);
	struct build_id_text label =
		entry.key.id.size ? build_id_format(&entry.key.id) : hash128_format(entry.key.content);
	entry.label = arena_strdup(arena, label.text);
	return entry;
}

/* Behind a symbolic link, or closed to us: not known to be missing, and not ours to remove. */
static bool is_out_of_reach(int root, const struct cache_entry *entry)
{
	if (entry->usage.files || (faccessat(root, entry->location, F_OK, 0) && (errno == ENOENT || errno == ENOTDIR)))
		return false;
	CLEANUP(directory_closep) DIR *directory = directory_open(root, entry->location);
	return !directory;
}

static void add_linked_entries(struct scan *scan)
{
	struct inventory *inventory = scan->inventory;
	struct link_list *list = &inventory->links;
	VEC_SORT(&list->links, compare_link_locations);
	for (size_t next = 0; next < list->links.count;) {
		struct cache_entry entry = entry_at(inventory, list->links.items[next].location);
		entry.links = &list->links.items[next];
		for (; next < list->links.count && text_equal(list->links.items[next].location, entry.location); next++)
			entry.link_count++;
		string_pool_intern(&scan->locations, entry.location);
		if (!is_out_of_reach(inventory->root, &entry))
			VEC_PUSH(&inventory->entries, entry);
	}
}

/* perf links only the first of several paths that share an id, and its removal leaves the others. */
static void consider_unlinked(struct scan *scan, const char *location)
{
	struct cache_entry entry = entry_at(scan->inventory, location);
	if (!entry.usage.files)
		return;
	CLEANUP(error_freep) struct error *fault = entry_check(scan->inventory->root, &entry);
	if (!fault)
		VEC_PUSH(&scan->inventory->entries, entry);
}

static void find_unlinked(struct scan *scan, int parent, const char *name, unsigned depth)
{
	CLEANUP(directory_closep) DIR *directory = directory_open(parent, name);
	/* A folder with an index of its own is another cache. */
	if (!directory || (depth && faccessat(dirfd(directory), LAYOUT_ID_LINKS, F_OK, AT_SYMLINK_NOFOLLOW) == 0))
		return;
	size_t length = scan->location.size;
	for (struct dirent *item; (item = directory_next(directory));) {
		if (item->d_type != DT_DIR || (!depth && item->d_name[0] == '.'))
			continue;
		scan->location.size = length;
		outbuf_printf(&scan->location, "%s%s", depth ? "/" : "", item->d_name);
		const char *location = outbuf_text(&scan->location);
		if (string_pool_find(&scan->locations, location, scan->location.size) != NO_INDEX)
			continue;
		struct entry_key key;
		if (depth && strlen(item->d_name) >= MIN_UNLINKED_KEY_LENGTH && layout_parse_key(item->d_name, &key))
			consider_unlinked(scan, location);
		if (depth < MAX_DEPTH)
			find_unlinked(scan, dirfd(directory), item->d_name, depth + 1);
	}
}

struct error *inventory_read(const char *directory, struct inventory *ret)
{
	TRY(cache_open_root(directory, &ret->root));
	if (ret->root < 0)
		return nullptr;
	links_read_all(ret->root, &ret->links);
	struct scan scan = { .inventory = ret };
	add_linked_entries(&scan);
	find_unlinked(&scan, ret->root, ".", 0);
	VEC_SORT(&ret->entries, compare_entries);
	string_pool_release(&scan.locations);
	outbuf_release(&scan.location);
	return nullptr;
}

void inventory_release(struct inventory *inventory)
{
	fd_closep(&inventory->root);
	VEC_RELEASE(&inventory->entries);
	link_list_release(&inventory->links);
}
