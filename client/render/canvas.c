#include "client/render/canvas.h"

#include "client/render/elide.h"
#include "client/render/numeral.h"
#include "client/render/render.h"

#include <stdint.h>

/* More than any line holds. */
#define MAX_FORMATTED_BYTES 512

/* ECMA-48 SGR parameters, from the colours that read on both dark and light backgrounds. */
static const char *const style_codes[] = {
	[STYLE_STRONG] = "1", [STYLE_FAINT] = "2",    [STYLE_HOT] = "1;31",
	[STYLE_WARM] = "33",  [STYLE_RUNNING] = "32", [STYLE_BLOCKED] = "36",
};

/* The length of @text if it is all printable ASCII, as nearly all is; else SIZE_MAX. */
static size_t plain_length(const char *text)
{
	const char *at = text;

	while (g_ascii_isprint(*at))
		at++;
	return *at ? SIZE_MAX : (size_t)(at - text);
}

static void put_measured(struct canvas *canvas, enum style style, const char *safe, size_t width)
{
	if (!*safe)
		return;
	for (; canvas->written_column < canvas->column; canvas->written_column++)
		fputc_unlocked(' ', canvas->out);
	if (canvas->colour && style != STYLE_PLAIN)
		fprintf(canvas->out, "\033[%sm%s\033[0m", style_codes[style], safe);
	else
		fputs_unlocked(safe, canvas->out);
	canvas->written_column = canvas->column += width;
}

static void put_safe(struct canvas *canvas, enum style style, const char *safe)
{
	put_measured(canvas, style, safe, text_width(safe));
}

static void put_fitted(struct canvas *canvas, enum style style, const char *text, size_t width,
		       char *(*elide)(const char *text, size_t width))
{
	size_t length = plain_length(text);

	if (length != SIZE_MAX && length <= width) {
		put_measured(canvas, style, text, length);
		return;
	}

	g_autofree char *safe = render_escape(text);
	g_autofree char *fitted = elide(safe, width);

	put_safe(canvas, style, fitted);
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
	put_fitted(canvas, style, text, SIZE_MAX, elide_end);
}

void canvas_put_mark(struct canvas *canvas, enum style style, const char *mark)
{
	put_measured(canvas, style, mark, 1);
}

void canvas_put_cut(struct canvas *canvas, enum style style, const char *text, size_t width)
{
	put_fitted(canvas, style, text, width, elide_end);
}

void canvas_put_name(struct canvas *canvas, enum style style, const char *name, size_t width)
{
	put_fitted(canvas, style, name, width, elide_name);
}

void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
{
	char text[MAX_FORMATTED_BYTES];
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	canvas_put(canvas, style, text);
}

void canvas_text_cell(struct canvas *canvas, enum style style, size_t width, const char *text)
{
	size_t used = canvas_measure(text);

	canvas_skip(canvas, width - MIN(width, used));
	canvas_put(canvas, style, text);
	canvas_skip(canvas, CANVAS_GAP);
}

void canvas_cell(struct canvas *canvas, enum style style, size_t width, const char *format, ...)
{
	char text[MAX_FORMATTED_BYTES];
	va_list arguments;

	va_start(arguments, format);
	g_vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	canvas_text_cell(canvas, style, width, text);
}

void canvas_number_cell(struct canvas *canvas, enum style style, size_t width, int decimals,
			double value)
{
	struct numeral numeral;

	canvas_text_cell(canvas, style, width, numeral_decimal(&numeral, decimals, value, ""));
}

void canvas_paragraph(struct canvas *canvas, enum style style, const char *text)
{
	g_autofree char *safe = render_escape(text);
	g_auto(GStrv) words = g_strsplit(safe, " ", -1);
	g_autoptr(GString) line = g_string_new(NULL);
	size_t indent = canvas->column, line_width = 0;

	for (char **word = words; *word; word++) {
		g_autofree char *fitted = elide_end(*word, canvas_room(canvas, 0));

		if (line->len && line_width + text_width(fitted) >= canvas_room(canvas, 0)) {
			put_safe(canvas, style, line->str);
			canvas_end_line(canvas);
			canvas_move_to(canvas, indent);
			g_string_truncate(line, 0);
			line_width = 0;
		}
		line_width += (line->len > 0) + text_width(fitted);
		g_string_append(g_string_append(line, line->len ? " " : ""), fitted);
	}
	put_safe(canvas, style, line->str);
	canvas_end_line(canvas);
}

void canvas_labelled(struct canvas *canvas, const char *label, size_t column, enum style style,
		     const char *text)
{
	canvas_put(canvas, STYLE_FAINT, label);
	canvas_move_to(canvas, column);
	canvas_paragraph(canvas, style, text);
}

void canvas_title(struct canvas *canvas, const char *title)
{
	canvas_end_line(canvas);
	canvas_put(canvas, STYLE_STRONG, title);
	canvas_end_line(canvas);
}

void canvas_skip(struct canvas *canvas, size_t columns)
{
	canvas->column += columns;
}

void canvas_move_to(struct canvas *canvas, size_t column)
{
	canvas->column = MAX(canvas->column, column);
}

void canvas_end_line(struct canvas *canvas)
{
	fputc_unlocked('\n', canvas->out);
	canvas->column = canvas->written_column = 0;
}

size_t canvas_room(const struct canvas *canvas, size_t reserved)
{
	return canvas->width - MIN(canvas->width, canvas->column + reserved);
}

size_t canvas_measure(const char *text)
{
	size_t length = plain_length(text);
	g_autofree char *safe = length == SIZE_MAX ? render_escape(text) : NULL;

	return safe ? text_width(safe) : length;
}
