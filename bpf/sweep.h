/*
 * The thread sweep: two task iterators that find where threads are while they do not run.
 *
 * Pass one never sleeps. It reports the threads that have moved and names their processes to the
 * sweeper, which runs pass two on each of those to copy stacks. Both return SWEEP_RETRY when a ring
 * is full: read() then fails with EAGAIN, and the next read() meets the same thread.
 */
#pragma once

#include "bpf/filter.h"
#include "bpf/python_name.h"
#include "bpf/snapshot.h"
#include "bpf/wait.h"

#define SWEEP_NEXT 0
#define SWEEP_RETRY 1

/*
 * A thread is restless if it has slept this often since the last sweep, and ran only just now.
 * Being preempted counts for more. A lightly loaded loop stays below that, so its stalls are dated
 * well.
 */
#define RESTLESS_SLEEPS 15
#define SLEEPS_PER_PREEMPTION 5
#define RESTLESS_OFF_CPU_NS 25000000

/* It is spared after so many sweeps have found it so. Each that finds it calm takes two away. */
#define RESTLESSNESS_SPARED 24
#define RESTLESSNESS_MAX 32
#define RESTLESSNESS_CALM_STEP 2

/*
 * A thread that switches less often than this is taken to be ticking over on a timer. It is lively
 * once it is a few switches ahead of that pace.
 */
#define LIVELY_SWITCH_NS 330000000ULL
#define LIVELY_LEAD_NS (3 * LIVELY_SWITCH_NS)
#define LIVELY_MAX_LEAD_NS (6 * LIVELY_SWITCH_NS)

/* By the TID of the sweeping thread: one stuck in a copy will write to its own area on waking. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 128);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(struct scratch));
		});
} sweeper_scratch SEC(".maps");

static __always_inline struct scratch *sweeper_find_scratch(void)
{
	__u32 tid = task_tid(bpf_get_current_task_btf()), first = 0;
	void *area = bpf_map_lookup_elem(&sweeper_scratch, &tid);

	return area ? bpf_map_lookup_elem(area, &first) : NULL;
}

/* Whether a copy would queue behind a writer, and make the target's own threads queue too. */
static __always_inline bool memory_is_contended(struct task_struct *task)
{
	return bpf_core_field_exists(task->mm->mmap_lock.count) &&
	       (task_mm(task)->mmap_lock.count.counter & RWSEM_WRITER_OR_WAITERS);
}

/* Returns the thread's wait, or NULL. */
static __always_inline struct wait_context *record_add_sleeper(struct scratch *scratch,
							       struct task_struct *task,
							       struct thread_memo *memo,
							       struct task_struct *remote)
{
	struct thread_status *status = (struct thread_status *)scratch->bytes;
	bool is_blocked = status->state == SCHED_STATE_BLOCKED;

	record_add_kernel_stack(scratch, task);
	if (!task_has_user_stack(task)) {
		status->header.flags |= RECORD_KERNEL_ONLY;
		return NULL;
	}
	if (!remote || memory_is_contended(task)) {
		status->header.flags |= RECORD_UNAVAILABLE;
		return is_blocked ? record_add_wait(scratch, task, NULL) : NULL;
	}

	struct wait_context *wait = is_blocked ? record_add_wait(scratch, task, remote) : NULL;

	memo->observed_as_python = record_add_python(scratch, task, memo, remote);
	if (wait && (status->header.flags & RECORD_PYTHON))
		wait_recognise_gil(wait, &scratch->python, remote);
	record_add_user_stack(scratch, task, memo, remote, SNAPSHOT_MAX_BYTES);
	return wait;
}

/* Sends the stack of a thread off the CPU: with @remote the whole, else just the kernel's part. */
static __always_inline int thread_observe(struct task_struct *task, struct thread_memo *memo,
					  struct task_struct *remote)
{
	struct scratch *scratch = sweeper_find_scratch();
	struct wait_context *wait = NULL;
	__u64 title_hash = memo->title_hash, name_hash = memo->name_hash;

	if (!scratch)
		return SWEEP_NEXT;

	struct thread_status *status = record_begin(scratch, RECORD_OBSERVATION, task, memo);

