#include "workload.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_PATH "/bin:/usr/bin"

enum { NOT_EXECUTED_STATUS = 127 };

[[noreturn]] static void run_child(int socket, char *const *command, bool keep_off_stdout)
{
	prctl(PR_SET_NAME, WORKLOAD_NAME);
	if (keep_off_stdout && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		close(STDOUT_FILENO);
	char go;
	if (TEMP_FAILURE_RETRY(read(socket, &go, sizeof(go))) == sizeof(go)) {
		execvp(command[0], command);
		int number = errno;
		fd_write_all(socket, &number, sizeof(number));
	}
	_exit(NOT_EXECUTED_STATUS);
}

/* 0, or the errno of executing it. */
static int check_file(const char *path)
{
	struct stat status;
	if (stat(path, &status) || eaccess(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

/* Searches as execvp() will. */
static int check_program(const char *program)
{
	if (strchr(program, '/') || !*program)
		return check_file(program);
	CLEANUP(freep) char *folders = xstrdup(getenv("PATH") ?: DEFAULT_PATH);
	int failure = ENOENT;
	for (char *rest = folders, *folder; failure && (folder = strsep(&rest, ":"));) {
		CLEANUP(freep) char *path = xasprintf("%s/%s", *folder ? folder : ".", program);
		int number = check_file(path);
		if (!number || number == EACCES)
			failure = number;
	}
	return failure;
}

struct error *workload_prepare(struct workload *workload, char *const *command, bool keep_off_stdout)
{
	int failure = check_program(command[0]);
	if (failure)
		return error_errno(failure, "cannot run '%s'", command[0]);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(errno, "cannot run '%s'", command[0]);
	CLEANUP(fd_closep) int ours = ends[0];
	CLEANUP(fd_closep) int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(errno, "cannot run '%s'", command[0]);
	if (pid == 0) {
		close(ours);
		run_child(theirs, command, keep_off_stdout);
	}
	signal(SIGCHLD, SIG_DFL); /* were it ignored, there would be no exit status to wait for */
	*workload = (struct workload){ .pid = pid, .socket = fd_take(&ours), .program = command[0] };
	return nullptr;
}

void workload_start(struct workload *workload)
{
	workload->started = true;
	send(workload->socket, "", 1, MSG_NOSIGNAL); /* it fails only if the child was killed, which waiting tells */
}

bool workload_has_ended(struct workload *workload, bool block)
{
	if (workload->pid && TEMP_FAILURE_RETRY(waitpid(workload->pid, &workload->wait_status, block ? 0 : WNOHANG)))
		workload->pid = 0;
	return !workload->pid;
}

struct error *workload_failure(const struct workload *workload)
{
	int number;
	if (workload->program && recv(workload->socket, &number, sizeof(number), MSG_DONTWAIT) == sizeof(number))
		return error_errno(number, "cannot run '%s'", workload->program);
	return nullptr;
}

void workload_release(struct workload *workload)
{
	if (!workload->program)
		return;
	close(workload->socket);
	if (!workload->started)
		workload_has_ended(workload, true);
	*workload = (struct workload){};
}
