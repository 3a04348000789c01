/*
 * The life of each trace of calls. A trace has a thread of its own, which finds the functions, puts
 * the probes in, watches their cost and takes them out. A target's file system or the kernel can
 * hold that thread up, and no other.
 */
#pragma once

#include "daemon/profile/calls.h"
#include "symbolizer/symbolizer.h"

#define TRACES_DEFAULT_TRACES 4
#define TRACES_DEFAULT_FUNCTIONS 256
#define TRACES_DEFAULT_COST_PERCENT 25
#define TRACES_MAX_FUNCTIONS 4096
#define TRACES_MAX_GLOBS 32

struct capture;
struct traces;
struct trace;

/* What it points to must outlive the traces. */
struct traces_options {
	bool enabled;
	unsigned int max_traces;    /* at once */
	unsigned int max_functions; /* of one trace */
	unsigned int max_cost_percent;
	struct capture *capture; /* whose rules say what may not be traced; may be NULL */
	const char *proc_root;
	struct symbolizer_options symbolizer;
};

struct trace_request {
	uint32_t pid;
	GStrv globs;
	bool per_thread;
	uint32_t client_pid; /* as the kernel gives it; 0 if unknown */
};

struct traces *traces_new(const struct traces_options *options);

/* Traces that run keep their limits, and end if tracing is no longer enabled. */
void traces_reconfigure(struct traces *traces, const struct traces_options *options);

/* Waits until the probes of every trace are out. Each must have been released. */
void traces_free(struct traces *traces);

/* Blocks until the probes are in, for a bounded time. Errors are of CAPTURE_ERROR. */
struct trace *trace_start(struct traces *traces, const struct trace_request *request,
			  GError **error);

/* These four never block. After a release, the trace's thread takes out the probes and frees it. */
unsigned int trace_count_functions(const struct trace *trace); /* native ones */
bool trace_covers_python(const struct trace *trace);
bool trace_is_running(const struct trace *trace);
void trace_release(struct trace *trace);

/* Blocks until the probes are out. */
void trace_stop(struct trace *trace);

/* The table so far as the socket carries it, also after the end. It may block. */
json_t *trace_read_table(struct trace *trace);
