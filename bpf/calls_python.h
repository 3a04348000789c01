/*
 * CPython's function__entry and function__return. They fire for every function, with its file and
 * name as strings, so the user's globs are matched here and a function gets its ID when first seen.
 *
 * They fire with the GIL held, and a trace has one process: the state here needs no lock.
 */
#pragma once

#include "bpf/calls_python_shared.h"
#include "bpf/calls_stack.h"

#include <asm/ptrace.h>

__u32 python_n_globs;
__u32 python_first_id;
__u32 python_n_functions;
__u64 python_uncounted; /* calls whose function has no ID, or names that cannot be read */
static struct python_call_name python_current;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct python_glob);
} python_globs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct python_call_name);
	__type(value, __u32);
} python_ids SEC(".maps");

struct python_matching {
	const struct python_glob *glob;
	__u64 state;
};

static long python_step_function(__u64 index, struct python_matching *matching)
{
	__u8 byte = index < PYTHON_CALL_NAME_BYTES ? python_current.function[index] : 0;

	if (!byte)
		return 1;
	matching->state = python_pattern_step(&matching->glob->function, matching->state, byte, 0);
	return !matching->state;
}

static long python_step_file(__u64 index, struct python_matching *matching)
{
	__u8 byte = index < PYTHON_CALL_FILE_BYTES ? python_current.file[index] : 0;

	if (!byte)
		return 1;
	matching->state = python_pattern_step(&matching->glob->file, matching->state, byte, 1);
	return 0;
}

/* Global, so that it is verified once. */
__noinline int python_glob_matches(__u32 index)
{
	struct python_matching matching = {bpf_map_lookup_elem(&python_globs, &index), 1};
	const struct python_glob *glob = matching.glob;

	if (!glob)
		return false;
	bpf_loop(PYTHON_CALL_NAME_BYTES, python_step_function, &matching, 0);
	if (!(matching.state & glob->function.end))
		return false;
	if (!glob->file.end)
		return true;
	matching.state = 1;
	bpf_loop(PYTHON_CALL_FILE_BYTES, python_step_file, &matching, 0);
	return (matching.state & glob->file.end) != 0;
}

static __always_inline bool python_current_matches(void)
{
	for (__u32 i = 0; i < PYTHON_MAX_GLOBS && i < python_n_globs; i++)
		if (python_glob_matches(i))
			return true;
	return false;
}

/* False unless all of it was read. */
static __always_inline bool python_read_argument(char *text, __u32 size, struct pt_regs *regs,
						 __u16 regs_offset)
{
	const void *address = NULL;

	bpf_probe_read_kernel(&address, sizeof(address), (char *)regs + regs_offset);

	long length = bpf_probe_read_user_str(text, size, address);

	return length > 0 && length < size;
}

static __always_inline __u32 python_lose_call(bool is_entry)
{
	if (is_entry) {
		python_uncounted++;
		COUNT(entered);
	}
	return CALLS_NO_FUNCTION;
}

static __always_inline __u32 python_assign_id(void)
{
	__u32 id = python_first_id + python_n_functions;

	if (bpf_map_update_elem(&python_ids, &python_current, &id, BPF_NOEXIST))
		return CALLS_NO_FUNCTION;
	python_n_functions++;
	return id;
}

/* CALLS_NO_FUNCTION for one that is not traced. */
static __always_inline __u32 python_identify(struct pt_regs *regs, bool is_entry)
{
	struct python_call_name *name = &python_current;
	__u64 cookie = bpf_get_attach_cookie(regs);

	if (!hit_begin(costs.emulated_ns))
		return CALLS_NO_FUNCTION;
	__builtin_memset(name, 0, sizeof(*name));

	bool has_file = python_read_argument(name->file, sizeof(name->file), regs,
					     cookie >> PYTHON_COOKIE_SHIFT);
	bool has_function =
		python_read_argument(name->function, sizeof(name->function), regs, cookie);

	if (!has_file || !has_function)
		return python_lose_call(is_entry);
	if (!python_current_matches())
		return CALLS_NO_FUNCTION;

	__u32 *known = bpf_map_lookup_elem(&python_ids, name);
	__u32 id = known ? *known : python_assign_id();

	return id == CALLS_NO_FUNCTION ? python_lose_call(is_entry) : id;
}

SEC("?uprobe")
int python_enter(struct pt_regs *regs)
{
	__u32 function = python_identify(regs, true);

	if (function != CALLS_NO_FUNCTION)
		call_enter_nested(function);
	return 0;
}

SEC("?uprobe")
int python_leave(struct pt_regs *regs)
{
	__u32 function = python_identify(regs, false);

	if (function != CALLS_NO_FUNCTION)
		call_leave_nested(function);
	return 0;
}
