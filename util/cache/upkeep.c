#include "cache/upkeep.h"

#include "base/file.h"
#include "base/log.h"
#include "base/pool.h"
#include "base/progress.h"
#include "inventory.h"

static void print_entry(struct outbuf *out, const char *label, const char *path)
{
	outbuf_string(out, label);
	outbuf_char(out, ' ');
	outbuf_safe(out, path);
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct entry_link *)left)->label, ((const struct entry_link *)right)->label);
}

struct listing {
	int root;
	struct outbuf texts[BUCKETS];
};

static void list_bucket(void *context, size_t index)
{
	struct listing *listing = context;
	CLEANUP(link_list_release) struct link_list list = {};
	links_read_bucket(listing->root, (unsigned)index, SIZE_MAX, &list);
	VEC_SORT(&list.links, compare_labels);
	struct outbuf text = {};
	VEC_FOR_EACH (link, &list.links) {
		print_entry(&text, link->label, location_origin(link->location, &list.arena));
		outbuf_char(&text, '\n');
	}
	listing->texts[index] = text;
}

/* The links tell all that is printed, so no entry is visited. */
struct error *upkeep_list(const struct upkeep *upkeep)
{
	CLEANUP(fd_closep) int root = -1;
	TRY(cache_open_root(upkeep->directory, &root));
	if (root < 0)
		return nullptr;
	struct listing listing = { .root = root };
	pool_run(BUCKETS, list_bucket, &listing);
	for (size_t i = 0; i < BUCKETS; i++) {
		outbuf_write(upkeep->out, listing.texts[i].data, listing.texts[i].size);
		outbuf_release(&listing.texts[i]);
	}
	return nullptr;
}

struct program_usage {
	const char *path;
	uint64_t size;
	size_t builds;
	time_t last_used;
};

static void add_build(struct program_usage *program, const struct cache_entry *entry)
{
	program->size += entry->usage.size;
	program->builds++;
	program->last_used = MAX(program->last_used, entry->usage.last_used);
}

static int compare_program_sizes(const void *left, const void *right)
{
	const struct program_usage *a = left;
	const struct program_usage *b = right;
	return a->size != b->size ? COMPARE(b->size, a->size) : strcmp(a->path, b->path);
}

static void print_program(struct outbuf *out, const struct program_usage *program)
{
	char date[sizeof("YYYY-MM-DD")] = "";
	struct tm local;
	if (program->builds && localtime_r(&program->last_used, &local) && !strftime(date, sizeof(date), "%F", &local))
		date[0] = '\0';
	outbuf_printf(out, "%10s  %6zu  %-10s  ", format_size(program->size).text, program->builds, date);
	outbuf_safe(out, program->path);
	outbuf_char(out, '\n');
}

struct error *upkeep_stats(const struct upkeep *upkeep)
{
	INVENTORY(inventory);
	TRY(inventory_read(upkeep->directory, &inventory));
	CLEANUP(freep) char *total_label = xasprintf("total in %s", upkeep->directory);
	struct program_usage total = { .path = total_label };
	VEC(struct program_usage) programs = {};
	VEC_FOR_EACH (entry, &inventory.entries) {
		if (!entry->usage.files)
			continue;
		if (!programs.count || !text_equal(programs.items[programs.count - 1].path, entry->path))
			VEC_PUSH(&programs, { .path = entry->path });
		add_build(&programs.items[programs.count - 1], entry);
		add_build(&total, entry);
	}
	VEC_SORT(&programs, compare_program_sizes);
	outbuf_printf(upkeep->out, "%10s  %6s  %-10s  %s\n", "Size", "Builds", "Last used", "Program");
	VEC_FOR_EACH (program, &programs)
		print_program(upkeep->out, program);
	print_program(upkeep->out, &total);
	VEC_RELEASE(&programs);
	return nullptr;
}

struct check {
	const struct inventory *inventory;
	struct error **faults;
	struct progress progress;
};

