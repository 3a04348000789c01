/*
 * A thread's name in Python. One that the threading module started has Thread._bootstrap as its
 * first frame, whose "self" has the attribute "_name". It is read here, not by the daemon, so that
 * a thread that lives for one sample has its name too.
 */
#pragma once

#include "bpf/python.h"

/* The same in every supported version: _PyStackChunk, its first frame, PyTypeObject and dict. */
#define PY_CHUNK_FIRST_FRAME 32
#define PY_TYPE_FLAGS 168
#define PY_TYPE_HAS_INLINE_VALUES (1 << 2)
#define PY_TYPE_HAS_MANAGED_DICT (1 << 4)
#define PY_MANAGED_DICT (-24)
#define PY_MANAGED_VALUES (-32)
#define PY_INLINE_VALUES 16
#define PY_DICT_KEYS 32
#define PY_DICT_VALUES 40
#define PY_KEYS_LOG2_INDEX_BYTES 9
#define PY_KEYS_COUNT 24
#define PY_KEYS_INDICES 32

/* Little-endian. */
#define WORD_NAME 0x00656d616e5fULL /* "_name" and its NUL */
#define WORD_NAME_MASK 0xffffffffffffULL
#define WORD_THREAD 0x5f2e646165726854ULL    /* "Thread._" */
#define WORD_BOOTSTRAP 0x61727473746f6f62ULL /* "bootstra" */
#define BOOTSTRAP_LENGTH 17

#define NAME_MAX_CHUNKS 16
#define NAME_MAX_ATTRIBUTES 256
#define THREAD_NAME_BYTES 256
/* A running thread's name is read again this often. */
#define THREAD_NAME_FRESH_NS (100 * 1000000ULL)

/* The threading.Thread of the walk's thread, or 0. */
static __always_inline __u64 name_find_object(struct python_walk *walk, struct task_struct *remote)
{
	const struct python_offsets *offsets = &walk->process.offsets;
	__u64 thread_addr = walk->thread_addr;
	/* The newest chunk of the stack of frames, and its top; each chunk starts with the one
	 * before. */
	__u64 chunk = python_read_word(thread_addr + offsets->thread_chunk, remote);
	__u64 top = python_read_word(thread_addr + offsets->thread_chunk + 8, remote), before;

	for (int i = 0; i < NAME_MAX_CHUNKS && (before = python_read_word(chunk, remote)); i++)
		chunk = before;

	__u64 frame = chunk + PY_CHUNK_FIRST_FRAME;
	__u64 code = python_read_word(frame + offsets->frame_code, remote);
	__u64 name = python_read_word(code + offsets->code_name, remote);

	if (!name || top == frame || python_read_word(name + PY_SIZE, remote) != BOOTSTRAP_LENGTH ||
	    python_read_word(name + offsets->ascii_data, remote) != WORD_THREAD ||
	    python_read_word(name + offsets->ascii_data + 8, remote) != WORD_BOOTSTRAP)
		return 0;
	walk->attribute.str_type = python_read_word(name + PY_TYPE, remote);
	return python_read_word(frame + PY_FRAME_BYTES, remote);
}

/* Returns the keys of @object's attributes, or 0, and sets where their values are if apart. */
static __always_inline __u64 name_find_keys(struct python_walk *walk, __u64 object,
					    struct task_struct *remote)
{
	const struct python_offsets *offsets = &walk->process.offsets;
	__u64 type = python_read_word(object + PY_TYPE, remote);
	__u64 flags = python_read_word(type + PY_TYPE_FLAGS, remote);
	__u64 dict = python_read_word(object + PY_MANAGED_DICT, remote);
	__u64 values = 0, keys_addr = type + offsets->type_shared_keys;

	if (!(flags & PY_TYPE_HAS_MANAGED_DICT))
		return 0;
	if (dict & 1) {
		values = dict + 1;
	} else if (dict) {
		values = python_read_word(dict + PY_DICT_VALUES, remote);
		keys_addr = dict + PY_DICT_KEYS;
	} else if (offsets->has_values_pointer) {
		values = python_read_word(object + PY_MANAGED_VALUES, remote);
	} else if (flags & PY_TYPE_HAS_INLINE_VALUES) {
		values = object + PY_INLINE_VALUES;
	}
	walk->attribute.value_addr = values ? values + offsets->values_first : 0;
	return dict || values ? python_read_word(keys_addr, remote) : 0;
}

static __always_inline long name_try_attribute(struct python_walk *walk, __u64 index,
					       struct task_struct *remote)
{
	struct python_attribute *attribute = &walk->attribute;
	__u64 key_addr = attribute->key_addr + index * attribute->stride;
	__u64 text_addr = python_read_word(key_addr, remote) + walk->process.offsets.ascii_data;

	if ((python_read_word(text_addr, remote) & WORD_NAME_MASK) != WORD_NAME)
		return 0;
	attribute->found_addr =
		attribute->value_addr ? attribute->value_addr + index * 8 : key_addr + 8;
	return 1;
}

