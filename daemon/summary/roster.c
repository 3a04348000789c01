#include "daemon/summary/roster.h"

/* Longer than it takes to get from a fork to an exec. */
#define NEGLIGIBLE_IMAGE_NS (5 * NS_PER_MS)

struct image {
	uint64_t id;
	struct times times;
	bool last; /* it is alive or has exited, so no exec ended it */
	bool seen_running;
	bool has_leader;
	uint32_t leader;
};

static void sum_threads(struct roster *roster, const struct profile *profile, bool partial)
{
	const struct profile_info *info = profile_get_info(profile);
	uint64_t least_life = partial && !info->counts_only ? period_covered_ns(profile) : 0;
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	for (uint32_t i = 0; i < n_entries; i++) {
		struct roster_thread *thread = &roster->threads[entries[i].thread];

		thread->times.samples += entries[i].samples;
		thread->times.weights[entries[i].state] +=
			info->counts_only ? entries[i].samples : entries[i].ns;
		thread->seen_running |=
			entries[i].samples && thread_state_is_on_cpu(entries[i].state);
		thread->life = MAX(times_total(&thread->times), least_life);
	}
}

static void read_presences(struct roster *roster, const struct profile *profile)
{
	const struct profile_presence *presences = profile_presences(profile, &roster->n_present);
	const struct profile_process *processes = profile_processes(profile, NULL);
	const struct profile_thread *threads = profile_threads(profile, NULL);

	roster->present = g_new(struct profile_entry, roster->n_present);
	for (uint32_t i = 0; i < roster->n_present; i++) {
		const struct profile_presence *presence = &presences[i];
		const struct profile_thread *thread = &threads[presence->thread];

		roster->present[i] = (struct profile_entry){
			.thread = presence->thread,
			.stack = presence->stack,
			.state = presence->state,
			.title = processes[thread->process].cmdline,
			.ns = presence->waited_ns,
			.wait = presence->wait,
		};
		roster->threads[presence->thread].now = &roster->present[i];
		if (thread->tid)
			g_hash_table_insert(roster->present_by_tid, GUINT_TO_POINTER(thread->tid),
					    &roster->present[i]);
	}
}

static void mark_holders(struct roster *roster, const struct profile *profile)
{
	for (uint32_t i = 0; i < roster->n_present; i++) {
		const struct profile_entry *waiter = &roster->present[i];
		const struct profile_entry *holder =
			roster_find_present(roster, waiter->wait.holder_tid);
		/* A wait for the GIL starts anew every 5 ms. */
		bool lasts = waiter->ns >= WAIT_SETTLED_NS ||
			     profile_locks(profile, NULL)[waiter->wait.lock].kind == LOCK_GIL;

		if (holder && (waiter->wait.flags & WAIT_STUCK) && lasts)
			roster->threads[holder->thread].holds = waiter->wait.lock;
	}
}

#define SAME_START_NS (100 * NS_PER_US)

static guint identity_hash(gconstpointer process)
{
	return ((const struct profile_process *)process)->pid;
}

static gboolean identity_equal(gconstpointer left, gconstpointer right)
{
	const struct profile_process *a = left, *b = right;

	if (a == b || !a->pid || a->pid != b->pid)
		return a == b;
	/* A start is dated anew for each query and window, so it differs by the clocks' reading. */
	return (uint64_t)a->start_unix_ns - (uint64_t)b->start_unix_ns + SAME_START_NS <=
	       2 * SAME_START_NS;
}

/* The IDs of one PID's images rise with each exec. Without them, the longest stands for the PID. */
static bool image_outranks(const struct image *a, const struct image *b)
{
	if (a->last != b->last)
		return a->last;
	if (a->id && b->id)
		return (int64_t)(a->id - b->id) > 0;
	return times_total(&a->times) > times_total(&b->times);
}

static void find_latest_images(struct roster *roster, const struct profile *profile,
			       const struct image *images)
{
	g_autoptr(GHashTable) latest = g_hash_table_new(identity_hash, identity_equal);
	uint32_t n_processes;
	const struct profile_process *processes = profile_processes(profile, &n_processes);

	for (uint32_t i = 0; i < n_processes; i++) {
		const struct image *rival = g_hash_table_lookup(latest, &processes[i]);

		if (!rival || image_outranks(&images[i], rival))
			g_hash_table_insert(latest, (void *)&processes[i], (void *)&images[i]);
	}
	roster->latest_images = g_new(uint32_t, n_processes);
	for (uint32_t i = 0; i < n_processes; i++)
		roster->latest_images[i] =
			(const struct image *)g_hash_table_lookup(latest, &processes[i]) - images;
}

static void follow_execs(struct roster *roster, const struct profile *profile)
{
	uint32_t n_processes, n_threads;
	const struct profile_process *processes = profile_processes(profile, &n_processes);
	const struct profile_thread *threads = profile_threads(profile, &n_threads);
	g_autofree struct image *images = g_new0(struct image, n_processes);

	for (uint32_t i = 0; i < n_threads; i++) {
		const struct profile_process *process = &processes[threads[i].process];
		struct image *image = &images[threads[i].process];

		image->id = process->id;
		times_add(&image->times, &roster->threads[i].times);
		image->seen_running |= roster->threads[i].seen_running;
		image->last |= process->exited || roster->threads[i].now;
		if (threads[i].tid == process->pid) {
			image->has_leader = true;
			image->leader = i;
		}
	}
	find_latest_images(roster, profile, images);
	for (uint32_t i = 0; i < n_threads; i++) {
		const struct image *image = &images[threads[i].process];
		const struct image *latest = &images[roster->latest_images[threads[i].process]];
		bool negligible =
			!image->seen_running && times_total(&image->times) < NEGLIGIBLE_IMAGE_NS;

		roster->threads[i].heir =
			image != latest && negligible && latest->has_leader ? latest->leader : i;
	}
}

void roster_init(struct roster *roster, const struct profile *profile, bool partial)
{
	uint32_t n_threads;

	profile_threads(profile, &n_threads);
	*roster = (struct roster){
		.threads = g_new0(struct roster_thread, n_threads),
		.present_by_tid = g_hash_table_new(NULL, NULL),
	};
	sum_threads(roster, profile, partial);
	read_presences(roster, profile);
	mark_holders(roster, profile);
	follow_execs(roster, profile);
}

void roster_clear(struct roster *roster)
{
	g_free(roster->threads);
	g_free(roster->latest_images);
	g_free(roster->present);
	g_hash_table_unref(roster->present_by_tid);
}

const struct profile_entry *roster_find_present(const struct roster *roster, uint32_t tid)
{
	return g_hash_table_lookup(roster->present_by_tid, GUINT_TO_POINTER(tid));
}
