/* The subject of a set of sections: one thread or group, with the work that they share. */
#pragma once

#include "daemon/summary/groups.h"
#include "daemon/summary/holders.h"
#include "daemon/summary/ranking.h"
#include "daemon/summary/waits.h"

struct subject {
	const struct view *view;
	const struct report_options *options;
	const struct group *group;
	const struct times *whole; /* what percentages are of */
	struct sample *samples;	   /* one for each of the group's entries */
	uint32_t n_samples;
	struct tally paths;	 /* filled on first use, like the ranking */
	struct ranking *ranking; /* borrowed */
	bool ranked;
	const struct holders *holders; /* borrowed */
};

void subject_init(struct subject *subject, const struct group *group,
		  const struct report_options *options, struct ranking *ranking);
void subject_clear(struct subject *subject);

/* A row for each distinct stack of functions. */
struct tally *subject_paths(struct subject *subject);
struct ranking *subject_ranking(struct subject *subject);

/* Sets "name" and "module", and "index" if the report has sections that use indexes. */
void subject_put_function(struct subject *subject, json_t *object, uint32_t function);

/* Sets the times of @row, its "percent", and "cumulative_percent" by adding it to *@listed. */
void subject_put_row(const struct subject *subject, json_t *object, const struct tally_row *row,
		     uint64_t *listed);

struct self_and_total {
	uint64_t self_weight;
	uint64_t self_samples;
	uint64_t total_weight;
	uint64_t total_samples;
};

/* Sets "_ns", "_samples" and "_percent" for each of "self" and "total". */
void subject_put_self_and_total(const struct subject *subject, json_t *object,
				const struct self_and_total *figures);

/* Sets "running_in" and "blocked_in": the few places where the subject mostly is. */
void subject_put_places(const struct subject *subject, json_t *object);

/* "running_in" alone, for which only the subject's view and samples need be set. */
json_t *subject_list_running_places(const struct subject *subject);

/* "" where the stacks do not tell, or its threads need not have the same one. */
const char *subject_start_routine(const struct subject *subject);
