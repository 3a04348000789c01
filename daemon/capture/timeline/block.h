/*
 * A stretch of the timeline: a log of moments, with the stacks, threads and titles that they name.
 *
 * A block needs no other, so the oldest can simply be dropped. It only grows, and never moves, so
 * another thread may read what a view covers while the capture thread goes on adding to it.
 */
#pragma once

#include "daemon/capture/timeline/identity.h"

struct block;
struct stall_note;

enum moment_kind {
	MOMENT_STACK, /* a sample, or an interval off the CPU */
	MOMENT_SPAN,
};

struct moment {
	enum moment_kind kind;
	uint32_t thread;
	uint64_t until_ns; /* to the microsecond */

	enum sched_state state;
	bool older_than_daemon; /* of a wait */
	uint64_t weight_ns;	/* off the CPU, the interval's length */
	uint32_t samples;
	uint32_t node;
	uint32_t title; /* 0: none, like the next */
	uint32_t facts;

	/* Off the CPU only. The times are to the millisecond. */
	uint64_t earlier_ns; /* how long the wait had lasted when the interval began */
	uint64_t unseen_ns;  /* the end of the interval, after the last sweep that saw the wait */

	struct span span;
};

/* A stack is a site on top of its caller's stack, which has a lower index. Node 0 is empty. */
struct node {
	uint16_t caller;
	uint16_t site;
};

/* What the next moment in a log is written relative to. */
struct log_state {
	uint64_t time_us;
	uint64_t sample_weight_us;
};

struct block_view {
	struct block *block;
	const uint8_t *log;
	size_t log_bytes;
	struct log_state log_state;
	const struct node *nodes;
	uint32_t n_nodes;
	struct site *const *sites;
	uint32_t n_sites;
	struct thread *const *threads;
	uint32_t n_threads;
	text_t *const *titles;
	const struct wait_facts *facts;
	struct stall_note *const *stalls;
	uint32_t n_stalls;
};

struct block_reader {
	const uint8_t *at;
	const uint8_t *end;
	struct log_state state;
};

struct block *block_new(uint32_t serial);
void block_unref(void *data);

/* For @n_scenes that have @n_sites in all. */
bool block_has_room(const struct block *block, size_t n_sites, size_t n_scenes);
size_t block_bytes(const struct block *block);

/* The size of the sites, identities and texts that it is the first block to list. */
size_t block_novelty_bytes(const struct block *block);
uint64_t block_end_ns(const struct block *block);

/* Fills in @moment's indexes. @scene may be NULL. A stack without room is left out. */
void block_intern(struct block *block, struct moment *moment, struct thread *thread,
		  const struct scene *scene);
void block_log(struct block *block, const struct moment *moment);

/* Takes @note. */
void block_add_stall(struct block *block, struct stall_note *note);

/* Frees what only adding needs. */
void block_seal(struct block *block);

/* The view holds a reference. Its log may lack moments that ended before @since_ns. */
struct block_view block_view(struct block *block, uint64_t since_ns);
struct block_reader block_read(const struct block_view *view);
bool block_next(struct block_reader *reader, struct moment *moment);
