#include "inventory.h"

#include <limits.h>
#include <unistd.h>

/* printf would cost as much as reading the link. */
static const char *join(struct arena *arena, const char *head, const char *separator, const char *tail)
{
	char *text = arena_alloc(arena, strlen(head) + strlen(separator) + strlen(tail) + 1);
	stpcpy(stpcpy(stpcpy(text, head), separator), tail);
	return text;
}

static void read_links(int root, const char *location, const char *label_prefix, size_t limit, struct link_list *list)
{
	CLEANUP(directory_closep) DIR *directory = directory_open(root, location);
	for (struct dirent *item; list->links.count < limit && (item = directory_next(directory));) {
		char target[PATH_MAX] = {};
		if (readlinkat(dirfd(directory), item->d_name, target, sizeof(target) - 1) <= 0)
			continue;
		struct entry_link link = { .name = join(&list->arena, location, "/", item->d_name),
					   .label = join(&list->arena, label_prefix, "", item->d_name) };
		const char *entry = layout_link_entry(link.name, target);
		struct entry_key key;
		struct build_id label;
		if (!entry || !layout_parse_key(path_base(entry), &key) || !build_id_parse(link.label, &label))
			continue;
		link.location = arena_strdup(&list->arena, entry);
		VEC_PUSH(&list->links, link);
	}
}

void links_read_bucket(int root, unsigned bucket, size_t limit, struct link_list *list)
{
	CLEANUP(freep)
	char *location = bucket < ID_BUCKETS ? xasprintf(LAYOUT_ID_LINKS "/%02x", bucket) :
					       layout_content_link(&(struct entry_key){});
	read_links(root, location, bucket < ID_BUCKETS ? path_base(location) : "", limit, list);
}

void links_read_all(int root, struct link_list *list)
{
	for (unsigned bucket = 0; bucket < ID_BUCKETS; bucket++)
		links_read_bucket(root, bucket, SIZE_MAX, list);
	CLEANUP(directory_closep) DIR *ids = directory_open(root, LAYOUT_CONTENT_LINKS);
	for (struct dirent *item; (item = directory_next(ids));)
		read_links(root, join(&list->arena, LAYOUT_CONTENT_LINKS, "/", item->d_name), "", SIZE_MAX, list);
}

void link_list_release(struct link_list *list)
{
	VEC_RELEASE(&list->links);
	arena_release(&list->arena);
}
