#include "scratch.h"

#include "base/alloc.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WALK_DESCRIPTORS = 32 };

struct scratch {
	char *path;
	pid_t janitor;
	int lifeline; /* the janitor sets to work when this closes */
};

static int remove_one(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int kind,
		      [[maybe_unused]] struct FTW *place)
{
	remove(path);
	return 0;
}

/* It leaves our process group and descriptors, so Ctrl-C spares it and no reader of our output waits for it. */
[[noreturn]] static void run_janitor(const char *path, int lifeline)
{
	setsid();
	dup2(lifeline, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	for (char byte; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) > 0;)
		continue;
	nftw(path, remove_one, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
	_exit(EXIT_SUCCESS);
}

static void finish_scratch([[maybe_unused]] int status, void *context)
{
	struct scratch *scratch = context;
	close(scratch->lifeline);
	TEMP_FAILURE_RETRY(waitpid(scratch->janitor, nullptr, 0));
	free(scratch->path);
	free(scratch);
}

static struct error *start_janitor(struct scratch *scratch)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot create a pipe");
	scratch->janitor = fork();
	if (scratch->janitor == 0)
		run_janitor(scratch->path, ends[0]);
	struct error *err = scratch->janitor < 0 ? error_errno(errno, "cannot start a process") : nullptr;
	close(ends[0]);
	if (err)
		close(ends[1]);
	scratch->lifeline = ends[1];
	return err;
}

static struct error *create_with_janitor(struct scratch *scratch, const char *parent)
{
	if (!mkdtemp(scratch->path))
		return error_errno(errno, "cannot create a temporary directory in '%s'", parent);
	struct error *err = start_janitor(scratch);
	if (err)
		rmdir(scratch->path);
	return err;
}

static void free_path([[maybe_unused]] int status, void *path)
{
	free(path);
}

const char *scratch_keep(char *path)
{
	on_exit(free_path, path);
	return path;
}

struct error *scratch_directory_new(const char *parent, const char **path_ret)
{
	parent = parent ?: temporary_directory();
	CLEANUP(freep) char *path = xasprintf("%s/.idperf-XXXXXX", parent);
	struct scratch scratch = { .path = path };

	/* The janitor inherits the mask and keeps it. */
	sigset_t all;
	sigset_t previous;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &previous);
	struct error *err = create_with_janitor(&scratch, parent);
	pthread_sigmask(SIG_SETMASK, &previous, nullptr);
	if (err)
		return err;
	on_exit(finish_scratch, xmemdup(&scratch, sizeof(scratch)));
	*path_ret = TAKE(path);
	return nullptr;
}
