#include "client/fleet/census.h"

#include "client/cli/errors.h"
#include "client/fleet/conditions.h"
#include "client/fleet/schema.h"
#include "daemon/profile/duration.h"
#include "daemon/summary/header.h"

#include <inttypes.h>

#define MAX_HOSTS 1000000
#define MAX_COMMS 1000
/* Far more than one host can have, and small enough to add up its states. */
#define MAX_HOST_NS (UINT64_C(1) << 60)
/* A host that pushed this long before the period, and not in it, has fallen silent. */
#define MEMORY_NS ((int64_t)NS_PER_HOUR)
/* Hosts' minutes do not start together, so each lacks a little of their common period. */
#define WHOLE_PERCENT 95

static void host_free(void *host)
{
	g_free(((struct fleet_host *)host)->name);
	g_free(host);
}

/* Takes @host's name. */
static void census_add(struct census *census, const struct fleet_host *host)
{
	struct fleet_host *copy = g_memdup2(host, sizeof(*host));

	g_ptr_array_add(census->hosts, copy);
	g_hash_table_insert(census->by_name, copy->name, copy);
}

static bool read_coverage(struct row_cursor *cursor, void *data)
{
	struct census *census = data;
	struct fleet_host host = {.name = question_get_text(cursor)};
	bool is_new = !g_hash_table_contains(census->by_name, host.name);

	host.since_unix_ns = (int64_t)row_get_integer(cursor, 8);
	host.until_unix_ns = (int64_t)row_get_integer(cursor, 8);
	host.covered_ns = row_get_integer(cursor, 8);
	host.n_cpus = row_get_integer(cursor, 4);
	census_add(census, &host);
	return is_new && census->hosts->len <= MAX_HOSTS && host.since_unix_ns > 0 &&
	       host.until_unix_ns >= host.since_unix_ns && host.covered_ns > 0 &&
	       host.covered_ns <= MAX_HOST_NS;
}

static bool read_earlier_host(struct row_cursor *cursor, void *data)
{
	struct census *census = data;
	g_autofree char *name = question_get_text(cursor);
	int64_t until_ns = (int64_t)row_get_integer(cursor, 8);

	if (!g_hash_table_contains(census->by_name, name))
		census_add(census,
			   &(struct fleet_host){g_steal_pointer(&name), .until_unix_ns = until_ns});
	return census->hosts->len <= MAX_HOSTS;
}

static struct fleet_host *census_find(const struct census *census, struct row_cursor *cursor)
{
	g_autofree char *name = question_get_text(cursor);

	return g_hash_table_lookup(census->by_name, name);
}

struct fleet_host *census_get_host(const struct census *census, struct row_cursor *cursor)
{
	struct fleet_host *host = census_find(census, cursor);

	return host && host->matched ? host : NULL;
}

static void census_read_comms(struct census *census, struct row_cursor *cursor)
{
	for (size_t left = row_get_length(cursor); left > 0; left--) {
		g_autofree char *comm = row_get_string(cursor);

		if (census->comms->len <= MAX_COMMS &&
		    !g_ptr_array_find_with_equal_func(census->comms, comm, g_str_equal, NULL))
			g_ptr_array_add(census->comms, g_steal_pointer(&comm));
	}
}

static bool read_usage(struct row_cursor *cursor, void *data)
{
	struct census *census = data;
	struct fleet_host *host = census_find(census, cursor);

	if (!host || host->matched || !host->covered_ns)
		return false;
	host->matched = true;
	host->times.samples = row_get_integer(cursor, 8);
	host->lost = row_get_integer(cursor, 8);

	uint64_t largest = MAX(host->times.samples, host->lost);

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		host->times.weights[state] = row_get_integer(cursor, 8);
		largest = MAX(largest, host->times.weights[state]);
	}
	census_read_comms(census, cursor);
	census->since_unix_ns = MIN(census->since_unix_ns ?: INT64_MAX, host->since_unix_ns);
	census->until_unix_ns = MAX(census->until_unix_ns, host->until_unix_ns);
	census->covered_ns += host->covered_ns;
	return largest <= MAX_HOST_NS && census->covered_ns <= INT64_MAX;
}

static bool census_ask(struct census *census, const struct question *question, GError **error)
{
	g_autoptr(GString) earlier = g_string_new(NULL);
	int64_t since_ns = question->since_unix_ns;

	schema_append_near(earlier, since_ns - MEMORY_NS, since_ns);
	conditions_append_hosts(earlier, question->fleet);
	return question_select(question, read_coverage, census, error,
			       "host, min(since_unix_ns), max(until_unix_ns), sum(covered_ns), "
			       "max(cpus) FROM (SELECT host, since_unix_ns, until_unix_ns, "
			       "covered_ns, cpus FROM %s.windows WHERE %s AND covered_ns > 0 LIMIT "
			       "1 BY batch) GROUP BY host",
			       question->database, question->windows) &&
	       question_select(
		       question, read_earlier_host, census, error,
		       "host, max(until_unix_ns) FROM %s.windows WHERE %s AND since_unix_ns "
		       "< %" PRId64 " AND until_unix_ns > %" PRId64 " GROUP BY host",
		       question->database, earlier->str, since_ns, since_ns - MEMORY_NS) &&
	       question_select(question, read_usage, census, error,
			       "host, sum(samples), sum(lost), sum(toUInt64(running_ns - "
			       "spinning_ns)), sum(spinning_ns), sum(runnable_ns), "
			       "sum(toUInt64(blocked_ns - waiting_ns)), sum(waiting_ns), "
			       "groupUniqArray(comm) FROM %s.samples WHERE %s GROUP BY host",
			       question->database, question->samples);
}

