/*
 * CPython's frames, read at the moment of the sample.
 *
 * A code object is known by a hash of its name, file and lines, never by its address, which the
 * next one may take over. It travels with the record until the daemon says that it has it. So a
 * lost record loses nothing else, and all the processes that run the same code share its names.
 */
#pragma once

#include "bpf/python_thread.h"

/* The same in every supported version: PyObject, PyVarObject, bytes, str and enum _frameowner. */
#define PY_TYPE 8
#define PY_SIZE 16
#define PY_BYTES_DATA 32
#define PY_STR_IS_COMPACT (1 << 5)
#define PY_STR_IS_ASCII (1 << 6)
#define PY_FRAME_BYTES 72
#define PY_FRAME_OWNED_BY_C_STACK 3

struct py_str_head {
	__u64 length;
	__u64 hash;
	__u32 state;
};

/* Of a record, the rest being for the native stack. */
#define PYTHON_RECORD_BYTES (128 << 10)
/* Of code objects read in one walk, which bounds its time. */
#define PYTHON_READ_BYTES (512 << 10)
#define PYTHON_HASHED_WORDS 8
#define PYTHON_CODE_BYTES (PYTHON_NAME_BYTES + PYTHON_FILE_BYTES + PYTHON_LINE_TABLE_BYTES + 256)

/* The code objects that the daemon has. Only it writes here. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PYTHON_MAX_CODES);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64);
	__type(value, __u8);
} python_codes SEC(".maps");

static __always_inline __u64 python_field(const __u8 *object, __u64 offset)
{
	return *(const __u64 *)(object + (offset & (PYTHON_OBJECT_BYTES - 8)));
}

static __always_inline void *python_record_at(struct scratch *scratch, __u64 offset)
{
	LIMIT(offset, PYTHON_RECORD_BYTES + PYTHON_CODE_BYTES);
	return scratch->bytes + offset;
}

/* Appends to the code object being put together. Returns @size, or 0 if it is not in memory. */
static __always_inline __u64 python_append(struct scratch *scratch, __u64 addr, __u64 size,
					   struct task_struct *remote)
{
	__u64 end = scratch->python.code_end;

	LIMIT(size, PYTHON_LINE_TABLE_BYTES);
	*(__u64 *)python_record_at(scratch, end + (size & ~7ULL)) = 0;
	if (!user_read(python_record_at(scratch, end), size, addr, remote))
		return 0;
	scratch->python.code_end = end + ((size + 7) & ~7ULL);
	return size;
}

static __always_inline __u64 python_append_str(struct scratch *scratch, __u64 addr, __u64 max_bytes,
					       __u16 *width, struct task_struct *remote)
{
	const struct python_offsets *offsets = &scratch->python.process.offsets;
	struct py_str_head head = {0};

	user_read(&head, sizeof(head), addr + PY_SIZE, remote);
	*width = (head.state >> 2) & 7;

	__u64 size = head.state & PY_STR_IS_COMPACT ? head.length * *width : 0;

	addr += head.state & PY_STR_IS_ASCII ? offsets->ascii_data : offsets->unicode_data;
	return python_append(scratch, addr, size < max_bytes ? size : max_bytes, remote);
}

static long python_hash_block(__u32 index, struct python_reader *reader)
{
	struct scratch *scratch = reader->scratch;
	const __u64 *words = python_record_at(scratch, scratch->size + sizeof(struct segment) +
							       index * PYTHON_HASHED_WORDS * 8);
	__u64 key = hash_key, hash = scratch->python.code_id;

	for (int i = 0; i < PYTHON_HASHED_WORDS; i++)
		hash = hash_mix(hash, words[i]) + key;
	scratch->python.code_id = hash;
	return 0;
}

/* Sets code_id for the object in the walk's code, and adds that to the record if it is new. */
static __always_inline void python_add_code(struct scratch *scratch, struct task_struct *remote)
{
	struct python_walk *walk = &scratch->python;
	const struct python_offsets *offsets = &walk->process.offsets;
	struct segment *segment = python_record_at(scratch, scratch->size);
	struct python_code *code = (struct python_code *)segment->data;
	struct python_reader reader = {scratch};
	__u64 table = python_field(walk->code, offsets->code_line_table);

	walk->code_end = scratch->size + sizeof(*segment) + sizeof(*code);
	code->first_line =
		*(__u32 *)(walk->code + (offsets->code_first_line & (PYTHON_OBJECT_BYTES - 4)));
	code->name_size = python_append_str(scratch, python_field(walk->code, offsets->code_name),
					    PYTHON_NAME_BYTES, &code->name_width, remote);
	code->file_size = python_append_str(scratch, python_field(walk->code, offsets->code_file),
					    PYTHON_FILE_BYTES, &code->file_width, remote);
	code->line_table_size = python_append(scratch, table + PY_BYTES_DATA,
					      python_read_word(table + PY_SIZE, remote), remote);

	__u32 size = walk->code_end - scratch->size - sizeof(*segment);

	__builtin_memset((__u64 *)python_record_at(scratch, walk->code_end), 0,
			 PYTHON_HASHED_WORDS * 8);
	walk->code_bytes += size;
	walk->code_id = hash_key;
	bpf_loop(size / (PYTHON_HASHED_WORDS * 8) + 1, python_hash_block, &reader, 0);
	if (!bpf_map_lookup_elem(&python_codes, &walk->code_id))
		segment_close(scratch, segment, SEGMENT_PYTHON_CODE, size, walk->code_id);
}

