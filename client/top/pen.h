/* Writes along one line of the screen. It escapes all text, and never runs past the line's end. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum ink {
	INK_PLAIN,
	INK_FAINT,
	INK_STRONG,
	INK_ALARM,
	INK_RUNNING,
	INK_RUNNABLE,
	INK_BLOCKED,
	N_INKS,
};

struct pen {
	int line;
	int column;
	bool reversed;
};

/* Without colours if the terminal has none, or $NO_COLOR is set. */
void pen_init_colours(void);

/* A reversed line is a bar across the screen. */
struct pen pen_start(int line, bool reversed);

int pen_room(const struct pen *pen);
int pen_measure(const char *text);

/* Text wider than @width loses its end; a function's name loses its arguments first. */
void pen_put_cut(struct pen *pen, enum ink ink, const char *text, int width);
void pen_put_name(struct pen *pen, enum ink ink, const char *name, int width);

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);
