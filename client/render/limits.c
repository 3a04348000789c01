#include "client/render/limits.h"

#include "client/render/document.h"

void limits_print_export(struct canvas *canvas, const json_t *document, const char *label,
			 size_t column)
{
	const char *options = get_string(document, "exported_with");
	g_autofree char *text =
		get_flag(document, "exported_pruned")
			? g_strconcat("the file was cut down with ", options,
				      json_object_get(document, "findings")
					      ? ", so findings are limited to stuck threads"
					      : "",
				      NULL)
			: g_strconcat("the file holds only what matched ", options, NULL);

	if (*options)
		canvas_labelled(canvas, label, column, STYLE_WARM, text);
}

static GString *join_globs(const json_t *globs)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(globs); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "",
				       json_string_value(json_array_get(globs, i)) ?: "");
	return text;
}

static void append_kept(GString *text, const json_t *pruning)
{
	double percent = get_number(pruning, "percent");
	double running = get_number(pruning, "running_percent");
	double truncated = get_number(pruning, "truncated_percent");

	g_string_append_printf(text, ", which is %.1f%% of the whole", percent);
	if (running > 0 && running != percent)
		g_string_append_printf(text, " and %.1f%% of its running time", running);
	if (truncated >= 0.1)
		g_string_append_printf(
			text, "; it may be missing from the %.1f%% of stacks that are truncated",
			truncated);
}

void limits_print_pruning(struct canvas *canvas, const json_t *document, size_t column)
{
	const json_t *pruning = json_object_get(document, "pruning");
	g_autoptr(GString) focus = join_globs(json_object_get(pruning, "focus"));
	g_autoptr(GString) skip = join_globs(json_object_get(pruning, "skip"));

	if (focus->len) {
		g_string_prepend(focus, "only what lies under ");
		if (json_object_get(pruning, "percent"))
			append_kept(focus, pruning);
	}
	if (skip->len)
		g_string_append(skip, ": their time goes to the caller");
	if (json_array_size(json_object_get(document, "findings")) > 0 && (focus->len || skip->len))
		g_string_append(skip->len ? skip : focus, ". Findings are about the whole stacks");
	if (focus->len)
		canvas_labelled(canvas, "Focus", column, STYLE_WARM, focus->str);
	if (skip->len)
		canvas_labelled(canvas, "Skip", column, STYLE_WARM, skip->str);
}

void limits_print_exclusions(struct canvas *canvas, const json_t *document, size_t column)
{
	const json_t *exclusions = json_object_get(document, "exclusions");
	long long n_rules = get_integer(exclusions, "n_rules");
	long long n_processes = get_integer(exclusions, "n_processes");
	g_autoptr(GString) text = g_string_new(NULL);

	if (!exclusions)
		return;
	if (json_object_get(exclusions, "n_processes"))
		g_string_printf(text, "%lld process%s now, ", n_processes,
				n_processes == 1 ? "" : "es");
	g_string_append_printf(text, "by %lld rule%s in profd.conf; see profctl status", n_rules,
			       n_rules == 1 ? "" : "s");
	canvas_labelled(canvas, "Omitted", column, STYLE_WARM, text->str);
}
