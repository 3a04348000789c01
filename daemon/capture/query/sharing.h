/* What the files of a tally's second reading share. */
#pragma once

#include "daemon/capture/query/tally_parts.h"
#include "daemon/capture/query/translator.h"

#define MAX_PENDING_ENTRIES 64

struct sharing {
	struct tally *tally;
	const struct selection *selection;
	GMutex *labels;
	struct profile *profile;
	struct translator *translator;
	GPtrArray *nodes;      /* by block, an array of struct translated_node */
	GHashTable *processes; /* to their index in the profile, plus one */
	int64_t unix_offset_ns;
	struct profile_info info;
	struct profile_entry pending[MAX_PENDING_ENTRIES]; /* they are quicker to add together */
	uint32_t n_pending;
};

static inline const struct translated_node *sharing_node(const struct sharing *sharing,
							 size_t block, uint32_t node)
{
	return (const struct translated_node *)sharing->nodes->pdata[block] + node;
}

uint32_t sharing_thread_index(struct sharing *sharing, struct thread_tally *tallied);

/* Never the empty stack. */
uint32_t sharing_stack(struct sharing *sharing, size_t block, uint32_t node);

/* All of an entry but its thread, samples and time. @fallback keeps its title alive. */
struct profile_entry sharing_describe(struct sharing *sharing, size_t block,
				      const struct moment *moment, text_t **fallback);

void sharing_add_stalls(struct sharing *sharing);
