/*
 * What a sleeping thread waits for, and who holds that.
 *
 * Only the call path can tell a pthread mutex from any other futex, and only the daemon has that.
 * So the word that would be the owner is read whenever the futex's value fits one of glibc's locks,
 * and the daemon decides whether it means anything.
 */
#pragma once

#include "bpf/descriptor.h"
#include "bpf/python_gil.h"
#include "bpf/syscalls_x86_64.h"

#include <linux/futex.h>

/* glibc's struct __pthread_mutex_s and struct __pthread_rwlock_arch_t, and their futex values. */
#define MUTEX_OWNER 8
#define RWLOCK_PHASE_FUTEX 8
#define RWLOCK_WRITER 24
#define RWLOCK_WRITE_LOCKED 3

/* For so long after a thread was seen waiting for a lock, samples check whether they hold it. */
#define CONTENDED_NS (10 * 1000000000ULL)
#define CONTENDED_SLOTS 4

struct contended_locks {
	struct {
		__u64 owner_addr;
		__u64 seen_ns;
		__u32 gil_tid_offset; /* 0 for any other lock */
	} slots[CONTENDED_SLOTS];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, struct process_key);
	__type(value, struct contended_locks);
} contended SEC(".maps");

/* When a lock was last noted, by the low bits of the PID. It spares most samples the map. */
#define CONTENDED_HINTS 64
__u64 contended_hints_ns[CONTENDED_HINTS];

static __always_inline void contended_note(const struct process_key *process, __u64 owner_addr,
					   __u32 gil_tid_offset)
{
	static const struct contended_locks none;
	struct contended_locks *locks = bpf_map_lookup_elem(&contended, process);
	__u64 slot = 0;

	if (!locks) {
		bpf_map_update_elem(&contended, process, &none, BPF_NOEXIST);
		locks = bpf_map_lookup_elem(&contended, process);
	}
	if (!locks)
		return;
	/* Its own slot, or else the one longest unused. */
	for (int i = 0; i < CONTENDED_SLOTS; i++) {
		if (locks->slots[i].owner_addr == owner_addr) {
			slot = i;
			break;
		}
		if (locks->slots[i].seen_ns < locks->slots[slot].seen_ns)
			slot = i;
	}
	locks->slots[slot].owner_addr = owner_addr;
	locks->slots[slot].gil_tid_offset = gil_tid_offset;
	locks->slots[slot].seen_ns = bpf_ktime_get_ns();
	contended_hints_ns[process->pid % CONTENDED_HINTS] = locks->slots[slot].seen_ns;
}

static __always_inline __u32 owner_read(__u64 owner_addr, struct task_struct *remote)
{
	__u32 word = 0;

	user_read(&word, sizeof(word), owner_addr, remote);
	return word & FUTEX_TID_MASK;
}

/* Notes a contended lock that the interrupted thread holds at this instant. */
static __always_inline void record_add_held_locks(struct scratch *scratch)
{
	struct thread_status *status = (struct thread_status *)scratch->bytes;

	if (status->header.time_ns >
	    contended_hints_ns[status->process.pid % CONTENDED_HINTS] + CONTENDED_NS)
		return;

	struct contended_locks *locks = bpf_map_lookup_elem(&contended, &status->process);
	struct segment *segment = segment_open(scratch);
	__u32 first = bpf_get_prandom_u32();

	/* A record has room for one, so with nested locks each gets its turn at random. */
	for (__u32 i = 0; locks && segment && i < CONTENDED_SLOTS; i++) {
		__u64 slot = (first + i) % CONTENDED_SLOTS,
		      owner_addr = locks->slots[slot].owner_addr;
		__u32 gil_tid_offset = locks->slots[slot].gil_tid_offset;

		if (!owner_addr ||
		    status->header.time_ns - locks->slots[slot].seen_ns >= CONTENDED_NS)
			continue;
		if (status->inner_tid ==
		    (gil_tid_offset ? gil_read_holder(owner_addr, gil_tid_offset, NULL)
				    : owner_read(owner_addr, NULL))) {
			segment_close(scratch, segment, SEGMENT_HELD, 0, owner_addr);
			return;
		}
	}
}

static __always_inline void wait_classify_futex(struct wait_context *wait,
						const struct syscall *call)
{
	__u32 operation = call->args[1] & FUTEX_CMD_MASK;
	__u64 addr = wait->subject;

	wait->expected = call->args[2];
	wait->timed = call->args[3] != 0;
	wait->shared = !(call->args[1] & FUTEX_PRIVATE_FLAG);
	wait->absolute = operation == FUTEX_WAIT_BITSET;
	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2) {
		wait->call = WAIT_CALL_PI_FUTEX;
		wait->owner_addr = addr;
	} else if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET) {
		wait->call = WAIT_CALL_NONE;
	} else if (wait->expected & FUTEX_WAITERS) {
		wait->owner_addr = addr;
	} else if (wait->expected == MUTEX_CONTENDED) {
		wait->owner_addr = addr + MUTEX_OWNER;
	} else if (wait->expected == RWLOCK_WRITE_LOCKED) {
		/* Readers wait on the phase's futex, and writers on the word after it. */
		wait->owner_addr = (addr & ~7ULL) - RWLOCK_PHASE_FUTEX + RWLOCK_WRITER;
	}
}

/* Returns the wait, or NULL if there is nothing to say. Memory is read only with @remote. */
static __always_inline struct wait_context *
record_add_wait(struct scratch *scratch, struct task_struct *task, struct task_struct *remote)
{
	struct segment *segment = segment_open(scratch);

	if (!segment)
		return NULL;

	struct wait_context *wait = (struct wait_context *)segment->data;

	/* The segment's room serves to read the registers first. */
	bpf_probe_read_kernel(segment->data, SAVED_REGS_WORDS * 8, (void *)bpf_task_pt_regs(task));

	struct syscall call = syscall_of((__u64 *)segment->data);

	__builtin_memset(wait, 0, sizeof(*wait));
	wait->call = syscall_classify(&call, &wait->subject);
	if (wait->call == WAIT_CALL_FUTEX)
		wait_classify_futex(wait, &call);
	if (remote && wait->owner_addr)
		wait->owner = owner_read(wait->owner_addr, remote);
	else if (remote && wait->absolute && !wait->expected)
		user_read(wait->words_after, sizeof(wait->words_after), wait->subject + 4, remote);
	else if (remote && wait->call == WAIT_CALL_CLONE3 &&
		 user_read(&wait->subject, 8, wait->subject, remote) &&
		 (wait->subject & CLONE_VFORK))
		wait->call = WAIT_CALL_VFORK;
	segment_close(scratch, segment, SEGMENT_WAIT, sizeof(*wait), 0);
	if (wait->call == WAIT_CALL_DESCRIPTOR || wait->call == WAIT_CALL_FILE_LOCK)
		record_add_descriptor(scratch, task, wait->subject);
	return wait;
}
