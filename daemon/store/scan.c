#include "daemon/store/scan.h"

#include "daemon/profile/lanes.h"
#include "daemon/store/part.h"

#include <stdatomic.h>

#define N_BUFFERS 8
/* More than make one window of a coarser tier, so that the writer keeps to its own thread. */
#define MIN_WINDOWS_FOR_LANES 16

struct buffer {
	struct scanned_part part;
	struct sheet_reader *sheets; /* which hold the part's strings */
	GArray *rows[N_TABLES];
};

struct scan {
	struct database *database;
	const struct store_request *request;
	int64_t since_unix_ns;
	part_taker *take;
	void *data;
	struct relay *relay;
	struct dictionary *dictionary;
	bool has_new_names;
	bool met_hidden;
	atomic_bool stopped;
};

static void buffer_empty(struct buffer *buffer)
{
	g_clear_pointer(&buffer->sheets, sheet_reader_free);
	g_free(buffer->part.processes);
	g_free(buffer->part.threads);
	buffer->part = (struct scanned_part){0};
}

static bool scan_read_table(const struct scan *scan, struct buffer *buffer, enum table_id id)
{
	return blob_read_table(scan->database, buffer->sheets, id,
			       g_array_set_size(buffer->rows[id], 0), &buffer->part.tables);
}

static struct part_process scan_judge_process(const struct scan *scan,
					      const struct profile_process *process)
{
	const struct store_request *request = scan->request;
	const struct selection *selection = request->selection;
	bool descends = selection->pid &&
			profile_process_descends_from(process, selection->pid, scan->since_unix_ns);
	struct part_process state = {.visible = request->privileged ||
						(process->has_owner &&
						 process->owner_uid == request->uid &&
						 process->owner_gid == request->gid)};

	if ((!selection->pid || selection->pid == process->pid ||
	     (descends && selection->children)) &&
	    selection_matches_labels(selection, process))
		state.role = ROLE_SELECTED;
	else if (descends && !selection->children)
		state.role = ROLE_CHILD;
	return state;
}

/* Returns whether any thread of the part plays a role. */
static bool scan_judge_threads(struct scan *scan, struct scanned_part *part)
{
	const struct tables *tables = &part->tables;
	const struct profile_thread *threads = tables->rows[TABLE_THREADS];
	bool any = false;

	part->processes = g_new0(struct part_process, tables->counts[TABLE_PROCESSES] + 1);
	part->threads = g_new0(struct part_thread, tables->counts[TABLE_THREADS] + 1);
	for (uint32_t i = 0; i < tables->counts[TABLE_PROCESSES]; i++)
		part->processes[i] =
			scan_judge_process(scan, tables_row(tables, TABLE_PROCESSES, i));
	for (uint32_t i = 0; i < tables->counts[TABLE_THREADS]; i++) {
		const struct part_process *process = &part->processes[threads[i].process];

		if (process->role == ROLE_SELECTED &&
		    !selection_matches_thread(scan->request->selection, threads[i].tid,
					      threads[i].name))
			continue;
		scan->met_hidden |= process->role == ROLE_SELECTED && !process->visible;
		part->threads[i].role = process->visible ? process->role : ROLE_NONE;
		any |= part->threads[i].role != ROLE_NONE;
	}
	return any;
}

/* Windows come in order, so one dictionary at a time will do. Totals need none. */
static void scan_load_names(struct scan *scan, struct scanned_part *part)
{
	struct dictionary_key key = part->window->dictionary;

	if (scan->request->selection->totals_only) {
		part->tables.counts[TABLE_STACKS] = part->tables.counts[TABLE_LOCKS] = UINT32_MAX;
		return;
	}
	if (!scan->dictionary || memcmp(&scan->dictionary->key, &key, sizeof(key)) != 0) {
		relay_drain(scan->relay);
		if (scan->dictionary)
			dictionary_reload(scan->dictionary, scan->database, key);
		else
			scan->dictionary = dictionary_load(scan->database, key);
		scan->has_new_names = true;
	}
	part->names = &scan->dictionary->tables;
	memcpy(part->tables.counts, part->names->counts, N_NAME_TABLES * sizeof(uint32_t));
}

