/* The hosts behind an answer: what each covers, and how much of the selection it has. */
#pragma once

#include "client/fleet/question.h"
#include "daemon/summary/times.h"

struct fleet_host {
	char *name;
	int64_t since_unix_ns;
	int64_t until_unix_ns;
	uint64_t covered_ns; /* 0 for one that has fallen silent, at @until_unix_ns */
	uint32_t n_cpus;
	bool matched;	    /* it ran something that the selection picks */
	struct times times; /* in every state */
	uint64_t lost;
	uint64_t longest_stall_ns;
};

struct census {
	GPtrArray *hosts; /* by name */
	GHashTable *by_name;
	GPtrArray *comms; /* the names of the processes that matched; none if they are too many */
	uint32_t n_damaged;
	/* Of the hosts that matched: */
	int64_t since_unix_ns;
	int64_t until_unix_ns;
	uint64_t covered_ns; /* their sum, over which a rate per host is taken */
};

/* CLIENT_ERROR_NO_MATCH if no host has anything of the selection. */
struct census *census_take(const struct question *question, GError **error);
void census_free(struct census *census);
typedef struct census census_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(census_t, census_free)

bool census_add_stalls(struct census *census, const struct question *question, GError **error);

/* Takes a host's name from @cursor. NULL unless that host has matched. */
struct fleet_host *census_get_host(const struct census *census, struct row_cursor *cursor);

/* The "fleet" object of docs/json.md, with the times of @selection's states. */
json_t *census_describe(const struct census *census, const struct selection *selection);
