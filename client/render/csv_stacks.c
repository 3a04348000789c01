/* A snapshot as a table with a record for each finding and each thread. */
#include "client/render/csv.h"
#include "client/render/document.h"

/* Where a column of a snapshot takes its value from. */
enum value_owner {
	OF_PROCESS,
	OF_THREAD,
	OF_LOCK,
	OF_FINDING,
	N_VALUE_OWNERS,
};

static const struct {
	const char *heading;
	enum value_owner owner;
	const char *key; /* if it is not @heading */
} stacks_columns[] = {
	{"pid", OF_PROCESS},	       {"comm", OF_PROCESS},	     {"tid", OF_THREAD},
	{"thread", OF_THREAD, "name"}, {"state", OF_THREAD},	     {"waited_ns", OF_THREAD},
	{"at_least", OF_THREAD},       {"stuck", OF_THREAD},	     {"stopped", OF_THREAD},
	{"lock", OF_LOCK, "label"},    {"holder_tid", OF_LOCK},	     {"syscall", OF_THREAD},
	{"frames", OF_THREAD},	       {"kind", OF_FINDING},	     {"severity", OF_FINDING},
	{"text", OF_FINDING},	       {"next_command", OF_FINDING}, {"basis", OF_THREAD},
	{"offset_ns", OF_THREAD},      {"stalled", OF_THREAD},
};

/* The last ones, which only a snapshot of the past has. */
#define N_PAST_COLUMNS 3

static void print_stacks_record(FILE *out, size_t n_columns, const struct report_row *row,
				const json_t *finding)
{
	const json_t *owners[N_VALUE_OWNERS] = {row->process, row->thread,
						json_object_get(row->thread, "lock"), finding};

	fputs(finding ? "findings" : "threads", out);
	for (size_t i = 0; i < n_columns; i++)
		csv_put_value(out,
			      json_object_get(owners[stacks_columns[i].owner],
					      stacks_columns[i].key ?: stacks_columns[i].heading));
	fputc('\n', out);
}

void render_stacks_csv(const json_t *snapshot, const struct render_options *options G_GNUC_UNUSED,
		       FILE *out)
{
	g_autoptr(GArray) rows = report_rows(snapshot);
	const json_t *finding;
	size_t n_columns = G_N_ELEMENTS(stacks_columns) -
			   (json_object_get(snapshot, "at") ? 0 : N_PAST_COLUMNS);
	size_t i;

	fputs("section", out);
	for (i = 0; i < n_columns; i++)
		fprintf(out, ",%s", stacks_columns[i].heading);
	fputc('\n', out);
	json_array_foreach(json_object_get(snapshot, "findings"), i, finding)
		print_stacks_record(out, n_columns, &(struct report_row){finding, finding},
				    finding);
	for (i = 0; i < rows->len; i++)
		print_stacks_record(out, n_columns, &g_array_index(rows, struct report_row, i),
				    NULL);
}
