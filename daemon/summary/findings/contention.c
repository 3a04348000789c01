/* contention: a lock that threads are stuck on now, or that took a fair share of their time. */
#include "daemon/summary/findings/phrases.h"

#include <string.h>

#define LONG_WAIT_NS NS_PER_S
#define CRITICAL_WAIT_NS (10 * NS_PER_S)
#define MIN_TOTAL_NS (200 * NS_PER_MS)
#define MIN_PERCENT 10.0
#define MAX_QUEUES_SHOWN 3

/* Marks a key that is the function that asked for a lock, where the lock is not known. */
#define BY_CALLER (UINT64_C(1) << 32)

/* A file names no locks, but its stacks show who called for one. */
static uint64_t caller_key(const struct view *view, const struct profile_entry *entry)
{
	static const char *const calls[] = {"pthread_mutex_lock", "pthread_mutex_timedlock",
					    "pthread_mutex_clocklock", "pthread_rwlock_", NULL};
	uint32_t caller = STACK_EMPTY;

	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = view->calls[at].caller) {
		const char *name = strstr(view_function_at(view, at)->name, "pthread_");

		if (name && has_any_prefix(name, calls))
			caller = view->calls[at].caller;
	}
	return caller ? BY_CALLER | view->calls[caller].function : 0;
}

static uint64_t lock_key(const struct view *view, const struct profile_entry *entry)
{
	const struct profile_wait *wait = &entry->wait;

	if (!entry_is_asleep(entry) || (wait->flags & WAIT_STOPPED))
		return 0;
	if (view_lock(view, wait->lock)->kind == LOCK_GIL)
		return 0; /* It has a finding of its own. */
	if (wait->lock == NO_LOCK)
		return view_process_of(view, entry->thread)->pid ? 0 : caller_key(view, entry);
	return wait_is_contended(view, wait) ? wait->lock : 0;
}

/* The idle threads of a large pool dilute the share, so the waits are also set against the work. */
static bool took_much_time(const struct inquiry *inquiry, const struct suspect *lock)
{
	uint64_t waited = times_total(&lock->times);

	return inquiry_is_enough(inquiry, waited, MIN_TOTAL_NS) &&
	       (suspect_percent(lock) >= MIN_PERCENT ||
		(waited * 2 >= lock->longest_life &&
		 waited * 4 >= times_running(&lock->thread_times)));
}

static const char *say_activity(struct inquiry *inquiry, const struct profile_entry *entry)
{
	return say(inquiry, "%s in %s", thread_state_name(entry->state), say_call(inquiry, entry));
}

static const char *say_past_holder(struct inquiry *inquiry, const struct holder_path *path)
{
	return say(inquiry, "thread %u (%s)%s", path->heaviest->tid,
		   say_name(inquiry, path->heaviest->name),
		   path->several_threads ? " and others" : "");
}

/* The holder as it is now, if @waiter is a presence; else as it mostly was. */
static const char *say_holder(struct inquiry *inquiry, const struct profile_entry *waiter, bool now)
{
	uint32_t tid = waiter->wait.holder_tid, count;
	const struct profile_entry *holder =
		now ? roster_find_present(&inquiry->view->roster, tid) : NULL;
	const struct holder_path *path = holders_find(inquiry->holders, waiter->wait.lock, &count);

	if (holder && view_function_at(inquiry->view, holder->stack)->kind != FUNCTION_MARKER)
		return say(inquiry, "It is held by %s, %s", say_thread(inquiry, holder->thread),
			   say_activity(inquiry, holder));
	if (path && (!now || path->heaviest->tid == tid))
		return say(inquiry, "It was held by %s, %.0f%% of the time %s",
			   say_past_holder(inquiry, path), path->percent,
			   path->several_states
				   ? say(inquiry, "in %s", say_call(inquiry, &path->entry))
				   : say_activity(inquiry, &path->entry));
	if (!tid)
		return "Its holder is unknown";
	return say(inquiry, "It %s held by thread %u%s", now ? "is" : "was", tid,
		   waiter->wait.flags & WAIT_HOLDER_GONE ? ", which is gone" : "");
}

/* Titles differ in their ports and serial numbers. */
static uint64_t queue_key(const struct view *view, const struct profile_entry *waiter)
{
	uint64_t key = view->path_hashes[view_sample(view, waiter).leaf];

	for (const char *at = waiter->title; at && *at; at++) {
		if (!g_ascii_isdigit(*at))
			key = hash_mix(key + (unsigned char)*at);
	}
	return key;
}

static const char *say_queue(struct inquiry *inquiry, const struct suspect *lock,
			     const struct profile_entry *first, uint32_t n_others)
{
	const struct profile_process *process = view_process_of(inquiry->view, first->thread);
	const char *others = n_others ? say(inquiry, " and %u more, up to", n_others) : ",";

	if (!lock->several_processes)
		return say(inquiry, "%s%s %s", say_thread(inquiry, first->thread), others,
			   say_waited(inquiry, first));
	return say(inquiry, "PID %u%s %s: %s", process->pid, others, say_waited(inquiry, first),
		   say_name(inquiry, first->title ?: process->comm));
}

