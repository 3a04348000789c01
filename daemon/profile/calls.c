#include "daemon/profile/calls.h"

#include "daemon/profile/fields.h"
#include "daemon/profile/profile.h"

static const struct field row_fields[] = {
	FIELD(struct call_row, name, FIELD_STRING),
	FIELD(struct call_row, module, FIELD_STRING),
	FIELD(struct call_row, file, FIELD_STRING),
	FIELD(struct call_row, kind, FIELD_STRING),
	FIELD(struct call_row, line, FIELD_U32),
	FIELD(struct call_row, id, FIELD_U32),
	FIELD(struct call_row, pid, FIELD_U32),
	FIELD(struct call_row, tid, FIELD_U32),
	FIELD(struct call_row, thread_name, FIELD_STRING),
	FIELD(struct call_row, count, FIELD_U64),
	FIELD(struct call_row, min_ns, FIELD_U64),
	FIELD(struct call_row, median_ns, FIELD_U64),
	FIELD(struct call_row, p90_ns, FIELD_U64),
	FIELD(struct call_row, p99_ns, FIELD_U64),
	FIELD(struct call_row, max_ns, FIELD_U64),
	FIELD(struct call_row, inclusive_ns, FIELD_U64),
	FIELD(struct call_row, exclusive_ns, FIELD_U64),
	FIELD(struct call_row, unclosed, FIELD_U64),
	{0},
};

static const struct field refusal_fields[] = {
	FIELD(struct call_refusal, name, FIELD_STRING),
	FIELD(struct call_refusal, module, FIELD_STRING),
	FIELD(struct call_refusal, reason, FIELD_STRING),
	{0},
};

static const struct field table_fields[] = {
	FIELD(struct call_table, accuracy, FIELD_U32),
	FIELD(struct call_table, per_thread, FIELD_BOOL),
	FIELD(struct call_table, pid, FIELD_U32),
	FIELD(struct call_table, comm, FIELD_STRING),
	FIELD(struct call_table, since_unix_ns, FIELD_I64),
	FIELD(struct call_table, duration_ns, FIELD_U64),
	FIELD(struct call_table, unclosed, FIELD_U64),
	FIELD(struct call_table, abandoned, FIELD_U64),
	FIELD(struct call_table, unmatched, FIELD_U64),
	FIELD(struct call_table, too_deep, FIELD_U64),
	FIELD(struct call_table, lost, FIELD_U64),
	FIELD(struct call_table, cost_per_call_ns, FIELD_U64),
	FIELD(struct call_table, ending, FIELD_U32),
	FIELD(struct call_table, ending_detail, FIELD_STRING),
	{0},
};

struct call_table *call_table_new(enum call_accuracy accuracy)
{
	struct call_table *table = g_new0(struct call_table, 1);

	table->accuracy = accuracy;
	table->rows = g_array_new(false, false, sizeof(struct call_row));
	table->refusals = g_array_new(false, false, sizeof(struct call_refusal));
	table->notes = g_ptr_array_new();
	table->storage = g_string_chunk_new(4096);
	table->histograms = g_ptr_array_new_with_free_func(g_free);
	return table;
}

void call_table_free(struct call_table *table)
{
	if (!table)
		return;
	g_array_unref(table->rows);
	g_array_unref(table->refusals);
	g_ptr_array_unref(table->notes);
	g_string_chunk_free(table->storage);
	g_ptr_array_unref(table->histograms);
	g_free(table);
}

const char *call_table_intern(struct call_table *table, const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	return valid ? g_string_chunk_insert_const(table->storage, valid) : NULL;
}

void call_table_add(struct call_table *table, const struct call_row *row)
{
	struct call_row copy = *row;

	copy.name = call_table_intern(table, row->name);
	copy.module = call_table_intern(table, row->module);
	copy.file = call_table_intern(table, row->file);
	copy.kind = call_table_intern(table, row->kind);
	copy.thread_name = call_table_intern(table, row->thread_name);
	if (row->histogram) {
		uint64_t *histogram = g_memdup2(row->histogram, CALL_BUCKETS * sizeof(uint64_t));

		g_ptr_array_add(table->histograms, histogram);
		copy.histogram = histogram;
	}
	g_array_append_val(table->rows, copy);
}

void call_table_refuse(struct call_table *table, const char *name, const char *module,
		       const char *reason)
{
	struct call_refusal refusal = {
		.name = call_table_intern(table, name),
		.module = call_table_intern(table, module),
		.reason = call_table_intern(table, reason),
	};

	g_array_append_val(table->refusals, refusal);
}

