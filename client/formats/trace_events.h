/*
 * Chrome's Trace Event Format, read into a stream of entries and exits for each thread. Events
 * may be in any order in the file. Each stream is in order of time and properly nested: every
 * entry has its exit.
 */
#pragma once

#include "client/formats/cpuprofile.h"

struct trace_step {
	int64_t ns;
	const char *name; /* equal names have the same address */
	bool is_entry;
	bool unclosed; /* the file has no exit for this call: its time is the latest it can be */
};

struct trace_process {
	uint32_t pid;	  /* 0 when it is not a number */
	const char *name; /* may be NULL */
	uint32_t index;	  /* in the trace's processes */
};

struct trace_thread {
	const struct trace_process *process;
	uint32_t tid;
	const char *name;
	GArray *steps;
	GPtrArray *cpuprofiles; /* V8's samples of it */

	GArray *marks, *completes; /* B and E events, and X events, until they become steps */
};

typedef struct trace {
	GPtrArray *processes;
	GPtrArray *threads;
	GStringChunk *strings;
	size_t n_complete;    /* X events */
	size_t n_unclosed;    /* B events without an E */
	size_t n_unopened;    /* E events without a B, which are left out */
	size_t n_overlapping; /* calls that outlast their caller, and are cut at its exit */
	size_t n_async;	      /* these belong to no stack, and are left out */
	bool cut;	      /* the file stops within an event, which is left out */
} trace_t;

bool trace_recognise(GBytes *content);
struct trace *trace_read(GBytes *content, GError **error);
void trace_free(struct trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trace_t, trace_free)
