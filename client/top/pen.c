#include "client/top/pen.h"

#include "client/output/terminal.h"
#include "client/render/elide.h"
#include "client/render/render.h"

#include <curses.h>
#include <langinfo.h>
#include <wchar.h>

static const struct {
	attr_t attributes;
	short colour; /* 0: the terminal's own */
} inks[N_INKS] = {
	[INK_FAINT] = {A_DIM},
	[INK_STRONG] = {A_BOLD},
	[INK_ALARM] = {A_BOLD, COLOR_RED},
	[INK_RUNNING] = {A_NORMAL, COLOR_GREEN},
	[INK_RUNNABLE] = {A_NORMAL, COLOR_YELLOW},
	[INK_BLOCKED] = {A_NORMAL, COLOR_CYAN},
};

void pen_init_colours(void)
{
	if (terminal_refuses_colour() || !has_colors())
		return;
	start_color();

	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;

	for (int ink = 0; ink < N_INKS; ink++) {
		if (inks[ink].colour)
			init_pair((short)ink, inks[ink].colour, background);
	}
}

struct pen pen_start(int line, bool reversed)
{
	if (reversed)
		mvhline(line, 0, ' ' | A_REVERSE, COLS);
	return (struct pen){line, 0, reversed};
}

int pen_room(const struct pen *pen)
{
	return MAX(COLS - pen->column, 0);
}

/* Also spells out the characters that this terminal cannot show. */
static char *make_safe(const char *text)
{
	g_autofree char *escaped = render_escape(text);
	bool utf8 = g_str_equal(nl_langinfo(CODESET), "UTF-8");
	GString *safe = g_string_new(NULL);

	for (const char *at = escaped; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character < 0x80 || (utf8 && wcwidth((wchar_t)character) >= 0))
			g_string_append_unichar(safe, character);
		else
			g_string_append_printf(safe, "\\u{%x}", character);
	}
	return g_string_free(safe, false);
}

int pen_measure(const char *text)
{
	g_autofree char *safe = make_safe(text);

	return (int)text_width(safe);
}

static void pen_write(struct pen *pen, enum ink ink, const char *text, int width,
		      char *(*elide)(const char *, size_t))
{
	width = MIN(width, pen_room(pen));
	if (width <= 0 || move(pen->line, pen->column) == ERR)
		return;

	g_autofree char *safe = make_safe(text);
	g_autofree char *cut = elide(safe, width);
	attr_t attributes = inks[ink].attributes;
	bool coloured = COLORS > 0 && inks[ink].colour && !pen->reversed;
	int end = pen->column + width;

	attr_set(pen->reversed ? (attributes & A_BOLD) | A_REVERSE : attributes,
		 coloured ? (short)ink : 0, NULL);
	for (const char *at = cut; *at; at = g_utf8_next_char(at)) {
		wchar_t character = (wchar_t)g_utf8_get_char(at);
		int cells = wcwidth(character);

		if (cells < 0 || pen->column + cells > end || pen->column >= COLS)
			break;
		addnwstr(&character, 1);
		pen->column += cells;
	}
	attr_set(A_NORMAL, 0, NULL);
}

void pen_put_cut(struct pen *pen, enum ink ink, const char *text, int width)
{
	pen_write(pen, ink, text, width, elide_end);
}

void pen_put_name(struct pen *pen, enum ink ink, const char *name, int width)
{
	pen_write(pen, ink, name, width, elide_name);
}

void pen_printf(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	pen_put_cut(pen, ink, text, pen_room(pen));
}
