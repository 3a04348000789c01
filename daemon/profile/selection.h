/* Which threads, period and states a question is about. Every criterion given must hold. */
#pragma once

#include "daemon/profile/duration.h"
#include "daemon/profile/profile.h"

struct selection {
	uint32_t pid;	 /* 0: any */
	bool children;	 /* with @pid: its descendants too */
	bool after_exec; /* with @pid: leave out the image that it has on attaching */
	uint32_t tid;	 /* 0: any */
	char *comm;	 /* globs; NULL: any */
	char *cmdline;
	char *thread;
	char *unit;	 /* a name, with or without ".service", or a glob */
	char *cgroup;	 /* that cgroup and those below it */
	char *container; /* an ID, or the start of one */
	uint32_t states; /* a bit for each enum thread_state; 0: all */

	/* Globs on "function" or "module::function", for prune.h. NULL rather than empty. */
	char **focus;
	char **skip;

	/* The period ends at @until_unix_ns, and begins at @since_unix_ns or else @last_ns before.
	 */
	uint64_t last_ns;      /* 0: the default */
	int64_t since_unix_ns; /* 0: not given */
	int64_t until_unix_ns; /* 0: now */

	/* Stacks may be left out, and spinning and waiting told as running and blocked. */
	bool totals_only;
	uint32_t period_buckets; /* of SERIES_PERIOD, up to SERIES_MAX_BUCKETS; 0: none */
	uint32_t recent_buckets; /* of SERIES_RECENT */
};

#define SELECTION_DEFAULT_LAST_NS NS_PER_MINUTE

void selection_copy(struct selection *to, const struct selection *from);
void selection_clear(struct selection *selection);

bool selection_glob_matches(const char *glob, const char *text);

static inline bool selection_prunes(const struct selection *selection)
{
	return selection->focus || selection->skip;
}

/* Checks comm, unit, cgroup and container. The caller knows of ancestors and titles. */
bool selection_matches_labels(const struct selection *selection,
			      const struct profile_process *process);
bool selection_matches_cmdline(const struct selection *selection, const char *cmdline);
bool selection_matches_thread(const struct selection *selection, uint32_t tid, const char *name);

/* Even totals need them, if titles or finer states decide what counts. */
static inline bool selection_needs_stacks(const struct selection *selection)
{
	return !selection->totals_only || selection->cmdline || selection->states;
}

/* Running includes spinning, and blocked includes waiting. */
bool selection_matches_state(const struct selection *selection, enum thread_state state);

/* Turns "running,blocked" into a selection's states. */
bool selection_parse_states(const char *list, uint32_t *states, GError **error);
