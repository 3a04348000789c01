/*
 * Most threads of a host sleep from one sweep to the next, and a sweep meets them with cold caches.
 * A memo is three misses away. So a thread that stays put is parked in a table, where its
 * neighbours by PID share its lines, and a sweep that finds it there looks no further.
 */
#pragma once

#include "bpf/maps.h"

#define N_BERTHS 16384

/* Every sweep renews a berth, so after this long its thread has ended. */
#define BERTH_ABANDONED_NS (10 * 1000000000ULL)

struct berth berths[N_BERTHS];

static __always_inline __u32 task_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline struct berth *berth_of(struct task_struct *task)
{
	return &berths[(__u32)task->pid % N_BERTHS];
}

/* NULL unless the thread was parked with that count of @switches. */
static __always_inline struct berth *berth_if_parked_at(struct task_struct *task, __u32 switches)
{
	struct berth *berth = berth_of(task);
	bool is_its_own = berth->swept_ns && berth->start_ns == task->start_time;

	return is_its_own && berth->switches == switches ? berth : NULL;
}

/* Where the thread's newest sweeps are counted instead of in @memo; or NULL. */
static __always_inline struct berth *berth_find(struct task_struct *task,
						const struct thread_memo *memo)
{
	return memo->is_parked ? berth_if_parked_at(task, memo->switches) : NULL;
}

/* Where the thread is parked, unless it has been switched since; or NULL. */
static __always_inline struct berth *berth_if_unmoved(struct task_struct *task)
{
	return berth_if_parked_at(task, task_switches(task));
}

/* Counts this sweep for a blocked thread. False unless it is parked. */
static __always_inline bool berth_visit(struct task_struct *task)
{
	struct berth *berth = berth_if_unmoved(task);

	if (!berth)
		return false;
	berth->swept_ns = settings.sweep_began_ns;
	berth->sweeps++;
	return true;
}

/* Does nothing if another thread has that berth. */
static __always_inline void berth_take(struct task_struct *task, struct thread_memo *memo)
{
	struct berth *berth = berth_of(task);

	if (berth->swept_ns && memo->swept_ns < berth->swept_ns + BERTH_ABANDONED_NS)
		return;
	*berth = (struct berth){task->start_time, memo->swept_ns, memo->switches, memo->sweeps};
	memo->is_parked = true;
}

static __always_inline void berth_leave(struct task_struct *task, struct thread_memo *memo)
{
	struct berth *berth = berth_find(task, memo);

	memo->is_parked = false;
	if (!berth)
		return;
	memo->swept_ns = berth->swept_ns;
	memo->sweeps = berth->sweeps;
	berth->swept_ns = 0;
}

/* A thread that calls exec takes its leader's PID and start time, but must not take its berth. */
static __always_inline void berth_follow_exec(struct task_struct *task, struct thread_memo *memo)
{
	struct berth *berth = berth_of(task);

	if (memo)
		berth_leave(task, memo);
	if (berth->start_ns == task->start_time)
		berth->swept_ns = 0;
}
