/* What the two readings of a tally share. */
#pragma once

#include "daemon/capture/query/holders.h"
#include "daemon/capture/query/tally.h"
#include "daemon/capture/timeline/stall_note.h"
#include "daemon/profile/series.h"

#define N_SCHED_STATES (SCHED_STATE_BLOCKED + 1)
#define NO_INDEX UINT32_MAX

enum role {
	ROLE_SELECTED,
	ROLE_CHILD, /* of the selected process, and only counted */
	ROLE_NONE,
};

struct state_tally {
	double total_ns;
	double weight_ns;
	double shared_weight_ns; /* so far, in the second reading */
	uint64_t shared_ns;
	double samples; /* counted only when stacks are left out */
};

struct thread_tally {
	const struct thread *thread;
	enum role role;
	uint64_t since_ns;
	uint32_t index;	   /* in the profile */
	uint32_t position; /* among the selected */
	double lost;
	struct state_tally states[N_SCHED_STATES];
	uint64_t owned_since_ns; /* by the viewer; 0 for one who is privileged */
	bool has_stalled;
	struct {
		uint64_t interval_ns; /* the longest mean over a stretch */
		uint64_t length_ns;   /* this and the next of the stretch under way */
		uint64_t count;
	} sweeps;
};

struct block_tally {
	const struct block_view *view;
	struct thread_tally **threads; /* NULL for those that play no part */
	bool *used_nodes;
	uint32_t *used_sites; /* those of the nodes used, in their order */
	uint32_t n_used_sites;
	uint32_t n_used_nodes;
};

struct tally {
	struct tally_input input;
	struct block_tally *blocks;
	size_t n_blocks;
	GHashTable *threads; /* struct thread to struct thread_tally */
	GPtrArray *selected;
	GHashTable *modules;
	struct holders *holders;
	GPtrArray *stalls;     /* struct stall_note, borrowed */
	struct series *series; /* by position; may be NULL */
	bool met_hidden;
	size_t n_stack_moments;

	GHashTable *children; /* their tenures */
	double children_running_ns;
	double cpu_samples;
	double sweeps;
	double lost;
};

/* The part of a moment that lies between @since_ns and the period's end. A sample is an instant. */
double moment_share(const struct tally *tally, uint64_t since_ns, const struct moment *moment);
double thread_total_ns(const struct thread_tally *thread);

/* Has the stack and the lock of @moment named. */
void tally_use(struct tally *tally, struct block_tally *block, const struct moment *moment);

/* Lists those of @block's stalls that the profile is to have. */
void tally_take_stalls(struct tally *tally, struct block_tally *block);
void thread_tally_note_sweeps(struct thread_tally *thread, const struct span *span);
uint64_t thread_tally_shortest_stall_ns(const struct tally *tally,
					const struct thread_tally *thread);

/* The place of @block among the tally's. */
size_t tally_find_block(const struct tally *tally, const struct block *block);

struct series *tracks_new(const struct tally_input *input);
void tracks_add_span(struct tally *tally, const struct thread_tally *thread,
		     const struct span *span);

/* Gives @profile the series of those threads that are in it. */
void tracks_write(struct tally *tally, struct profile *profile);
