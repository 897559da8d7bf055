/* Fills in the page: its style, its scripts, and the profile as JSON in the form that model.js describes. */
#include "tree.h"

#include "base/keyed.h"

static const char page_html[] = {
#embed "page.html" suffix(, 0)
};

static const char page_style[] = {
#embed "palette.css" suffix(, )
#embed "page.css" suffix(, 0)
};

static const char page_scripts[] = {
#embed "model.js" suffix(, )
#embed "graph.js" suffix(, )
#embed "page.js" suffix(, 0)
};

/* The entries of one thread and event that end at one node. */
struct sum {
	uint64_t place; /* the thread in the upper half, and the node */
	uint64_t column; /* twice the event, plus the side */
	uint64_t samples, period;
};

struct page {
	const struct flamegraph *graph;
	struct outbuf *out;
	struct flame_tree tree;
	struct string_pool strings;
	struct u64_map thread_of_task; /* its entries are in the order of the threads' numbers */
};

static void put_numbers(struct outbuf *out, bool first, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i || !first)
			outbuf_char(out, ',');
		outbuf_decimal(out, numbers[i], 0, ' ');
	}
}

static uint32_t string_number(struct page *page, const char *text)
{
	return string_pool_add(&page->strings, text, text ? strlen(text) : 0);
}

static void put_labels(struct page *page)
{
	outbuf_string(page->out, ",\n\"labels\":[");
	VEC_FOR_EACH (label, &page->tree.paths.labels) {
		bool has_binary = label->profile && label->binary != NO_INDEX;
		uint64_t row[6] = { string_number(page, label->name), label->kind };
		if (has_binary) {
			row[2] = string_number(page, names_binary_path(label->profile->names, label->binary));
			row[3] = string_number(page,
					       build_id_format(profile_build_id(label->profile, label->binary)).text);
			row[4] = string_number(page, label->hottest_place.file);
			row[5] = label->hottest_place.line;
		}
		put_numbers(page->out, label == page->tree.paths.labels.items, row, ARRAY_SIZE(row));
	}
	outbuf_string(page->out, "],\n\"strings\":[");
	VEC_FOR_EACH (string, &page->strings.strings) {
		if (string != page->strings.strings.items)
			outbuf_char(page->out, ',');
		outbuf_json(page->out, string->text);
	}
	outbuf_char(page->out, ']');
}

static void put_nodes(struct page *page)
{
	outbuf_string(page->out, ",\n\"nodes\":[");
	for (size_t index = 0; index < page->tree.nodes.count; index++) {
		const struct flame_node *node = &page->tree.nodes.items[index];
		put_numbers(page->out, !index, (uint64_t[]){ index - node->parent, node->label }, 2);
	}
	outbuf_char(page->out, ']');
}

/* They are of one place, and in order of column. */
static void put_sums(struct outbuf *out, const struct sum *sums, size_t count, bool first)
{
	for (size_t i = 0; i < count; first = false) {
		struct sum sum = sums[i];
		while (++i < count && sums[i].column == sum.column) {
			sum.samples += sums[i].samples;
			sum.period += sums[i].period;
		}
		put_numbers(out, first,
			    (uint64_t[]){ (uint32_t)sum.place, sum.place >> 32, sum.column, sum.samples, sum.period },
			    5);
	}
}

static int compare_columns(const void *left, const void *right)
{
	return COMPARE(((const struct sum *)left)->column, ((const struct sum *)right)->column);
}

/* Sorting brings together what is to be summed, and is quicker than a table that outgrows the processor's caches. */
static void put_weights(struct page *page)
{
	VEC(struct sum) sums = {};
	VEC_RESERVE(&sums, page->tree.paths.weights.count);
	VEC_FOR_EACH (weight, &page->tree.paths.weights) {
		uint64_t event = flame_tree_event(&page->tree, weight), thread = 0;
		if (event == NO_INDEX)
			continue;
		if (weight->side == SIDE_PROFILE)
			thread = *u64_map_ensure(&page->thread_of_task, weight->entry->task,
						 page->thread_of_task.entries.count);
		VEC_PUSH(&sums, { thread << 32 | page->tree.node_of_path[weight->path], event * 2 + weight->side,
				  weight->entry->samples, weight->entry->period });
	}
	KEYED_SORT(&sums);
	outbuf_string(page->out, ",\n\"weights\":[");
	for (size_t start = 0, end; start < sums.count; start = end) {
		struct sum *group = &sums.items[start];
		bool mixed = false;
		for (end = start + 1; end < sums.count && sums.items[end].place == group->place; end++)
			mixed |= sums.items[end].column != group->column;
		if (mixed)
			qsort(group, end - start, sizeof(*group), compare_columns);
		put_sums(page->out, group, end - start, !start);
	}
	outbuf_char(page->out, ']');
	VEC_RELEASE(&sums);
}

