/* A thread's record from the BPF programs, taken apart. */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/text.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Points into the record's bytes. A segment that the record lacks is NULL. */
struct record {
	const struct thread_status *status;
	size_t size;
	uint64_t weight_ns;
	const struct segment *kernel_stack;
	const struct segment *user_stack;
	const struct go_context *go;
	const struct segment *title;
	const struct segment *thread_name;
	const struct segment *descriptor;
	const struct wait_context *wait;
	uint64_t held_owner_addr;
	const struct user_context *context;
	const struct segment *python; /* the first, as for the next */
	const struct segment *memory; /* the first; the others follow it */
	const struct segment *last_read;
};

void record_parse(struct record *record, const struct thread_status *status, size_t size);

/* The segment after @segment, or the first for NULL; NULL at the end. */
const struct segment *record_next_segment(const struct record *record,
					  const struct segment *segment);

/* Of a stack that the kernel walked. @segment may be NULL. */
static inline size_t segment_count_addrs(const struct segment *segment)
{
	return segment ? segment->size / sizeof(uint64_t) : 0;
}

static inline const uint64_t *segment_addrs(const struct segment *segment)
{
	return (const uint64_t *)segment->data;
}

/* Reads a word of the copied stack. @record is a struct record. */
bool record_read_word(void *record, uint64_t runtime_addr, uint64_t *word);

/* The command line or title, with spaces between arguments; NULL if the record has none. */
text_t *record_title(const struct record *record, struct texts *texts);

/* The name that a runtime has for the thread, in UTF-8; NULL if the record has none. */
text_t *record_thread_name(const struct record *record, struct texts *texts);

/* The path that @list spells, to be freed. One that is not complete starts with "...". */
char *name_list_join(const struct name_list *list);
