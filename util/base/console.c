#include "base/console.h"

#include "base/log.h"
#include "base/text.h"

#include <signal.h>
#include <unistd.h>

static void start_pager(struct console *console)
{
	const char *command = getenv("PERF_PAGER");
	if (!command)
		command = getenv("PAGER");
	if (!command)
		command = "command -v less >/dev/null && exec less || exec cat";
	if (!*command || text_equal(command, "cat"))
		return;

	/* The user's own setting, which by convention is a shell command. Nothing of a recording goes into it. */
	CLEANUP(freep) char *script = xasprintf("export LESS=\"${LESS-FRSX}\"; %s", command);
	struct error *err = child_start(&console->pager, (const char *[]){ "/bin/sh", "-c", script, nullptr },
					CHILD_READS_FROM_US, -1);
	if (!err) {
		console->out.fd = console->pager.fd;
		/* Ctrl-C is the pager's: if it ended us, the shell and the pager would both hold the terminal. */
		signal(SIGINT, SIG_IGN);
		log_suspend();
	}
	error_warn(err);
}

void console_open(struct console *console, bool allow_pager)
{
	bool terminal = isatty(STDOUT_FILENO);
	const char *no_colour = getenv("NO_COLOR");
	const char *type = getenv("TERM");
	*console = (struct console){
		.out = outbuf_to_fd(STDOUT_FILENO, "standard output"),
		.colour = terminal && !(no_colour && *no_colour) && type && !text_equal(type, "dumb"),
	};
	if (terminal && allow_pager)
		start_pager(console);
}

struct error *console_close(struct console *console, struct error *result)
{
	result = error_first(result, outbuf_flush(&console->out));
	outbuf_release(&console->out);
	if (console->pager.pid) {
		child_finish(&console->pager);
		signal(SIGINT, SIG_DFL);
		log_resume();
	}
	return result;
}
