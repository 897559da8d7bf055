#include "screen.h"

#include "base/file.h"
#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

enum { ESCAPE_DELAY_MS = 25, FAREWELL_SIZE = 256 };

static const int fatal_signals[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
				     SIGXCPU, SIGABRT, SIGSEGV, SIGBUS,	 SIGFPE,  SIGILL };

/* All that a signal handler needs to put the terminal back, since it may not call ncurses. */
static struct {
	SCREEN *screen;
	struct termios modes;
	char farewell[FAREWELL_SIZE];
	struct sigaction previous[NSIG];
	bool colour;
} terminal;

static void restore_terminal(void)
{
	if (terminal.screen) {
		fd_write_all(STDOUT_FILENO, terminal.farewell, strlen(terminal.farewell));
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
	}
}

static void restore_and_pass_on(int number, siginfo_t *cause, [[maybe_unused]] void *context)
{
	restore_terminal();
	sigaction(number, &terminal.previous[number], nullptr);
	bool recurs = cause->si_code > 0 && (number == SIGSEGV || number == SIGBUS);
	if (!recurs)
		raise(number);
}

static void catch_fatal_signals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
		int number = fatal_signals[i];
		sigaction(number, nullptr, &terminal.previous[number]);
		if (terminal.previous[number].sa_handler != SIG_IGN)
			sigaction(number,
				  &(struct sigaction){ .sa_sigaction = restore_and_pass_on, .sa_flags = SA_SIGINFO },
				  nullptr);
	}
}

static void compose_farewell(void)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);
		size_t used = strlen(terminal.farewell);
		if (sequence) /* what follows a $ is a delay */
			snprintf(terminal.farewell + used, FAREWELL_SIZE - used, "%.*s", (int)strcspn(sequence, "$"),
				 sequence);
	}
}

struct error *screen_open(void)
{
	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &terminal.modes))
		return error_new(ERROR_UNSUPPORTED, "the browser needs a terminal for its input and output");
	setlocale(LC_CTYPE, "");
	catch_fatal_signals();
	at_quick_exit(restore_terminal);
	terminal.screen = newterm(nullptr, stdout, stdin);
	log_suspend();
	if (!terminal.screen || !tigetstr("cup")) {
		screen_close();
		return error_new(ERROR_UNSUPPORTED, "the browser cannot draw on a terminal of the type '%s'",
				 getenv("TERM") ?: "");
	}
	compose_farewell();
	cbreak();
	noecho();
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	const char *no_colour = getenv("NO_COLOR");
	terminal.colour =
		!(no_colour && *no_colour) && has_colors() && start_color() == OK && use_default_colors() == OK;
	if (terminal.colour) {
		init_pair(HEAT_WARM, COLOR_GREEN, -1);
		init_pair(HEAT_HOT, COLOR_RED, -1);
	}
	return nullptr;
}

void screen_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(TAKE(terminal.screen));
	}
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &terminal.previous[fatal_signals[i]], nullptr);
	log_resume();
}

int screen_read_key(void)
{
	wint_t key;
	int kind;
	do {
		errno = 0;
		kind = get_wch(&key);
	} while (kind == ERR && errno == EINTR);
	if (kind == ERR) /* either a byte that is no character, or the end */
		return errno == EILSEQ ? 0 : PRESS_NOTHING_MORE;
	if (kind == KEY_CODE_YES)
		return key == KEY_ENTER ? PRESS_ENTER : -(int)key;
	return (int)key;
}

attr_t screen_heat(enum heat heat)
{
	return terminal.colour ? COLOR_PAIR(heat) : A_NORMAL;
}

struct glyph {
	wchar_t character;
	int width;
	size_t size;
};

/* What the locale cannot show becomes a question mark. */
static struct glyph next_glyph(const char *text)
{
	struct glyph glyph;
	glyph.size = mbrtowc(&glyph.character, text, strnlen(text, MB_LEN_MAX), &(mbstate_t){});
	if (glyph.size > MB_LEN_MAX)
		return (struct glyph){ L'?', 1, 1 };
	glyph.width = wcwidth(glyph.character);
	return glyph.width < 0 ? (struct glyph){ L'?', 1, glyph.size } : glyph;
}

int screen_draw(int y, int x, int room, attr_t look, const char *text)
{
	int end = (int)MIN((long)x + room, COLS);
	attrset(look);
	for (struct glyph glyph; *text; text += glyph.size, x += glyph.width) {
		glyph = next_glyph(text);
		if (x + glyph.width > end)
			break;
		if (x >= 0 && x < end && move(y, x) == OK)
			addnwstr(&glyph.character, 1);
	}
	return x;
}

void screen_draw_bar(int y, attr_t look, const char *text)
{
	attrset(look);
	mvhline(y, 0, ' ' | look, COLS);
	screen_draw(y, 0, COLS, look, text);
}

size_t screen_fit(const char *text, int room)
{
	size_t size = 0;
	while (text[size]) {
		struct glyph glyph = next_glyph(text + size);
		room -= glyph.width;
		if (room < 0 && size)
			break;
		size += glyph.size;
	}
	return size;
}
