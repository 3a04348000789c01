/* The prose around the tables of calls. */
#include "client/render/calls.h"
#include "client/render/period.h"
#include "client/render/text.h"

#define LABEL_COLUMN 10
#define MAX_NAMES_LISTED 12

static char *format_ending(const json_t *document)
{
	static const char *const reasons[][2] = {
		{"exited", "the process exited"},
		{"exec", "the process became another program"},
		{"cost", "the probes were taken out early, for their cost"},
		{"other", "tracing stopped early"},
	};
	const json_t *ended = json_object_get(document, "ended");
	const char *detail = get_string(ended, "detail");

	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++) {
		if (g_str_equal(get_string(ended, "reason"), reasons[i][0]))
			return g_strconcat(reasons[i][1], *detail ? ": " : "", detail, NULL);
	}
	return NULL;
}

static bool ended_by_exit(const json_t *document)
{
	return g_str_equal(get_string(json_object_get(document, "ended"), "reason"), "exited");
}

static char *format_left_out(const json_t *document)
{
	static const char *const kinds[][4] = {
		{"unclosed", "call", "calls", "still open at the end"},
		{"abandoned", "call", "calls",
		 "left without a return, as by an exception or longjmp"},
		{"unmatched", "return", "returns", "whose call was not seen"},
		{"too_deep", "call", "calls", "nested too deeply"},
		{"lost", "call", "calls", "lost for lack of room"},
	};
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		json_int_t count = get_integer(json_object_get(document, "left_out"), kinds[i][0]);
		g_autofree char *amount = text_format_count(count, kinds[i][1], kinds[i][2]);

		if (count)
			g_string_append_printf(text, "%s%s %s", text->len ? "; " : "", amount,
					       kinds[i][3]);
	}
	return g_string_free(text, !text->len);
}

static const char *describe_accuracy(const json_t *document)
{
	const char *accuracy = get_string(document, "accuracy");

	if (g_str_equal(accuracy, "estimated"))
		return "counts are exact; times (~) are estimated from samples, and - means no "
		       "sample";
	if (g_str_equal(accuracy, "histogram"))
		return "wall-clock times; the median, 90p and 99p are within 2%, the rest exact";
	return "wall-clock times; every figure is exact";
}

static char *format_cost(const json_t *document)
{
	const json_t *cost_ns = json_object_get(document, "cost_per_call_ns");
	const json_t *left_out = json_object_get(document, "left_out");
	/* A call that is in no row has paid too. */
	double n_calls = get_number(json_object_get(document, "totals"), "count") +
			 get_number(left_out, "unclosed") + get_number(left_out, "abandoned") +
			 get_number(left_out, "too_deep") + get_number(left_out, "lost");
	json_auto_t *all = json_real(json_number_value(cost_ns) * n_calls);
	g_autofree char *each = calls_format_time(cost_ns);
	g_autofree char *sum = calls_format_time(all);

	if (!json_is_number(cost_ns))
		return NULL;
	return g_strdup_printf(
		"tracing added about %s to each call, %s in all; the times hold part of it", each,
		sum);
}

static char *format_period(const json_t *document)
{
	const json_t *window = json_object_get(document, "window");
	const json_t *duration_ns = json_object_get(window, "duration_ns");

	return period_format(window)
		       ?: json_is_number(duration_ns) ? calls_format_time(duration_ns)
						      : NULL;
}

static char *format_process(const json_t *document)
{
	const char *comm = get_string(document, "comm");
	json_int_t pid = get_integer(document, "pid");

	if (!pid)
		return NULL;
	return *comm ? g_strdup_printf("%lld (%s)", pid, comm) : g_strdup_printf("%lld", pid);
}

static char *format_refused(const json_t *document)
{
	size_t count = json_array_size(json_object_get(document, "refused"));
	g_autofree char *amount = text_format_count((json_int_t)count, "matching function was",
						    "matching functions were");

	return count ? g_strconcat(amount, " not traced", NULL) : NULL;
}

/* Takes @text, which may be NULL. */
static void print_line(struct canvas *canvas, const char *label, enum style style, char *text)
{
	if (text)
		canvas_labelled(canvas, label, LABEL_COLUMN, style, text);
	g_free(text);
}

