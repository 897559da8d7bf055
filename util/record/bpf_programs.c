#include "bpf_programs.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/file.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than the system's header may be. */
enum { KIND_DECL_TAG = 17, KIND_ENUM64 = 19 };

/* The kernel checks every byte of `attr`: start from {}, since any other initializer clears only one member. */
static int call_bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int open_by_id(enum bpf_cmd command, uint32_t id)
{
	union bpf_attr attr = {};
	attr.start_id = id;
	return call_bpf(command, &attr);
}

static bool read_info(int fd, void *info, uint32_t size)
{
	union bpf_attr attr = {};
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = size;
	attr.info.info = (uintptr_t)info;
	return call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0;
}

/* A program's type information, which has its functions' whole names. */
struct btf_names {
	uint8_t *bytes;
	struct cursor strings;
	VEC(uint32_t) offsets; /* of the name of each type, which are numbered from 1 */
};

static void btf_names_release(struct btf_names *names)
{
	free(names->bytes);
	VEC_RELEASE(&names->offsets);
}

/* The bytes that follow a type's common part. */
static uint64_t btf_tail_size(uint32_t info)
{
	static const struct {
		uint8_t fixed, each;
	} tails[] = {
		[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[KIND_DECL_TAG] = { sizeof(uint32_t), 0 },
		[KIND_ENUM64] = { 0, 3 * sizeof(uint32_t) },
	};
	uint32_t kind = BTF_INFO_KIND(info);
	/* After a kind that we do not know, nothing can be found. */
	return kind < ARRAY_SIZE(tails) ? tails[kind].fixed + (uint64_t)tails[kind].each * BTF_INFO_VLEN(info) :
					  UINT64_MAX;
}

static struct cursor btf_section(const uint8_t *bytes, size_t size, uint64_t offset, uint32_t length)
{
	return offset + length <= size ? cursor_over(bytes + offset, length) : cursor_over(nullptr, 0);
}

static void btf_names_load(struct btf_names *names, uint32_t id)
{
	CLEANUP(fd_closep) int fd = id ? open_by_id(BPF_BTF_GET_FD_BY_ID, id) : -1;
	struct bpf_btf_info info = {};
	struct btf_header header;
	if (fd < 0 || !read_info(fd, &info, sizeof(info)) || info.btf_size < sizeof(header))
		return;
	uint32_t size = info.btf_size;
	names->bytes = xcalloc(size, 1);
	info = (struct bpf_btf_info){ .btf = (uintptr_t)names->bytes, .btf_size = size };
	if (!read_info(fd, &info, sizeof(info)))
		return;
	memcpy(&header, names->bytes, sizeof(header));
	names->strings = btf_section(names->bytes, size, (uint64_t)header.hdr_len + header.str_off, header.str_len);
	struct cursor types =
		btf_section(names->bytes, size, (uint64_t)header.hdr_len + header.type_off, header.type_len);
	for (const uint8_t *at; (at = cursor_bytes(&types, sizeof(struct btf_type)));) {
		struct btf_type type;
		memcpy(&type, at, sizeof(type));
		VEC_PUSH(&names->offsets, type.name_off);
		cursor_bytes(&types, btf_tail_size(type.info));
	}
}

static const char *btf_name(const struct btf_names *names, uint32_t type)
{
	if (!type || type > names->offsets.count)
		return "";
	struct cursor strings = names->strings;
	cursor_bytes(&strings, names->offsets.items[type - 1]);
	return cursor_string(&strings);
}

static void walk_program(int fd, bpf_function_visitor *visit, void *context)
{
	struct bpf_prog_info info = {};
	if (!read_info(fd, &info, sizeof(info)) || !info.nr_jited_ksyms)
		return;
	uint32_t count = info.nr_jited_ksyms;
	CLEANUP(freep) uint64_t *addresses = xcalloc(count, sizeof(*addresses));
	CLEANUP(freep) uint32_t *sizes = xcalloc(count, sizeof(*sizes));
	CLEANUP(freep) uint8_t *tags = xcalloc(count, BPF_TAG_SIZE);
	CLEANUP(freep) struct bpf_func_info *functions = xcalloc(count, sizeof(*functions));
	info = (struct bpf_prog_info){ .nr_jited_ksyms = count,
				       .jited_ksyms = (uintptr_t)addresses,
				       .nr_jited_func_lens = count,
				       .jited_func_lens = (uintptr_t)sizes,
				       .nr_prog_tags = count,
				       .prog_tags = (uintptr_t)tags,
				       .nr_func_info = count,
				       .func_info_rec_size = sizeof(*functions),
				       .func_info = (uintptr_t)functions };
	if (!read_info(fd, &info, sizeof(info)))
		return;
	CLEANUP(btf_names_release) struct btf_names names = {};
	btf_names_load(&names, info.btf_id);

	for (uint32_t i = 0; i < count && addresses[i]; i++) {
		CLEANUP(outbuf_release) struct outbuf name = {};
		outbuf_string(&name, "bpf_prog_");
		for (size_t byte = 0; byte < BPF_TAG_SIZE; byte++)
			outbuf_hex(&name, tags[i * BPF_TAG_SIZE + byte], 2, '0');
		const char *own_name = btf_name(&names, functions[i].type_id);
		if (!*own_name)
			own_name = count > 1 ? "F" : info.name;
		if (*own_name)
			outbuf_printf(&name, "_%s", own_name);
		visit(context, addresses[i], sizes[i], outbuf_text(&name));
	}
}

void bpf_programs_walk(bpf_function_visitor *visit, void *context)
{
	for (union bpf_attr attr = {}; call_bpf(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id) {
		CLEANUP(fd_closep) int fd = open_by_id(BPF_PROG_GET_FD_BY_ID, attr.next_id);
		if (fd >= 0)
			walk_program(fd, visit, context);
	}
}
