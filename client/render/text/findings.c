/* Findings: for each, its sentences, the stacks that bear them out, and what to run next. */
#include "client/render/period.h"
#include "client/render/text.h"

#define EVIDENCE_LINES 2
#define NEXT "Next: "

enum style text_severity_style(const json_t *finding)
{
	const char *severity = get_string(finding, "severity");

	if (g_str_equal(severity, "critical"))
		return STYLE_HOT;
	return g_str_equal(severity, "warning") ? STYLE_WARM : STYLE_STRONG;
}

/* It is there to be pasted, so it gives up its indent rather than be cut or wrapped. */
void text_print_next(struct canvas *canvas, const char *command, size_t column)
{
	canvas_move_to(canvas,
		       MIN(column, canvas_room(canvas, sizeof(NEXT) + canvas_measure(command))));
	canvas_put(canvas, STYLE_FAINT, NEXT);
	canvas_put(canvas, STYLE_STRONG, command);
	canvas_end_line(canvas);
}

/* The daemon words a finding's start in UTC, and the rest of the screen is in the reader's zone. */
static char *format_locally(const json_t *finding)
{
	static const char *const formats[] = {"%F %T %Z", "%T %Z"};
	GString *text = g_string_new(get_string(finding, "text"));
	g_autoptr(GDateTime) local = get_local_time(finding, "start");
	g_autoptr(GDateTime) utc = local ? g_date_time_to_utc(local) : NULL;

	for (size_t i = 0; utc && i < G_N_ELEMENTS(formats); i++) {
		g_autofree char *given = g_date_time_format(utc, formats[i]);
		g_autofree char *wanted = g_date_time_format(local, formats[i]);

		if (given && wanted && g_string_replace(text, given, wanted, 0))
			break;
	}
	return g_string_free(text, false);
}

static void print_finding(const struct page *page, const json_t *finding, size_t column)
{
	struct canvas *canvas = page->canvas;
	g_autofree char *text = format_locally(finding);
	const json_t *evidence;
	size_t i;

	canvas_put(canvas, text_severity_style(finding), get_string(finding, "kind"));
	canvas_move_to(canvas, column);
	canvas_paragraph(canvas, STYLE_PLAIN, text);
	json_array_foreach(json_object_get(finding, "evidence"), i, evidence) {
		canvas_move_to(canvas, column + CANVAS_GAP);
		canvas_put_cut(canvas, STYLE_BLOCKED, get_string(evidence, "text"),
			       canvas_room(canvas, 0));
		canvas_end_line(canvas);
		canvas_move_to(canvas, column + 2 * CANVAS_GAP);
		text_print_chain(page, json_object_get(evidence, "frames"), EVIDENCE_LINES);
	}
	text_print_next(canvas, get_string(finding, "next_command"), column);
}

void text_print_findings(const struct page *page, bool even_if_none)
{
	const json_t *findings = json_object_get(page->report, "findings"), *finding;
	json_int_t n_omitted = get_integer(page->report, "findings_omitted");
	size_t widest = 0, i;

	if (json_array_size(findings) == 0 && !even_if_none)
		return;
	canvas_title(page->canvas, json_array_size(findings) ? "Findings" : "No findings.");
	json_array_foreach(findings, i, finding)
		widest = MAX(widest, canvas_measure(get_string(finding, "kind")));
	json_array_foreach(findings, i, finding)
		print_finding(page, finding, widest + CANVAS_GAP);
	if (n_omitted) {
		canvas_printf(page->canvas, STYLE_FAINT,
			      "%lld more of these kinds are not shown; a narrower selection has "
			      "room for them.",
			      n_omitted);
		canvas_end_line(page->canvas);
	}
}
