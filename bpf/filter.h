/*
 * Which tasks are left out. Every program asks before it reads anything of a task.
 *
 * The rules are matched here, against the task's cgroup and user of this instant. A list of cgroup
 * IDs kept by the daemon would learn of a new unit only after it had begun to run.
 */
#pragma once

#include "bpf/filter_shared.h"
#include "bpf/status.h"

/* The daemon fills the one that is not in use, and then advances settings.filter_generation. */
struct filter filters[2];
__u64 excluded_samples;
__u64 excluded_running_ns;

/* A cgroup cannot be renamed or moved, and its ID is not used again. */
struct filter_key {
	__u64 cgroup_id;
	__u64 generation;
	__u32 uid;
	__u32 euid;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, struct filter_key);
	__type(value, __u64);
} filter_matches SEC(".maps");

struct name_match {
	struct glob_match glob;
	const struct filter *filter;
};

static long name_match_step(__u32 step, struct name_match *match)
{
	char found = 0;

	bpf_probe_read_kernel(&found, 1, (void *)match->glob.name_at);
	return glob_match_step(&match->glob,
			       match->filter->text[match->glob.glob_at % FILTER_TEXT_BYTES], found);
}

/* Global, like filter_match(), so that the verifier goes through its loop once. */
__noinline int filter_match_name(__u32 generation, __u64 glob_at, __u64 name_addr)
{
	struct name_match match = {{glob_at, name_addr}, &filters[generation & 1]};

	bpf_loop(GLOB_MAX_STEPS, name_match_step, &match, 0);
	return match.glob.matches;
}

/* Tries every term at every level, from the task's cgroup upwards. */
struct filter_walk {
	const struct filter_key *key;
	struct cgroup *cgroup;
	__u64 hits; /* a cgroup's rule is hit by a name that differs, the others by a match */
	__u64 depth;
};

/* systemd puts an underscore before a name that could be taken for one of the kernel's files. */
static __always_inline __u64 unit_name_addr(__u64 name_addr)
{
	char first = 0;

	bpf_probe_read_kernel(&first, 1, (void *)name_addr);
	return name_addr + (first == '_');
}

static long filter_walk_step(__u32 step, struct filter_walk *walk)
{
	const struct filter_key *key = walk->key;
	const struct filter *filter = &filters[key->generation & 1];
	__u64 index = step % filter->n_terms, level = walk->depth - step / filter->n_terms;
	struct cgroup *cgroup = walk->cgroup;
	bool hit;

	LIMIT(index, FILTER_MAX_TERMS - 1);

	const struct filter_term *term = &filter->terms[index];
	__u64 name_addr = (__u64)BPF_CORE_READ(cgroup, kn, name);

	if (term->subject == FILTER_USER)
		hit = term->value == key->uid || term->value == key->euid;
	else if (term->subject == FILTER_UNIT)
		hit = level &&
		      filter_match_name(key->generation, term->value, unit_name_addr(name_addr));
	else if (term->level == level)
		hit = !filter_match_name(key->generation, term->value, name_addr);
	else
		hit = term->level > walk->depth;
	walk->hits |= (__u64)hit << (term->rule & 63);
	if (index + 1 == filter->n_terms)
		walk->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	return 0;
}

/* The rules that match a task in the cgroup at @cgroup_addr. @uids has the effective one on top. */
__noinline __u64 filter_match(__u32 generation, __u64 cgroup_addr, __u64 uids)
{
	const struct filter *filter = &filters[generation & 1];
	struct cgroup *cgroup = (struct cgroup *)cgroup_addr;
	struct filter_key key = {BPF_CORE_READ(cgroup, kn, id), generation, uids, uids >> 32};
	const __u64 *known = bpf_map_lookup_elem(&filter_matches, &key);

	if (known)
		return *known;

	struct filter_walk walk = {&key, cgroup, 0, (__u32)BPF_CORE_READ(cgroup, level)};
	__u32 levels = walk.depth > FILTER_MAX_DEPTH ? 1 : walk.depth + 1;

	bpf_loop(levels * filter->n_terms, filter_walk_step, &walk, 0);
	walk.hits ^= filter->of_cgroups;
	if (walk.depth > FILTER_MAX_DEPTH)
		walk.hits = (walk.hits & ~filter->of_cgroups) | FILTER_TOO_DEEP;
	bpf_map_update_elem(&filter_matches, &key, &walk.hits, BPF_ANY);
	return walk.hits;
}

static __always_inline __u64 task_match_rules(struct task_struct *task, __u32 generation)
{
	const struct cred *cred = task_view(task)->real_cred;

	return filter_match(generation, (__u64)BPF_CORE_READ(task, cgroups, dfl_cgrp),
			    (__u64)cred->euid.val << 32 | cred->uid.val);
}

static __always_inline bool task_is_excluded(struct task_struct *task)
{
	__u32 generation = *(volatile __u32 *)&settings.filter_generation;

	return generation &&
	       filter_excludes(&filters[generation & 1], task_match_rules(task, generation));
}

/* Tells the daemon to stop following a thread. It gets the accounts so far, and no more. */
static __noinline bool exclusion_send(struct task_struct *task, const struct thread_memo *memo,
				      __u32 flags)
{
	struct thread_status *status = bpf_ringbuf_reserve(&events, sizeof(*status), 0);

	if (!status)
		return false;
	__builtin_memset(status, 0, sizeof(*status));
	status->header = (struct record_header){bpf_ktime_get_ns(), RECORD_EXCLUDED, flags};
	if (memo && !memo->excluded) {
		status->process = memo->process;
		status->tid = memo->tid;
		status->state = task_state(task);
		status_read_accounts(status, task, memo);
	}
	status->process.pid = task_pid(task);
	bpf_ringbuf_submit(status, BPF_RB_NO_WAKEUP);
	return true;
}

/* Whether @task may be looked at. Keeps the daemon abreast when that changes. @memo may be NULL. */
static __always_inline bool task_admit(struct task_struct *task, struct thread_memo *memo)
{
	if (task_is_excluded(task)) {
		/* If the ring is full, the next sweep tries again. */
		if (memo && !memo->excluded)
			memo->excluded = !memo->tid || exclusion_send(task, memo, 0);
		return false;
	}
	if (memo && memo->excluded) {
		memo->process = task_process_key(task);
		memo->tid = task_tid(task);
		memo->title_hash = memo->name_hash = 0;
		memo->reported = memo->excluded = false;
		memo->surroundings.read_ns = 0; /* it may have called exec meanwhile */
	}
	return true;
}

SEC("iter/task")
int list_excluded(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct excluded_thread thread = {.generation = settings.filter_generation};

	if (!task || task->exit_state || !thread.generation)
		return 0;
	thread.matched = task_match_rules(task, thread.generation);
	if (!filter_excludes(&filters[thread.generation & 1], thread.matched))
		return 0;
	thread.cgroup_id = task_view(task)->cgroups->dfl_cgrp->kn->id;
	thread.pid = task_pid(task);
	thread.tid = task_tid(task);
	thread.uid = task_view(task)->real_cred->uid.val;
	bpf_core_read(thread.process_comm, COMM_BYTES, &task_view(task)->group_leader->comm);
	bpf_seq_write(context->meta->seq, &thread, sizeof(thread));
	return 0;
}