static void check_one(void *context, size_t index)
{
	struct check *check = context;
	check->faults[index] = entry_check(check->inventory->root, &check->inventory->entries.items[index]);
	progress_update(&check->progress, index);
}

/* One result for each entry. The caller frees them and the array. */
static struct error **check_all(const struct inventory *inventory)
{
	size_t count = inventory->entries.count;
	struct check check = { .inventory = inventory, .faults = xcalloc(count, sizeof(*check.faults)) };
	progress_init(&check.progress, "Checking the cache", count);
	pool_run(count, check_one, &check);
	progress_release(&check.progress);
	return check.faults;
}

struct error *upkeep_verify(const struct upkeep *upkeep)
{
	INVENTORY(inventory);
	TRY(inventory_read(upkeep->directory, &inventory));
	CLEANUP(freep) struct error **faults = check_all(&inventory);
	size_t count = inventory.entries.count;
	size_t bad = 0;
	for (size_t i = 0; i < count; i++) {
		if (!faults[i])
			continue;
		bad++;
		print_entry(upkeep->out, inventory.entries.items[i].label, inventory.entries.items[i].path);
		outbuf_string(upkeep->out, ": ");
		outbuf_safe(upkeep->out, faults[i]->message);
		outbuf_char(upkeep->out, '\n');
		error_free(faults[i]);
	}
	if (bad)
		return error_new(
			ERROR_CORRUPT,
			"%zu of %zu entries failed the check: 'idperf buildid-cache --verify --prune' removes them",
			bad, count);
	log_info("Checked %zu entr%s: all sound", count, count == 1 ? "y" : "ies");
	return nullptr;
}

static bool pool_has(const struct string_pool *pool, const char *text)
{
	return string_pool_find(pool, text, strlen(text)) != NO_INDEX;
}

static bool is_selected(const struct entry_selection *selection, const struct cache_entry *entry)
{
	for (size_t i = 0; i < entry->link_count; i++)
		if (pool_has(&selection->labels, entry->links[i].label))
			return true;
	return selection->all || pool_has(&selection->labels, entry->label) || pool_has(&selection->paths, entry->path);
}

void entry_selection_add(struct entry_selection *selection, const struct build_id *id, struct hash128 content)
{
	struct build_id cut = build_id_for_perf(id);
	if (cut.size)
		string_pool_intern(&selection->labels, build_id_format(&cut).text);
	if (hash128_is_set(content))
		string_pool_intern(&selection->labels, hash128_format(content).text);
}

bool entry_selection_has(const struct entry_selection *selection, const struct build_id *id, struct hash128 content)
{
	struct build_id cut = build_id_for_perf(id);
	return pool_has(&selection->labels, build_id_format(&cut).text) ||
	       pool_has(&selection->labels, hash128_format(content).text);
}

void entry_selection_release(struct entry_selection *selection)
{
	string_pool_release(&selection->labels);
	string_pool_release(&selection->paths);
}

static struct error *remove_entry(const struct upkeep *upkeep, int root, const struct cache_entry *entry)
{
	if (upkeep->dry_run) {
		outbuf_string(upkeep->out, "Would remove ");
		print_entry(upkeep->out, entry->label, entry->path);
		outbuf_printf(upkeep->out, " (%s)\n",
			      entry->usage.files ? format_size(entry->usage.size).text : "a dangling link");
		return nullptr;
	}
	struct error *err = entry_remove(root, entry);
	usage_forget(root);
	log_verbose("Removing %s %s: %s", entry->label, entry->path, err ? "FAIL" : "Ok");
	return error_report(error_wrap(err, "in '%s'", upkeep->directory));
}

