/*
 * Adds profiles up. A process is the same one where its id is, and a thread where its process and
 * TID are; labels come from whichever was added last. Only names that are used get copied.
 */
#pragma once

#include "daemon/profile/tables.h"

struct merger;
struct name_map;

/* Copies names and stacks into @to, remembering each. @from may grow, and must outlive the map. */
struct name_map *name_map_new(struct profile *to, const struct tables *from, bool drop_kernel);
void name_map_free(struct name_map *map);
typedef struct name_map name_map_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(name_map_t, name_map_free)

/* A stack that had only kernel frames, which were dropped, becomes MARKER_UNAVAILABLE. */
uint32_t name_map_stack(struct name_map *map, uint32_t stack);
void name_map_entry_stacks(struct name_map *map, struct profile_entry *entries, uint32_t count);
uint32_t name_map_function(struct name_map *map, uint32_t function);
uint32_t name_map_lock(struct name_map *map, uint32_t lock);
void name_map_stall(struct name_map *map, struct profile_stall *stall); /* all but its thread */

/* @to may have processes already. With @by_owner, a process is one for each owner that it had. */
struct merger *merger_new(struct profile *to, bool by_owner);
void merger_free(struct merger *merger);
typedef struct merger merger_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(merger_t, merger_free)

/* These return the index in the sum. @thread's process is an index in the sum already. */
uint32_t merger_add_process(struct merger *merger, const struct profile_process *process);
uint32_t merger_add_thread(struct merger *merger, const struct profile_thread *thread);

/* The index in the sum of one of @from's threads, or MERGER_ABSENT. */
#define MERGER_ABSENT UINT32_MAX
uint32_t merger_find_thread(const struct merger *merger, const struct profile *from,
			    uint32_t thread);

/* Adds @from's threads, entries, holdings, presences and stalls: not its info, gaps or points. */
void merger_add_profile(struct merger *merger, const struct profile *from);