/* Sets code_id. False if there is no code object at @addr. */
static __always_inline bool python_identify_code(struct scratch *scratch, __u64 addr,
						 struct task_struct *remote)
{
	struct python_walk *walk = &scratch->python;
	__u64 slot = hash_mix(0, addr) % PYTHON_RECENT_CODES;
	__u64 size = walk->process.offsets.code_instructions;

	/* Within one stack, an address does stand for one object. */
	if (walk->recent[slot].addr == addr && walk->recent[slot].time_ns == walk->time_ns) {
		walk->code_id = walk->recent[slot].id;
		return true;
	}
	LIMIT(size, PYTHON_OBJECT_BYTES);
	if (!user_read(walk->code, size, addr, remote) ||
	    python_field(walk->code, PY_TYPE) != walk->process.code_type_addr)
		return false;
	python_add_code(scratch, remote);
	walk->recent[slot].addr = addr;
	walk->recent[slot].time_ns = walk->time_ns;
	walk->recent[slot].id = walk->code_id;
	return true;
}

static __always_inline void python_add_value(struct scratch *scratch, enum segment_type type,
					     __u64 value)
{
	segment_close(scratch, python_record_at(scratch, scratch->size), type, 0, value);
}

static __always_inline bool python_add_frame(struct scratch *scratch, struct task_struct *remote)
{
	struct python_walk *walk = &scratch->python;
	const struct python_offsets *offsets = &walk->process.offsets;
	__u64 code_addr = python_field(walk->frame, offsets->frame_code);

	if (!python_identify_code(scratch, code_addr, remote))
		return false;

	struct segment *segment = python_record_at(scratch, scratch->size);

	*(__u64 *)segment->data = python_field(walk->frame, offsets->frame_instruction) -
				  code_addr - offsets->code_instructions;
	segment_close(scratch, segment, SEGMENT_PYTHON_FRAME, sizeof(__u64), walk->code_id);
	return true;
}

static __always_inline long python_walk_end(struct python_walk *walk, enum python_end end)
{
	walk->end = end;
	return 1;
}

static __always_inline long python_walk_step(struct scratch *scratch, struct task_struct *remote)
{
	struct python_walk *walk = &scratch->python;
	const struct python_offsets *offsets = &walk->process.offsets;

	if (scratch->size > PYTHON_RECORD_BYTES || walk->code_bytes > PYTHON_READ_BYTES)
		return python_walk_end(walk, PYTHON_END_TOO_DEEP);
	if (!user_read(walk->frame, PY_FRAME_BYTES, walk->frame_addr, remote))
		return python_walk_end(walk, PYTHON_END_BROKEN);

	__u8 entry = walk->frame[offsets->frame_entry % PYTHON_OBJECT_BYTES];

	if (offsets->has_entry_frames && entry == PY_FRAME_OWNED_BY_C_STACK) {
		python_add_value(scratch, SEGMENT_PYTHON_ENTRY, walk->frame_addr);
	} else if (!python_add_frame(scratch, remote)) {
		return python_walk_end(walk, PYTHON_END_BROKEN);
	} else if (!offsets->has_entry_frames && entry) {
		python_add_value(scratch, SEGMENT_PYTHON_ENTRY, walk->cframe_addr);
		walk->cframe_addr =
			python_read_word(walk->cframe_addr + offsets->cframe_previous, remote);
	}
	walk->frame_addr = python_field(walk->frame, offsets->frame_previous);
	return walk->frame_addr ? 0 : python_walk_end(walk, PYTHON_END_WHOLE);
}

static long python_walk_own(__u32 index, struct python_reader *reader)
{
	return python_walk_step(reader->scratch, NULL);
}

static long python_walk_remote(__u32 index, struct python_reader *reader)
{
	struct task_struct *task = reader->task;

	return task ? python_walk_step(reader->scratch, task) : 1;
}

/*
 * Adds the Python frames of @task, if it has any. Returns whether its process runs CPython; then
 * the scratch area's walk has the process and the thread's state. @memo may be NULL.
 */
static __always_inline bool record_add_python(struct scratch *scratch, struct task_struct *task,
					      struct thread_memo *memo, struct task_struct *remote)
{
	struct thread_status *status = (struct thread_status *)scratch->bytes;
	const struct python_process *python = python_recall(&status->process, memo);
	struct python_walk *walk = &scratch->python;
	struct python_reader reader = {scratch, task};

	if (!python)
		return false;
	status->header.flags |= RECORD_PYTHON;
	walk->process = *python;
	walk->time_ns = status->header.time_ns;
	walk->thread_id = task_thread_pointer(task);
	walk->code_bytes = 0;
	walk->end = PYTHON_END_TOO_DEEP;
	python_find_thread(&reader, memo, remote);
	if (!walk->frame_addr)
		return true;
	if (remote)
		bpf_loop(PYTHON_MAX_FRAMES, python_walk_remote, &reader, 0);
	else
		bpf_loop(PYTHON_MAX_FRAMES, python_walk_own, &reader, 0);
	python_add_value(scratch, SEGMENT_PYTHON_END, walk->end);
	return true;
}
