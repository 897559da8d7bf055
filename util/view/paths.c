#include "view/paths.h"

/* A frame's labels, outermost first. */
struct frame_labels {
	const uint32_t *labels; /* Null until the frame is met */
	uint16_t count;
	bool is_gap; /* it has no name, and a run of such frames is to be one */
	uint32_t outermost; /* a copy of the first, which is usually the only one */
	uint64_t samples;
};

/* Many threads of one name may have come by one stack. */
struct known_stack {
	uint64_t samples; /* until they have been credited to its frames */
	uint32_t command, path_plus_one;
};

struct adder {
	struct paths *paths;
	const struct profile *profile;
	struct frame_labels *frames;
	struct known_stack *stacks;
	uint32_t *label_of_function; /* plus one */
	struct u64_map unnamed_labels, command_labels; /* by binary, and by the name's address */
	/* Paths are numbered several at a time. */
	VEC(uint32_t) sequence; /* the labels of those that wait, one after another */
	size_t path_start; /* in `sequence`, of the one being made */
	size_t waiting_count, waiting_sizes[STRING_POOL_MANY], waiting_weights[STRING_POOL_MANY];
	struct arena arena;
};

/* `distinction` keeps apart labels that have one name. */
static uint32_t intern_label(struct paths *paths, struct label label, uint64_t distinction)
{
	CLEANUP(outbuf_release) struct outbuf key = {};
	outbuf_write(&key, &distinction, sizeof(distinction));
	outbuf_string(&key, label.name);
	uint32_t index = string_pool_add(&paths->label_keys, key.data, key.size);
	if (index == paths->labels.count) {
		label.name = paths->label_keys.strings.items[index].text + sizeof(distinction);
		VEC_PUSH(&paths->labels, label);
	}
	return index;
}

uint32_t paths_plain_label(struct paths *paths, const char *name, enum label_kind kind)
{
	CLEANUP(outbuf_release) struct outbuf safe = {};
	outbuf_safe(&safe, name);
	return intern_label(paths, (struct label){ .name = outbuf_text(&safe), .kind = kind }, UINT64_MAX - kind);
}

static uint32_t unnamed_label(struct adder *adder, uint32_t binary)
{
	uint64_t *known = u64_map_ensure(&adder->unnamed_labels, binary, NO_INDEX);
	if (*known == NO_INDEX) {
		const char *name = names_binary_name(adder->profile->names, binary);
		struct label label = { .name = name[0] == '[' ? name : arena_printf(&adder->arena, "[%s]", name),
				       .kind = LABEL_UNNAMED,
				       .profile = adder->profile,
				       .binary = binary };
		*known = intern_label(adder->paths, label, adder->paths->by_name ? 0 : (uint64_t)binary << 32);
	}
	return (uint32_t)*known;
}

static enum label_kind kind_of(const struct profile *profile, const struct function *function)
{
	if (function->inlined)
		return LABEL_INLINED;
	switch (catalog_identity(replay_catalog(profile->replay), function->binary)->kind) {
	case BINARY_KERNEL:
	case BINARY_MODULE:
	case BINARY_KSYMBOL:
		return LABEL_KERNEL;
	case BINARY_JIT:
		return LABEL_JIT;
	default:
		return LABEL_USER;
	}
}

static uint32_t function_label(struct adder *adder, uint32_t number)
{
	if (!adder->label_of_function[number]) {
		struct names *names = adder->profile->names;
		const struct function *function = names_function(names, number);
		struct label label = { .name = names_function_name(names, number),
				       .kind = kind_of(adder->profile, function),
				       .profile = adder->profile,
				       .binary = function->binary };
		adder->label_of_function[number] =
			intern_label(adder->paths, label, adder->paths->by_name ? 0 : number) + 1;
	}
	return adder->label_of_function[number] - 1;
}

static void label_frame(struct adder *adder, uint32_t frame)
{
	const struct profile *profile = adder->profile;
	struct places places = names_places(profile->names, frame);
	uint32_t binary = names_representative(profile->names, replay_frame(profile->replay, frame)->binary);
	uint32_t *labels = arena_alloc(&adder->arena, places.count * sizeof(*labels));
	uint32_t label = 0;
	for (uint32_t i = 0; i < places.count; i++) {
		uint32_t function = places.items[i].function;
		label = function == NO_INDEX ? unnamed_label(adder, binary) : function_label(adder, function);
		labels[places.count - 1 - i] = label;
	}
	adder->frames[frame] = (struct frame_labels){ .labels = labels,
						      .count = (uint16_t)places.count,
						      .outermost = label,
						      .is_gap = adder->paths->joins_unnamed && places.count == 1 &&
								places.items[0].function == NO_INDEX };
}

static uint32_t command_label(struct adder *adder, uint32_t task)
{
	const char *comm = replay_task(adder->profile->replay, task)->comm;
	uint64_t *known = u64_map_ensure(&adder->command_labels, (uintptr_t)comm, NO_INDEX);
	if (*known == NO_INDEX)
		*known = paths_plain_label(adder->paths, comm, LABEL_COMMAND);
	return (uint32_t)*known;
}

static void reverse(uint32_t *labels, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		uint32_t label = labels[i];
		labels[i] = labels[count - 1 - i];
		labels[count - 1 - i] = label;
	}
}

static inline void append_frame(struct adder *adder, const struct frame_labels *frame, uint32_t repeats)
{
	VEC_RESERVE(&adder->sequence, (size_t)frame->count * repeats);
	uint32_t *next = adder->sequence.items + adder->sequence.count;
	if (frame->is_gap)
		repeats = adder->sequence.count == adder->path_start || next[-1] != frame->outermost;
	for (; repeats; repeats--) {
		*next++ = frame->outermost;
		for (uint32_t inner = 1; inner < frame->count; inner++)
			*next++ = frame->labels[inner];
	}
	adder->sequence.count = (size_t)(next - adder->sequence.items);
}

