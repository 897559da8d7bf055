/*
 * Loads libraries built from spin.c. Each argument is one step:
 *
 * - load:PATH, run:MILLISECONDS, unload, shell:COMMAND
 * - memfd:PATH loads a copy that is only in memory
 * - move:rx moves the library's code onto anonymous memory, as huge-page remappers do
 * - move:rwx does the same, with the memory executable before the code is in it
 * - reuse:MILLISECONDS, after unload, runs other code from anonymous memory where the library's was
 * - wait prints a line, then waits for one
 */
#include "made_code.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

struct plugin {
	void *handle;
	void (*spin)(long milliseconds);
	char *page; /* that holds its code */
};

static void load(struct plugin *plugin, const char *path)
{
	plugin->handle = dlopen(path, RTLD_NOW);
	if (!plugin->handle)
		errx(1, "%s", dlerror());
	char *spin = dlsym(plugin->handle, "spin");
	plugin->spin = (void (*)(long))spin;
	plugin->page = spin - (uintptr_t)spin % (uintptr_t)getpagesize();
}

static void load_from_memory(struct plugin *plugin, const char *path)
{
	int memory = (int)syscall(SYS_memfd_create, "plugin", 0);
	if (sendfile(memory, open(path, O_RDONLY), nullptr, INT32_MAX) <= 0)
		err(1, "cannot copy %s", path);
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", memory);
	load(plugin, link);
}

static void move_code(const struct plugin *plugin, int first_protection)
{
	size_t size = (size_t)getpagesize();
	char *saved = memcpy(malloc(size), plugin->page, size);
	if (mmap(plugin->page, size, first_protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		err(1, "cannot map over the library");
	memcpy(plugin->page, saved, size);
	mprotect(plugin->page, size, PROT_READ | PROT_EXEC);
	free(saved);
}

static const char *argument_of(const char *step, const char *verb)
{
	return strncmp(step, verb, strlen(verb)) == 0 ? step + strlen(verb) : nullptr;
}

static void take_step(struct plugin *plugin, const char *step)
{
	const char *argument;
	if ((argument = argument_of(step, "load:")))
		load(plugin, argument);
	else if ((argument = argument_of(step, "memfd:")))
		load_from_memory(plugin, argument);
	else if ((argument = argument_of(step, "shell:")))
		system(argument) ? errx(1, "failed: %s", argument) : (void)0;
	else if (argument_of(step, "wait"))
		puts("waiting"), fflush(stdout), getchar();
	else if (!plugin->handle)
		errx(2, "nothing is loaded for %s", step);
	else if ((argument = argument_of(step, "run:")))
		plugin->spin(strtol(argument, nullptr, 10));
	else if ((argument = argument_of(step, "move:")))
		move_code(plugin, PROT_READ | PROT_WRITE | (strchr(argument, 'w') ? PROT_EXEC : 0));
	else if ((argument = argument_of(step, "reuse:")))
		run_code(make_code((char *)plugin->spin), strtol(argument, nullptr, 10));
	else if (argument_of(step, "unload"))
		dlclose(plugin->handle);
	else
		errx(2, "unknown step %s", step);
}

int main(int argc, char **argv)
{
	struct plugin plugin = {};
	for (int i = 1; i < argc; i++)
		take_step(&plugin, argv[i]);
	return 0;
}
