/* The sections that each thread gets. A new one is a file with a builder, and a row of the table.
 */
#pragma once

#include "daemon/summary/subject.h"

/* Returns the rows that @cutoff lists (all, if it is NULL), and counts the others. */
typedef json_t *section_builder(struct subject *subject, const struct cutoff *cutoff,
				uint32_t *n_omitted);

struct section {
	const char *name;	     /* on the command line, and as a key of a thread */
	section_builder *build;	     /* NULL for one that is not per thread */
	const struct cutoff *cutoff; /* its default; NULL if it has none */
};

extern const struct section sections[N_SECTIONS];

/* Whether a cutoff applies to @section under @options, and if so which. */
bool section_get_cutoff(const struct section *section, const struct report_options *options,
			struct cutoff *cutoff);

section_builder section_build_modules;
section_builder section_build_functions;
section_builder section_build_details;
section_builder section_build_locks;
section_builder section_build_paths;
section_builder section_build_graph;
section_builder section_build_index;
section_builder section_build_top_down;
section_builder section_build_bottom_up;
section_builder section_build_flat;
section_builder section_build_top;
section_builder section_build_entries;
