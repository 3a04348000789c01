/*
 * A live trace of one process's calls. Each has BPF programs and maps of its own, and pins nothing,
 * so its probes go with its descriptors, even if the daemon is killed.
 *
 * A thread of the tracer's watches the process, and takes the probes out when it exits, becomes
 * another program, or pays too much for them. Placing and removing probes waits on the kernel and
 * on the target's memory: call tracer_new(), tracer_stop() and tracer_free() only from a thread
 * that may block. A tracer belongs to one thread at a time, except as noted.
 */
#pragma once

#include "daemon/profile/calls.h"
#include "symbolizer/probes.h"

#include <sys/types.h>

struct tracer_function {
	int fd; /* of its file, open for reading; needed only until tracer_new() returns */
	const char *module;
	const struct probe_function *probes; /* not a refused one */
};

struct calls_bpf;
struct probe_links;

/* For an interpreter, whose functions are known only at run time: see bpf/calls_stack.h. */
struct tracer_extension {
	void *data;
	/* Before loading: sets constants, and turns on autoload for its programs. */
	void (*prepare)(void *data, struct calls_bpf *bpf);
	/* Adds its probes with probe_links_add(). */
	bool (*attach)(void *data, struct calls_bpf *bpf, struct probe_links *links,
		       GError **error);
	/* Names a row whose ID is at least n_functions, with strings that last until the next. */
	void (*describe)(void *data, struct call_row *row);
};

struct tracer_options {
	pid_t pid;
	const char *proc_root;
	GMutex *calibration_lock;		 /* the same for all tracers */
	const struct tracer_function *functions; /* a row's ID is its index here */
	size_t n_functions;
	bool per_thread;
	/* Of the wall clock, or of the process's CPU time where that is more. 0 for no limit. */
	unsigned max_cost_percent;
	const struct tracer_extension *extension; /* may be NULL; its data outlives the tracer */
};

/* Returns once all probes are in; counting starts then. Fails with CAPTURE_ERROR. */
struct tracer *tracer_new(const struct tracer_options *options, GError **error);
void tracer_free(struct tracer *tracer);

typedef struct tracer tracer_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tracer_t, tracer_free)

/* From any thread. */
bool tracer_is_running(const struct tracer *tracer);

/* Ends the counting. The last probes may still be on their way out until tracer_free(). */
void tracer_stop(struct tracer *tracer);

/* The calls so far. The caller adds the process's name and the refusals. */
struct call_table *tracer_read(struct tracer *tracer);
