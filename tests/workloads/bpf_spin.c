/*
 * Loads a BPF program that is attached to nothing and whose whole name is only in its type information, says "ready",
 * and once its input ends has the kernel run it for a while.
 */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NAMES "\0int\0a_name_longer_than_the_kernel_keeps"

enum { INT_NAME = 1, FUNCTION_NAME = 5, KIND_SHIFT = 24, STEPS = 2000, RUNS = 1000 };

static union bpf_attr attr;

static int call_bpf(int command)
{
	int result = (int)syscall(SYS_bpf, command, &attr, sizeof(attr));
	memset(&attr, 0, sizeof(attr));
	return result;
}

static int load_types(void)
{
	struct types {
		struct btf_type integer;
		uint32_t bits;
		struct btf_type prototype, function;
	};
	struct {
		struct btf_header header;
		struct types types;
		char names[sizeof(NAMES)];
	} btf = {
		{ BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, sizeof(btf.types), sizeof(btf.types),
		  sizeof(NAMES) },
		{ { INT_NAME, BTF_KIND_INT << KIND_SHIFT, { sizeof(int) } },
		  32,
		  { 0, BTF_KIND_FUNC_PROTO << KIND_SHIFT, { 1 } },
		  { FUNCTION_NAME, BTF_KIND_FUNC << KIND_SHIFT, { 2 } } },
		NAMES,
	};
	attr.btf = (uintptr_t)&btf;
	attr.btf_size = sizeof(btf.header) + sizeof(btf.types) + sizeof(NAMES);
	return call_bpf(BPF_BTF_LOAD);
}

int main(void)
{
	static struct bpf_insn code[STEPS] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 } };
	for (int i = 1; i < STEPS - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 7 };
	code[STEPS - 1].code = BPF_JMP | BPF_EXIT;
	struct bpf_func_info function = { .type_id = 3 };
	int types = load_types();
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = STEPS;
	attr.license = (uintptr_t)"GPL";
	attr.prog_btf_fd = (uint32_t)types;
	attr.func_info = (uintptr_t)&function;
	attr.func_info_cnt = 1;
	attr.func_info_rec_size = sizeof(function);
	int program = call_bpf(BPF_PROG_LOAD);
	puts(program < 0 ? "refused" : "ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	static char packet[64];
	while (program >= 0 && clock() < CLOCKS_PER_SEC / 5) {
		attr.test.prog_fd = (uint32_t)program;
		attr.test.data_in = (uintptr_t)packet;
		attr.test.data_size_in = sizeof(packet);
		attr.test.repeat = RUNS;
		call_bpf(BPF_PROG_TEST_RUN);
	}
	return 0;
}
