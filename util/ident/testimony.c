#include "testimony.h"

enum {
	MAX_GAPS = 4096, /* further ones widen their neighbours */
	MAX_JIT_ACCOUNTS_SEARCHED = 4096, /* of one pid */
};

struct packed_mapping {
	uint64_t words[3];
};

static struct packed_mapping pack_mapping(struct mapping_key key)
{
	return (struct packed_mapping){ { (uint32_t)key.pid, key.start, key.time } };
}

static struct packed_mapping pack_record(const struct record *record)
{
	struct mmap_record mapping = record_mmap(record);
	return pack_mapping((struct mapping_key){ mapping.pid, mapping.start, record->time });
}

/* The name's terminator is included, so this is always longer than a packed mapping. */
static void pack_file(const uint8_t *identity, const char *name, struct outbuf *key)
{
	outbuf_write(key, identity, MMAP2_IDENTITY_SIZE);
	outbuf_write(key, name, strlen(name) + 1);
}

static void add_claim(struct testimony *testimony, const void *key, size_t size, struct file_claim claim)
{
	if (string_pool_add(&testimony->claim_keys, key, size) == testimony->claims.count)
		VEC_PUSH(&testimony->claims, claim);
}

static struct file_claim find_claim(const struct testimony *testimony, const void *key, size_t size)
{
	uint32_t index = string_pool_find(&testimony->claim_keys, key, size);
	return index == NO_INDEX ? (struct file_claim){} : testimony->claims.items[index];
}

struct file_claim testimony_file_claim(const struct testimony *testimony, const uint8_t *identity, const char *name)
{
	if (!testimony->claims.count)
		return (struct file_claim){};
	CLEANUP(outbuf_release) struct outbuf key = {};
	pack_file(identity, name, &key);
	return find_claim(testimony, key.data, key.size);
}

struct file_claim testimony_binding(const struct testimony *testimony, const struct record *mapping)
{
	struct packed_mapping key = pack_record(mapping);
	return find_claim(testimony, &key, sizeof(key));
}

bool testimony_is_moved_text(const struct testimony *testimony, const struct record *mapping)
{
	struct packed_mapping key = pack_record(mapping);
	return string_pool_find(&testimony->moved_texts, &key, sizeof(key)) != NO_INDEX;
}

static void add_file(struct testimony *testimony, const struct note *note)
{
	uint64_t index = *u64_map_ensure(&testimony->file_by_number, note->fingerprint.number, testimony->files.count);
	if (index == testimony->files.count)
		(void)VEC_ADD(&testimony->files);
	testimony->files.items[index] = (struct file_account){ note->fingerprint.fate, note->fingerprint.error_number,
							       note->fingerprint.fingerprint };
}

const struct file_account *testimony_file(const struct testimony *testimony, uint32_t number)
{
	const uint64_t *index = number ? u64_map_find(&testimony->file_by_number, number) : nullptr;
	return index ? &testimony->files.items[*index] : nullptr;
}

static uint64_t jit_key(int32_t pid, enum jit_format format)
{
	return (uint64_t)(uint32_t)pid << 1 | format;
}

static void add_jit(struct testimony *testimony, const struct note *note)
{
	uint64_t *latest = u64_map_ensure(&testimony->latest_jit, jit_key(note->jit.pid, note->jit.format), NO_INDEX);
	if (*latest == NO_INDEX || testimony->jits.items[*latest].time != note->jit.time) {
		VEC_PUSH(&testimony->jits,
			 (struct jit_account){ .time = note->jit.time, .earlier = (uint32_t)*latest });
		*latest = testimony->jits.count - 1;
	}
	struct jit_account *account = &testimony->jits.items[*latest];
	account->inner_pid = note->jit.inner_pid;
	account->capture = (struct jit_capture){ true, note->jit.size, note->jit.content };
}

const struct jit_account *testimony_jit(const struct testimony *testimony, int32_t pid, enum jit_format format,
					struct time_span life)
{
	const uint64_t *latest = u64_map_find(&testimony->latest_jit, jit_key(pid, format));
	uint64_t index = latest ? *latest : NO_INDEX;
	for (unsigned searched = 0; index != NO_INDEX && searched < MAX_JIT_ACCOUNTS_SEARCHED; searched++) {
		const struct jit_account *account = &testimony->jits.items[index];
		if (account->time >= life.first && account->time <= life.last)
			return account;
		index = account->earlier;
	}
	return nullptr;
}