	if (status->state != SCHED_STATE_RUNNING) {
		wait = record_add_sleeper(scratch, task, memo, remote);
		if (task_switches(task) != status->switches ||
		    task_state(task) == SCHED_STATE_RUNNING) {
			status->header.flags |= RECORD_RACED;
			scratch->size = sizeof(*status);
		}
	}
	memo->owner_addr = wait ? wait->owner_addr : 0;
	memo->owner = wait ? wait->owner : 0;
	memo->gil_tid_offset = wait ? wait->gil_tid_offset : 0;

	bool unavailable = status->header.flags & RECORD_UNAVAILABLE;

	if (unavailable && memo->stack_need == STACK_OVERDUE)
		return SWEEP_NEXT;
	if (remote && task_has_image(task) && !memory_is_contended(task))
		title_hash = record_add_title(scratch, task, remote, title_hash);
	if (remote && (status->header.flags & RECORD_PYTHON)) {
		name_hash = record_add_thread_name(scratch, name_hash, remote);
		memo->named_thread_addr = scratch->python.thread_addr;
	}
	if (!record_send(&observations, scratch, false)) {
		memo->stack_need = STACK_NEEDED;
		return SWEEP_RETRY;
	}
	memo_update(memo, status);
	memo->title_hash = title_hash;
	memo->name_hash = name_hash;
	if (unavailable)
		memo->stack_need = STACK_OVERDUE;
	else if (memo->gil_tid_offset)
		memo->stack_need = STACK_NEEDED; /* its holder changes all the time */
	else
		memo->stack_need = memo->owner_addr ? STACK_IF_OWNER_CHANGED : STACK_NOT_NEEDED;
	if (memo->owner)
		contended_note(&memo->process, memo->owner_addr, memo->gil_tid_offset);
	return SWEEP_NEXT;
}

/* The daemon's, or one of its workers'. */
static __always_inline bool thread_is_own(const struct thread_memo *memo)
{
	return memo->process.pid == settings.own_pid ||
	       memo->surroundings.parent_pid == settings.own_pid;
}

static __always_inline void memo_note_move(struct thread_memo *memo,
					   const struct thread_status *status)
{
	__u64 now_ns = status->header.time_ns;
	__u64 paced_ns = memo->paced_ns + (status->switches - memo->switches) * LIVELY_SWITCH_NS;

	if (!memo->reported || paced_ns < now_ns)
		paced_ns = now_ns;
	if (paced_ns > now_ns + LIVELY_MAX_LEAD_NS)
		paced_ns = now_ns + LIVELY_MAX_LEAD_NS;
	memo->paced_ns = paced_ns;
	memo->is_lively = !memo->reported || paced_ns >= now_ns + LIVELY_LEAD_NS;
}

/* Sends the thread's status if the daemon's is out of date. False if the ring is full. */
static __always_inline bool thread_report(struct task_struct *task, struct thread_memo *memo)
{
	enum sched_state state = task_state(task);
	bool moved =
		!memo->reported || state != memo->state || task_switches(task) != memo->switches;
	struct thread_status status;

	if (!moved && state == SCHED_STATE_BLOCKED && settings.sweep_reach != SWEEP_ALL) {
		memo->swept_ns = bpf_ktime_get_ns();
		memo->sweeps++;
		memo->is_lively = false;
		return true;
	}
	/* The upper half of the ring is kept for events that cannot be tried again. */
	if (ring_is_past(&events, 2))
		return false;
	status_read(&status, RECORD_SWEPT, task, memo);
	if (!ring_send(&events, &status, sizeof(status), false))
		return false;
	/*
	 * A running thread that also sleeps gets its turn in pass two, or short sleeps would be
	 * missed more often than they are met. One seen for the first time gets it for its title.
	 */
	if (state != SCHED_STATE_RUNNING ? moved : !memo->reported || status.sleeps != memo->sleeps)
		memo->stack_need = STACK_NEEDED;
	else if (moved && memo->stack_need == STACK_IF_OWNER_CHANGED)
		memo->stack_need = STACK_NOT_NEEDED;
	/* It may have fallen asleep before its process was known to run CPython. */
	if (!moved && state != SCHED_STATE_RUNNING && !memo->observed_as_python &&
	    memo->stack_need != STACK_OVERDUE && python_find(&status.process))
		memo->stack_need = STACK_NEEDED;
	/* Another thread can rename one that sleeps. */
	if (!moved && state == SCHED_STATE_BLOCKED && memo->name_hash &&
	    memo->stack_need == STACK_NOT_NEEDED)
		memo->stack_need = STACK_IF_RENAMED;
	if (moved)
		memo_note_move(memo, &status);
	memo_update(memo, &status);
	memo->sweeps++;
	return true;
}

