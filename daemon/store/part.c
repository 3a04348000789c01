#include "daemon/store/part.h"

#include "daemon/profile/merge.h"
#include "daemon/profile/order.h"

#define PART_ENTRIES 2048
/* A peak this near the mean says nothing that the entries do not. */
#define PEAK_MARGIN (SERIES_WHOLE / 100)

struct part {
	GArray *rows[N_TABLES];
	size_t n_entries;
	GArray *copied_holdings;
	GHashTable *locks;    /* that its entries wait for */
	GHashTable *holders;  /* their TIDs, and those of the holders in its stalls */
	GHashTable *children; /* the PIDs that its stalls waited for */
};

struct place {
	struct part *part;
	uint32_t index;
};

struct dealing {
	struct tables from;
	struct name_map *names;
	GPtrArray *parts;
	struct place *processes;
	struct place *threads;
};

/* A sheet of their own, which a reader that would count them twice does not know. */
static struct table_layout copied_holdings_layout(void)
{
	struct table_layout layout = *table_layout(TABLE_HOLDINGS);

	layout.name = "copied_holdings";
	return layout;
}

/* A start counts from the window's own, since a reader may have to give the window another date. */
static struct table_layout stalls_layout(void)
{
	struct table_layout layout = *table_layout(TABLE_STALLS);

	for (struct field *field = layout.fields; field->name; field++) {
		if (field->offset == offsetof(struct profile_stall, start_unix_ns))
			field->name = "start_ns";
	}
	return layout;
}

bool part_read_copied_holdings(struct database *database, const struct sheet_reader *sheets,
			       GArray *rows, struct tables *tables)
{
	return blob_read_table_as(database, sheets, TABLE_HOLDINGS, copied_holdings_layout(), rows,
				  tables);
}

bool part_read_stalls(struct database *database, const struct sheet_reader *sheets, GArray *rows,
		      struct tables *tables)
{
	return blob_read_table_as(database, sheets, TABLE_STALLS, stalls_layout(), rows, tables);
}

static struct part *part_new(void)
{
	struct part *part = g_new0(struct part, 1);

	for (enum table_id id = N_NAME_TABLES; id < N_TABLES; id++)
		part->rows[id] = table_rows_new(table_layout(id));
	part->copied_holdings = table_rows_new(table_layout(TABLE_HOLDINGS));
	part->locks = g_hash_table_new(NULL, NULL);
	part->holders = g_hash_table_new(NULL, NULL);
	part->children = g_hash_table_new(NULL, NULL);
	return part;
}

static void part_free(void *data)
{
	struct part *part = data;

	for (enum table_id id = N_NAME_TABLES; id < N_TABLES; id++)
		g_array_unref(part->rows[id]);
	g_array_unref(part->copied_holdings);
	g_hash_table_unref(part->locks);
	g_hash_table_unref(part->holders);
	g_hash_table_unref(part->children);
	g_free(part);
}

static struct place part_add(struct part *part, enum table_id id, const void *row)
{
	g_assert(part);
	g_array_append_vals(part->rows[id], row, 1);
	return (struct place){part, part->rows[id]->len - 1};
}

static int process_compare(const void *a, const void *b, void *data)
{
	const struct profile_process *processes = data;

	return COMPARE(processes[*(const uint32_t *)a].pid, processes[*(const uint32_t *)b].pid);
}

static int thread_compare(const void *a, const void *b, void *data)
{
	const struct profile_thread *threads = data;

	return COMPARE(threads[*(const uint32_t *)a].tid, threads[*(const uint32_t *)b].tid);
}

/* The indexes of a table's rows, sorted by @compare, which is given the rows as its data. */
static uint32_t *table_order(const struct tables *tables, enum table_id id,
			     GCompareDataFunc compare)
{
	uint32_t *order = g_new0(uint32_t, tables->counts[id] + 1);

	for (uint32_t i = 0; i < tables->counts[id]; i++)
		order[i] = i;
	g_qsort_with_data(order, (int)tables->counts[id], sizeof(*order), compare,
			  (void *)tables->rows[id]);
	return order;
}