static void number_waiting_paths(struct adder *adder)
{
	uint32_t numbers[STRING_POOL_MANY];
	string_pool_add_many(&adder->paths->sequences, adder->sequence.items, adder->waiting_sizes,
			     adder->waiting_count, numbers);
	for (size_t i = 0; i < adder->waiting_count; i++) {
		struct path_weight *weight = &adder->paths->weights.items[adder->waiting_weights[i]];
		weight->path = numbers[i];
		struct known_stack *known = &adder->stacks[weight->entry->stack];
		known->command = adder->paths->from_command ? command_label(adder, weight->entry->task) : NO_INDEX;
		known->path_plus_one = numbers[i] + 1;
	}
	adder->waiting_count = adder->sequence.count = 0;
}

static void add_weight(struct adder *adder, const struct profile_entry *entry)
{
	struct known_stack *known = &adder->stacks[entry->stack];
	uint32_t command = adder->paths->from_command ? command_label(adder, entry->task) : NO_INDEX;
	VEC_PUSH(&adder->paths->weights, { known->path_plus_one - 1, adder->paths->side_count, entry });
	if (known->path_plus_one && known->command == command)
		return;

	adder->path_start = adder->sequence.count;
	if (command != NO_INDEX)
		VEC_PUSH(&adder->sequence, command);
	struct stack stack = profile_stack(adder->profile, entry);
	for (uint32_t i = stack.depth; i-- > 0;) {
		struct frame_labels *frame = &adder->frames[stack.frames[i]];
		if (UNLIKELY(!frame->labels))
			label_frame(adder, stack.frames[i]);
		uint32_t repeats = 1;
		while (repeats <= i && stack.frames[i - repeats] == stack.frames[i])
			repeats++;
		frame->samples += known->samples * repeats;
		i -= repeats - 1;
		append_frame(adder, frame, repeats);
	}
	known->samples = 0;
	size_t length = adder->sequence.count - adder->path_start;
	if (adder->paths->from_leaf)
		reverse(adder->sequence.items + adder->path_start, length);
	adder->waiting_sizes[adder->waiting_count] = length * sizeof(uint32_t);
	adder->waiting_weights[adder->waiting_count++] = adder->paths->weights.count - 1;
	if (adder->waiting_count == STRING_POOL_MANY)
		number_waiting_paths(adder);
}

static void note_hottest_places(const struct adder *adder)
{
	for (uint32_t index = 0; index < replay_frame_count(adder->profile->replay); index++) {
		const struct frame_labels *frame = &adder->frames[index];
		for (uint32_t i = 0; i < frame->count; i++) {
			struct label *label = &adder->paths->labels.items[frame->labels[i]];
			if (label->profile == adder->profile && frame->samples > label->hottest_samples) {
				label->hottest_samples = frame->samples;
				label->hottest_place =
					names_places(adder->profile->names, index).items[frame->count - 1 - i];
			}
		}
	}
}

/* An entry's stack, its frames and their labels lie far apart, so each is asked for a few entries before its use. */
static void fetch_ahead(const struct adder *adder, size_t index)
{
	enum { STEP = 4 };
	const struct profile *profile = adder->profile;
	if (index + 3 * STEP >= profile->entries.count)
		return;
	const struct profile_entry *entry = &profile->entries.items[index];
	prefetch(&profile->stacks.items[entry[3 * STEP].stack]);
	prefetch(&adder->stacks[entry[3 * STEP].stack]);
	if (adder->stacks[entry[2 * STEP].stack].path_plus_one)
		return;
	struct stack later = profile_stack(profile, &entry[2 * STEP]);
	prefetch(later.frames);
	prefetch(later.frames + later.depth);
	struct stack stack = profile_stack(profile, &entry[STEP]);
	for (uint32_t i = 0; i < MIN(stack.depth, 3 * STEP); i++)
		prefetch(&adder->frames[stack.frames[i]]);
}

static bool is_wanted(const struct profile_entry *entry, uint32_t event)
{
	return !entry->filtered && (event == NO_INDEX || entry->event == event);
}

void paths_add(struct paths *paths, const struct profile *profile, uint32_t event)
{
	struct adder adder = {
		.paths = paths,
		.profile = profile,
		.frames = xcalloc(replay_frame_count(profile->replay), sizeof(*adder.frames)),
		.stacks = xcalloc(profile->stacks.count, sizeof(*adder.stacks)),
		.label_of_function = xcalloc(names_function_count(profile->names), sizeof(*adder.label_of_function)),
	};
	VEC_FOR_EACH (entry, &profile->entries)
		adder.stacks[entry->stack].samples += is_wanted(entry, event) ? entry->samples : 0;
	VEC_RESERVE(&paths->weights, profile->entries.count);
	VEC_FOR_EACH (entry, &profile->entries) {
		fetch_ahead(&adder, (size_t)(entry - profile->entries.items));
		if (is_wanted(entry, event))
			add_weight(&adder, entry);
	}
	number_waiting_paths(&adder);
	note_hottest_places(&adder);
	paths->side_count++;

	free(adder.frames);
	free(adder.stacks);
	free(adder.label_of_function);
	u64_map_release(&adder.unnamed_labels);
	u64_map_release(&adder.command_labels);
	VEC_RELEASE(&adder.sequence);
	arena_release(&adder.arena);
}

void paths_release(struct paths *paths)
{
	VEC_RELEASE(&paths->labels);
	VEC_RELEASE(&paths->weights);
	string_pool_release(&paths->sequences);
	string_pool_release(&paths->label_keys);
}
