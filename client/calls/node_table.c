#include "client/calls/node_table.h"

#include "client/formats/json_cursor.h"
#include "daemon/profile/call_glob.h"
#include "symbolizer/jit/code_name.h"

#define MAX_FUNCTIONS 1000000
#define MAX_NODES 4000000
#define MAX_US 1e13 /* four months */
/* At a call a nanosecond, the least time in which one of V8's counters can overflow. */
#define OVERFLOW_NS UINT32_MAX
#define NONE (-1)

/* Of the sampler's tree of calls. */
struct node {
	int32_t parent;
	int32_t row;   /* in the table, if its function is selected */
	int32_t owner; /* the row of the nearest selected function, from itself upwards */
	uint64_t total_ns;
};

struct reader {
	json_cursor *cursor;
	char *const *globs;
	struct call_table *table;
	GArray *rows; /* int32_t: each function's row, or NONE */
	GArray *nodes;
	uint64_t script_ns; /* sampled in JavaScript itself */
};

static bool is_selected(const code_name *name, char *const *globs)
{
	bool is_internal = g_str_has_prefix(name->module, "node:") ||
			   g_str_equal(name->module, "[eval]-wrapper") ||
			   g_str_equal(name->module, "[stdin]-wrapper");

	if (!globs || !*globs)
		return !is_internal;

	struct call_row row = {.name = name->function, .module = name->module, .file = name->file};

	for (; *globs; globs++) {
		if (is_internal && !g_str_has_prefix(*globs, "node:"))
			continue;
		if (call_glob_selects(*globs, &row))
			return true;
	}
	return false;
}

/* After a failure, which the cursor keeps, it gives @low. */
static int64_t whole_number(struct reader *reader, const json_t *value, double low, double high)
{
	double number = json_number_value(value);

	if (json_is_number(value) && number >= low && number <= high)
		return (int64_t)number;
	json_cursor_fail(reader->cursor, "a number is missing or out of range");
	return (int64_t)low;
}

static void add_function(struct reader *reader, const json_t *fields)
{
	const char *function = json_string_value(json_array_get(fields, 0));
	const char *url = json_string_value(json_array_get(fields, 1));
	/* A script may be compiled with a negative offset. */
	int64_t line = whole_number(reader, json_array_get(fields, 2), INT32_MIN, INT32_MAX);
	int64_t column = whole_number(reader, json_array_get(fields, 3), INT32_MIN, INT32_MAX);
	int64_t count = whole_number(reader, json_array_get(fields, 4), NONE, UINT32_MAX);
	g_auto(code_name) name = {0};
	int32_t row = NONE;

	if (!function || !url || reader->rows->len == MAX_FUNCTIONS) {
		json_cursor_fail(reader->cursor, "a function has no name, or there are over %d",
				 MAX_FUNCTIONS);
		return;
	}
	code_name_of_script(&name, CODE_TIER_NONE, function, url, MAX(line, 0), MAX(column, 0));

	bool selected = is_selected(&name, reader->globs);

	if (selected && count == NONE) {
		call_table_refuse(reader->table, name.function, name.module,
				  "V8 gave it no counter");
	} else if (selected) {
		row = (int32_t)reader->table->rows->len;
		call_table_add(reader->table, &(struct call_row){.name = name.function,
								 .module = name.module,
								 .file = name.file,
								 .kind = "javascript",
								 .line = name.line,
								 .id = row + 1,
								 .count = count});
	}
	g_array_append_val(reader->rows, row);
}

static void add_node(struct reader *reader, const json_t *fields)
{
	GArray *nodes = reader->nodes, *rows = reader->rows;
	int64_t parent = whole_number(reader, json_array_get(fields, 0), NONE, nodes->len - 1.0);
	int64_t function = whole_number(reader, json_array_get(fields, 1), NONE, rows->len - 1.0);
	struct node node = {
		.parent = (int32_t)parent,
		.row = function == NONE ? NONE : g_array_index(rows, int32_t, function),
		.total_ns = whole_number(reader, json_array_get(fields, 2), 0, MAX_US) * 1000,
	};

	if (nodes->len == MAX_NODES) {
		json_cursor_fail(reader->cursor, "it has over %d call paths", MAX_NODES);
		return;
	}
	if (function != NONE)
		reader->script_ns += node.total_ns;
	node.owner = node.row;
	if (node.owner == NONE && parent != NONE)
		node.owner = g_array_index(nodes, struct node, parent).owner;
	if (node.owner != NONE)
		call_table_row(reader->table, node.owner)->exclusive_ns += node.total_ns;
	g_array_append_val(nodes, node);
}

/* As in the other sources, every open call of a recursive function adds its own time. */
static void sum_inclusive_times(struct reader *reader)
{
	for (guint i = reader->nodes->len; i-- > 0;) {
		const struct node *node = &g_array_index(reader->nodes, struct node, i);

		if (node->row != NONE)
			call_table_row(reader->table, node->row)->inclusive_ns += node->total_ns;
		if (node->parent != NONE)
			g_array_index(reader->nodes, struct node, node->parent).total_ns +=
				node->total_ns;
	}
}

static void read_scalar(struct reader *reader, const char *key)
{
	g_autoptr(json_tree) value = json_cursor_read(reader->cursor);
	bool is_workers = g_str_equal(key, "workers");

	if (g_str_equal(key, "error")) {
		json_cursor_fail(reader->cursor, "Node says \"%.200s\"",
				 json_string_value(value) ?: "");
	} else if (g_str_equal(key, "duration_us")) {
		reader->table->duration_ns = whole_number(reader, value, 0, MAX_US) * 1000;
	} else if (is_workers || g_str_equal(key, "children")) {
		int count = (int)whole_number(reader, value, 0, INT32_MAX);

		if (count > 0)
			call_table_note(reader->table,
					"Calls in %s are not counted; it started %d.",
					is_workers ? "worker threads" : "child processes", count);
	}
}

static void read_member(struct reader *reader, const char *key)
{
	bool is_functions = g_str_equal(key, "functions");

	if (!is_functions && !g_str_equal(key, "nodes")) {
		read_scalar(reader, key);
		return;
	}
	for (json_cursor_enter(reader->cursor, '['); json_cursor_next(reader->cursor);) {
		g_autoptr(json_tree) fields = json_cursor_read(reader->cursor);

		(is_functions ? add_function : add_node)(reader, fields);
	}
}

struct call_table *node_table_read(GBytes *reply, char *const *globs, GError **error)
{
	g_auto(json_cursor) cursor = json_cursor_open(reply);
	g_autoptr(call_table) table = call_table_new(CALLS_ESTIMATED);
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(int32_t));
	g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct node));
	struct reader reader = {&cursor, globs, table, rows, nodes};

	json_cursor_enter(&cursor, '{');
	for (const char *key; (key = json_cursor_next_key(&cursor));)
		read_member(&reader, key);
	json_cursor_expect_end(&cursor);
	if (!json_cursor_finish(&cursor, error)) {
		g_prefix_error(error, "cannot read the counts of JavaScript calls: ");
		return NULL;
	}
	sum_inclusive_times(&reader);
	if (globs && *globs && table->rows->len + table->refusals->len == 0)
		call_table_note(table,
				"No function that was called matches --function; without it, "
				"all are listed.");
	if (reader.script_ns > OVERFLOW_NS)
		call_table_note(table, "V8 counts in 32 bits: a function called over 4.29 billion "
				       "times shows only the remainder.");
	return g_steal_pointer(&table);
}