/* The first gap that ends at or after `time`. */
static size_t find_gap(const struct testimony *testimony, uint64_t time)
{
	size_t low = 0;
	for (size_t high = testimony->gaps.count; low < high;) {
		size_t middle = (low + high) / 2;
		if (testimony->gaps.items[middle].last < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_gap(struct testimony *testimony, struct time_span gap)
{
	VEC_RESERVE(&testimony->gaps, 1);
	struct time_span *gaps = testimony->gaps.items;
	size_t count = testimony->gaps.count;
	size_t first = find_gap(testimony, gap.first);
	size_t end = first;
	while (end < count && gaps[end].first <= gap.last)
		end++;
	if (first == end && count == MAX_GAPS) {
		first = MIN(first, count - 1);
		end = first + 1;
	}
	if (first < end)
		gap = (struct time_span){ MIN(gap.first, gaps[first].first), MAX(gap.last, gaps[end - 1].last) };
	if (end != first + 1)
		memmove(gaps + first + 1, gaps + end, (count - end) * sizeof(gap));
	gaps[first] = gap;
	testimony->gaps.count = count + 1 - (end - first);
}

bool testimony_in_gap(const struct testimony *testimony, uint64_t time)
{
	if (LIKELY(!testimony->gaps.count))
		return false;
	size_t index = find_gap(testimony, time);
	return index < testimony->gaps.count && testimony->gaps.items[index].first <= time;
}

static const char *keep_string(struct testimony *testimony, const char *text)
{
	return text[0] ? string_pool_intern(&testimony->strings, text) : nullptr;
}

static void add_origin(struct testimony *testimony, const struct note *note)
{
	struct origin_evidence *origin = &testimony->origin;
	origin->wall_ns = note->origin.wall_ns;
	origin->clock_ns = note->origin.clock_ns;
	memcpy(origin->boot_id.bytes, note->origin.boot_id, sizeof(origin->boot_id.bytes));
	origin->hostname = keep_string(testimony, note->origin.hostname);
	origin->release = keep_string(testimony, note->origin.release);
	origin->arch = keep_string(testimony, note->origin.arch);
}

static void add_note(struct testimony *testimony, const struct note *note)
{
	CLEANUP(outbuf_release) struct outbuf key = {};
	struct packed_mapping mapping;
	switch (note->kind) {
	case NOTE_STATS:
		testimony->has_stats = true;
		testimony->stats = note->stats;
		break;
	case NOTE_FILE:
		pack_file(note->file.identity, note->file.name, &key);
		add_claim(testimony, key.data, key.size,
			  (struct file_claim){ note->file.number, note->file.has_no_id });
		break;
	case NOTE_BINDING:
		mapping = pack_mapping(note->binding.mapping);
		add_claim(testimony, &mapping, sizeof(mapping),
			  (struct file_claim){ note->binding.number, note->binding.has_no_id });
		testimony->has_bindings = true;
		break;
	case NOTE_FINGERPRINT:
		add_file(testimony, note);
		break;
	case NOTE_JIT:
		add_jit(testimony, note);
		break;
	case NOTE_MOVED_TEXT:
		mapping = pack_mapping(note->moved_text);
		string_pool_add(&testimony->moved_texts, &mapping, sizeof(mapping));
		break;
	case NOTE_GAP:
		add_gap(testimony, (struct time_span){ note->gap.first, note->gap.last });
		break;
	case NOTE_ORIGIN:
		add_origin(testimony, note);
		break;
	}
	/* inject adds statistics to anyone's recording. */
	testimony->origin.by_idperf |= note->kind != NOTE_STATS;
}

/* perf lists the kernel under the path of its vmlinux when it has one. */
static char *late_name(const struct build_id_entry *entry, bool guest)
{
	if (entry->cpumode != PERF_RECORD_MISC_KERNEL && entry->cpumode != PERF_RECORD_MISC_GUEST_KERNEL)
		return xstrdup(entry->name);
	if (strstr(entry->name, "kernel.kallsyms") || (entry->name[0] != '[' && !strstr(path_base(entry->name), ".ko")))
		return xstrdup(guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]");
	return module_short_name(entry->name);
}

static char *late_key(const char *name, bool guest)
{
	return xasprintf("%c%s", guest ? 'g' : 'h', name);
}

void testimony_add_late_ids(struct testimony *testimony, const void *entries, size_t size)
{
	struct cursor cursor = cursor_over(entries, size);
	for (struct build_id_entry entry; build_id_entry_next(&cursor, &entry);) {
		if (!entry.id.size)
			continue;
		bool guest = entry.cpumode >= PERF_RECORD_MISC_GUEST_KERNEL;
		CLEANUP(freep) char *name = late_name(&entry, guest);
		CLEANUP(freep) char *key = late_key(name, guest);
		uint32_t index = string_pool_add(&testimony->late_names, key, strlen(key));
		if (index == testimony->late_ids.count)
			VEC_PUSH(&testimony->late_ids, entry.id);
		struct build_id *known = &testimony->late_ids.items[index];
		if (!build_id_matches(known, &entry.id) && !build_id_matches(&entry.id, known))
			*known = (struct build_id){};
	}
}

const struct build_id *testimony_late_id(const struct testimony *testimony, const char *name, bool guest)
{
	if (!testimony->late_ids.count)
		return nullptr;
	CLEANUP(freep) char *key = late_key(name, guest);
	uint32_t index = string_pool_find(&testimony->late_names, key, strlen(key));
	return index != NO_INDEX && testimony->late_ids.items[index].size ? &testimony->late_ids.items[index] : nullptr;
}

bool testimony_add(struct testimony *testimony, const struct record *record)
{
	struct note note;
	if (record->type == RECORD_BUILD_ID)
		testimony_add_late_ids(testimony, record->bytes, record->size);
	else if (note_decode(record, &note))
		add_note(testimony, &note);
	else
		return false;
	return true;
}

void testimony_release(struct testimony *testimony)
{
	string_pool_release(&testimony->strings);
	string_pool_release(&testimony->claim_keys);
	VEC_RELEASE(&testimony->claims);
	u64_map_release(&testimony->file_by_number);
	VEC_RELEASE(&testimony->files);
	u64_map_release(&testimony->latest_jit);
	VEC_RELEASE(&testimony->jits);
	string_pool_release(&testimony->moved_texts);
	VEC_RELEASE(&testimony->gaps);
	string_pool_release(&testimony->late_names);
	VEC_RELEASE(&testimony->late_ids);
}
