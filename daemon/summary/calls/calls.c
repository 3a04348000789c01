#include "daemon/summary/calls/calls.h"

#include "daemon/profile/call_glob.h"
#include "daemon/profile/order.h"
#include "daemon/profile/profile.h"
#include "daemon/summary/header.h"

#include <string.h>

#define DOCUMENT_VERSION 1

enum order {
	BY_ID,
	BY_NAME,
	BY_TOTAL,
	BY_LATENCY, /* of single calls, which an estimate does not know */
};

struct calls_sort_key {
	const char *name;
	enum order order;
	size_t offset; /* of the figure in a row */
};

static const struct calls_sort_key sort_keys[] = {
	{"funcid", BY_ID},
	{"count", BY_TOTAL, offsetof(struct call_row, count)},
	{"min", BY_LATENCY, offsetof(struct call_row, min_ns)},
	{"med", BY_LATENCY, offsetof(struct call_row, median_ns)},
	{"90p", BY_LATENCY, offsetof(struct call_row, p90_ns)},
	{"99p", BY_LATENCY, offsetof(struct call_row, p99_ns)},
	{"max", BY_LATENCY, offsetof(struct call_row, max_ns)},
	{"sum", BY_TOTAL, offsetof(struct call_row, inclusive_ns)},
	{"exclusive", BY_TOTAL, offsetof(struct call_row, exclusive_ns)},
	{"func", BY_NAME},
};

const struct calls_sort_key *calls_sort_key_find(const char *name, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(sort_keys); i++) {
		if (g_str_equal(sort_keys[i].name, name))
			return &sort_keys[i];
		g_string_append_printf(names, "%s%s", i ? ", " : "", sort_keys[i].name);
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "--sort cannot be \"%s\"; choose from %s", name, names->str);
	return NULL;
}

bool calls_sort_key_applies(const struct calls_sort_key *key, enum call_accuracy accuracy)
{
	return key->order != BY_LATENCY || accuracy != CALLS_ESTIMATED;
}

static uint64_t row_figure(const struct call_row *row, const struct calls_sort_key *key)
{
	return *(const uint64_t *)((const char *)row + key->offset);
}

static int compare_functions(const struct call_row *a, const struct call_row *b)
{
	return COMPARE(a->id, b->id)	 ?: g_strcmp0(a->name, b->name)
	       ?: g_strcmp0(a->module, b->module) ?: g_strcmp0(a->file, b->file)
	       ?: COMPARE(a->line, b->line);
}