/*
 * Whether this sweep passes over the thread. Its last report then stands for this moment too, so
 * that one must have met it restless as well, or its long waits would be overstated. A short
 * burst is never spared, or the wait with which it opens would stand for all of it.
 */
static __always_inline bool thread_is_spared(struct task_struct *task, struct thread_memo *memo)
{
	__u32 unrest = task->nvcsw + SLEEPS_PER_PREEMPTION * task->nivcsw;
	bool was_restless = memo->is_restless;

	memo->is_restless = unrest - memo->visited_unrest >= RESTLESS_SLEEPS &&
			    (task_state(task) == SCHED_STATE_RUNNING ||
			     task_off_cpu_ns(task) < RESTLESS_OFF_CPU_NS);
	memo->visited_unrest = unrest;
	if (memo->is_restless)
		memo->restlessness += memo->restlessness < RESTLESSNESS_MAX;
	else if (memo->restlessness >= RESTLESSNESS_CALM_STEP)
		memo->restlessness -= RESTLESSNESS_CALM_STEP;
	if (settings.sweep_reach != SWEEP_CALM || !memo->reported)
		return false;
	return thread_is_own(memo) ||
	       (was_restless && memo->is_restless && memo->restlessness >= RESTLESSNESS_SPARED);
}

SEC("iter/task")
int sweep_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->exit_state)
		return SWEEP_NEXT;
	if (settings.sweep_reach != SWEEP_ALL && task_state(task) == SCHED_STATE_BLOCKED &&
	    !task_is_excluded(task) && berth_visit(task))
		return SWEEP_NEXT;

	struct thread_memo *memo = memo_ensure(task);

	if (!memo)
		return SWEEP_NEXT;
	berth_leave(task, memo);
	if (!task_admit(task, memo))
		return SWEEP_NEXT;
	/* A thread that sleeps for good would otherwise keep its command line, or never get one. */
	if (memo->with_title != !!settings.record_titles) {
		memo->with_title = !memo->with_title;
		memo->title_hash = 0;
		memo->reported = false;
	}
	if (thread_is_spared(task, memo))
		return SWEEP_NEXT;
	if (!thread_report(task, memo))
		return SWEEP_RETRY;
	if (memo->stack_need == STACK_NOT_NEEDED && memo->state == SCHED_STATE_BLOCKED &&
	    memo->restlessness < RESTLESSNESS_CALM_STEP)
		berth_take(task, memo);
	if (memo->stack_need == STACK_NOT_NEEDED || task == bpf_get_current_task_btf() ||
	    !process_period_ns(memo->process.pid))
		return SWEEP_NEXT;

	struct sweep_target target = {memo->process.pid, task_view(task)->real_cred->uid.val,
				      memo->is_lively && !thread_is_own(memo)};

	if (!task_has_user_stack(task) || bpf_map_lookup_elem(&hung, &target.pid))
		return thread_observe(task, memo, NULL);
	bpf_seq_write(context->meta->seq, &target, sizeof(target));
	return SWEEP_NEXT;
}

SEC("iter.s/task")
int sweep_stacks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->exit_state || berth_if_unmoved(task))
		return SWEEP_NEXT;

	struct thread_memo *memo = memo_find(task);

	if (!memo || memo->stack_need == STACK_NOT_NEEDED || memo->excluded ||
	    task_is_excluded(task))
		return SWEEP_NEXT;
	if (settings.copies_paused || ring_is_past(&observations, 2))
		return SWEEP_RETRY;
	if (memo->stack_need == STACK_IF_OWNER_CHANGED &&
	    (memory_is_contended(task) || owner_read(memo->owner_addr, task) == memo->owner)) {
		if (memo->owner)
			contended_note(&memo->process, memo->owner_addr, 0);
		return SWEEP_NEXT;
	}
	if (memo->stack_need == STACK_IF_RENAMED) {
		struct scratch *scratch = sweeper_find_scratch();

		memo->stack_need = STACK_NOT_NEEDED;
		if (!scratch || memory_is_contended(task) ||
		    !thread_was_renamed(scratch, memo, task))
			return SWEEP_NEXT;
	}
	return thread_observe(task, memo, task);
}
