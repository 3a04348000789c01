/* The tables of calls: llvm-xray's account, a histogram, and DTrace's three calltime tables. */
#include "client/render/calls.h"

#include "client/render/csv.h"
#include "client/render/text.h"

#include <string.h>

#define MAX_PLACE_WIDTH 28
#define MAX_KIND_WIDTH 10
#define MIN_NAME_WIDTH 12
#define BAR_CELLS 50

struct column {
	const char *heading;
	const char *key;
	enum {
		CELL_ID,
		CELL_COUNT,
		CELL_LATENCY,
		CELL_SUM
	} kind;
	size_t width; /* 0 if it is not shown */
};

struct sheet {
	struct canvas *canvas;
	const json_t *document;
	const json_t *rows;
	bool estimated;
	bool per_thread;
};

char *calls_format_time(const json_t *ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	double value = json_number_value(ns);
	size_t unit = 0;

	if (!json_is_number(ns))
		return g_strdup("-");
	for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		value /= 1000;
	return g_strdup_printf("%.*f%s",
			       !unit || value >= 99.95 ? 0
			       : value >= 9.995	       ? 1
						       : 2,
			       value, units[unit]);
}

/* "1,200". */
static char *format_count(const json_t *count)
{
	return g_strchomp(text_format_count(json_integer_value(count), "", ""));
}

static char *format_cell(const struct sheet *sheet, const struct column *column, const json_t *row)
{
	const json_t *value = json_object_get(row, column->key);

	if (column->kind == CELL_ID)
		return value ? g_strdup_printf("%lld", json_integer_value(value)) : g_strdup("");
	if (column->kind == CELL_COUNT)
		return format_count(value);

	g_autofree char *time = calls_format_time(value);

	return g_strconcat(sheet->estimated && json_is_number(value) ? "~" : "", time, NULL);
}

static void column_fit(const struct sheet *sheet, struct column *column, const json_t *row)
{
	g_autofree char *text = format_cell(sheet, column, row);

	column->width = MAX(column->width, MAX(strlen(text), strlen(column->heading)));
}

static void column_fit_rows(const struct sheet *sheet, struct column *column)
{
	for (size_t i = 0; i < json_array_size(sheet->rows); i++)
		column_fit(sheet, column, json_array_get(sheet->rows, i));
}

/* Without a @row, the headings. */
static void put_cells(const struct sheet *sheet, const struct column *columns, size_t count,
		      const json_t *row)
{
	for (const struct column *column = columns; column < columns + count; column++) {
		g_autofree char *text = row ? format_cell(sheet, column, row) : NULL;

		if (column->width)
			canvas_cell(sheet->canvas, row ? STYLE_PLAIN : STYLE_FAINT, column->width,
				    "%s", row ? text : column->heading);
	}
}

/* Its file and line where known, else its module. */
static char *format_place(const json_t *row)
{
	const char *file = get_string(row, "file"), *slash = strrchr(file, '/');
	const char *module = get_string(row, "module");
	json_int_t line = get_integer(row, "line");

	if (!*file)
		return g_strdup(*module ? module : "-");
	file = slash ? slash + 1 : file;
	return line ? g_strdup_printf("%s:%lld", file, line) : g_strdup(file);
}

/* The names that functions in different places share. */
static GHashTable *find_namesakes(const json_t *rows)
{
	g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	GHashTable *namesakes = g_hash_table_new(g_str_hash, g_str_equal);
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		char *name = (char *)get_string(row, "name"), *place = format_place(row);
		const char *other = g_hash_table_lookup(places, name);

		if (other && !g_str_equal(other, place))
			g_hash_table_add(namesakes, name);
		g_hash_table_insert(places, name, place);
	}
	return namesakes;
}

static void end_with_name(struct canvas *canvas, const json_t *row, bool with_place)
{
	g_autofree char *place = format_place(row);
	size_t reserved =
		with_place ? MIN(canvas_measure(place) + 1, canvas_room(canvas, 0) / 2) : 0;

	canvas_put_name(canvas, STYLE_STRONG, get_string(row, "name"),
			MAX(canvas_room(canvas, reserved), MIN_NAME_WIDTH));
	if (with_place) {
		canvas_skip(canvas, 1);
		canvas_put_cut(canvas, STYLE_FAINT, place, canvas_room(canvas, 0));
	}
	canvas_end_line(canvas);
}

static void end_with(struct canvas *canvas, const char *text)
{
	canvas_put(canvas, STYLE_FAINT, text);
	canvas_end_line(canvas);
}

static bool column_is_shown(const struct sheet *sheet, const struct column *column)
{
	if (g_str_equal(column->key, "id"))
		return g_str_equal(get_string(sheet->document, "sort"), "funcid");
	if (g_str_equal(column->key, "tid"))
		return sheet->per_thread;
	return column->kind != CELL_LATENCY || !sheet->estimated;
}

