/*
 * A profile as summaries see it: stacks of functions rather than of addresses. Functions with the
 * same name in modules of the same name are one, however many frames and files they came from.
 * Only those of scripts must also have the same file.
 */
#pragma once

#include "daemon/profile/hash.h"
#include "daemon/summary/roster.h"

#define NO_FUNCTION UINT32_MAX

struct view_function {
	const char *name;
	const char *module;
	const char *file; /* NULL when unknown, or when the functions merged here disagree */
	enum function_kind kind;
	bool unnamed;
	bool system;	     /* of the kernel or a language's runtime: its caller says more */
	bool scheduler;	     /* every wait in the kernel ends in these */
	const char *syscall; /* the system call that it implements, or NULL */
	_Atomic(json_t *) name_json; /* made on first use, in any thread, then shared */
	_Atomic(json_t *) module_json;
};

/* One for each of the profile's stacks. The empty stack is a call of "[no stack]". */
struct view_call {
	uint32_t caller;
	uint32_t function;
};

struct view {
	const struct profile *profile;
	bool counts_only;
	bool abridged; /* what text does not need is left out: JSON costs more than summing does */
	bool pruned;   /* stacks lack frames, by --focus or --skip */
	struct view_function *functions;
	uint32_t n_functions;
	uint32_t root; /* the function "*ROOT*" */
	struct view_call *calls;
	uint64_t *path_hashes; /* equal for stacks of the same functions */
	uint32_t *outermost;   /* the function at the root of each stack */
	struct roster roster;
};

/* An entry of the profile, and the part of its stack that reports show. */
struct sample {
	const struct profile_entry *entry;
	uint32_t leaf;		 /* a stack */
	enum thread_state state; /* these three are the entry's, which is seldom in the cache */
	uint64_t samples;
	uint64_t weight;
};

/* Where a stack leaves the program for system code. */
struct system_call_site {
	uint32_t callee; /* the outermost of the system functions above the leaf, else the leaf */
	uint32_t caller; /* the stack that calls it; STACK_EMPTY if no system function was called */
};

/* @profile must outlive the view, unchanged. */
void view_init(struct view *view, const struct profile *profile, bool abridged,
	       const struct report_origin *origin);
void view_clear(struct view *view);

static inline uint64_t view_weight(const struct view *view, const struct profile_entry *entry)
{
	return view->counts_only ? entry->samples : entry->ns;
}

/* 0 where weights are counts. */
static inline uint64_t view_weight_ns(const struct view *view, uint64_t weight)
{
	return view->counts_only ? 0 : weight;
}

/* The thread that @entry is shown under: text has no row for the moment between fork and exec. */
static inline uint32_t view_shown_thread(const struct view *view, const struct profile_entry *entry)
{
	return view->abridged ? view->roster.threads[entry->thread].heir : entry->thread;
}

static inline const struct view_function *view_function_at(const struct view *view, uint32_t stack)
{
	return &view->functions[view->calls[stack].function];
}

static inline const struct profile_thread *view_thread(const struct view *view, uint32_t thread)
{
	return &profile_threads(view->profile, NULL)[thread];
}

static inline const struct profile_process *view_process_of(const struct view *view,
							    uint32_t thread)
{
	return &profile_processes(view->profile, NULL)[view_thread(view, thread)->process];
}

static inline const struct profile_lock *view_lock(const struct view *view, uint32_t lock)
{
	return &profile_locks(view->profile, NULL)[lock];
}

static inline void view_add_times(const struct view *view, struct times *sum,
				  const struct profile_entry *entry)
{
	sum->samples += entry->samples;
	sum->weights[entry->state] += view_weight(view, entry);
}

static inline void times_add_sample(struct times *sum, const struct sample *sample)
{
	sum->samples += sample->samples;
	sum->weights[sample->state] += sample->weight;
}

struct sample view_sample(const struct view *view, const struct profile_entry *entry);

/* The innermost frame of @stack; for the empty stack, one that says nothing. */
const struct profile_frame *view_frame_at(const struct view *view, uint32_t stack);

/* The module of that frame, with the path and build ID that merging leaves behind. */
const struct profile_module *view_module_at(const struct view *view, uint32_t stack);

struct system_call_site view_find_call_site(const struct view *view, uint32_t stack);

/* A borrowed reference. */
json_t *view_name_json(const struct view *view, uint32_t function);

/* The names of @stack's functions, leaf first. */
json_t *view_list_frames(const struct view *view, uint32_t stack);

/* Sets "samples" and the five "_ns" keys; if abridged, only those that are not 0. */
void view_put_times(const struct view *view, json_t *object, const struct times *times);

/* Sets "cpu_percent", of @over_ns, unless that is 0 or the profile has only counts. */
void view_put_cpu(const struct view *view, json_t *object, const struct times *times,
		  uint64_t over_ns);

/* Sets "name" and "module". */
void view_put_function(const struct view *view, json_t *object, uint32_t function);

/* Sets "syscall" and "wait_site" from the kernel frames below @sample's leaf. It may be NULL. */
void view_put_wait(const struct view *view, json_t *object, const struct sample *sample);

/* NULL-terminated @prefixes. */
bool has_any_prefix(const char *text, const char *const *prefixes);