/* The sort is stable, so the images of one PID stay in the order in which they ran. */
static void deal_processes(struct dealing *dealing)
{
	const struct profile_process *processes = dealing->from.rows[TABLE_PROCESSES];
	const struct profile_thread *threads = dealing->from.rows[TABLE_THREADS];
	const struct profile_entry *entries = dealing->from.rows[TABLE_ENTRIES];
	uint32_t count = dealing->from.counts[TABLE_PROCESSES];
	g_autofree uint32_t *n_entries = g_new0(uint32_t, count + 1);
	g_autofree uint32_t *order = table_order(&dealing->from, TABLE_PROCESSES, process_compare);
	struct part *part = NULL;

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_ENTRIES]; i++)
		n_entries[threads[entries[i].thread].process]++;
	for (uint32_t i = 0; i < count; i++) {
		if (!part || part->n_entries + n_entries[order[i]] > PART_ENTRIES) {
			part = part_new();
			g_ptr_array_add(dealing->parts, part);
		}
		part->n_entries += n_entries[order[i]];
		dealing->processes[order[i]] =
			part_add(part, TABLE_PROCESSES, &processes[order[i]]);
	}
}

static void deal_threads(struct dealing *dealing)
{
	const struct profile_thread *threads = dealing->from.rows[TABLE_THREADS];
	const struct profile_point *points = dealing->from.rows[TABLE_POINTS];
	g_autofree uint32_t *order = table_order(&dealing->from, TABLE_THREADS, thread_compare);

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_THREADS]; i++) {
		struct profile_thread thread = threads[order[i]];
		struct place process = dealing->processes[thread.process];

		thread.process = process.index;
		dealing->threads[order[i]] = part_add(process.part, TABLE_THREADS, &thread);
	}
	for (uint32_t i = 0; i < dealing->from.counts[TABLE_POINTS]; i++) {
		struct place thread = dealing->threads[points[i].thread];
		struct profile_point peak = {.thread = thread.index,
					     .state = points[i].state,
					     .peak = points[i].peak,
					     .peak_ms = points[i].peak_ms};

		if (points[i].peak > points[i].mean + PEAK_MARGIN)
			part_add(thread.part, TABLE_POINTS, &peak);
	}
}

static void deal_entries(struct dealing *dealing)
{
	const struct profile_entry *entries = dealing->from.rows[TABLE_ENTRIES];

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_ENTRIES]; i++) {
		struct profile_entry entry = entries[i];
		struct place thread = dealing->threads[entry.thread];

		entry.thread = thread.index;
		entry.stack = name_map_stack(dealing->names, entry.stack);
		part_add(thread.part, TABLE_ENTRIES, &entry);
		if (entry.wait.lock != NO_LOCK)
			g_hash_table_add(thread.part->locks, GUINT_TO_POINTER(entry.wait.lock));
	}
}

/* Every part that waits for a lock gets its holdings, since it may be the only one to be read. */
static void deal_holdings(struct dealing *dealing)
{
	const struct profile_holding *holdings = dealing->from.rows[TABLE_HOLDINGS];

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_HOLDINGS]; i++) {
		bool is_copy = false;

		for (uint32_t j = 0; j < dealing->parts->len; j++) {
			struct part *part = dealing->parts->pdata[j];
			struct profile_holding holding = holdings[i];

			if (!g_hash_table_contains(part->locks, GUINT_TO_POINTER(holding.lock)))
				continue;
			holding.stack = name_map_stack(dealing->names, holding.stack);
			holding.lock = name_map_lock(dealing->names, holding.lock);
			g_array_append_val(is_copy ? part->copied_holdings
						   : part->rows[TABLE_HOLDINGS],
					   holding);
			g_hash_table_add(part->holders, GUINT_TO_POINTER(holding.tid));
			is_copy = true;
		}
	}
}

static void deal_stalls(struct dealing *dealing, int64_t since_unix_ns)
{
	const struct profile_stall *stalls = dealing->from.rows[TABLE_STALLS];

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_STALLS]; i++) {
		struct profile_stall stall = stalls[i];
		struct place thread = dealing->threads[stall.thread];

		stall.thread = thread.index;
		stall.start_unix_ns -= since_unix_ns;
		name_map_stall(dealing->names, &stall);
		part_add(thread.part, TABLE_STALLS, &stall);
		if (stall.wait.holder_tid)
			g_hash_table_add(thread.part->holders,
					 GUINT_TO_POINTER(stall.wait.holder_tid));
		if (stall.child_pid)
			g_hash_table_add(thread.part->children, GUINT_TO_POINTER(stall.child_pid));
	}
}

/* Who may see a child's command depends on its owner, so one from another part is listed too. */
static void deal_children(struct dealing *dealing, struct part *part)
{
	const struct profile_process *processes = dealing->from.rows[TABLE_PROCESSES];

	if (!g_hash_table_size(part->children))
		return;
	for (uint32_t i = 0; i < dealing->from.counts[TABLE_PROCESSES]; i++) {
		if (dealing->processes[i].part != part &&
		    g_hash_table_contains(part->children, GUINT_TO_POINTER(processes[i].pid)))
			part_add(part, TABLE_PROCESSES, &processes[i]);
	}
}