static void print_account(const struct sheet *sheet)
{
	struct column columns[] = {
		{"ID", "id", CELL_ID},
		{"TID", "tid", CELL_ID},
		{"Count", "count", CELL_COUNT},
		{"Min", "min_ns", CELL_LATENCY},
		{"Median", "median_ns", CELL_LATENCY},
		{"90p", "p90_ns", CELL_LATENCY},
		{"99p", "p99_ns", CELL_LATENCY},
		{"Max", "max_ns", CELL_LATENCY},
		{"Inclusive", "inclusive_ns", CELL_SUM},
		{"Exclusive", "exclusive_ns", CELL_SUM},
	};
	g_autoptr(GHashTable) namesakes = find_namesakes(sheet->rows);
	json_int_t n_omitted = get_integer(json_object_get(sheet->document, "omitted"), "rows");
	g_autofree char *omitted = text_format_count(n_omitted, "more row", "more rows");
	const json_t *row;
	size_t i;

	for (i = 0; i < G_N_ELEMENTS(columns); i++) {
		if (column_is_shown(sheet, &columns[i]))
			column_fit_rows(sheet, &columns[i]);
	}
	put_cells(sheet, columns, G_N_ELEMENTS(columns), NULL);
	end_with(sheet->canvas, "Function");
	json_array_foreach(sheet->rows, i, row) {
		put_cells(sheet, columns, G_N_ELEMENTS(columns), row);
		end_with_name(sheet->canvas, row,
			      g_hash_table_contains(namesakes, get_string(row, "name")));
	}
	if (n_omitted) {
		canvas_put(sheet->canvas, STYLE_FAINT, omitted);
		end_with(sheet->canvas, " not shown; --top N|all lists more");
	}
}

static void print_overlap_note(const struct sheet *sheet)
{
	double period_ns = get_number(json_object_get(sheet->document, "window"), "duration_ns");
	double most_ns = 0;

	for (size_t i = 0; i < json_array_size(sheet->rows); i++)
		most_ns = MAX(most_ns, get_number(json_array_get(sheet->rows, i), "inclusive_ns"));
	if (period_ns > 0 && most_ns > period_ns)
		canvas_paragraph(sheet->canvas, STYLE_FAINT,
				 "Times exceed the period where calls overlap: in recursion, or on "
				 "several threads.");
}

static void print_thread_names(const struct sheet *sheet)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	const json_t *row;
	size_t i;

	json_array_foreach(sheet->rows, i, row) {
		json_int_t tid = get_integer(row, "tid");
		const char *name = get_string(row, "thread");

		if (*name && g_hash_table_add(seen, GUINT_TO_POINTER(tid)))
			g_string_append_printf(text, "%s%lld (%s)", text->len ? ", " : "", tid,
					       name);
	}
	if (!text->len)
		return;
	canvas_end_line(sheet->canvas);
	canvas_labelled(sheet->canvas, "Threads", strlen("Threads") + CANVAS_GAP, STYLE_PLAIN,
			text->str);
}

static void print_histogram(const struct sheet *sheet, const json_t *buckets)
{
	struct column columns[] = {
		{"From", "from_ns", CELL_LATENCY},
		{"Below", "below_ns", CELL_LATENCY},
		{"Count", "count", CELL_COUNT},
	};
	struct canvas *canvas = sheet->canvas;
	const json_t *bucket;
	double most = 1;
	size_t i;

	json_array_foreach(buckets, i, bucket) {
		most = MAX(most, get_number(bucket, "count"));
		for (size_t j = 0; j < G_N_ELEMENTS(columns); j++)
			column_fit(sheet, &columns[j], bucket);
	}
	canvas_title(canvas, "Latency");
	put_cells(sheet, columns, G_N_ELEMENTS(columns), NULL);
	canvas_end_line(canvas);
	json_array_foreach(buckets, i, bucket) {
		double share = get_number(bucket, "count") / most;

		put_cells(sheet, columns, G_N_ELEMENTS(columns), bucket);

		/* The rare slow call is the point, so any count shows. */
		size_t cells = (size_t)(share * (double)MIN(canvas_room(canvas, 0), BAR_CELLS));
		g_autofree char *bar = g_strnfill(share > 0 ? MAX(cells, 1) : 0, '#');

		canvas_put(canvas, STYLE_RUNNING, bar);
		canvas_end_line(canvas);
	}
}

static int compare_descending(const void *left, const void *right, void *key)
{
	json_int_t a = get_integer(*(const json_t *const *)left, key);
	json_int_t b = get_integer(*(const json_t *const *)right, key);

	return (a < b) - (a > b);
}

