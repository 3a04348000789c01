/*
 * V8's CPU profile (Profiler.Profile in the DevTools protocol): a tree of call frames, and samples
 * that name its nodes. A .cpuprofile file holds one whole; a trace holds it in chunks.
 */
#pragma once

#include "client/formats/formats.h"
#include "client/formats/json_cursor.h"

bool cpuprofile_recognise(GBytes *content);
struct profile *cpuprofile_import(GBytes *content, const char *file_name,
				  const struct format_options *options, char **warning,
				  GError **error);

typedef struct cpuprofile cpuprofile;
cpuprofile *cpuprofile_new(void);
void cpuprofile_free(cpuprofile *v8);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cpuprofile, cpuprofile_free)

/* Takes the "data" of a Profile or ProfileChunk event. What is wrong with it goes to @cursor. */
void cpuprofile_add_chunk(cpuprofile *v8, const json_t *data, json_cursor *cursor);

/* The time from its start to its last sample. False if it has no samples. */
bool cpuprofile_get_period(const cpuprofile *v8, int64_t *since_ns, int64_t *until_ns);

/* Adds its samples to @thread, and their time to *@total_ns. */
bool cpuprofile_build(cpuprofile *v8, struct profile *profile, uint32_t thread, uint64_t *total_ns,
		      GError **error);
