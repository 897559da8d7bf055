#include "base/signals.h"

#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static void do_nothing([[maybe_unused]] int number)
{
}

static void say(const char *text)
{
	fd_write_all(STDERR_FILENO, text, strlen(text));
}

/* Reads a line without stdio, which a signal handler must not use. Control characters become '?'. */
static bool read_line(int fd, char *line, size_t size)
{
	size_t length = 0;
	for (char byte; read(fd, &byte, 1) == 1;) {
		if (byte == '\n') {
			line[length] = '\0';
			return true;
		}
		if (length + 1 < size)
			line[length++] = (char)(byte >= ' ' && byte < 0x7f ? byte : '?');
	}
	return false;
}

/* Libraries map files too, so the kernel's list of mappings is the one place that knows every name. */
static void report_lost_mapping([[maybe_unused]] int number, siginfo_t *info, [[maybe_unused]] void *context)
{
	/* Threads that read one file fault together: the first speaks and ends the process, and the rest wait. */
	static atomic_flag is_taken = ATOMIC_FLAG_INIT;
	while (atomic_flag_test_and_set(&is_taken))
		pause();
	static char line[4096];
	uintptr_t address = (uintptr_t)info->si_addr;
	const char *name = nullptr;
	for (int fd = open("/proc/self/maps", O_RDONLY); !name && read_line(fd, line, sizeof(line));) {
		char *end;
		if (address >= strtoull(line, &end, 16) && address < strtoull(end + 1, nullptr, 16))
			name = strchr(line, '/');
	}
	say("idperf: cannot read '");
	say(name ? name : "a mapped file");
	say("': it shrank or its device failed while it was being read\n");
	quick_exit(EXIT_FAILURE);
}

void signals_install(void)
{
	struct sigaction ignore = { .sa_handler = do_nothing, .sa_flags = SA_RESTART };
	sigaction(SIGPIPE, &ignore, nullptr);
	sigaction(SIGXFSZ, &ignore, nullptr);
	struct sigaction report = { .sa_sigaction = report_lost_mapping, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &report, nullptr);
}

static void replace_interrupt_handler(void (*expected)(int), void (*handler)(int))
{
	struct sigaction action;
	if (sigaction(SIGINT, nullptr, &action) == 0 && action.sa_handler == expected)
		sigaction(SIGINT, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART | SA_RESETHAND },
			  nullptr);
}

void signals_spare_one_interrupt(void)
{
	replace_interrupt_handler(SIG_DFL, do_nothing);
}

void signals_stop_sparing(void)
{
	replace_interrupt_handler(do_nothing, SIG_DFL);
}
