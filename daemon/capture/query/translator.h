/* Turns the timeline's stacks of sites into a profile's stacks of named frames. */
#pragma once

#include "daemon/capture/timeline/block.h"

struct translator;

/* @late holds the modules whose naming did not finish in time. */
struct translator *translator_new(struct profile *profile, GMutex *labels, bool with_kernel,
				  GHashTable *late);
void translator_free(struct translator *translator);

struct translated_node {
	uint32_t stack;
	uint32_t truncation; /* an enum truncation plus one, or 0 */
};

/* An array by node, to be freed, that is filled in for those marked in @used. */
struct translated_node *translator_translate(struct translator *translator,
					     const struct block_view *view, const bool *used);
