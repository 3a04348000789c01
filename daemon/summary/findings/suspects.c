#include "daemon/summary/findings/suspects.h"

struct gathering {
	const struct view *view;
	const struct profile_process *processes;
	const struct profile_thread *threads;
	GPtrArray *suspects;
	GHashTable *by_key;
	GHashTable *counted;	/* pairs of a suspect and a thread, hashed */
	struct suspect *latest; /* entries tend to come in runs of one heap */
};

static void suspect_free(void *suspect)
{
	g_ptr_array_unref(((struct suspect *)suspect)->now);
	g_free(suspect);
}

static struct suspect *find_suspect(struct gathering *gathering, uint64_t key,
				    const struct profile_entry *entry)
{
	uint32_t pid = gathering->processes[gathering->threads[entry->thread].process].pid;
	struct suspect *suspect = gathering->latest;

	if (!suspect || suspect->key != key)
		suspect = g_hash_table_lookup(gathering->by_key, (void *)key);
	if (!suspect) {
		suspect = g_new(struct suspect, 1);
		*suspect = (struct suspect){key, .heaviest = entry, .now = g_ptr_array_new(),
					    .first_pid = pid, .latest_thread = UINT32_MAX};
		g_hash_table_insert(gathering->by_key, (void *)key, suspect);
		g_ptr_array_add(gathering->suspects, suspect);
	}
	suspect->several_processes |= pid != suspect->first_pid;
	gathering->latest = suspect;
	return suspect;
}

/* Whether @thread is new to @suspect. A profile's first threads, often all, need no table. */
static bool note_thread(struct gathering *gathering, struct suspect *suspect, uint32_t thread)
{
	uint64_t before = suspect->first_threads;

	if (thread >= 64)
		return g_hash_table_add(gathering->counted,
					(void *)(hash_mix((uintptr_t)suspect) + thread));
	suspect->first_threads |= UINT64_C(1) << thread;
	return suspect->first_threads != before;
}

static void add_entry(struct gathering *gathering, uint64_t key, const struct profile_entry *entry)
{
	const struct view *view = gathering->view;
	const struct roster_thread *thread = &view->roster.threads[entry->thread];
	struct suspect *suspect = find_suspect(gathering, key, entry);

	view_add_times(view, &suspect->times, entry);
	if (view_weight(view, entry) > suspect->heaviest_weight) {
		suspect->heaviest = entry;
		suspect->heaviest_weight = view_weight(view, entry);
	}
	if (entry->thread == suspect->latest_thread)
		return;
	suspect->latest_thread = entry->thread;
	if (!note_thread(gathering, suspect, entry->thread))
		return;
	suspect->n_threads++;
	times_add(&suspect->thread_times, &thread->times);
	suspect->lives += thread->life;
	suspect->longest_life = MAX(suspect->longest_life, thread->life);
}

static int compare_waits(const void *left, const void *right)
{
	return compare_descending((*(const struct profile_entry *const *)left)->ns,
				  (*(const struct profile_entry *const *)right)->ns);
}

static int compare_suspects(const void *left, const void *right)
{
	return compare_descending(times_total(&(*(const struct suspect *const *)left)->times),
				  times_total(&(*(const struct suspect *const *)right)->times));
}

GPtrArray *suspects_gather(const struct view *view, suspect_key *key)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
	GPtrArray *suspects = g_ptr_array_new_with_free_func(suspect_free);
	struct gathering gathering = {view,
				      profile_processes(view->profile, NULL),
				      profile_threads(view->profile, NULL),
				      suspects,
				      by_key,
				      counted};
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(view->profile, &n_entries);

	for (uint32_t i = 0; i < n_entries; i++) {
		uint64_t heap = key(view, &entries[i]);

		if (heap)
			add_entry(&gathering, heap, &entries[i]);
	}
	for (uint32_t i = 0; i < view->roster.n_present; i++) {
		struct profile_entry *present = &view->roster.present[i];
		uint64_t heap = key(view, present);

		if (heap)
			g_ptr_array_add(find_suspect(&gathering, heap, present)->now, present);
	}
	for (guint i = 0; i < suspects->len; i++)
		g_ptr_array_sort(((struct suspect *)suspects->pdata[i])->now, compare_waits);
	g_ptr_array_sort(suspects, compare_suspects);
	return suspects;
}

const struct profile_entry *suspect_waiting_for(const struct suspect *suspect, uint64_t ns)
{
	const struct profile_entry *longest = suspect->now->len ? suspect->now->pdata[0] : NULL;

	if (longest && (longest->wait.flags & WAIT_AT_LEAST))
		ns = MIN(ns, WAIT_SETTLED_NS);
	return longest && longest->ns >= ns ? longest : NULL;
}
