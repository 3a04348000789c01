/* Turns the timeline's stacks of sites into a profile's stacks of named frames. */
#pragma once

#include "daemon/capture/timeline/block.h"
#include "daemon/capture/waits/classify.h"

struct translator;

struct translator_options {
	struct profile *profile;
	GMutex *labels;
	const struct wait_rules *rules;
	GHashTable *late; /* the modules whose naming did not finish in time */
	bool with_kernel;
};

struct translator *translator_new(const struct translator_options *options);
void translator_free(struct translator *translator);

/* There are many, so it is small: most share their caller's clues. */
struct translated_node {
	uint32_t stack;
	uint32_t clues;	    /* for translator_clues() */
	bool in_script;	    /* it has a script's frame */
	uint8_t truncation; /* an enum truncation plus one, or 0 */
};

/* An array by node, to be freed, that is filled in for those marked in @used. @sites lists their
 * sites. */
struct translated_node *translator_translate(struct translator *translator,
					     const struct block_view *view, const bool *used,
					     const uint32_t *sites, uint32_t n_sites);

/* They last until the next translation. */
const struct path_clues *translator_clues(const struct translator *translator,
					  const struct translated_node *node);

/* The profile's lock for @verdict on a thread of @pid. @symbol, if any, lies within the lock. */
uint32_t translator_lock(struct translator *translator, const struct verdict *verdict,
			 const struct site *symbol, uint32_t pid);
