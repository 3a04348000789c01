/*
 * A thread of Go's has two stacks: its goroutine's, and the system stack on which the scheduler and
 * C code run. This finds both, by the fields of runtime.g and runtime.m that assembly relies on.
 */
#pragma once

#include "bpf/x86_64.h"

/* Go gives each thread a signal stack of this size, so other programs' threads are not searched. */
#define GO_SIGNAL_STACK_BYTES (32 << 10)
/* The thread-local g is the first word below the thread pointer, unless C has variables there. */
#define GO_TLS_WORDS 128
/* m.curg is this word since Go 1.25, and the next before. */
#define GO_M_CURG_WORD 23
/* Frames of the vDSO that may lie between a sample and its goroutine. */
#define GO_VDSO_FRAMES 4

struct go_g {
	__u64 stack_low, stack_high;
	__u64 guards_panic_defer[4];
	__u64 m;
	__u64 saved_sp, saved_pc;
};

struct go_search {
	struct task_struct *task;
	__u64 thread_pointer;
	__u64 g_addr, m_addr; /* the results */
	__u64 system_sp, system_high;
};

static __always_inline __u64 go_word(__u64 addr, struct task_struct *remote)
{
	__u64 word = 0;

	return addr >= PAGE_BYTES && user_read(&word, sizeof(word), addr, remote) ? word : 0;
}

#define go_field(g_addr, field, remote) \
	go_word((g_addr) + __builtin_offsetof(struct go_g, field), remote)

/* A word is the thread's g if it leads to an m whose first field, g0, leads back to that m. */
static __always_inline long go_try_slot(__u32 index, struct go_search *search,
					struct task_struct *remote)
{
	__u64 g = go_word(search->thread_pointer - 8 * (index + 1ULL), remote);
	__u64 m = go_field(g, m, remote), g0 = go_word(m, remote);

	if (!g0 || go_field(g0, m, remote) != m)
		return 0;
	search->system_sp = go_field(g0, saved_sp, remote);
	search->system_high = go_field(g0, stack_high, remote);
	if (search->system_sp > search->system_high ||
	    go_field(g0, stack_low, remote) >= search->system_high)
		return 0;
	search->g_addr = g;
	search->m_addr = m;
	return 1;
}

static long go_try_own_slot(__u32 index, struct go_search *search)
{
	return go_try_slot(index, search, NULL);
}

static long go_try_remote_slot(__u32 index, struct go_search *search)
{
	return search->task ? go_try_slot(index, search, search->task) : 1;
}

/* Fills in the goroutine that the thread runs, if it has one. */
static __always_inline void go_read_goroutine(struct go_context *go, const struct go_search *search,
					      struct task_struct *remote)
{
	__u64 m = search->m_addr, g = go_word(m + 8 * GO_M_CURG_WORD, remote);

	if (go_field(g, m, remote) != m)
		g = go_word(m + 8 * (GO_M_CURG_WORD + 1), remote);
	if (go_field(g, m, remote) != m)
		return;
	go->stack_low = go_field(g, stack_low, remote);
	go->stack_high = go_field(g, stack_high, remote);
	go->saved_sp = go_field(g, saved_sp, remote);
	go->saved_pc = go_field(g, saved_pc, remote);
	go->is_current = g == search->g_addr;
}

/* NULL for a thread that is not Go's. */
static __always_inline struct go_context *
record_add_go_context(struct scratch *scratch, struct task_struct *task, struct task_struct *remote)
{
	if (task->sas_ss_size != GO_SIGNAL_STACK_BYTES)
		return NULL;

	struct go_search search = {task, task_thread_pointer(task)};

	if (remote)
		bpf_loop(GO_TLS_WORDS, go_try_remote_slot, &search, 0);
	else
		bpf_loop(GO_TLS_WORDS, go_try_own_slot, &search, 0);

	struct segment *segment = segment_open(scratch);

	if (!segment || !search.m_addr)
		return NULL;

	struct go_context *go = (struct go_context *)segment->data;

	__builtin_memset(go, 0, sizeof(*go));
	go->system_sp = search.system_sp;
	go->system_high = search.system_high;
	/* A C library's thread control block starts with its own address (psABI, TLS variant II).
	 */
	go->has_libc = go_word(search.thread_pointer, remote) == search.thread_pointer;
	go_read_goroutine(go, &search, remote);
	segment_close(scratch, segment, SEGMENT_GO, sizeof(*go), 0);
	return go;
}

static __always_inline bool go_stack_holds(const struct go_context *go, __u64 addr)
{
	return addr - go->stack_low < go->stack_high - go->stack_low;
}

/* Where the live part of the goroutine's stack starts, or 0. */
static __always_inline __u64 go_goroutine_sp(const struct go_context *go, __u64 sp, __u64 fp,
					     struct task_struct *remote)
{
	if (go_stack_holds(go, sp))
		return sp;
	if (!go->is_current)
		return go_stack_holds(go, go->saved_sp) ? go->saved_sp : 0;
	/* A call of the vDSO borrows the system stack, and saves nothing in the g. */
	for (int i = 0; i < GO_VDSO_FRAMES && !go_stack_holds(go, fp); i++)
		fp = go_word(fp, remote);
	return go_stack_holds(go, fp) ? fp : 0;
}