void call_table_note(struct call_table *table, const char *format, ...)
{
	g_autofree char *note = NULL;
	va_list arguments;

	va_start(arguments, format);
	note = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_ptr_array_add(table->notes, (char *)call_table_intern(table, note));
}

static json_t *row_to_json(const struct call_row *row)
{
	json_t *json = fields_to_json(row_fields, row);
	size_t n_buckets = CALL_BUCKETS;
	json_t *counts;

	if (!row->histogram)
		return json;
	while (n_buckets && !row->histogram[n_buckets - 1])
		n_buckets--;
	counts = json_array();
	for (size_t i = 0; i < n_buckets; i++)
		json_array_append_new(counts, json_integer(MIN(row->histogram[i], INT64_MAX)));
	json_object_set_new(json, "histogram", counts);
	return json;
}

json_t *call_table_to_json(const struct call_table *table)
{
	json_t *rows = json_array();
	json_t *refusals = json_array();
	json_t *notes = json_array();

	for (size_t i = 0; i < table->rows->len; i++)
		json_array_append_new(rows, row_to_json(call_table_row(table, i)));
	for (size_t i = 0; i < table->refusals->len; i++) {
		const void *refusal = &g_array_index(table->refusals, struct call_refusal, i);

		json_array_append_new(refusals, fields_to_json(refusal_fields, refusal));
	}
	for (size_t i = 0; i < table->notes->len; i++)
		json_array_append_new(notes, json_string(table->notes->pdata[i]));
	return json_pack("{so so so so}", "trace", fields_to_json(table_fields, table), "rows",
			 rows, "refusals", refusals, "notes", notes);
}

static bool invalid(GError **error, const char *message)
{
	g_set_error_literal(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, message);
	return false;
}

static bool histogram_from_json(const json_t *json, uint64_t *histogram, GError **error)
{
	if (!json_is_array(json) || json_array_size(json) > CALL_BUCKETS)
		return invalid(error, "row.histogram must be an array of up to 64 counts");
	for (size_t i = 0; i < json_array_size(json); i++) {
		const json_t *count = json_array_get(json, i);

		if (!json_is_integer(count) || json_integer_value(count) < 0)
			return invalid(error, "row.histogram must hold integers from 0 up");
		histogram[i] = json_integer_value(count);
	}
	return true;
}

static bool read_row(struct call_table *table, const json_t *json, GError **error)
{
	const json_t *counts = json_object_get(json, "histogram");
	uint64_t histogram[CALL_BUCKETS] = {0};
	struct call_row row = {.histogram = counts ? histogram : NULL};

	if (!fields_from_json(row_fields, json, "histogram", &row, "row", error) ||
	    (counts && !histogram_from_json(counts, histogram, error)))
		return false;
	if (!row.name)
		return invalid(error, "a row must have a name");
	call_table_add(table, &row);
	return true;
}

static bool read_refusal(struct call_table *table, const json_t *json, GError **error)
{
	struct call_refusal refusal = {0};

	if (!fields_from_json(refusal_fields, json, NULL, &refusal, "refusal", error))
		return false;
	if (!refusal.name || !refusal.reason)
		return invalid(error, "a refusal must have a name and a reason");
	call_table_refuse(table, refusal.name, refusal.module, refusal.reason);
	return true;
}

static bool read_note(struct call_table *table, const json_t *json, GError **error)
{
	if (!json_is_string(json))
		return invalid(error, "a note must be a string");
	call_table_note(table, "%s", json_string_value(json));
	return true;
}

static bool read_each(struct call_table *table, const json_t *array,
		      bool (*read)(struct call_table *, const json_t *, GError **), GError **error)
{
	if (!json_is_array(array))
		return invalid(error, "calls must have arrays of rows, refusals and notes");
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (!read(table, json_array_get(array, i), error))
			return false;
	}
	return true;
}

struct call_table *call_table_from_json(const json_t *json, GError **error)
{
	g_autoptr(call_table) table = call_table_new(CALLS_EXACT);

	if (!fields_from_json(table_fields, json_object_get(json, "trace"), NULL, table, "trace",
			      error))
		return NULL;
	if (table->accuracy >= N_CALL_ACCURACIES || table->ending >= N_CALL_ENDINGS) {
		invalid(error, "the trace has an unknown accuracy or ending");
		return NULL;
	}
	table->comm = call_table_intern(table, table->comm);
	table->ending_detail = call_table_intern(table, table->ending_detail);
	if (!read_each(table, json_object_get(json, "rows"), read_row, error) ||
	    !read_each(table, json_object_get(json, "refusals"), read_refusal, error) ||
	    !read_each(table, json_object_get(json, "notes"), read_note, error))
		return NULL;
	return g_steal_pointer(&table);
}