static void put_left(struct canvas *canvas, enum style style, const char *text, size_t width)
{
	size_t next = canvas->column + width + CANVAS_GAP;

	canvas_put_cut(canvas, style, text, width);
	canvas_move_to(canvas, next);
}

/* Inclusive times overlap, so the sums have none, and that table has no such lines. */
static void print_sum(const struct sheet *sheet, const struct column *figure, const char *key,
		      const char *label)
{
	const json_t *sum = json_object_get(sheet->document, key);

	if (!json_object_get(sum, figure->key))
		return;
	put_cells(sheet, figure, 1, sum);
	end_with(sheet->canvas, label);
}

static void print_calltime(const struct sheet *sheet, const char *title, struct column figure)
{
	struct column columns[] = {figure, {"TID", "tid", CELL_ID}};
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	size_t place_width = strlen("File"), kind_width = strlen("Type"), i;
	struct canvas *canvas = sheet->canvas;
	json_t *row;

	json_array_foreach(sheet->rows, i, row) {
		g_autofree char *place = format_place(row);
		size_t kind = canvas_measure(get_string(row, "kind"));

		place_width = CLAMP(canvas_measure(place), place_width, MAX_PLACE_WIDTH);
		kind_width = CLAMP(kind, kind_width, MAX_KIND_WIDTH);
		g_ptr_array_add(rows, row);
	}
	g_ptr_array_sort_with_data(rows, compare_descending, (void *)figure.key);
	column_fit_rows(sheet, &columns[0]);
	column_fit(sheet, &columns[0], json_object_get(sheet->document, "totals"));
	if (sheet->per_thread)
		column_fit_rows(sheet, &columns[1]);
	canvas_title(canvas, title);
	put_cells(sheet, columns, G_N_ELEMENTS(columns), NULL);
	put_left(canvas, STYLE_FAINT, "File", place_width);
	put_left(canvas, STYLE_FAINT, "Type", kind_width);
	end_with(canvas, "Name");
	for (i = 0; i < rows->len; i++) {
		g_autofree char *place = format_place(rows->pdata[i]);
		const char *kind = get_string(rows->pdata[i], "kind");

		put_cells(sheet, columns, G_N_ELEMENTS(columns), rows->pdata[i]);
		put_left(canvas, STYLE_PLAIN, place, place_width);
		put_left(canvas, STYLE_PLAIN, *kind ? kind : "-", kind_width);
		end_with_name(canvas, rows->pdata[i], false);
	}
	print_sum(sheet, columns, "omitted", "in the rows not shown");
	print_sum(sheet, columns, "totals", "total");
}

void render_calls_text(const json_t *document, const struct render_options *options, FILE *out)
{
	struct canvas canvas = text_make_canvas(options, out);
	const json_t *histogram = json_object_get(document, "histogram");
	struct sheet sheet = {
		.canvas = &canvas,
		.document = document,
		.rows = json_object_get(document, "functions"),
		.estimated = g_str_equal(get_string(document, "accuracy"), "estimated"),
		.per_thread = get_flag(document, "per_thread"),
	};

	calls_print_header(&canvas, document);
	canvas_end_line(&canvas);
	if (json_array_size(sheet.rows))
		print_account(&sheet);
	else
		canvas_paragraph(&canvas, STYLE_WARM,
				 "No call both began and ended in this period.");
	print_overlap_note(&sheet);
	print_thread_names(&sheet);
	if (histogram) {
		print_histogram(&sheet, histogram);
	} else if (json_array_size(sheet.rows) > 1) {
		print_calltime(&sheet, "Count", (struct column){"Count", "count", CELL_COUNT});
		print_calltime(&sheet, "Exclusive time: without the traced functions that it calls",
			       (struct column){"Time", "exclusive_ns", CELL_SUM});
		print_calltime(&sheet, "Inclusive time: from entry to return",
			       (struct column){"Time", "inclusive_ns", CELL_SUM});
	}
	calls_print_footer(&canvas, document);
}

void render_calls_csv(const json_t *document, const struct render_options *options G_GNUC_UNUSED,
		      FILE *out)
{
	static const char *const columns[] = {
		"name",	  "count",	  "min_ns",	  "median_ns", "p90_ns", "p99_ns",
		"max_ns", "inclusive_ns", "exclusive_ns", "accuracy",  "module", "file",
		"line",	  "kind",	  "pid",	  "tid",       "thread", NULL,
	};
	json_t *row;
	size_t i;

	csv_print_headings(out, "id", columns);
	json_array_foreach(json_object_get(document, "functions"), i, row) {
		json_auto_t *record = json_copy(row);

		json_object_set(record, "accuracy", json_object_get(document, "accuracy"));
		fprintf(out, "%lld", get_integer(row, "id"));
		csv_end_record(out, record, columns);
	}
}