static long name_try_own(__u32 index, struct python_reader *reader)
{
	return name_try_attribute(&reader->scratch->python, index, NULL);
}

static long name_try_remote(__u32 index, struct python_reader *reader)
{
	struct task_struct *task = reader->task;

	return task ? name_try_attribute(&reader->scratch->python, index, task) : 1;
}

/* Where the pointer to the name of the walk's thread is, or 0. */
static __always_inline __u64 name_find_slot(struct scratch *scratch, struct task_struct *remote)
{
	struct python_walk *walk = &scratch->python;
	struct python_reader reader = {scratch, remote};
	__u64 object = name_find_object(walk, remote);
	__u64 keys = object ? name_find_keys(walk, object, remote) : 0;

	if (!keys)
		return 0;

	/* The byte after the size of the indices is the kind; entries of kind 0 start with a hash.
	 */
	__u64 shape = python_read_word(keys + PY_KEYS_LOG2_INDEX_BYTES, remote);
	__u64 hash_bytes = shape & 0xff00 ? 0 : 8;
	__u64 count = python_read_word(keys + PY_KEYS_COUNT, remote);

	walk->attribute.key_addr = keys + PY_KEYS_INDICES + (1ULL << (shape & 31)) + hash_bytes;
	walk->attribute.stride = 16 + hash_bytes;
	walk->attribute.found_addr = 0;
	LIMIT(count, NAME_MAX_ATTRIBUTES);
	if (remote)
		bpf_loop(count, name_try_remote, &reader, 0);
	else
		bpf_loop(count, name_try_own, &reader, 0);
	return walk->attribute.found_addr;
}

/* Fills @segment with the name of the walk's thread, and returns its hash; 0 if it has none. */
static __always_inline __u64 name_read(struct scratch *scratch, struct segment *segment,
				       struct task_struct *remote)
{
	const struct python_offsets *offsets = &scratch->python.process.offsets;
	__u64 slot = name_find_slot(scratch, remote);
	__u64 name = slot ? python_read_word(slot, remote) : 0;
	__u64 *words = (__u64 *)segment->data, hash = 1;
	struct py_str_head head = {0};

	if (!name ||
	    python_read_word(name + PY_TYPE, remote) != scratch->python.attribute.str_type ||
	    !user_read(&head, sizeof(head), name + PY_SIZE, remote) ||
	    !(head.state & PY_STR_IS_COMPACT))
		return 0;

	__u64 width = (head.state >> 2) & 7, size = head.length * width;
	__u64 text =
		name + (head.state & PY_STR_IS_ASCII ? offsets->ascii_data : offsets->unicode_data);

	__builtin_memset(words, 0, THREAD_NAME_BYTES);
	LIMIT(size, THREAD_NAME_BYTES);
	/* Another thread may have replaced the name meanwhile, and freed this one. */
	if (!user_read(words, size, text, remote) || python_read_word(slot, remote) != name)
		return 0;
	for (int i = 0; i < THREAD_NAME_BYTES / 8; i++)
		hash = hash_mix(hash, words[i]);
	segment->size = size;
	segment->value = width;
	return hash | 1;
}

/*
 * Adds the name of the thread that the walk has found, if it has changed. Returns the hash to
 * remember once the record is sent. The main thread keeps the name of its process.
 */
static __always_inline __u64 record_add_thread_name(struct scratch *scratch, __u64 known_hash,
						    struct task_struct *remote)
{
	const struct thread_status *status = (struct thread_status *)scratch->bytes;
	struct segment *segment = segment_open(scratch);

	if (!segment || !scratch->python.thread_addr || status->tid == status->process.pid)
		return known_hash;

	__u64 hash = name_read(scratch, segment, remote);

	if (!hash || hash == known_hash)
		return known_hash;
	segment_close(scratch, segment, SEGMENT_THREAD_NAME, segment->size, segment->value);
	return hash;
}

/* The same for the interrupted thread, unless its name was read just now. @memo may be NULL. */
static __always_inline __u64 record_add_own_name(struct scratch *scratch, struct thread_memo *memo)
{
	__u64 now_ns = scratch->python.time_ns, known_hash = memo ? memo->name_hash : 0;

	if (memo && known_hash && now_ns - memo->name_read_ns < THREAD_NAME_FRESH_NS)
		return known_hash;
	if (memo)
		memo->name_read_ns = now_ns;
	return record_add_thread_name(scratch, known_hash, NULL);
}

/* Whether another thread has renamed @task, which has not run since it was last observed. */
static __always_inline bool thread_was_renamed(struct scratch *scratch, struct thread_memo *memo,
					       struct task_struct *task)
{
	const struct python_process *python = python_find(&memo->process);

	if (!python)
		return false;
	scratch->python.process = *python;
	scratch->python.thread_addr = memo->named_thread_addr;

	__u64 hash = name_read(scratch, (struct segment *)scratch->bytes, task);

	return hash && hash != memo->name_hash;
}
