/*
 * Reads a perf map (/tmp/perf-PID.map: lines of `START SIZE name`) into a code map, from chunks
 * that may be cut anywhere. A line takes effect with its newline. The memory used is constant.
 */
#pragma once

#include "symbolizer/jit/code_map.h"

struct perf_map_counts {
	uint64_t entries;
	uint64_t malformed; /* lines */
};

/* @map must outlive the reader. */
struct perf_map *perf_map_new(struct code_map *map);
void perf_map_free(struct perf_map *reader);
typedef struct perf_map perf_map;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(perf_map, perf_map_free)

/*
 * The format has no clock, so the caller dates the code: the lines that end in this chunk get
 * @moment. With PERF_MAP_BY_POSITION, each gets the count of bytes fed up to and including its
 * newline, so that a lookup as of a file size sees the lines that were complete at that size.
 */
#define PERF_MAP_BY_POSITION UINT64_MAX
void perf_map_feed(struct perf_map *reader, uint64_t moment, const void *bytes, size_t size);

/*
 * For a file that was rewritten: deletes all dynamic code as of @moment and drops a partial line.
 * Positions count on from where they were.
 */
void perf_map_restart(struct perf_map *reader, uint64_t moment);

/* The bytes fed so far. */
uint64_t perf_map_position(const struct perf_map *reader);
const struct perf_map_counts *perf_map_counts(const struct perf_map *reader);
