#include "daemon/summary/sections/sections.h"

/* Built in this order: the index lists the functions that the sections before it showed. */
const struct section sections[N_SECTIONS] = {
	[SECTION_FINDINGS] = {"findings"},
	[SECTION_THREADS] = {"threads"},
	[SECTION_TIMELINE] = {"timeline"},
	[SECTION_STALLS] = {"stalls"},
	[SECTION_MODULES] = {"modules", section_build_modules, &(const struct cutoff){0.1, 100, 5}},
	[SECTION_FUNCTIONS] = {"functions", section_build_functions,
			       &(const struct cutoff){0.1, 100, 5}},
	[SECTION_DETAILS] = {"details", section_build_details, &(const struct cutoff){1, 100, 3}},
	[SECTION_LOCKS] = {"locks", section_build_locks, &(const struct cutoff){1, 100, 10}},
	[SECTION_PATHS] = {"paths", section_build_paths, &(const struct cutoff){1, 100, 5}},
	[SECTION_GRAPH] = {"graph", section_build_graph, &(const struct cutoff){1, 100, 5}},
	[SECTION_INDEX] = {"index", section_build_index},
	[SECTION_TOP_DOWN] = {"top-down", section_build_top_down,
			      &(const struct cutoff){1, 100, 5}},
	[SECTION_BOTTOM_UP] = {"bottom-up", section_build_bottom_up,
			       &(const struct cutoff){1, 100, 5}},
	[SECTION_FLAT] = {"flat", section_build_flat, &(const struct cutoff){1, 100, 5}},
	[SECTION_TOP] = {"top", section_build_top},
	[SECTION_ENTRIES] = {"entries", section_build_entries, &(const struct cutoff){0.1, 100, 5}},
};

bool section_get_cutoff(const struct section *section, const struct report_options *options,
			struct cutoff *cutoff)
{
	if (!section->cutoff || (!options->abridged && options->n_cutoff_fields == 0))
		return false;
	*cutoff = *section->cutoff;
	if (options->n_cutoff_fields > 0)
		cutoff->percent = options->cutoff.percent;
	if (options->n_cutoff_fields > 1)
		cutoff->cumulative_percent = options->cutoff.cumulative_percent;
	if (options->n_cutoff_fields > 2)
		cutoff->minimum_rows = options->cutoff.minimum_rows;
	return true;
}
