/*
 * Reads a jitdump file (jit-PID.dump; Linux's tools/perf/Documentation/jitdump-specification.txt)
 * into a code map, from chunks that may be cut anywhere. Moments are the records' timestamps,
 * which V8 and perf's JVMTI agent take from the writer's CLOCK_MONOTONIC, in nanoseconds. Machine
 * code and unwinding records are skipped, and the reader holds at most 600 KiB.
 */
#pragma once

#include "symbolizer/jit/code_map.h"

struct jitdump_counts {
	uint64_t loads;
	uint64_t moves;
	uint64_t malformed;   /* records that were skipped */
	uint64_t lines_lost;  /* pieces of code whose line table was too large or unreadable */
	uint64_t last_moment; /* of the latest complete record */
};

/* @map must outlive the reader. */
struct jitdump *jitdump_new(struct code_map *map);
void jitdump_free(struct jitdump *reader);
typedef struct jitdump jitdump;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(jitdump, jitdump_free)

/*
 * False, for good, once the file cannot be followed: it is no jitdump, its timestamps are the
 * CPU's cycles, or a record has an impossible size. What was read before stays in the map.
 */
bool jitdump_feed(struct jitdump *reader, const void *bytes, size_t size);
/* Why jitdump_feed() failed, as a static phrase, or NULL. */
const char *jitdump_failure(const struct jitdump *reader);

const struct jitdump_counts *jitdump_counts(const struct jitdump *reader);