struct error *upkeep_remove(const struct upkeep *upkeep, const struct entry_selection *selection,
			    struct entry_selection *removed_ret)
{
	INVENTORY(inventory);
	TRY(inventory_read(upkeep->directory, &inventory));
	struct error *err = nullptr;
	VEC_FOR_EACH (entry, &inventory.entries) {
		if (!is_selected(selection, entry))
			continue;
		err = error_first(err, remove_entry(upkeep, inventory.root, entry));
		if (!removed_ret)
			continue;
		string_pool_intern(&removed_ret->labels, entry->label);
		string_pool_intern(&removed_ret->paths, entry->path);
		for (size_t i = 0; i < entry->link_count; i++)
			string_pool_intern(&removed_ret->labels, entry->links[i].label);
	}
	return err;
}

static int compare_last_uses(const void *left, const void *right)
{
	const struct cache_entry *a = left;
	const struct cache_entry *b = right;
	int order = COMPARE(a->usage.last_used, b->usage.last_used);
	return order ? order : strcmp(a->location, b->location);
}

struct pruning {
	const struct upkeep *upkeep;
	int root;
	uint64_t size, freed;
	size_t removed;
	struct error *err;
};

static void prune_entry(struct pruning *pruning, struct cache_entry *entry)
{
	struct error *err = remove_entry(pruning->upkeep, pruning->root, entry);
	if (!err) {
		pruning->size -= entry->usage.size;
		pruning->freed += entry->usage.size;
		pruning->removed++;
	}
	entry->usage.files = 0;
	pruning->err = error_first(pruning->err, err);
}

/* An entry that merely cannot be read, for want of rights say, is not known to be damaged. */
static void prune_useless(struct pruning *pruning, struct inventory *inventory, bool damaged)
{
	CLEANUP(freep) struct error **faults = damaged ? check_all(inventory) : nullptr;
	VEC_FOR_EACH (entry, &inventory->entries) {
		CLEANUP(error_freep) struct error *fault = faults ? faults[entry - inventory->entries.items] : nullptr;
		if (!entry->usage.files || (fault && fault->kind != ERROR_SYSTEM))
			prune_entry(pruning, entry);
		else
			pruning->err = error_first(pruning->err, error_report(TAKE(fault)));
	}
}

static void select_supplements(const struct inventory *inventory, struct entry_selection *selection)
{
	VEC_FOR_EACH (entry, &inventory->entries) {
		struct build_id id =
			is_selected(selection, entry) ? entry_supplement(inventory->root, entry) : (struct build_id){};
		entry_selection_add(selection, &id, (struct hash128){});
	}
}

struct error *upkeep_prune(const struct upkeep *upkeep, struct prune_limits *limits)
{
	INVENTORY(inventory);
	TRY(inventory_read(upkeep->directory, &inventory));
	VEC_SORT(&inventory.entries, compare_last_uses);
	struct pruning pruning = { .upkeep = upkeep, .root = inventory.root };
	VEC_FOR_EACH (entry, &inventory.entries)
		pruning.size += entry->usage.size;
	prune_useless(&pruning, &inventory, limits->damaged);

	select_supplements(&inventory, &limits->keep);
	uint64_t kept = 0;
	time_t now = time(nullptr);
	VEC_FOR_EACH (entry, &inventory.entries) {
		uint64_t idle = entry->usage.last_used < now ? (uint64_t)(now - entry->usage.last_used) : 0;
		if (!entry->usage.files || (pruning.size <= limits->max_size && idle < limits->max_idle_seconds))
			continue;
		if (is_selected(&limits->keep, entry))
			kept += entry->usage.size;
		else
			prune_entry(&pruning, entry);
	}
	pruning.err = error_first(pruning.err, outbuf_flush(upkeep->out));
	log_info("%s %zu entr%s (%s), leaving %s", upkeep->dry_run ? "Would remove" : "Removed", pruning.removed,
		 pruning.removed == 1 ? "y" : "ies", format_size(pruning.freed).text, format_size(pruning.size).text);
	if (pruning.size > limits->max_size && kept)
		log_warning("the cache stays above --max-size, since --keep spares %s", format_size(kept).text);
	return pruning.err;
}
