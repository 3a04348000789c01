/* Puts a record together in a scratch area, segment by segment. */
#pragma once

#include "bpf/status.h"

#define TITLE_MAX_BYTES PAGE_BYTES
#define TITLE_HASHED_BYTES 256

/*
 * Reads the memory of @remote, and may sleep; with NULL, that of the interrupted task, and may not.
 * Every caller passes a constant NULL or a pointer known not to be, so one branch is left.
 */
static __always_inline bool user_read(void *to, __u32 size, __u64 addr, struct task_struct *remote)
{
	if (remote)
		return bpf_copy_from_user_task(to, size, (void *)addr, remote, 0) == 0;
	return bpf_probe_read_user(to, size, (void *)addr) == 0;
}

/* After one round a change of the top bit is predictable, so the next word could cancel it. */
static __always_inline __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash = (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9;
	return hash ^ (hash >> 32);
}

static __always_inline struct thread_status *record_begin(struct scratch *scratch,
							  enum record_type type,
							  struct task_struct *task,
							  struct thread_memo *memo)
{
	struct thread_status *status = (struct thread_status *)scratch->bytes;

	status_read(status, type, task, memo);
	scratch->size = sizeof(*status);
	return status;
}

/* Room for a segment of up to a page, or NULL. It joins the record with segment_close(). */
static __always_inline struct segment *segment_open(struct scratch *scratch)
{
	/* Read afresh, so that the verifier has one range to follow instead of every sum. */
	__u64 size = *(volatile __u64 *)&scratch->size;

	if (size > RECORD_MAX_BYTES - PAGE_BYTES - sizeof(struct segment))
		return NULL;
	return (struct segment *)(scratch->bytes + size);
}

static __always_inline void segment_close(struct scratch *scratch, struct segment *segment,
					  enum segment_type type, __u32 size, __u64 value)
{
	segment->type = type;
	segment->size = size;
	segment->value = value;
	scratch->size += sizeof(*segment) + ((size + 7) & ~7);
}

static __always_inline bool record_send(void *ring, struct scratch *scratch, bool urgent)
{
	__u64 size = *(volatile __u64 *)&scratch->size;

	if (((struct record_header *)scratch->bytes)->flags & RECORD_NEW_CODE)
		urgent |= daemon_rouse();
	return size <= RECORD_MAX_BYTES && ring_send(ring, scratch->bytes, size, urgent);
}

/*
 * Fills @segment with the command line, or the title written over it, and returns a hash of its
 * start. Returns 0, and leaves @segment unset, if it is unreadable or its hash is @known_hash.
 */
static __always_inline __u64 title_read(struct segment *segment, struct task_struct *task,
					struct task_struct *remote, __u64 known_hash)
{
	struct mm_struct *mm = task_mm(task);
	__u64 start = mm->arg_start, length = mm->arg_end - start;
	/* setproctitle() may run on into the environment. */
	__u64 size = mm->env_end - start, hash = 1;
	__u64 *words = (__u64 *)segment->data;

	if (!settings.record_titles)
		return 0;
	__builtin_memset(words, 0, TITLE_HASHED_BYTES);
	LIMIT(size, TITLE_HASHED_BYTES);
	if (!user_read(words, size, start, remote))
		return 0;
	for (int i = 0; i < TITLE_HASHED_BYTES / 8; i++)
		hash = hash_mix(hash, words[i]);
	if (hash == known_hash)
		return 0;
	segment->value = length;
	LIMIT(length, TITLE_MAX_BYTES);
	if (length > TITLE_HASHED_BYTES && !user_read(words, length, start, remote))
		return 0;
	segment->type = SEGMENT_TITLE;
	segment->size = length > size ? length : size;
	return hash;
}

/* Adds the title if it has changed. Returns the hash to remember once the record is sent. */
static __always_inline __u64 record_add_title(struct scratch *scratch, struct task_struct *task,
					      struct task_struct *remote, __u64 known_hash)
{
	struct segment *segment = segment_open(scratch);
	__u64 hash = segment ? title_read(segment, task, remote, known_hash) : 0;

	if (!segment || !hash)
		return known_hash;
	segment_close(scratch, segment, SEGMENT_TITLE, segment->size, segment->value);
	return hash;
}