void calls_print_header(struct canvas *canvas, const json_t *document)
{
	g_autofree char *refused = format_refused(document);
	const json_t *note;
	size_t i;

	print_line(canvas, "Process", STYLE_STRONG, format_process(document));
	print_line(canvas, "Period", STYLE_PLAIN, format_period(document));
	print_line(canvas, "Ended", ended_by_exit(document) ? STYLE_PLAIN : STYLE_HOT,
		   format_ending(document));
	print_line(canvas, "Figures", STYLE_PLAIN, g_strdup(describe_accuracy(document)));
	print_line(canvas, "Cost", STYLE_PLAIN, format_cost(document));
	print_line(canvas, "Left out", STYLE_WARM, format_left_out(document));
	if (refused)
		print_line(canvas, "Refused", STYLE_WARM,
			   g_strconcat(refused, "; the reasons are at the end", NULL));
	json_array_foreach(json_object_get(document, "notes"), i, note)
		print_line(canvas, "Note", STYLE_WARM, g_strdup(json_string_value(note)));
}

/* "a, b and 3 more". */
static char *join_names(const GPtrArray *names)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < MIN(names->len, MAX_NAMES_LISTED); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
	if (names->len > MAX_NAMES_LISTED)
		g_string_append_printf(text, " and %u more (--format json lists all)",
				       names->len - MAX_NAMES_LISTED);
	return g_string_free(text, false);
}

static void print_names(struct canvas *canvas, const char *title, const GPtrArray *names)
{
	g_autofree char *list = join_names(names);

	if (!names->len)
		return;
	canvas_end_line(canvas);
	canvas_paragraph(canvas, STYLE_STRONG, title);
	canvas_skip(canvas, CANVAS_GAP);
	canvas_paragraph(canvas, STYLE_PLAIN, list);
}

static void print_without_calls(struct canvas *canvas, const json_t *document, bool open)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	const json_t *function;
	size_t i;

	json_array_foreach(json_object_get(document, "without_calls"), i, function) {
		if ((get_integer(function, "unclosed") > 0) == open)
			g_ptr_array_add(names, (char *)get_string(function, "name"));
	}
	print_names(canvas,
		    open ? "Entered, and still open at the end:" : "No call finished:", names);
}

/* A namesake in another module may well have been traced. */
static char *qualify(const json_t *refusal)
{
	const char *module = get_string(refusal, "module");

	return g_strconcat(module, *module ? "::" : "", get_string(refusal, "name"), NULL);
}

static void print_refusals(struct canvas *canvas, const json_t *refusals)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	const json_t *first, *other;
	size_t i, j;

	json_array_foreach(refusals, i, first) {
		const char *reason = get_string(first, "reason");

		if (!g_hash_table_add(seen, (char *)reason))
			continue;

		g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
		g_autofree char *title = g_strconcat("Not traced: ", reason, ":", NULL);

		json_array_foreach(refusals, j, other) {
			if (g_str_equal(get_string(other, "reason"), reason))
				g_ptr_array_add(names, qualify(other));
		}
		print_names(canvas, title, names);
	}
}

void calls_print_footer(struct canvas *canvas, const json_t *document)
{
	print_without_calls(canvas, document, true);
	print_without_calls(canvas, document, false);
	print_refusals(canvas, json_object_get(document, "refused"));
}

GStrv calls_list_warnings(const json_t *document)
{
	g_autoptr(GStrvBuilder) warnings = g_strv_builder_new();
	g_autofree char *ending = ended_by_exit(document) ? NULL : format_ending(document);
	g_autofree char *left_out = format_left_out(document);
	g_autofree char *losses = left_out ? g_strconcat("left out: ", left_out, NULL) : NULL;
	g_autofree char *refused = format_refused(document);
	const char *lines[] = {ending, losses, refused};
	const json_t *note;
	size_t i;

	for (i = 0; i < G_N_ELEMENTS(lines); i++) {
		if (lines[i])
			g_strv_builder_add(warnings, lines[i]);
	}
	json_array_foreach(json_object_get(document, "notes"), i, note)
		g_strv_builder_add(warnings, json_string_value(note) ?: "");
	return g_strv_builder_end(warnings);
}
