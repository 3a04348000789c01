#include "client/render/doctor.h"

#include "client/render/text.h"

#define TEXT_COLUMN 11

static const struct state {
	const char *name;
	const char *label;
	enum style style;
} states[] = {
	{"broken", "BROKEN", STYLE_HOT},
	{"warning", "Warning", STYLE_WARM},
	{"unchecked", "Unchecked", STYLE_STRONG},
	{"note", "Note", STYLE_STRONG},
};

static json_t *select_rows(const json_t *document, const char *state)
{
	json_t *rows = json_array(), *row;
	size_t i;

	json_array_foreach(json_object_get(document, "checks"), i, row)
		if (g_str_equal(get_string(row, "state"), state))
			json_array_append(rows, row);
	return rows;
}

static void print_verdict(struct canvas *canvas, const json_t *document)
{
	json_auto_t *broken = select_rows(document, "broken");
	json_auto_t *warnings = select_rows(document, "warning");
	json_auto_t *unchecked = select_rows(document, "unchecked");
	g_autofree char *n_broken =
		text_format_count((json_int_t)json_array_size(broken), "thing is", "things are");
	g_autofree char *n_warnings =
		text_format_count((json_int_t)json_array_size(warnings), "warning", "warnings");
	g_autofree char *n_unchecked =
		text_format_count((json_int_t)json_array_size(unchecked), "check", "checks");

	canvas_printf(canvas, STYLE_STRONG, "%s broken",
		      json_array_size(broken) ? n_broken : "Nothing is");
	if (json_array_size(warnings))
		canvas_printf(canvas, STYLE_STRONG, "; %s", n_warnings);
	if (json_array_size(unchecked))
		canvas_printf(canvas, STYLE_STRONG, "; %s could not be made", n_unchecked);
	canvas_put(canvas, STYLE_STRONG, ".");
	canvas_end_line(canvas);
	canvas_end_line(canvas);
}

static void print_row(struct canvas *canvas, const struct state *state, const char *text,
		      const char *remedy)
{
	canvas_put(canvas, state->style, state->label);
	canvas_move_to(canvas, TEXT_COLUMN);
	canvas_paragraph(canvas, STYLE_PLAIN, text);
	if (!*remedy)
		return;
	canvas_move_to(canvas, TEXT_COLUMN);
	canvas_put(canvas, STYLE_FAINT, "->");
	canvas_skip(canvas, 1);
	canvas_paragraph(canvas, STYLE_STRONG, remedy);
}

/* A check that was not made is named, and those with one reason share a paragraph. */
static void print_rows(struct canvas *canvas, const struct state *state, const json_t *rows)
{
	g_autoptr(GString) line = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		const char *text = get_string(row, "text");

		if (g_str_equal(state->name, "unchecked")) {
			bool more =
				g_str_equal(text, get_string(json_array_get(rows, i + 1), "text"));

			g_string_append_printf(line, "%s%s ", get_string(row, "name"),
					       more ? "," : ".");
			if (more)
				continue;
		}
		print_row(canvas, state, g_string_append(line, text)->str,
			  get_string(row, "remedy"));
		g_string_truncate(line, 0);
	}
}

static void print_fine(struct canvas *canvas, const json_t *document)
{
	static const struct state fine = {"ok", "Fine", STYLE_RUNNING};
	json_auto_t *rows = select_rows(document, fine.name);
	g_autoptr(GString) list = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		g_string_append_printf(list, "%s%s", i ? "; " : "", get_string(row, "text"));
	if (list->len)
		print_row(canvas, &fine, list->str, "");
}

void render_doctor_text(const json_t *document, const struct render_options *options, FILE *out)
{
	struct canvas canvas = text_make_canvas(options, out);

	print_verdict(&canvas, document);
	for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
		json_auto_t *rows = select_rows(document, states[i].name);

		print_rows(&canvas, &states[i], rows);
	}
	print_fine(&canvas, document);
}
