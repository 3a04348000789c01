#include "client/top/screen.h"

#include "client/cli/errors.h"
#include "client/output/terminal.h"
#include "client/top/pen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* How long a lone Esc waits for the rest of a key's sequence. */
#define ESCAPE_DELAY_MS 50

struct top_screen {
	SCREEN *curses;
	FILE *keys;
	int signal_fd;
	sigset_t saved_mask;
};

void top_screen_set_locale(void)
{
	/* In any other locale, the screen keeps to ASCII. */
	if (terminal_speaks_utf8() && !setlocale(LC_CTYPE, ""))
		setlocale(LC_CTYPE, "C.UTF-8");
}

static bool screen_watch_signals(struct top_screen *screen, GError **error)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGCONT};
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&signals, numbers[i]);
	pthread_sigmask(SIG_BLOCK, &signals, &screen->saved_mask);
	screen->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return screen->signal_fd >= 0 ||
	       fail(error, "cannot watch for signals: %s; raise the limit on open files",
		    g_strerror(errno));
}

static bool screen_start_curses(struct top_screen *screen, GError **error)
{
	screen->keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!screen->keys)
		return fail(error, "cannot read keys from /dev/tty: %s; use profctl ps instead",
			    g_strerror(errno));
	/* Otherwise $LINES and $COLUMNS would outlast a change of size. */
	use_tioctl(true);
	screen->curses = newterm(NULL, stdout, screen->keys);
	if (!screen->curses)
		return fail(error, "this host does not know the terminal \"%s\"; try TERM=xterm",
			    g_getenv("TERM"));
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	pen_init_colours();
	return true;
}

struct top_screen *top_screen_new(GError **error)
{
	struct top_screen *screen = g_new0(struct top_screen, 1);

	if (screen_watch_signals(screen, error) && screen_start_curses(screen, error))
		return screen;
	top_screen_free(screen);
	return NULL;
}

void top_screen_free(struct top_screen *screen)
{
	if (!screen)
		return;
	if (screen->curses) {
		endwin();
		delscreen(screen->curses);
		/* The handlers of curses would outlive its screen. */
		signal(SIGTSTP, SIG_DFL);
		signal(SIGINT, SIG_DFL);
		signal(SIGTERM, SIG_DFL);
	}
	if (screen->keys && screen->keys != stdin)
		fclose(screen->keys);
	if (screen->signal_fd >= 0)
		close(screen->signal_fd);
	pthread_sigmask(SIG_SETMASK, &screen->saved_mask, NULL);
	g_free(screen);
}

int top_screen_get_key_fd(const struct top_screen *screen)
{
	return fileno(screen->keys);
}

int top_screen_get_signal_fd(const struct top_screen *screen)
{
	return screen->signal_fd;
}

int top_screen_take_signals(const struct top_screen *screen)
{
	struct signalfd_siginfo signal;
	struct winsize size;

	while (read(screen->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo != SIGWINCH && signal.ssi_signo != SIGCONT)
			return (int)signal.ssi_signo;
		if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
			resize_term(size.ws_row, size.ws_col);
		clearok(curscr, true);
	}
	return 0;
}
