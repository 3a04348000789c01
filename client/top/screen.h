/* The terminal, from when curses takes it over until it is as it was. Curses handles Ctrl-Z. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct top_screen;

/* Chooses the character set. To be called before there is a second thread. */
void top_screen_set_locale(void);

/* Keys come from standard input if that is a terminal, and else from /dev/tty. */
struct top_screen *top_screen_new(GError **error);
void top_screen_free(struct top_screen *screen);

int top_screen_get_key_fd(const struct top_screen *screen);
int top_screen_get_signal_fd(const struct top_screen *screen);

/* Follows a change of size. Returns a signal that asks profctl to end, or 0. */
int top_screen_take_signals(const struct top_screen *screen);