static void census_explain_no_match(const struct census *census, const struct question *question,
				    GError **error)
{
	const struct fleet_source *fleet = question->fleet;
	unsigned int n_present = 0;

	for (guint i = 0; i < census->hosts->len; i++)
		n_present += ((struct fleet_host *)census->hosts->pdata[i])->covered_ns > 0;
	if (census->n_damaged)
		fail(error,
		     "nothing matches but for what may be in %u damaged batch%s, whose rows %s has "
		     "lost or repeated; ask the hosts themselves",
		     census->n_damaged, census->n_damaged == 1 ? "" : "es",
		     clickhouse_get_name(question->clickhouse));
	else if (n_present)
		g_set_error(
			error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
			"nothing matches the selection on the %u %shost%s that pushed the period; "
			"profctl report --fleet with --group-by unit shows what ran",
			n_present, fleet->other_hosts ? "other " : "", n_present == 1 ? "" : "s");
	else
		g_set_error(
			error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
			"no %s has pushed any of the period to %s; give a longer --last, or see "
			"the hosts with profctl ps --fleet",
			fleet->other_hosts	       ? "other host"
			: fleet->host || fleet->labels ? "such host"
						       : "host",
			clickhouse_get_name(question->clickhouse));
}

static int compare_hosts(const void *left, const void *right)
{
	return strcmp((*(struct fleet_host *const *)left)->name,
		      (*(struct fleet_host *const *)right)->name);
}

struct census *census_take(const struct question *question, GError **error)
{
	g_autoptr(census_t) census = g_new0(struct census, 1);

	census->n_damaged = question->n_damaged;
	census->hosts = g_ptr_array_new_with_free_func(host_free);
	census->by_name = g_hash_table_new(g_str_hash, g_str_equal);
	census->comms = g_ptr_array_new_with_free_func(g_free);
	if (!census_ask(census, question, error))
		return NULL;
	if (!census->covered_ns) {
		census_explain_no_match(census, question, error);
		return NULL;
	}
	if (census->comms->len > MAX_COMMS)
		g_ptr_array_set_size(census->comms, 0);
	g_ptr_array_sort(census->hosts, compare_hosts);
	return g_steal_pointer(&census);
}

void census_free(struct census *census)
{
	if (!census)
		return;
	g_hash_table_unref(census->by_name);
	g_ptr_array_unref(census->hosts);
	g_ptr_array_unref(census->comms);
	g_free(census);
}

/* A batch may have stalls of a thread that has no time in it, so the host need not have matched. */
static bool read_stall(struct row_cursor *cursor, void *census)
{
	struct fleet_host *host = census_get_host(census, cursor);
	uint64_t duration_ns = row_get_integer(cursor, 8);

	if (host)
		host->longest_stall_ns = duration_ns;
	return duration_ns <= MAX_HOST_NS;
}

bool census_add_stalls(struct census *census, const struct question *question, GError **error)
{
	return question_select(question, read_stall, census, error,
			       "host, max(duration_ns) FROM %s.stalls WHERE %s GROUP BY host",
			       question->database, question->samples);
}

static json_t *describe_host(const struct census *census, const struct fleet_host *host,
			     const struct selection *selection)
{
	struct times times = host->times;
	json_t *json = json_object();

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++)
		if (!selection_matches_state(selection, state))
			times.weights[state] = 0;
	put_string(json, "name", host->name);
	json_object_set_new(json, "since", header_describe_instant(host->since_unix_ns));
	json_object_set_new(json, "until", header_describe_instant(host->until_unix_ns));
	put_integer(json, "covered_ns", host->covered_ns);
	json_object_set_new(json, "partial",
			    json_boolean(percent_of(host->covered_ns,
						    census->until_unix_ns - census->since_unix_ns) <
					 WHOLE_PERCENT));
	put_integer(json, "n_cpus", host->n_cpus);
	/* The store does not count samples by state. */
	if (!selection->states)
		put_integer(json, "samples", times.samples);
	put_integer(json, "running_ns", times_running(&times));
	put_integer(json, "runnable_ns", times.weights[STATE_RUNNABLE]);
	put_integer(json, "blocked_ns", times_blocked(&times));
	put_integer(json, "spinning_ns", times.weights[STATE_SPINNING]);
	put_integer(json, "waiting_ns", times.weights[STATE_WAITING]);
	put_percent(json, "cpu_percent", times_running(&times), host->covered_ns);
	if (host->longest_stall_ns)
		put_integer(json, "longest_stall_ns", host->longest_stall_ns);
	return json;
}

json_t *census_describe(const struct census *census, const struct selection *selection)
{
	json_t *fleet = json_object(), *hosts = json_array(), *silent = json_array();
	uint32_t n_unmatched = 0;

	for (guint i = 0; i < census->hosts->len; i++) {
		const struct fleet_host *host = census->hosts->pdata[i];

		if (host->matched)
			json_array_append_new(hosts, describe_host(census, host, selection));
		else if (host->covered_ns)
			n_unmatched++;
		else
			json_array_append_new(
				silent, json_pack("{ss so}", "name", host->name, "until",
						  header_describe_instant(host->until_unix_ns)));
	}
	put_integer(fleet, "n_hosts", json_array_size(hosts));
	put_integer(fleet, "n_unmatched", n_unmatched);
	put_integer(fleet, "n_damaged", census->n_damaged);
	put_integer(fleet, "covered_ns", census->covered_ns);
	json_object_set_new(fleet, "hosts", hosts);
	json_object_set_new(fleet, "silent", silent);
	return fleet;
}