static int compare_rows(const void *left, const void *right, void *data)
{
	const struct call_row *a = *(const struct call_row *const *)left;
	const struct call_row *b = *(const struct call_row *const *)right;
	const struct calls_options *options = data;
	const struct calls_sort_key *key = options->sort;
	int order = key->order == BY_ID	    ? COMPARE(a->id, b->id)
		    : key->order == BY_NAME ? g_strcmp0(a->name, b->name)
					    : COMPARE(row_figure(b, key), row_figure(a, key));

	if (order)
		return (order < 0) == options->reverse ? 1 : -1;
	return compare_functions(a, b) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static bool row_matches(const struct call_row *row, char *const *globs)
{
	for (; *globs; globs++) {
		if (call_glob_selects(*globs, row))
			return true;
	}
	return false;
}

static bool table_has_match(const struct call_table *table, char *glob)
{
	char *const globs[] = {glob, NULL};

	for (size_t i = 0; i < table->rows->len; i++) {
		if (row_matches(call_table_row(table, i), globs))
			return true;
	}
	for (size_t i = 0; i < table->refusals->len; i++) {
		const struct call_refusal *refusal =
			&g_array_index(table->refusals, struct call_refusal, i);
		struct call_row row = {.name = refusal->name, .module = refusal->module};

		if (row_matches(&row, globs))
			return true;
	}
	return false;
}

void calls_note_idle_globs(struct call_table *table, char *const *globs)
{
	for (; globs && *globs; globs++) {
		if (!table_has_match(table, *globs))
			call_table_note(table, "No function below has a name that matches %s.",
					*globs);
	}
}

static json_t *describe_number(uint64_t number)
{
	return json_integer(MIN(number, INT64_MAX));
}

static json_t *describe_if(bool known, uint64_t number)
{
	return known ? describe_number(number) : json_null();
}

static json_t *describe_function(const struct call_row *row)
{
	return json_pack("{ss ss? ss? so ss? sI}", "name", row->name, "module", row->module, "file",
			 row->file, "line", describe_if(row->line, row->line), "kind", row->kind,
			 "id", (json_int_t)row->id);
}

static json_t *describe_row(const struct call_table *table, const struct call_row *row)
{
	json_t *json = describe_function(row);
	bool timed = table->accuracy != CALLS_ESTIMATED;

	if (table->per_thread) {
		json_object_set_new(json, "pid", describe_if(row->pid, row->pid));
		json_object_set_new(json, "tid", describe_number(row->tid));
		json_object_set_new(json, "thread", json_pack("s?", row->thread_name));
	}
	json_object_set_new(json, "count", describe_number(row->count));
	json_object_set_new(json, "min_ns", describe_if(timed, row->min_ns));
	json_object_set_new(json, "median_ns", describe_if(timed, row->median_ns));
	json_object_set_new(json, "p90_ns", describe_if(timed, row->p90_ns));
	json_object_set_new(json, "p99_ns", describe_if(timed, row->p99_ns));
	json_object_set_new(json, "max_ns", describe_if(timed, row->max_ns));
	/* A function that no sample met took some time, but how much is unknown. */
	json_object_set_new(json, "inclusive_ns",
			    describe_if(timed || row->inclusive_ns, row->inclusive_ns));
	json_object_set_new(json, "exclusive_ns",
			    describe_if(timed || row->inclusive_ns, row->exclusive_ns));
	if (row->unclosed)
		json_object_set_new(json, "unclosed", describe_number(row->unclosed));
	return json;
}

static uint64_t add_capped(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static json_t *describe_sum(const GPtrArray *rows, size_t first)
{
	uint64_t count = 0, exclusive_ns = 0;

	for (size_t i = first; i < rows->len; i++) {
		const struct call_row *row = rows->pdata[i];

		count = add_capped(count, row->count);
		exclusive_ns = add_capped(exclusive_ns, row->exclusive_ns);
	}
	return json_pack("{so so so}", "rows", describe_number(rows->len - first), "count",
			 describe_number(count), "exclusive_ns", describe_number(exclusive_ns));
}

/* NULL unless the first @n_rows are all of one function, and have histograms. */
static json_t *describe_histogram(const GPtrArray *rows, size_t n_rows)
{
	uint64_t counts[CALL_BUCKETS] = {0};
	size_t first = CALL_BUCKETS, end = 0;

	for (size_t i = 0; i < n_rows; i++) {
		const struct call_row *row = rows->pdata[i];

		if (!row->histogram || compare_functions(row, rows->pdata[0]))
			return NULL;
		for (size_t j = 0; j < CALL_BUCKETS; j++) {
			counts[j] = add_capped(counts[j], row->histogram[j]);
			first = counts[j] ? MIN(first, j) : first;
			end = counts[j] ? MAX(end, j + 1) : end;
		}
	}

	json_t *buckets = end ? json_array() : NULL;

	for (size_t j = first; j < end; j++) {
		uint64_t from_ns = j ? UINT64_C(1) << j : 0;
		uint64_t below_ns = add_capped(UINT64_C(1) << j, UINT64_C(1) << j);

		json_array_append_new(buckets,
				      json_pack("{so so so}", "from_ns", describe_number(from_ns),
						"below_ns", describe_number(below_ns), "count",
						describe_number(counts[j])));
	}
	return buckets;
}

static json_t *describe_window(const struct call_table *table)
{
	uint64_t since_ns = MAX(table->since_unix_ns, 0);
	uint64_t until_ns = since_ns ? MIN(add_capped(since_ns, table->duration_ns), INT64_MAX) : 0;

	return json_pack("{so so so}", "since", header_describe_instant((int64_t)since_ns), "until",
			 header_describe_instant((int64_t)until_ns), "duration_ns",
			 describe_if(table->duration_ns, table->duration_ns));
}

static json_t *describe_left_out(const struct call_table *table)
{
	return json_pack("{so so so so so}", "unclosed", describe_number(table->unclosed),
			 "abandoned", describe_number(table->abandoned), "unmatched",
			 describe_number(table->unmatched), "too_deep",
			 describe_number(table->too_deep), "lost", describe_number(table->lost));
}

static void put_remarks(json_t *document, const struct call_table *table)
{
	static const char *const endings[N_CALL_ENDINGS] = {
		[CALLS_END_EXITED] = "exited",
		[CALLS_END_EXEC] = "exec",
		[CALLS_END_TOO_DEAR] = "cost",
		[CALLS_END_OTHER] = "other",
	};
	json_t *refused = json_array(), *notes = json_array();

	for (size_t i = 0; i < table->refusals->len; i++) {
		const struct call_refusal *refusal =
			&g_array_index(table->refusals, struct call_refusal, i);

		json_array_append_new(refused,
				      json_pack("{ss ss? ss}", "name", refusal->name, "module",
						refusal->module, "reason", refusal->reason));
	}
	for (size_t i = 0; i < table->notes->len; i++)
		json_array_append_new(notes, json_string(table->notes->pdata[i]));
	json_object_set_new(document, "left_out", describe_left_out(table));
	json_object_set_new(document, "cost_per_call_ns",
			    describe_if(table->cost_per_call_ns, table->cost_per_call_ns));
	json_object_set_new(document, "ended",
			    table->ending == CALLS_END_NONE
				    ? json_null()
				    : json_pack("{ss ss?}", "reason", endings[table->ending],
						"detail", table->ending_detail));
	json_object_set_new(document, "refused", refused);
	json_object_set_new(document, "notes", notes);
}

static json_t *describe_table(const struct call_table *table, const struct calls_options *options)
{
	static const char *const accuracies[N_CALL_ACCURACIES] = {
		[CALLS_EXACT] = "exact",
		[CALLS_BUCKETED] = "histogram",
		[CALLS_ESTIMATED] = "estimated",
	};
	json_t *document = json_pack("{si so ss? so ss sb ss sb}", "version", DOCUMENT_VERSION,
				     "pid", describe_if(table->pid, table->pid), "comm",
				     table->comm, "window", describe_window(table), "accuracy",
				     accuracies[table->accuracy], "per_thread", table->per_thread,
				     "sort", options->sort->name, "reverse", options->reverse);

	put_remarks(document, table);
	return document;
}

static void put_rows(json_t *document, const struct call_table *table, const GPtrArray *rows,
		     uint32_t top)
{
	size_t n_shown = top ? MIN(top, rows->len) : rows->len;
	json_t *functions = json_array();
	json_t *histogram = describe_histogram(rows, n_shown);

	for (size_t i = 0; i < n_shown; i++)
		json_array_append_new(functions, describe_row(table, rows->pdata[i]));
	json_object_set_new(document, "functions", functions);
	json_object_set_new(document, "totals", describe_sum(rows, 0));
	if (n_shown < rows->len)
		json_object_set_new(document, "omitted", describe_sum(rows, n_shown));
	if (histogram)
		json_object_set_new(document, "histogram", histogram);
}

json_t *calls_summarize(const struct call_table *table, const struct calls_options *options,
			GError **error)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	json_auto_t *unfinished = json_array();

	for (size_t i = 0; i < table->rows->len; i++) {
		struct call_row *row = call_table_row(table, i);

		if (options->globs && !row_matches(row, options->globs))
			continue;
		if (row->count) {
			g_ptr_array_add(rows, row);
			continue;
		}

		json_t *function = describe_function(row);

		json_object_set_new(function, "unclosed", describe_number(row->unclosed));
		json_array_append_new(unfinished, function);
	}
	if (options->globs && !rows->len && !json_array_size(unfinished)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
			    "no function that was called matches --function; a glob must match the "
			    "whole name, so try '*NAME*', or leave it out to see them all");
		return NULL;
	}

	json_t *document = describe_table(table, options);

	g_ptr_array_sort_with_data(rows, compare_rows, (void *)options);
	put_rows(document, table, rows, options->top);
	json_object_set(document, "without_calls", unfinished);
	return document;
}
