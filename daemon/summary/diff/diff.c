#include "daemon/summary/diff/diff.h"

#include "daemon/profile/series.h"
#include "daemon/summary/diff/lifetime.h"
#include "daemon/summary/diff/pairing.h"
#include "daemon/summary/header.h"

#include <stdlib.h>
#include <string.h>

/* Each has tables of its own, or a loop that now runs would cancel against the wait it replaced. */
static const enum thread_state compared_states[] = {STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED};

enum table {
	TABLE_FUNCTIONS,
	TABLE_INCLUSIVE,
	TABLE_PATHS,
	N_TABLES,
};

static const char *const table_names[] = {"functions", "inclusive", "paths"};

struct row {
	uint64_t key;
	struct amount amounts[N_SIDES];
	const struct paired_view *side; /* with @stack: one place where the row's function is */
	uint32_t stack;
	const char *name;
	uint32_t height;	     /* how far above the leaf that place is */
	const struct row *last_path; /* that counted it: recursion counts once */
	struct change change;
};

struct comparison {
	const struct pairing *pairing;
	const struct diff_options *options;
	struct scale scale;
	GHashTable *tables[N_TABLES];
};

static bool is_chosen(const struct diff_options *options, const struct profile_entry *entry)
{
	return selection_matches_state(&(struct selection){.states = options->states},
				       entry->state);
}

static uint64_t hosts_ns(const struct diff_options *options, enum side side)
{
	return side == SIDE_BASE ? options->base_hosts_ns : options->current_hosts_ns;
}

static void amount_add(struct amount *sum, const struct amount *amount)
{
	sum->weight += amount->weight;
	sum->samples += amount->samples;
	sum->steady += amount->steady;
}

static struct row *find_row(const struct comparison *comparison, enum table table,
			    const struct paired_view *side, uint32_t stack)
{
	uint32_t function = paired_view_function_at(side, stack);
	uint64_t key = table == TABLE_PATHS ? side->path_hashes[stack] : function;
	struct row *row = g_hash_table_lookup(comparison->tables[table], &key);

	if (!row) {
		row = g_new(struct row, 1);
		*row = (struct row){.key = key, .side = side, .stack = stack};
		row->name = pairing_function(comparison->pairing, function)->name;
		g_hash_table_add(comparison->tables[table], row);
	}
	return row;
}

static void add_paths(struct comparison *comparison, enum side side, enum thread_state state)
{
	const struct paired_view *paired = &comparison->pairing->sides[side];
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(paired->view.profile, &n_entries);
	bool is_sum =
		hosts_ns(comparison->options, side) || header_is_saved_fleet(paired->view.profile);

	for (uint32_t i = 0; i < n_entries; i++) {
		if (thread_state_whole(entries[i].state) != state ||
		    !is_chosen(comparison->options, &entries[i]))
			continue;

		struct sample sample = view_sample(&paired->view, &entries[i]);
		double share =
			MIN(percent_of(sample.weight, comparison->scale.whole[side]) / 100, 1);

		/* Many threads are added up there, and none of them need be steady. */
		if (is_sum)
			share = 0;

		struct amount amount = {sample.weight, entries[i].samples,
					(uint64_t)((double)MIN(sample.weight, INT64_MAX) * share)};

		amount_add(&find_row(comparison, TABLE_PATHS, paired, sample.leaf)->amounts[side],
			   &amount);
		amount_add(&comparison->scale.all[side], &amount);
	}
}

static void row_add(struct row *row, const struct row *path)
{
	for (enum side side = 0; side < N_SIDES; side++)
		amount_add(&row->amounts[side], &path->amounts[side]);
}

