#include "base/child.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PASSED_FD = 3 };

struct error *child_start(struct child *child, const char *const *argv, enum child_pipe pipe, int passed_fd)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot run '%s'", argv[0]);
	bool child_writes = pipe == CHILD_WRITES_TO_US;
	CLEANUP(fd_closep) int ours = ends[!child_writes];
	CLEANUP(fd_closep) int theirs = ends[child_writes];

	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, theirs, child_writes ? STDOUT_FILENO : STDIN_FILENO);
	if (child_writes)
		posix_spawn_file_actions_adddup2(&actions, theirs, STDERR_FILENO);
	if (passed_fd >= 0)
		posix_spawn_file_actions_adddup2(&actions, passed_fd, PASSED_FD);
	pid_t pid;
	int failure = posix_spawnp(&pid, argv[0], &actions, nullptr, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (failure)
		return error_errno(failure, "cannot run '%s'", argv[0]);
	*child = (struct child){ pid, fd_take(&ours) };
	return nullptr;
}

int child_finish(struct child *child)
{
	fd_closep(&child->fd);
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(child->pid, &status, 0));
	child->pid = 0;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
