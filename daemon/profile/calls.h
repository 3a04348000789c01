/*
 * A table of calls: how often each function was called, and how long its calls took on the wall
 * clock. A live trace, a log of events and a script's own counters all become one, and one summary
 * reads it.
 *
 * The table copies all that is given to it, and makes strings valid UTF-8. It belongs to one thread
 * at a time. The socket carries the enums by number, so a new value goes at the end.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Counts are exact in all of them. */
enum call_accuracy {
	CALLS_EXACT,
	CALLS_BUCKETED,	 /* the median and the percentiles come from a histogram */
	CALLS_ESTIMATED, /* inclusive and exclusive times are sampled; no other time is known */
	N_CALL_ACCURACIES,
};

enum call_ending {
	CALLS_END_NONE,	    /* a log, a trace that still runs, or one that its client stopped */
	CALLS_END_EXITED,   /* the process did */
	CALLS_END_EXEC,	    /* it became another program */
	CALLS_END_TOO_DEAR, /* the probes cost it more than the set share */
	CALLS_END_OTHER,    /* see ending_detail */
	N_CALL_ENDINGS,
};

/* Bucket i counts the calls of 2^i to 2^(i+1) - 1 ns. Bucket 0 has those of 0 ns too. */
#define CALL_BUCKETS 64

static inline unsigned call_bucket(uint64_t duration_ns)
{
	return 63 - __builtin_clzll(duration_ns | 1);
}

/* The finished calls of one function: by all threads, or in a table per thread, by one. */
struct call_row {
	const char *name;
	const char *module; /* "libc.so.6"; may be NULL, like the strings below */
	const char *file;   /* of its source */
	const char *kind;   /* "native", "python", "javascript" */
	uint32_t line;	    /* 0 when unknown, like the PID and TID */
	uint32_t id;	    /* XRay's function ID, or its place among the traced functions */
	uint32_t pid;
	uint32_t tid;
	const char *thread_name;

	uint64_t count; /* 0 for a function that was traced and finished no call */
	uint64_t min_ns;
	uint64_t median_ns;
	uint64_t p90_ns;
	uint64_t p99_ns;
	uint64_t max_ns;
	uint64_t inclusive_ns;
	uint64_t exclusive_ns;
	uint64_t unclosed;	   /* its share of the table's, where the source knows it */
	const uint64_t *histogram; /* CALL_BUCKETS counts, or NULL */
};

/* A function that matched and was not traced. */
struct call_refusal {
	const char *name;
	const char *module; /* may be NULL */
	const char *reason; /* a clause without a full stop: "it jumps into its own first bytes" */
};

/* Set the plain fields directly; strings through call_table_intern(). 0 and NULL mean unknown. */
struct call_table {
	GArray *rows;	  /* struct call_row, in any order */
	GArray *refusals; /* struct call_refusal */
	GPtrArray *notes; /* sentences for the reader, on what no field below can say */

	enum call_accuracy accuracy;
	bool per_thread;
	uint32_t pid;
	const char *comm;
	int64_t since_unix_ns;
	uint64_t duration_ns;

	/* What the rows leave out. */
	uint64_t unclosed;  /* calls still open at the end */
	uint64_t abandoned; /* calls left without a return: by an exception or longjmp */
	uint64_t unmatched; /* exits without an entry, as of calls that were open at the start */
	uint64_t too_deep;  /* calls beyond the depth of a thread's stack */
	uint64_t lost;	    /* calls or events for which there was no room */

	uint64_t cost_per_call_ns; /* what tracing adds to one call, as measured */
	enum call_ending ending;
	const char
		*ending_detail; /* a clause: "the probes took 31% of its time, over the 10% set" */

	GStringChunk *storage;
	GPtrArray *histograms;
};

struct call_table *call_table_new(enum call_accuracy accuracy);
void call_table_free(struct call_table *table);
typedef struct call_table call_table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(call_table, call_table_free)

/* A copy that lives as long as @table; NULL for NULL. */
const char *call_table_intern(struct call_table *table, const char *text);

void call_table_add(struct call_table *table, const struct call_row *row);
void call_table_refuse(struct call_table *table, const char *name, const char *module,
		       const char *reason);
void call_table_note(struct call_table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline struct call_row *call_table_row(const struct call_table *table, size_t index)
{
	return &g_array_index(table->rows, struct call_row, index);
}

/* For the socket. Decoding trusts nothing, and fails with PROFILE_ERROR_INVALID. */
json_t *call_table_to_json(const struct call_table *table);
struct call_table *call_table_from_json(const json_t *json, GError **error);
