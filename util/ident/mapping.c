#include "ident/mapping.h"

#include "base/text.h"

#include <limits.h>
#include <sys/mman.h>

enum {
	ID_BYTES_OFFSET = 4, /* in the identity bytes of an MMAP2: after the length and three zeros */
	ENTRY_ID_ROOM = 24, /* in a BUILD_ID entry: the id, its length and three zeros */
	ENTRY_HAS_LENGTH = 1 << 15,
	MMAP2_HAS_ID = 1 << 14,
};

static bool is_anonymous(const char *name)
{
	/* The last is how .NET maps its code twice, once to write it and once to run it. */
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						"[heap]", "[stack",    "[anon",		 "/memfd:doublemapper" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (name[1] == prefixes[i][1] && starts_with(name, prefixes[i]))
			return true;
	return false;
}

enum binary_kind mapping_kind(const struct record *record)
{
	struct mmap_record mapping = record_mmap(record);
	const char *name = mapping.name;
	uint8_t mode = record_cpumode(record);
	if (mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL) {
		if (starts_with(name, "[kernel.kallsyms") || starts_with(name, "[guest.kernel.kallsyms"))
			return BINARY_KERNEL;
		return name[0] == '/' || name[0] == '[' ? BINARY_MODULE : BINARY_OTHER;
	}
	if (!name[0] || is_anonymous(name))
		return mapping.prot & PROT_EXEC ? BINARY_JIT : BINARY_OTHER;
	if (name[0] == '/')
		return BINARY_FILE;
	return starts_with(name, "[vdso") ? BINARY_VDSO : BINARY_OTHER;
}

char *module_short_name(const char *path)
{
	if (path[0] == '[')
		return xstrdup(path);
	const char *base = path_base(path);
	const char *suffix = strstr(base, ".ko");
	char *name = xasprintf("[%.*s]", (int)(suffix ? (size_t)(suffix - base) : strlen(base)), base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

size_t mapping_path_length(const char *name)
{
	static const char deleted[] = " (deleted)";
	return strlen(name) - (ends_with(name, deleted) ? strlen(deleted) : 0);
}

static bool is_zero(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i])
			return false;
	return true;
}

bool mapping_build_id(const struct record *record, struct build_id *ret)
{
	if (record->type != RECORD_MMAP2 || !(record->misc & MMAP2_HAS_ID))
		return false;
	const uint8_t *identity = record->bytes + MMAP2_IDENTITY_OFFSET;
	const uint8_t *bytes = identity + ID_BYTES_OFFSET;
	uint8_t size = identity[0];
	if (size > BUILD_ID_PERF_SIZE || !is_zero(identity + 1, ID_BYTES_OFFSET - 1) || is_zero(bytes, size) ||
	    !is_zero(bytes + size, BUILD_ID_PERF_SIZE - size))
		return false;
	*ret = (struct build_id){ .size = size };
	memcpy(ret->bytes, bytes, size);
	return true;
}

bool mapping_inode(const struct record *record, struct inode_id *ret)
{
	struct build_id id;
	if (record->type != RECORD_MMAP2 || mapping_build_id(record, &id))
		return false;
	struct cursor identity = cursor_over(record->bytes + MMAP2_IDENTITY_OFFSET, MMAP2_IDENTITY_SIZE);
	struct inode_id inode;
	inode.major = cursor_u32(&identity);
	inode.minor = cursor_u32(&identity);
	inode.inode = cursor_u64(&identity);
	inode.generation = cursor_u64(&identity);
	if (inode.inode)
		*ret = inode;
	return inode.inode != 0;
}

void mapping_set_build_id(uint8_t *mmap2, const struct build_id *id)
{
	uint8_t *misc = mmap2 + offsetof(struct perf_event_header, misc);
	store_u16(misc, load_u16(misc) | MMAP2_HAS_ID);
	uint8_t *identity = memset(mmap2 + MMAP2_IDENTITY_OFFSET, 0, MMAP2_IDENTITY_SIZE);
	identity[0] = MIN(id->size, BUILD_ID_PERF_SIZE);
	memcpy(identity + ID_BYTES_OFFSET, id->bytes, identity[0]);
}

bool build_id_entry_next(struct cursor *entries, struct build_id_entry *ret)
{
	struct cursor header = *entries;
	cursor_u32(&header); /* the type */
	uint16_t misc = cursor_u16(&header);
	uint16_t size = cursor_u16(&header);
	const uint8_t *bytes = cursor_bytes(entries, size);
	struct cursor entry = cursor_over(bytes, size);
	cursor_bytes(&entry, sizeof(struct perf_event_header));
	*ret = (struct build_id_entry){ .cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK };
	ret->pid = (int32_t)cursor_u32(&entry);
	const uint8_t *id = cursor_bytes(&entry, ENTRY_ID_ROOM);
	ret->name = cursor_string(&entry);
	if (!id || entry.overrun)
		return false;
	uint8_t length = misc & ENTRY_HAS_LENGTH ? MIN(id[BUILD_ID_PERF_SIZE], BUILD_ID_PERF_SIZE) : BUILD_ID_PERF_SIZE;
	if (!is_zero(id, length)) {
		ret->id.size = length;
		memcpy(ret->id.bytes, id, length);
	}
	return true;
}

void build_id_entry_append(struct outbuf *out, const struct build_id_entry *entry)
{
	struct build_id id = build_id_for_perf(&entry->id);
	uint8_t room[ENTRY_ID_ROOM] = { [BUILD_ID_PERF_SIZE] = id.size };
	memcpy(room, id.bytes, id.size);
	size_t name_length = strnlen(entry->name, PATH_MAX - 1);
	size_t unpadded = sizeof(struct perf_event_header) + sizeof(entry->pid) + sizeof(room) + name_length;
	struct perf_event_header header = { .misc = entry->cpumode | ENTRY_HAS_LENGTH,
					    .size = (uint16_t)ALIGN_UP(unpadded + 1, sizeof(uint64_t)) };
	outbuf_write(out, &header, sizeof(header));
	outbuf_write(out, &entry->pid, sizeof(entry->pid));
	outbuf_write(out, room, sizeof(room));
	outbuf_write(out, entry->name, name_length);
	outbuf_fill(out, 0, header.size - unpadded);
}