static void put_threads(struct page *page)
{
	outbuf_string(page->out, ",\n\"threads\":[");
	VEC_FOR_EACH (entry, &page->thread_of_task.entries) {
		const struct task *task = replay_task(page->graph->profile->replay, (uint32_t)entry->key);
		CLEANUP(outbuf_release) struct outbuf comm = {};
		outbuf_safe(&comm, task->comm);
		outbuf_printf(page->out, "%s[%d,%d,", entry->value ? "," : "", task->pid, task->tid);
		outbuf_json(page->out, outbuf_text(&comm));
		outbuf_char(page->out, ']');
	}
	outbuf_char(page->out, ']');
}

static void put_text_field(struct outbuf *out, const char *name, const char *text)
{
	outbuf_printf(out, ",\"%s\":", name);
	outbuf_json(out, text ? text : "");
}

static void put_description(struct page *page)
{
	const struct flamegraph *graph = page->graph;
	const struct recording *recording = replay_recording(graph->profile->replay);
	struct time_span span = replay_totals(graph->profile->replay)->span;
	struct outbuf *out = page->out;
	outbuf_printf(out, "\"event\":%u,\"inverted\":%d,\"seconds\":%.3f,\"mergedShare\":%g,\"widestMergedShare\":%g",
		      graph->event, graph->inverted, (double)(span.last - span.first) / NS_PER_SECOND,
		      (double)page->tree.merged_samples / (double)page->tree.samples,
		      (double)page->tree.widest_merged / (double)page->tree.samples);
	put_text_field(out, "title", flamegraph_title(graph));
	put_text_field(out, "host", features_string(&recording->features, FEATURE_HOSTNAME));
	put_text_field(out, "baseline", graph->baseline ? replay_recording(graph->baseline->replay)->name : nullptr);
	outbuf_string(out, ",\n\"events\":[");
	VEC_FOR_EACH (event, &recording->events) {
		outbuf_printf(out, "%s{\"isTime\":%d", event == recording->events.items ? "" : ",",
			      event_counts_time(event));
		put_text_field(out, "name", event->name);
		outbuf_char(out, '}');
	}
	outbuf_string(out, "],\n\"caveats\":[");
	VEC_FOR_EACH (caveat, graph->caveats) {
		if (caveat != graph->caveats->items)
			outbuf_char(out, ',');
		outbuf_json(out, *caveat);
	}
	outbuf_char(out, ']');
}

/* Copies the page up to `marker`, and returns what follows that. */
static const char *copy_until(struct outbuf *out, const char *rest, const char *marker)
{
	const char *found = strstr(rest, marker);
	outbuf_write(out, rest, (size_t)(found - rest));
	return found + strlen(marker);
}

static void put_page(struct page *page)
{
	struct outbuf *out = page->out;
	const char *rest = copy_until(out, page_html, "/* style */");
	outbuf_string(out, page_style);
	rest = copy_until(out, rest, "\"profile\": null");
	string_number(page, "");
	put_description(page);
	put_labels(page);
	put_nodes(page);
	put_weights(page);
	put_threads(page);
	rest = copy_until(out, rest, "/* scripts */");
	outbuf_printf(out, "%s%s", page_scripts, rest);
}

struct error *flamegraph_write_html(const struct flamegraph *graph, struct outbuf *out)
{
	struct page page = { .graph = graph, .out = out };
	struct error *err = flame_tree_init(&page.tree, graph, true);
	if (!err)
		put_page(&page);
	flame_tree_release(&page.tree);
	string_pool_release(&page.strings);
	u64_map_release(&page.thread_of_task);
	return err;
}