static void add_functions(void *key, void *value G_GNUC_UNUSED, void *comparison)
{
	const struct row *path = key;
	uint32_t stack = path->stack, height = 0;

	row_add(find_row(comparison, TABLE_FUNCTIONS, path->side, stack), path);
	do {
		struct row *row = find_row(comparison, TABLE_INCLUSIVE, path->side, stack);

		if (row->last_path != path) {
			row_add(row, path);
			row->height = MAX(row->height, height);
		}
		row->last_path = path;
		stack = path->side->view.calls[stack].caller;
		height++;
	} while (stack != STACK_EMPTY);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int order = change_compare(&a->change, &b->change);

	if (!order)
		order = compare_descending(b->height, a->height);
	if (!order)
		order = strcmp(a->name, b->name);
	return order ? order : compare_descending(a->key, b->key);
}

static GPtrArray *sort_rows(const struct comparison *comparison, enum table table)
{
	GPtrArray *rows = g_ptr_array_new();
	GHashTableIter iter;
	void *key;

	g_hash_table_iter_init(&iter, comparison->tables[table]);
	while (g_hash_table_iter_next(&iter, &key, NULL)) {
		struct row *row = key;

		row->change = change_measure(row->amounts, &comparison->scale);
		g_ptr_array_add(rows, row);
	}
	g_ptr_array_sort(rows, compare_rows);
	return rows;
}

/* A leaf repeats its row among the functions, and _start repeats main. */
static bool repeats(const struct row *row, const struct row *previous)
{
	return row->height == 0 || (previous && previous->height < row->height &&
				    !memcmp(row->amounts, previous->amounts, sizeof(row->amounts)));
}

static json_t *describe_frames(const struct pairing *pairing, const struct row *path)
{
	json_t *frames = json_array();
	uint32_t stack = path->stack;

	do {
		uint32_t function = paired_view_function_at(path->side, stack);

		json_array_append_new(
			frames, json_string_nocheck(pairing_function(pairing, function)->name));
		stack = path->side->view.calls[stack].caller;
	} while (stack != STACK_EMPTY);
	return frames;
}

static json_t *describe_row(const struct pairing *pairing, enum table table, const struct row *row)
{
	uint32_t function = paired_view_function_at(row->side, row->stack);
	json_t *json = json_object();

	put_string(json, "name", row->name);
	put_string(json, "module", pairing_function(pairing, function)->module);
	change_put(json, &row->change);
	if (table == TABLE_PATHS)
		json_object_set_new(json, "frames", describe_frames(pairing, row));
	return json;
}

static void put_table(const struct comparison *comparison, enum table table, json_t *state)
{
	g_autoptr(GPtrArray) rows = sort_rows(comparison, table);
	json_t *listed = json_array();
	uint32_t n_omitted = 0;

	for (guint i = 0; i < rows->len; i++) {
		const struct row *row = rows->pdata[i];

		if (comparison->options->abridged && table == TABLE_INCLUSIVE &&
		    repeats(row, i ? rows->pdata[i - 1] : NULL))
			continue;
		if (json_array_size(listed) < comparison->options->row_limit)
			json_array_append_new(listed,
					      describe_row(comparison->pairing, table, row));
		else
			n_omitted += row->change.verdict != VERDICT_NOISE;
	}
	json_object_set_new(state, table_names[table], listed);
	if (n_omitted)
		put_integer(json_object_get(state, "omitted_changes"), table_names[table],
			    n_omitted);
}

static bool is_empty(const struct pairing *pairing, enum side side)
{
	uint32_t n_entries;

	profile_entries(pairing->sides[side].view.profile, &n_entries);
	return n_entries == 0;
}

