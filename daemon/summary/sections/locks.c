/* Blocking Primitives: what a thread waited for, from where, and who had it meanwhile. */
#include "daemon/summary/sections/sections.h"

#define ABRIDGED_PATHS 3

/* Every waiter repeats its lock's holders, so even JSON lists only the main ones. */
#define MAX_HOLDER_PATHS 10

struct lock_waits {
	struct tally paths;
	struct tally holders; /* by TID; those that are known */
};

static void lock_waits_free(void *data)
{
	struct lock_waits *waits = data;

	tally_clear(&waits->paths);
	tally_clear(&waits->holders);
	g_free(waits);
}

static void add_sample(GHashTable *by_lock, const struct view *view, const struct sample *sample)
{
	const struct profile_wait *wait = &sample->entry->wait;
	struct lock_waits *waits = g_hash_table_lookup(by_lock, GUINT_TO_POINTER(wait->lock));

	if (!waits) {
		waits = g_new0(struct lock_waits, 1);
		g_hash_table_insert(by_lock, GUINT_TO_POINTER(wait->lock), waits);
	}
	tally_add(&waits->paths, view->path_hashes[sample->leaf], view, sample);
	if (wait->holder_tid)
		tally_add(&waits->holders, wait->holder_tid, view, sample);
}

static json_t *list_waiter_paths(const struct subject *subject, struct tally *paths)
{
	const struct view *view = subject->view;
	uint32_t count = tally_cut(paths, SORT_TIME, NULL, subject->whole);
	json_t *rows = json_array();

	for (uint32_t i = 0; i < (view->abridged ? MIN(count, ABRIDGED_PATHS) : count); i++) {
		const struct tally_row *path = &paths->rows[i];
		json_t *row = json_object();

		json_object_set_new_nocheck(row, "frames",
					    view_list_frames(view, path->heaviest->leaf));
		view_put_times(view, row, &path->times);
		put_percent(row, "percent", times_total(&path->times), times_total(subject->whole));
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *list_holder_paths(const struct subject *subject, uint32_t lock)
{
	const struct view *view = subject->view;
	uint32_t count, limit = view->abridged ? ABRIDGED_PATHS : MAX_HOLDER_PATHS;
	const struct holder_path *paths = holders_find(subject->holders, lock, &count);
	json_t *rows = json_array();

	for (uint32_t i = 0; i < MIN(count, limit); i++) {
		const struct profile_entry *entry = &paths[i].entry;
		json_t *row = json_object();

		put_integer(row, "tid", paths[i].heaviest->tid);
		put_string(row, "name", paths[i].heaviest->name);
		put_flag(row, "several_threads", paths[i].several_threads);
		put_flag(row, "several_states", paths[i].several_states);
		put_string(row, "state", thread_state_name(entry->state));
		json_object_set_new_nocheck(row, "frames",
					    view_list_frames(view, view_sample(view, entry).leaf));
		put_integer(row, "samples", entry->samples);
		put_integer(row, "ns", entry->ns);
		json_object_set_new_nocheck(row, "percent", json_real(paths[i].percent));
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *describe_lock(const struct subject *subject, const struct tally_row *lock,
			     struct lock_waits *waits)
{
	uint32_t n_holders = tally_cut(&waits->holders, SORT_TIME, NULL, subject->whole);
	const struct sample *typical = n_holders ? waits->holders.rows[0].heaviest : lock->heaviest;
	json_t *row = wait_describe_lock(subject->view, &typical->entry->wait);

	put_flag(row, "holder_varies",
		 n_holders && times_total(&waits->holders.rows[0].times) * 2 <=
				      times_total(&lock->times));
	json_object_set_new_nocheck(row, "paths", list_waiter_paths(subject, &waits->paths));
	json_object_set_new_nocheck(row, "holders", list_holder_paths(subject, lock->key));
	return row;
}

json_t *section_build_locks(struct subject *subject, const struct cutoff *cutoff,
			    uint32_t *n_omitted)
{
	const struct view *view = subject->view;
	g_autoptr(GHashTable) by_lock = g_hash_table_new_full(NULL, NULL, NULL, lock_waits_free);
	g_auto(tally_t) locks = {0};
	json_t *rows = json_array();
	uint64_t listed = 0;

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];
		uint32_t lock = sample->entry->wait.lock;

		if (lock == NO_LOCK)
			continue;
		tally_add(&locks, lock, view, sample)->name = view_lock(view, lock)->name ?: "";
		add_sample(by_lock, view, sample);
	}

	uint32_t n_listed = tally_cut(&locks, subject->options->sort, cutoff, subject->whole);

	for (uint32_t i = 0; i < n_listed; i++) {
		const struct tally_row *lock = &locks.rows[i];
		json_t *row = describe_lock(subject, lock,
					    g_hash_table_lookup(by_lock, (void *)lock->key));

		subject_put_row(subject, row, lock, &listed);
		json_array_append_new(rows, row);
	}
	*n_omitted = locks.n_rows - n_listed;
	return rows;
}
