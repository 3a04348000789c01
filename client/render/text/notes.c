/* The notes of the first screen: busy children, and code without names. */
#include "client/render/text.h"

#include "daemon/profile/spelling.h"

#include <string.h>

#define MAX_UNNAMED_NOTES 3
#define NOTE_COLUMN 6

static void print_note(const struct page *page, const char *text)
{
	canvas_put(page->canvas, STYLE_WARM, "Note:");
	canvas_move_to(page->canvas, NOTE_COLUMN);
	canvas_paragraph(page->canvas, STYLE_PLAIN, text);
}

void text_print_children_note(const struct page *page)
{
	const json_t *children = json_object_get(page->report, "busy_children");

	if (!children)
		return;

	g_autofree char *count = text_format_count(get_integer(children, "n_processes"),
						   "child process", "child processes");
	g_autofree char *time = text_format_seconds(page, get_number(children, "running_ns"));
	g_autofree char *note = g_strdup_printf(
		"Most of the work is not in this report: %s%s ran for %s. To see it:",
		get_flag(children, "at_least") ? "at least " : "", count, time);

	canvas_end_line(page->canvas);
	print_note(page, note);
	canvas_move_to(page->canvas, NOTE_COLUMN);
	canvas_printf(page->canvas, STYLE_STRONG, "profctl report --pid %lld --children",
		      get_integer(children, "pid"));
	canvas_end_line(page->canvas);
}

static bool is_packaged(const char *path)
{
	return (g_str_has_prefix(path, "/usr/") && !g_str_has_prefix(path, "/usr/local/")) ||
	       g_str_has_prefix(path, "/lib") || g_str_has_prefix(path, "/bin/") ||
	       g_str_has_prefix(path, "/sbin/");
}

char *text_format_naming_remedy(const json_t *module)
{
	const char *name = get_string(module, "name"), *path = get_string(module, "path");
	const char *build_id = get_string(module, "build_id");
	g_autofree char *quoted = spell_word(path);

	if (*get_string(module, "problem"))
		return g_strdup_printf("The cause: %s.", get_string(module, "problem"));
	if (g_str_equal(name, "libc.so.6") || g_str_has_prefix(name, "ld-linux"))
		return g_strdup("Install libc6-dbg.");
	if (is_packaged(path))
		return g_strdup_printf("Install its -dbgsym package; debian-goodies has "
				       "find-dbgsym-packages %s to name it.",
				       quoted);
	if (strlen(build_id) > 2)
		return g_strdup_printf("Run it unstripped, or put its debug file at "
				       "/usr/lib/debug/.build-id/%.2s/%s.debug",
				       build_id, build_id + 2);
	if (*path == '/')
		return g_strdup("It has no build ID to find a debug file by; run it unstripped.");
	return g_strdup("");
}

static void print_unnamed_note(const struct page *page, const json_t *module)
{
	double running = get_number(module, "percent_of_running");
	double blocked = get_number(module, "percent_of_blocked");
	bool by_running = running >= 5 || running >= blocked;
	const char *name = get_string(module, "name"), *build_id = get_string(module, "build_id");
	g_autofree char *remedy = text_format_naming_remedy(module);
	g_autoptr(GString) note = g_string_new(*name ? name : "Code in no known module");

	g_string_append_printf(note, " lacks names for %.0f%% of the %s time",
			       by_running ? running : blocked, by_running ? "running" : "blocked");
	if (*build_id)
		g_string_append_printf(note, " (build ID %s)", build_id);
	g_string_append_printf(note, ".%s%s", *remedy ? " " : "", remedy);
	print_note(page, note->str);
}

bool text_finding_explains(const json_t *report, const json_t *module)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(report, "findings"), i, finding) {
		if (g_str_equal(get_string(finding, "kind"), "unnamed-jit"))
			return g_str_equal(get_string(module, "name"), "[anon]");
	}
	return false;
}

void text_print_unnamed_notes(const struct page *page)
{
	const json_t *modules = json_object_get(page->report, "unnamed_modules");
	size_t count = json_array_size(modules);

	for (size_t i = 0, n_printed = 0; i < MIN(count, MAX_UNNAMED_NOTES); i++) {
		if (text_finding_explains(page->report, json_array_get(modules, i)))
			continue;
		if (n_printed++ == 0)
			canvas_end_line(page->canvas);
		print_unnamed_note(page, json_array_get(modules, i));
	}
	if (count > MAX_UNNAMED_NOTES) {
		g_autofree char *note = g_strdup_printf(
			"--format json lists all %zu modules that lack names.", count);

		print_note(page, note);
	}
}