/* The waiters by stack and title, the longest wait first. */
static void show_queues(struct inquiry *inquiry, json_t *finding, const struct suspect *lock)
{
	const struct profile_entry *firsts[MAX_QUEUES_SHOWN];
	uint64_t keys[MAX_QUEUES_SHOWN];
	uint32_t sizes[MAX_QUEUES_SHOWN] = {0}, n_queues = 0;

	for (guint i = 0; i < lock->now->len; i++) {
		uint64_t key = queue_key(inquiry->view, lock->now->pdata[i]);
		uint32_t queue = 0;

		while (queue < n_queues && keys[queue] != key)
			queue++;
		if (queue == MAX_QUEUES_SHOWN)
			continue;
		if (sizes[queue]++ == 0) {
			firsts[n_queues] = lock->now->pdata[i];
			keys[n_queues++] = key;
		}
	}
	for (uint32_t i = 0; i < n_queues; i++)
		finding_add_evidence(inquiry, finding,
				     say_queue(inquiry, lock, firsts[i], sizes[i] - 1),
				     view_thread(inquiry->view, firsts[i]->thread)->tid, firsts[i]);
}

static const char *say_waiters(struct inquiry *inquiry, const struct suspect *lock)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < lock->now->len; i++) {
		const struct profile_entry *waiter = lock->now->pdata[i];

		g_hash_table_add(processes, (void *)view_process_of(inquiry->view, waiter->thread));
	}
	if (lock->now->len > 1 && g_hash_table_size(processes) == lock->now->len)
		return say(inquiry, "%u processes wait", lock->now->len);
	return say_count(inquiry, lock->now->len, "thread waits", "threads wait");
}

static void report_ongoing(struct inquiry *inquiry, const struct suspect *lock,
			   const struct profile_entry *longest)
{
	const char *share =
		inquiry->audience == FINDINGS_FOR_REPORT && suspect_percent(lock) >= 1
			? say(inquiry, "; waiting took %.0f%% of its waiters' time in the period",
			      suspect_percent(lock))
			: "";
	const char *text =
		say(inquiry, "%s for %s in %s, %sfor %s so far. %s%s.", say_waiters(inquiry, lock),
		    say_lock(inquiry, longest->wait.lock), say_place(inquiry, longest),
		    lock->now->len > 1 ? "the longest " : "", say_waited(inquiry, longest),
		    say_holder(inquiry, longest, true), share);
	enum severity severity = longest->ns >= CRITICAL_WAIT_NS && lock->now->len > 1
					 ? SEVERITY_CRITICAL
					 : SEVERITY_WARNING;
	/* A lock that processes share may be held by one that does not wait. */
	bool wide = lock->several_processes || !view_lock(inquiry->view, longest->wait.lock)->pid;

	show_queues(
		inquiry,
		finding_add(inquiry, severity, longest->thread, text,
			    say_stacks_command(inquiry, longest->thread, wide, "--section locks")),
		lock);
}

static void report_share(struct inquiry *inquiry, const struct suspect *lock)
{
	const struct profile_entry *typical = lock->heaviest;
	bool by_caller = lock->key & BY_CALLER;
	const char *place =
		by_caller ? say_name(inquiry, inquiry->view->functions[(uint32_t)lock->key].name)
			  : say_place(inquiry, typical);
	const char *text =
		say(inquiry, "%s spent %.0f%% of %s time (%s) waiting for %s in %s%s. %s.",
		    say_threads(inquiry, lock), suspect_percent(lock),
		    lock->n_threads == 1 ? "its" : "their",
		    say_weight(inquiry, times_total(&lock->times)),
		    say_lock(inquiry, typical->wait.lock), place,
		    lock->now->len ? say(inquiry, "; %s now", say_waiters(inquiry, lock)) : "",
		    say_holder(inquiry, typical, false));
	json_t *finding =
		finding_add(inquiry, SEVERITY_WARNING, typical->thread, text,
			    say_report_command(inquiry, typical->thread, lock->several_processes,
					       by_caller ? "--state blocked --section paths"
							 : "--section locks"));
	uint32_t count;
	const struct holder_path *path = holders_find(inquiry->holders, typical->wait.lock, &count);

	if (path)
		finding_add_evidence(inquiry, finding,
				     say(inquiry, "held by %s", say_past_holder(inquiry, path)),
				     path->heaviest->tid, &path->entry);
}

void find_contention(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) locks = suspects_gather(inquiry->view, lock_key);

	for (guint i = 0; i < locks->len; i++) {
		const struct suspect *lock = locks->pdata[i];
		const struct profile_entry *longest = suspect_waiting_for(lock, LONG_WAIT_NS);

		if (longest && g_hash_table_add(inquiry->explained_locks, (void *)lock->key))
			report_ongoing(inquiry, lock, longest);
	}
	for (guint i = 0; i < locks->len; i++) {
		const struct suspect *lock = locks->pdata[i];

		if (took_much_time(inquiry, lock) &&
		    !g_hash_table_contains(inquiry->explained_locks, (void *)lock->key))
			report_share(inquiry, lock);
	}
}
