#include "client/render/canvas.h"

#include "client/render/elide.h"
#include "client/render/render.h"

/* ECMA-48 SGR parameters, from the colours that read on both dark and light backgrounds. */
static const char *const style_codes[] = {
	[STYLE_STRONG] = "1", [STYLE_FAINT] = "2",    [STYLE_HOT] = "1;31",
	[STYLE_WARM] = "33",  [STYLE_RUNNING] = "32", [STYLE_BLOCKED] = "36",
};

static void put_safe(struct canvas *canvas, enum style style, const char *safe)
{
	int pending = (int)(canvas->column - canvas->written_column);

	if (!*safe)
		return;
	if (canvas->colour && style != STYLE_PLAIN)
		fprintf(canvas->out, "%*s\033[%sm%s\033[0m", pending, "", style_codes[style], safe);
	else
		fprintf(canvas->out, "%*s%s", pending, "", safe);
	canvas->column += text_width(safe);
	canvas->written_column = canvas->column;
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
	g_autofree char *safe = render_escape(text);

	put_safe(canvas, style, safe);
}

void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	canvas_put(canvas, style, text);
}

void canvas_cell(struct canvas *canvas, enum style style, size_t width, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *safe = render_escape(text);

	canvas_skip(canvas, width - MIN(width, text_width(safe)));
	put_safe(canvas, style, safe);
	canvas_skip(canvas, CANVAS_GAP);
}

void canvas_put_cut(struct canvas *canvas, enum style style, const char *text, size_t width)
{
	g_autofree char *safe = render_escape(text);
	g_autofree char *fitted = elide_end(safe, width);

	put_safe(canvas, style, fitted);
}

void canvas_put_name(struct canvas *canvas, enum style style, const char *name, size_t width)
{
	g_autofree char *safe = render_escape(name);
	g_autofree char *fitted = elide_name(safe, width);

	put_safe(canvas, style, fitted);
}

void canvas_paragraph(struct canvas *canvas, enum style style, const char *text)
{
	g_autofree char *safe = render_escape(text);
	g_auto(GStrv) words = g_strsplit(safe, " ", -1);
	g_autoptr(GString) line = g_string_new(NULL);
	size_t indent = canvas->column;

	for (char **word = words; *word; word++) {
		if (line->len &&
		    text_width(line->str) + text_width(*word) >= canvas_room(canvas, 0)) {
			put_safe(canvas, style, line->str);
			canvas_end_line(canvas);
			canvas_move_to(canvas, indent);
			g_string_truncate(line, 0);
		}
		g_string_append_printf(line, "%s%s", line->len ? " " : "", *word);
	}
	put_safe(canvas, style, line->str);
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
	fputc('\n', canvas->out);
	canvas->column = canvas->written_column = 0;
}

size_t canvas_room(const struct canvas *canvas, size_t reserved)
{
	return canvas->width - MIN(canvas->width, canvas->column + reserved);
}

size_t canvas_measure(const char *text)
{
	g_autofree char *safe = render_escape(text);

	return text_width(safe);
}
