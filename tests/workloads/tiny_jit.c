/*
 * A JIT runtime in small: makes a function for each NAME, tells of it, and runs it.
 *
 *	tiny_jit map|dump|late|silent MILLISECONDS NAME...
 *
 * "map" writes /tmp/perf-PID.map and "dump" ./jit-PID.dump, and both delete the file at the end. "late" writes the
 * map only as it exits, and "silent" none. With $CODE_AT, the code goes to that address. A NAME that starts with
 * "+" is made by a forked child in the place of the code before it, and goes into the child's own map.
 */
#include "made_code.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

enum { JITDUMP_MAGIC = 0x4A695444, JITDUMP_VERSION = 1, JIT_CODE_LOAD = 0 };

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static FILE *create(const char *path)
{
	FILE *file = fopen(path, "w+");
	if (!file)
		err(1, "cannot create %s", path);
	return file;
}

static void begin_dump(FILE *dump)
{
	struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t time, flags;
	} header = { JITDUMP_MAGIC, JITDUMP_VERSION, sizeof(header), 0, 0, (uint32_t)getpid(), now(), 0 };
	fwrite(&header, sizeof(header), 1, dump);
	fflush(dump);
	if (mmap(nullptr, (size_t)getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		err(1, "cannot map the dump");
}

static void dump_function(FILE *dump, const char *code, const char *name, uint64_t index)
{
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t mapped_at, address, code_size, index;
	} load = { JIT_CODE_LOAD,
		   (uint32_t)(sizeof(load) + strlen(name) + 1 + code_size()),
		   now(),
		   (uint32_t)getpid(),
		   (uint32_t)getpid(),
		   (uintptr_t)code,
		   (uintptr_t)code,
		   code_size(),
		   index };
	fwrite(&load, sizeof(load), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, code_size(), 1, dump);
}

static void run_in_child(char *code, const char *name, long milliseconds)
{
	if (fork()) {
		wait(nullptr);
		return;
	}
	char path[64];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (*name)
		dprintf(fileno(create(path)), "%lx %zx %s\n", (unsigned long)code, code_size(), name);
	run_code(code, milliseconds);
	unlink(path);
	_exit(0);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: tiny_jit map|dump|late|silent MILLISECONDS NAME...");
	int dumps = strcmp(argv[1], "dump") == 0;
	char path[64];
	snprintf(path, sizeof(path), dumps ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	FILE *file = dumps || strcmp(argv[1], "map") == 0 ? create(path) : nullptr;
	if (dumps)
		begin_dump(file);

	void *address = nullptr;
	sscanf(getenv("CODE_AT") ?: "", "%p", &address);
	char *code = nullptr;
	for (int i = 3; i < argc; i++) {
		if (code && argv[i][0] == '+') {
			run_in_child(code, argv[i] + 1, strtol(argv[2], nullptr, 10));
			continue;
		}
		code = make_code(address);
		if (dumps)
			dump_function(file, code, argv[i], (uint64_t)i);
		else if (file)
			fprintf(file, "%lx %zx %s\n", (unsigned long)code, code_size(), argv[i]);
		fflush(file);
		run_code(code, strtol(argv[2], nullptr, 10));
	}
	if (strcmp(argv[1], "late") == 0)
		fprintf(create(path), "%lx %zx %s\n", (unsigned long)code, code_size(), argv[argc - 1]);
	return file ? unlink(path) : 0;
}
