/* Finds a thread's PyThreadState, and the innermost frame there. */
#pragma once

#include "bpf/python_process.h"
#include "bpf/x86_64.h"

/* Interpreters and threads, together. */
#define PYTHON_MAX_SEARCHED 4096

/* What the callbacks of bpf_loop() are given. */
struct python_reader {
	struct scratch *scratch;
	struct task_struct *task;
};

/* 0 if it cannot be read. */
static __always_inline __u64 python_read_word(__u64 addr, struct task_struct *remote)
{
	__u64 word = 0;

	user_read(&word, sizeof(word), addr, remote);
	return word;
}

/* Takes the state at @addr if it is the thread's. Returns whether it also has a frame. */
static __always_inline bool python_try_thread(struct python_walk *walk, __u64 addr,
					      struct task_struct *remote)
{
	const struct python_offsets *offsets = &walk->process.offsets;

	if (!addr || python_read_word(addr + offsets->thread_id, remote) != walk->thread_id)
		return false;
	walk->thread_addr = addr;
	walk->frame_addr = python_read_word(addr + offsets->thread_frame, remote);
	if (offsets->has_cframes) {
		walk->cframe_addr = walk->frame_addr;
		walk->frame_addr =
			python_read_word(walk->cframe_addr + offsets->cframe_frame, remote);
	}
	return walk->frame_addr != 0;
}

static __always_inline long python_search_step(struct python_walk *walk, struct task_struct *remote)
{
	const struct python_offsets *offsets = &walk->process.offsets;
	__u64 interpreter = walk->interpreter_addr, thread = walk->candidate_addr;

	if (thread) {
		walk->candidate_addr = python_read_word(thread + offsets->thread_next, remote);
		return python_try_thread(walk, thread, remote) ? 1 : 0;
	}
	if (!interpreter)
		return 1;
	walk->candidate_addr = python_read_word(interpreter + offsets->interpreter_threads, remote);
	walk->interpreter_addr = python_read_word(interpreter + offsets->interpreter_next, remote);
	return 0;
}

static long python_search_own(__u32 index, struct python_reader *reader)
{
	return python_search_step(&reader->scratch->python, NULL);
}

static long python_search_remote(__u32 index, struct python_reader *reader)
{
	struct task_struct *task = reader->task;

	return task ? python_search_step(&reader->scratch->python, task) : 1;
}

/* PyGILState_GetThisThreadState(). False where the C library is not glibc. */
static __always_inline bool python_read_own_state(struct python_walk *walk, __u64 *state_addr,
						  struct task_struct *remote)
{
	__u64 block = walk->thread_id + PTHREAD_FIRST_KEYS;
	__u64 tss = python_read_word(
		walk->process.runtime_addr + walk->process.offsets.runtime_thread_key, remote);
	__u32 is_initialized = tss, key = tss >> 32;

	if (is_initialized != 1 || key >= PTHREAD_KEYS_IN_BLOCK ||
	    python_read_word(walk->thread_id + PTHREAD_KEY_BLOCKS, remote) != block)
		return false;
	*state_addr = python_read_word(block + key * PTHREAD_KEY_BYTES + PTHREAD_KEY_VALUE, remote);
	return true;
}

/*
 * Sets thread_addr and frame_addr in the scratch area's walk. A thread has a state in each
 * interpreter that it has entered, so one without frames does not end the search.
 */
static __always_inline void python_find_thread(struct python_reader *reader,
					       struct thread_memo *memo, struct task_struct *remote)
{
	struct python_walk *walk = &reader->scratch->python;
	__u64 own_addr = 0;

	walk->thread_addr = walk->frame_addr = walk->candidate_addr = 0;
	if (python_read_own_state(walk, &own_addr, remote) &&
	    (!own_addr || python_try_thread(walk, own_addr, remote)))
		return;
	if (memo && python_try_thread(walk, memo->python_thread_addr, remote))
		return;
	walk->interpreter_addr = python_read_word(
		walk->process.runtime_addr + walk->process.offsets.runtime_interpreters, remote);
	if (remote)
		bpf_loop(PYTHON_MAX_SEARCHED, python_search_remote, reader, 0);
	else
		bpf_loop(PYTHON_MAX_SEARCHED, python_search_own, reader, 0);
	if (memo)
		memo->python_thread_addr = walk->thread_addr;
}
