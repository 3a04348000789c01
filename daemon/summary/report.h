/*
 * A report: the tables that summarise a profile, sorted and cut.
 *
 * A report is the JSON document of docs/json.md. That one form crosses the socket, is printed
 * by --format json, and is what the other renderers read, so none of them computes a figure.
 */
#pragma once

#include "daemon/profile/selection.h"

#include <jansson.h>

#define REPORT_VERSION 1
#define REPORT_ALL_THREADS UINT32_MAX

enum report_section {
	SECTION_FINDINGS,
	SECTION_THREADS,
	SECTION_TIMELINE,
	SECTION_STALLS,
	SECTION_MODULES,
	SECTION_FUNCTIONS,
	SECTION_DETAILS,
	SECTION_LOCKS,
	SECTION_PATHS,
	SECTION_GRAPH,
	SECTION_INDEX,
	SECTION_TOP_DOWN,
	SECTION_BOTTOM_UP,
	SECTION_FLAT,
	SECTION_TOP,
	SECTION_ENTRIES,
	N_SECTIONS,
};

/* The others are built only when they are asked for. */
#define DEFAULT_SECTIONS ((1U << SECTION_TOP_DOWN) - 1)

enum report_grouping {
	GROUP_BY_THREAD,
	GROUP_BY_THREAD_NAME,
	GROUP_BY_PROCESS,
	GROUP_BY_COMM,
	GROUP_BY_TITLE,
	GROUP_BY_UNIT,
	GROUP_BY_SERVICE, /* the container, or else the unit, or else the name */
	GROUP_BY_ALL,
};

enum report_sort {
	SORT_DEFAULT, /* contended and busy threads first, and their rows by time */
	SORT_TIME,
	SORT_RUNNING,
	SORT_RUNNABLE,
	SORT_BLOCKED,
	SORT_SPINNING,
	SORT_WAITING,
	SORT_SAMPLES,
	SORT_NAME,
};

struct cutoff {
	double percent;
	double cumulative_percent;
	uint32_t minimum_rows;
};

/* What a profile does not say of itself. All zeros where it is not known. */
struct report_origin {
	const struct selection *selection; /* that made the profile; borrowed */
	const struct profile *whole; /* before the selection's focus or skips; NULL without them */
	bool many_hosts; /* each process and thread is the sum of all those of its name */
};

/* Plain data, with nothing to free. */
struct report_options {
	uint32_t sections; /* a bit for each enum report_section */
	enum report_grouping group_by;
	enum report_sort sort;
	bool percent_of_process;
	bool brief;	       /* no thread gets its sections */
	uint32_t thread_limit; /* how many threads get their sections */
	/* For text: default cutoffs apply, idle threads collapse, and rows have fewer keys. */
	bool abridged;
	unsigned int n_cutoff_fields; /* how many of @cutoff's fields replace each section's own */
	struct cutoff cutoff;
	struct report_origin origin; /* set by whoever builds the report; not part of the JSON */
};

/* The defaults for text if @abridged; else those for JSON and CSV, which have no cutoffs. */
void report_options_init(struct report_options *options, bool abridged);

/*
 * Sets an option as the command line spells it: "section", "group-by", "sort", "cutoff",
 * "percent-of", "threads", or "brief" (whose @value is ignored). Fails with PROFILE_ERROR_INVALID.
 */
bool report_options_set(struct report_options *options, const char *name, const char *value,
			GError **error);

/*
 * {sections: [string], group_by, sort, percent_of: string, cutoff: [number], threads: int,
 * brief, abridged: bool}. Any key may be absent or null, and so may the whole object: the defaults
 * are those that "abridged" picks, and "threads": -1 means all. Any other key is an error.
 */
json_t *report_options_to_json(const struct report_options *options);

/* The same without the default sections, so that a daemon that lacks one of them still answers. */
json_t *report_options_to_request(const struct report_options *options);
bool report_options_from_json(const json_t *json, struct report_options *options, GError **error);

/* As the command line spells it. */
const char *report_sort_name(enum report_sort sort);

/* A new reference. Parts of the document share values, so change only its findings. */
json_t *report_build(const struct profile *profile, const struct report_options *options);

/* Whether @report, received from elsewhere, is of a version that the renderers can read. */
bool report_check(const json_t *report, GError **error);
