/*
 * Writes lines of a given width to a terminal or file. All text passes through render_escape()
 * here, so no caller can forget to. Spaces wait for the next text: no line ends in them.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_RUNNING,
	STYLE_BLOCKED,
};

struct canvas {
	FILE *out;
	bool colour;
	bool unicode;
	size_t width;
	size_t column;	       /* where the next text goes */
	size_t written_column; /* where the last text ended */
};

void canvas_put(struct canvas *canvas, enum style style, const char *text);

/* A character of our own, one column wide, which needs no escaping. */
void canvas_put_mark(struct canvas *canvas, enum style style, const char *mark);
void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* A column of a table: text at the right of @width columns, then the gap to the next. */
void canvas_cell(struct canvas *canvas, enum style style, size_t width, const char *format, ...)
	G_GNUC_PRINTF(4, 5);

/* The same for "%s", and for "%.*f" with up to 8 decimals, at a fraction of printf's cost. */
void canvas_text_cell(struct canvas *canvas, enum style style, size_t width, const char *text);
void canvas_number_cell(struct canvas *canvas, enum style style, size_t width, int decimals,
			double value);

/* At most @width columns of @text, or of a function's @name. */
void canvas_put_cut(struct canvas *canvas, enum style style, const char *text, size_t width);
void canvas_put_name(struct canvas *canvas, enum style style, const char *name, size_t width);

/* Prose, wrapped at the column where it starts; a word longer than a line is cut. Ends the line. */
void canvas_paragraph(struct canvas *canvas, enum style style, const char *text);

/* A line of a header: @label, then a paragraph at @column. */
void canvas_labelled(struct canvas *canvas, const char *label, size_t column, enum style style,
		     const char *text);

/* An empty line, then @title on its own. */
void canvas_title(struct canvas *canvas, const char *title);

#define CANVAS_GAP 2

void canvas_skip(struct canvas *canvas, size_t columns);

/* Does not move backwards. */
void canvas_move_to(struct canvas *canvas, size_t column);
void canvas_end_line(struct canvas *canvas);

/* The columns left in the line, less @reserved. */
size_t canvas_room(const struct canvas *canvas, size_t reserved);

/* How wide canvas_put() would make @text. */
size_t canvas_measure(const char *text);