/* @comparison has the scale of the whole profiles. */
static void append_state(json_t *states, struct comparison comparison, enum thread_state state)
{
	struct scale *scale = &comparison.scale;
	json_auto_t *json =
		json_pack("{ss s{}}", "state", thread_state_name(state), "omitted_changes");

	for (enum table table = 0; table < N_TABLES; table++)
		comparison.tables[table] =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (enum side side = 0; side < N_SIDES; side++)
		add_paths(&comparison, side, state);

	struct change total = change_measure(scale->all, scale);
	/* As when the function in focus is new, or gone. */
	bool side_is_empty = is_empty(comparison.pairing, SIDE_BASE) ||
			     is_empty(comparison.pairing, SIDE_CURRENT);
	bool in_base = scale->all[SIDE_BASE].weight, in_current = scale->all[SIDE_CURRENT].weight;

	/* Totals are the kernel's accounts, and owe nothing to sampling. */
	change_put_figures(json, &total);
	for (enum side side = 0; scale->shares && side < N_SIDES; side++)
		scale->whole[side] = scale->all[side].weight;
	/* There are no shares of nothing: another tool's file may know only of running. */
	if (scale->shares && !(in_base && in_current) && !side_is_empty)
		g_hash_table_remove_all(comparison.tables[TABLE_PATHS]);
	g_hash_table_foreach(comparison.tables[TABLE_PATHS], add_functions, &comparison);
	for (enum table table = 0; table < N_TABLES; table++) {
		put_table(&comparison, table, json);
		g_hash_table_unref(comparison.tables[table]);
	}
	if (in_base || in_current)
		json_array_append(states, json);
}

static uint64_t sum_weights(const struct view *view, const struct diff_options *options)
{
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(view->profile, &n_entries);
	uint64_t sum = 0;

	for (uint32_t i = 0; i < n_entries; i++)
		sum += is_chosen(options, &entries[i]) ? view_weight(view, &entries[i]) : 0;
	return sum;
}

static json_t *describe_side(const struct view *view, uint64_t measured_ns)
{
	uint32_t n_processes, n_threads, n_pids = 0;

	profile_processes(view->profile, &n_processes);
	profile_threads(view->profile, &n_threads);
	for (uint32_t i = 0; i < n_processes; i++)
		n_pids += view->roster.latest_images[i] == i;
	return json_pack("{so so so sI}", "window", header_describe_window(view->profile),
			 "quality", header_describe_quality(profile_get_info(view->profile)),
			 "totals", header_describe_members(view, n_pids, n_threads), "measured_ns",
			 (json_int_t)MIN(measured_ns, INT64_MAX));
}

static uint64_t measure_whole(const struct profile *whole)
{
	struct view view;

	view_init(&view, whole, false, &(struct report_origin){0});

	uint64_t lived_ns = lifetime_measure(&view);

	view_clear(&view);
	return lived_ns;
}

json_t *diff_build(const struct profile *base, const struct profile *current,
		   const struct diff_options *options)
{
	static const char *const side_names[N_SIDES] = {"base", "current"};
	json_t *diff = json_pack("{si}", "version", DIFF_VERSION), *states = json_array();
	struct scale overall = {0};
	struct pairing pairing;

	pairing_init(&pairing, base, current);
	for (enum side side = 0; side < N_SIDES; side++) {
		const struct view *view = &pairing.sides[side].view;
		const struct profile *whole =
			side == SIDE_BASE ? options->whole_base : options->whole_current;

		overall.whole[side] = hosts_ns(options, side)
					      ?: whole ? measure_whole(whole)
						       : lifetime_measure(view);
		overall.shares |= !overall.whole[side] || view->counts_only;
		overall.uncounted |= !profile_get_info(whole ?: view->profile)->quality.samples;
		json_object_set_new(diff, side_names[side],
				    describe_side(view, overall.whole[side]));
		header_put_export(json_object_get(diff, side_names[side]), view->profile);
	}
	for (enum side side = 0; overall.shares && side < N_SIDES; side++)
		overall.whole[side] = sum_weights(&pairing.sides[side].view, options);
	for (size_t i = 0; i < G_N_ELEMENTS(compared_states); i++)
		append_state(states, (struct comparison){&pairing, options, overall},
			     compared_states[i]);
	pairing_clear(&pairing);
	put_string(diff, "measure", overall.shares ? "share" : "rate");
	json_object_set_new(diff, "states", states);
	return diff;
}
