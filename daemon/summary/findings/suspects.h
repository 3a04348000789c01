/* Most rules sort time and waiting threads into heaps, by lock or by program, and weigh each. */
#pragma once

#include "daemon/summary/findings/inquiry.h"

/* The heap that an entry or a presence belongs on; 0 for none. */
typedef uint64_t suspect_key(const struct view *view, const struct profile_entry *entry);

struct suspect {
	uint64_t key;
	struct times times;		      /* of its entries */
	const struct profile_entry *heaviest; /* of those; without any, of the presences */
	GPtrArray *now;			      /* its presences, the longest wait first */
	/* Of the threads that have entries here: */
	uint32_t n_threads;
	struct times thread_times; /* in all that they did */
	uint64_t lives;
	uint64_t longest_life;
	bool several_processes; /* the presences count too */

	/* These save look-ups while it is gathered. */
	uint32_t first_pid;
	uint32_t latest_thread;
	uint64_t first_threads; /* a bit for each that is counted */
	uint64_t heaviest_weight;
};

/* The heaps, the heaviest first. The array owns them. */
GPtrArray *suspects_gather(const struct view *view, suspect_key *key);

/* A key for the processes of one name: a server's workers, or a build's compilers, are one case. */
static inline uint64_t suspect_program_key(const struct view *view,
					   const struct profile_entry *entry)
{
	return (uintptr_t)view_process_of(view, entry->thread)->comm;
}

/* The presence that has waited longest, if it has for @ns, or for a while and an unknown time more.
 */
const struct profile_entry *suspect_waiting_for(const struct suspect *suspect, uint64_t ns);

/* The share of its threads' time. */
static inline double suspect_percent(const struct suspect *suspect)
{
	return percent_of(times_total(&suspect->times), suspect->lives);
}