/* Who may see a holder depends on its process, so one from another part is named here too. */
static void deal_holders(struct dealing *dealing, struct part *part)
{
	const struct profile_thread *threads = dealing->from.rows[TABLE_THREADS];

	for (uint32_t i = 0; i < dealing->from.counts[TABLE_THREADS]; i++) {
		struct profile_thread thread = threads[i];

		if (dealing->threads[i].part == part ||
		    !g_hash_table_contains(part->holders, GUINT_TO_POINTER(thread.tid)))
			continue;

		const void *process = tables_row(&dealing->from, TABLE_PROCESSES, thread.process);

		thread.process = part_add(part, TABLE_PROCESSES, process).index;
		part_add(part, TABLE_THREADS, &thread);
	}
}

static int entry_compare(const void *first, const void *second)
{
	const struct profile_entry *a = first, *b = second;

	if (a->thread != b->thread)
		return COMPARE(a->thread, b->thread);
	return a->state != b->state ? COMPARE(a->state, b->state) : COMPARE(a->stack, b->stack);
}

/* In order, most numbers are a small step from the one before; so are locks numbered in that order.
 */
static void part_order_entries(struct part *part, struct name_map *names)
{
	GArray *entries = part->rows[TABLE_ENTRIES];

	g_array_sort(entries, entry_compare);
	for (uint32_t i = 0; i < entries->len; i++) {
		struct profile_wait *wait = &g_array_index(entries, struct profile_entry, i).wait;

		wait->lock = name_map_lock(names, wait->lock);
	}
}

/* The PIDs of its processes and of their ancestors, each between spaces. */
static char *part_list_pids(const struct part *part)
{
	const GArray *processes = part->rows[TABLE_PROCESSES];
	g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);
	GString *list = g_string_new(" ");

	for (uint32_t i = 0; i < processes->len; i++) {
		const struct profile_process *process =
			&g_array_index(processes, struct profile_process, i);

		g_string_append_printf(list, "%u ", process->pid);
		if (process->ancestors && g_hash_table_add(lines, (void *)process->ancestors))
			g_string_append_printf(list, "%s ", process->ancestors);
	}
	return g_strdelimit(g_string_free(list, false), "@", ' ');
}

static void part_insert(struct database *database, int64_t begin_ns, struct part *part, bool alone)
{
	struct table_layout copied = copied_holdings_layout(), stalls = stalls_layout();
	struct sheet_writer *writer = sheet_writer_new();
	sqlite3_stmt *insert = database_prepare(
		database, "INSERT INTO parts (begin_ns, pids, data) VALUES (?1, ?2, ?3)", begin_ns);

	for (enum table_id id = N_NAME_TABLES; id < N_TABLES; id++)
		sheet_writer_add(writer, id == TABLE_STALLS ? &stalls : table_layout(id),
				 part->rows[id]->data, part->rows[id]->len);
	if (part->copied_holdings->len)
		sheet_writer_add(writer, &copied, part->copied_holdings->data,
				 part->copied_holdings->len);
	if (insert && !alone)
		sqlite3_bind_text(insert, 2, part_list_pids(part), -1, g_free);
	blob_bind(database, insert, 3, writer);
	database_finish(database, insert);
}

void parts_insert(struct database *database, int64_t begin_ns, const struct profile *profile,
		  struct dictionary_draft *draft)
{
	struct tables from = profile_tables(profile);
	g_autoptr(name_map_t) names = name_map_new(draft->names, &from, false);
	g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(part_free);
	g_autofree struct place *processes = g_new0(struct place, from.counts[TABLE_PROCESSES] + 1);
	g_autofree struct place *threads = g_new0(struct place, from.counts[TABLE_THREADS] + 1);
	struct dealing dealing = {from, names, parts, processes, threads};

	deal_processes(&dealing);
	deal_threads(&dealing);
	deal_entries(&dealing);
	deal_holdings(&dealing);
	deal_stalls(&dealing, profile_get_info(profile)->since_unix_ns);
	for (uint32_t i = 0; i < parts->len; i++) {
		deal_holders(&dealing, parts->pdata[i]);
		deal_children(&dealing, parts->pdata[i]);
		part_order_entries(parts->pdata[i], names);
	}
	dictionary_draft_store(draft, database);
	for (uint32_t i = 0; i < parts->len; i++)
		part_insert(database, begin_ns, parts->pdata[i], parts->len == 1);
}