static void scan_part(struct scan *scan, const struct window *window, sqlite3_stmt *row)
{
	struct buffer *buffer = relay_peek(scan->relay);
	struct scanned_part *part = &buffer->part;

	buffer_empty(buffer);
	part->window = window;
	buffer->sheets = blob_open(scan->database, row, 0);
	if (!buffer->sheets || !scan_read_table(scan, buffer, TABLE_PROCESSES) ||
	    !scan_read_table(scan, buffer, TABLE_THREADS) || !scan_judge_threads(scan, part))
		return;
	scan_load_names(scan, part);
	if (scan->database->error || !scan_read_table(scan, buffer, TABLE_ENTRIES) ||
	    !scan_read_table(scan, buffer, TABLE_HOLDINGS) ||
	    !part_read_copied_holdings(scan->database, buffer->sheets, buffer->rows[TABLE_HOLDINGS],
				       &part->tables) ||
	    !scan_read_table(scan, buffer, TABLE_POINTS) ||
	    !part_read_stalls(scan->database, buffer->sheets,
			      g_array_set_size(buffer->rows[TABLE_STALLS], 0), &part->tables))
		return;
	part->entries = (void *)buffer->rows[TABLE_ENTRIES]->data;
	part->has_new_names = scan->has_new_names;
	scan->has_new_names = false;
	relay_pass(scan->relay);
}

/* The index has the PIDs, so the pages of the other parts are never read. */
static void scan_windows(struct scan *scan, GArray *windows)
{
	g_autoptr(sqlite3_stmt) parts = database_prepare(
		scan->database,
		"SELECT data FROM parts WHERE rowid IN (SELECT rowid FROM parts WHERE begin_ns = "
		"?2 "
		"AND (?1 = 0 OR pids IS NULL OR instr(pids, ' ' || ?1 || ' '))) ORDER BY rowid",
		scan->request->selection->pid);

	for (uint32_t i = 0; !scan->database->error && i < windows->len && !scan->stopped; i++) {
		struct window *window = &g_array_index(windows, struct window, i);

		if (window->damaged)
			continue;
		sqlite3_reset(parts);
		sqlite3_bind_int64(parts, 2, window->begin_ns);
		while (database_step(scan->database, parts))
			scan_part(scan, window, parts);
		window_check(scan->database, window);
	}
}

static void scan_hand_over(void *data, void *item)
{
	struct scan *scan = data;
	struct buffer *buffer = item;

	if (!scan->stopped && !scan->take(scan->data, &buffer->part))
		scan->stopped = true;
}

bool windows_scan(struct database *database, GArray *windows, const struct store_request *request,
		  int64_t since_unix_ns, part_taker *take, void *data)
{
	struct scan scan = {database, request, since_unix_ns, take, data};
	struct buffer buffers[N_BUFFERS] = {0};
	void *items[N_BUFFERS];

	for (size_t i = 0; i < N_BUFFERS; i++) {
		items[i] = &buffers[i];
		for (enum table_id id = N_NAME_TABLES; id < N_TABLES; id++)
			buffers[i].rows[id] = table_rows_new(table_layout(id));
	}
	scan.relay = relay_new(items, N_BUFFERS, scan_hand_over, &scan,
			       windows->len >= MIN_WINDOWS_FOR_LANES);
	scan_windows(&scan, windows);
	relay_free(scan.relay);
	dictionary_free(scan.dictionary);
	for (size_t i = 0; i < N_BUFFERS; i++) {
		buffer_empty(&buffers[i]);
		for (enum table_id id = N_NAME_TABLES; id < N_TABLES; id++)
			g_array_unref(buffers[i].rows[id]);
	}
	return scan.met_hidden;
}
