#include "client/render/document.h"

bool array_has_string(const json_t *array, const char *text)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (g_strcmp0(json_string_value(json_array_get(array, i)), text) == 0)
			return true;
	}
	return false;
}

bool report_has_section(const json_t *report, const char *name)
{
	return array_has_string(json_object_get(json_object_get(report, "options"), "sections"),
				name);
}

GHashTable *thread_functions(const json_t *thread)
{
	GHashTable *functions = g_hash_table_new(NULL, NULL);
	json_t *function;
	size_t i;

	json_array_foreach(json_object_get(thread, "index"), i, function)
		g_hash_table_insert(functions, (void *)get_integer(function, "index"), function);
	return functions;
}

static int compare_ranks(const void *left, const void *right)
{
	json_int_t a = get_integer(((const struct report_row *)left)->thread, "rank");
	json_int_t b = get_integer(((const struct report_row *)right)->thread, "rank");

	return (a > b) - (a < b);
}

GArray *report_rows(const json_t *report)
{
	GArray *rows = g_array_new(false, false, sizeof(struct report_row));
	const json_t *process, *thread;
	size_t i, j;

	json_array_foreach(json_object_get(report, "processes"), i, process) {
		json_array_foreach(json_object_get(process, "threads"), j, thread)
			g_array_append_vals(rows, &(struct report_row){process, thread}, 1);
	}
	g_array_sort(rows, compare_ranks);
	return rows;
}
