/* The maps and globals of all the programs. The daemon sizes those that depend on the machine. */
#pragma once

#include "bpf/pid.h"
#include "bpf/shared.h"

/* In C, the compiler may test one copy of the value and use another, which Linux 6.1 rejects. */
#define LIMIT(value, most) asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(most))

/* Random, so that nobody can craft code that takes the place of another process's. */
const volatile __u64 hash_key;

struct settings settings;
__u64 losses[N_BPF_LOSSES];

struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
};

/* Three rings, so that a flood of one kind costs the others nothing. */
struct ring events SEC(".maps");
struct ring samples SEC(".maps");
struct ring observations SEC(".maps");

enum stack_need {
	STACK_NOT_NEEDED,
	STACK_NEEDED,
	STACK_OVERDUE,		/* needed still, and already reported as unavailable */
	STACK_IF_OWNER_CHANGED, /* a lock passes from holder to holder while its waiter sleeps */
	STACK_IF_RENAMED,
};

/*
 * What seldom changes about a thread, and lies several misses of the cache away. The witnesses are
 * the pointers that led to it; status.h says when it is read again.
 */
struct surroundings {
	__u64 read_ns; /* 0: not valid */
	__u64 witnesses;
	__u64 cgroup_id;
	__u64 pid_ns;
	__u64 program_id; /* 0, like the flags below, until it has been looked for */
	__u32 epoch;
	__u32 pid;
	__u32 tid;
	__u32 inner_tid;
	__u32 parent_pid;
	__u32 mount_ns;
	bool lacks_python;
	bool lacks_pointers;
};

/* What was last reported of a thread. While that stays true, its interval grows by itself. */
struct thread_memo {
	struct process_key process;
	__u64 swept_ns;
	__u64 paced_ns; /* how far its switches would have lasted a thread that ticks over */
	__u64 title_hash;
	__u64 owner_addr;
	__u64 python_thread_addr;
	__u64 name_hash; /* of its name in Python */
	__u64 name_read_ns;
	__u64 named_thread_addr; /* its PyThreadState, as of its last observation */
	__u32 owner;
	__u32 tid;
	__u32 switches;
	__u32 visited_unrest; /* at the last sweep, even one that did not report it */
	__u32 sleeps;
	__u32 sweeps;
	__u32 lost;
	__u32 code_pages; /* of its process, at its last stack */
	__u8 state;
	__u8 stack_need;
	__u8 gil_tid_offset; /* while it waits for a GIL */
	bool reported;
	bool excluded;	 /* and the daemon no longer follows it */
	bool with_title; /* settings.record_titles, as of its last sweep */
	bool observed_as_python;
	bool is_parked;
	bool is_lively;
	bool is_restless;
	__u8 restlessness; /* rises with each sweep that finds it restless, and falls with the
			      others */
	struct surroundings surroundings;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_memo);
} memos SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32);
	__type(value, struct leased_rate);
} leased_rates SEC(".maps");

/* Processes found to keep frame pointers throughout. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct process_key);
	__type(value, __u8);
} walkable SEC(".maps");

/* PIDs in whose memory a copy is stuck. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 128);
	__type(key, __u32);
	__type(value, __u8);
} hung SEC(".maps");

/* Cgroups whose path the daemon has been sent. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, KNOWN_CGROUPS_MAX);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, __u8);
} known_cgroups SEC(".maps");

/* Nanoseconds, by enum bpf_cost. The kernel's own statistics are off on most hosts. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, N_BPF_COSTS);
	__type(key, __u32);
	__type(value, __u64);
} costs SEC(".maps");

static __always_inline void cost_count(__u32 kind, __u64 began_ns)
{
	__u64 *total_ns = bpf_map_lookup_elem(&costs, &kind);

	if (total_ns)
		__sync_fetch_and_add(total_ns, bpf_ktime_get_ns() - began_ns);
}

static __always_inline void loss_count(enum bpf_loss kind)
{
	__sync_fetch_and_add(&losses[kind], 1);
}

static __always_inline bool ring_is_past(void *ring, __u64 quarters)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) * 4 >
	       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) * quarters;
}

/* Whether to wake the daemon for news of code: one that dozes would be slow to open its file. */
static __always_inline bool daemon_rouse(void)
{
	if (!settings.is_dozing)
		return false;
	settings.is_dozing = false;
	return true;
}

/* The daemon reads on a timer: waking it for each record would cost more than the record. */
static __always_inline bool ring_send(void *ring, void *record, __u64 size, bool urgent)
{
	__u64 wake = urgent || ring_is_past(ring, 1) ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;

	return bpf_ringbuf_output(ring, record, size, wake) == 0;
}

/* The sampling period of process @pid, or 0 if nobody wants it sampled. */
static __always_inline __u32 process_period_ns(__u32 pid)
{
	struct leased_rate *rate =
		settings.leases ? bpf_map_lookup_elem(&leased_rates, &pid) : NULL;
	__u32 base = settings.base_period_ns;

	return rate && (!base || rate->period_ns < base) ? rate->period_ns : base;
}
