/*
 * CPython's global interpreter lock. A wait for it is known by its address, since an interpreter
 * may have no symbols and its other locks are made of the same parts.
 */
#pragma once

#include "bpf/python_thread.h"

/* struct _gil_runtime_state, the same in every supported version. */
#define GIL_LAST_HOLDER 8
#define GIL_BYTES 208

/* The TID of the holder in its own namespace, or 0. */
static __always_inline __u32 gil_read_holder(__u64 gil_addr, __u32 tid_offset,
					     struct task_struct *remote)
{
	struct {
		__u64 last_holder;
		__u32 locked;
	} gil = {0};

	user_read(&gil, sizeof(gil), gil_addr + GIL_LAST_HOLDER, remote);
	return gil.locked == 1 ? python_read_word(gil.last_holder + tid_offset, remote) : 0;
}

/* Since 3.12 an interpreter may have one of its own. */
static __always_inline __u64 gil_find(const struct python_walk *walk, struct task_struct *remote)
{
	const struct python_offsets *offsets = &walk->process.offsets;

	if (offsets->runtime_gil)
		return walk->process.runtime_addr + offsets->runtime_gil;
	if (!walk->thread_addr)
		return 0;

	__u64 interpreter =
		python_read_word(walk->thread_addr + offsets->thread_interpreter, remote);

	return python_read_word(interpreter + offsets->interpreter_gil, remote);
}

/* Makes @wait, of the thread that @walk has found, one for the GIL if it is. */
static __always_inline void wait_recognise_gil(struct wait_context *wait,
					       const struct python_walk *walk,
					       struct task_struct *remote)
{
	__u64 gil_addr = wait->call == WAIT_CALL_FUTEX ? gil_find(walk, remote) : 0;

	if (!gil_addr || wait->subject - gil_addr >= GIL_BYTES)
		return;
	wait->call = WAIT_CALL_GIL;
	wait->owner_addr = gil_addr;
	wait->gil_tid_offset = walk->process.offsets.thread_native_id;
	wait->owner = gil_read_holder(gil_addr, wait->gil_tid_offset, remote);
}
