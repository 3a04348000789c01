#include "client/fleet/pusher.h"

#include "client/cli/errors.h"
#include "client/fleet/batch.h"
#include "client/fleet/row_binary.h"
#include "client/remote/remote.h"
#include "client/render/document.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

struct pusher {
	struct pusher_options options;
	bool has_schema;
	int64_t latest_source; /* when the cursor was read; 0: it has to be */
	int64_t begin_ns;      /* the cursor: the last batch, on the store's clock */
	int64_t end_ns;
	struct sent_names sent;
	struct batch_label last; /* its number is 0 if none was sent since the cursor was read */
	bool has_rested;
	uint64_t n_batches;
};

struct pusher *pusher_new(const struct pusher_options *options)
{
	return g_memdup2(&(struct pusher){*options}, sizeof(struct pusher));
}

void pusher_free(struct pusher *pusher)
{
	if (!pusher)
		return;
	sent_names_clear(&pusher->sent);
	g_free(pusher);
}

uint64_t pusher_count_batches(const struct pusher *pusher)
{
	return pusher->n_batches;
}

static json_t *pusher_fetch(const struct pusher *pusher, bool partial, GError **error)
{
	g_autoptr(remote_t) remote = remote_connect(pusher->options.socket_path, error);
	/* Until the cursor is known, only the sources are wanted. */
	int64_t end_ns = pusher->latest_source ? pusher->end_ns : INT64_MAX;

	if (!remote)
		return NULL;
	return remote_call(remote, PROTOCOL_INTERFACE ".GetWindows",
			   json_pack("{s:I, s:I, s:b}", "last_begin_ns",
				     (json_int_t)pusher->begin_ns, "last_end_ns",
				     (json_int_t)end_ns, "partial", partial),
			   REMOTE_QUERY_TIMEOUT_MS, error);
}

/* The last batch of each source, and of two that end together the longer. */
static GBytes *pusher_ask_last_batches(const struct pusher *pusher, const json_t *sources,
				       GError **error)
{
	g_autoptr(GString) sql = g_string_new(NULL);

	g_string_printf(sql, "SELECT source, begin_ns, end_ns FROM %s.windows WHERE source IN (",
			clickhouse_get_database(pusher->options.clickhouse));
	for (size_t i = 0; i < json_array_size(sources); i++)
		g_string_append_printf(sql, "%s%lld", i ? "," : "",
				       get_integer(json_array_get(sources, i), "id"));
	g_string_append(sql, ") ORDER BY end_ns DESC, begin_ns LIMIT 1 BY source FORMAT RowBinary");
	return clickhouse_query(pusher->options.clickhouse, sql->str, error);
}

/* The cursor is in the latest source that the server knows of. */
static bool pusher_read_cursor(struct pusher *pusher, const json_t *sources, GError **error)
{
	g_autoptr(GBytes) answer = pusher_ask_last_batches(pusher, sources, error);
	size_t found = 0;

	if (!answer)
		return false;

	struct row_cursor rows = row_cursor_of(answer);

	pusher->begin_ns = pusher->end_ns = 0;
	while (rows.left) {
		int64_t id = (int64_t)row_get_integer(&rows, 8);
		int64_t begin_ns = (int64_t)row_get_integer(&rows, 8);
		int64_t end_ns = (int64_t)row_get_integer(&rows, 8);

		for (size_t i = found; i < json_array_size(sources); i++) {
			if (get_integer(json_array_get(sources, i), "id") != id)
				continue;

			/* After a loss of power, the next boot reuses times that were sent. */
			int64_t next_ns = get_integer(json_array_get(sources, i + 1), "begin_ns");

			found = i;
			pusher->begin_ns = begin_ns;
			pusher->end_ns = next_ns ? MIN(end_ns, next_ns) : end_ns;
		}
	}
	return !rows.failed || fail(error, "the answer of ClickHouse at %s is cut short; try again",
				    clickhouse_get_name(pusher->options.clickhouse));
}

static bool pusher_send(struct pusher *pusher, struct batch_label *label, const json_t *encoded,
			GError **error)
{
	g_autoptr(profile_t) profile = profile_from_json(encoded, error);

	if (!profile)
		return false;
	if (getrandom(&label->number, sizeof(label->number), 0) < 0)
		return fail(error, "cannot get a random number: %s; allow getrandom()",
			    g_strerror(errno));

	g_autoptr(batch_t) batch = batch_new(profile, label, &pusher->sent);

	for (enum fleet_table table = 0; table < N_FLEET_TABLES; table++) {
		if (!schema_insert(pusher->options.clickhouse, table, batch->rows[table], error))
			return false;
	}
	pusher->last = *label;
	pusher->n_batches++;
	return true;
}

static void notice_loss(int64_t lost_ns, const char *cause)
{
	g_autofree char *length = duration_format(lost_ns);

	notice("up to %s of history %s, and will be missing from the fleet's reports", length,
	       cause);
}

static bool pusher_take_run(struct pusher *pusher, const json_t *reply, GError **error)
{
	const json_t *run = json_object_get(reply, "run");
	const json_t *sources = json_object_get(reply, "sources");
	const json_t *profile = json_object_get(run, "profile");
	int64_t oldest_ns = get_integer(reply, "oldest_ns");
	struct batch_label label = {pusher->options.host, pusher->options.labels,
				    .begin_ns = get_integer(run, "begin_ns"),
				    .end_ns = get_integer(run, "end_ns")};

	if (label.end_ns <= MAX(pusher->end_ns, label.begin_ns) || label.begin_ns < 0)
		return fail(error, "the daemon's windows are out of order; check that it is of the "
				   "same version as profctl");
	for (size_t i = 0; i < json_array_size(sources); i++) {
		if (get_integer(json_array_get(sources, i), "begin_ns") <= label.begin_ns)
			label.source = get_integer(json_array_get(sources, i), "id");
	}
	if (profile && !pusher_send(pusher, &label, profile, error))
		return false;
	if (!profile)
		notice_loss(label.end_ns - label.begin_ns, "is damaged");
	if (pusher->end_ns > 0 && oldest_ns > pusher->end_ns)
		notice_loss(oldest_ns - pusher->end_ns, "expired before it could be sent");
	pusher->begin_ns = label.begin_ns;
	pusher->end_ns = label.end_ns;
	return true;
}

static enum push_outcome pusher_try(struct pusher *pusher, bool partial, GError **error)
{
	if (!pusher->has_schema &&
	    !schema_ensure(pusher->options.clickhouse, pusher->options.cluster, error))
		return PUSH_FAILED;
	pusher->has_schema = true;

	json_auto_t *reply = pusher_fetch(pusher, partial, error);
	const json_t *sources = json_object_get(reply, "sources");
	int64_t latest = get_integer(json_array_get(sources, json_array_size(sources) - 1), "id");

	if (!reply)
		return PUSH_FAILED;
	if (!latest)
		return PUSH_DONE;
	if (latest != pusher->latest_source) {
		pusher->latest_source = latest;
		return pusher_read_cursor(pusher, sources, error) ? PUSH_MORE : PUSH_FAILED;
	}
	if (!json_object_get(reply, "run"))
		return PUSH_DONE;
	if (!pusher_take_run(pusher, reply, error))
		return PUSH_FAILED;
	/* Asking again could go on for ever, if windows come faster than they are sent. */
	return pusher->end_ns == get_integer(reply, "latest_ns") ? PUSH_DONE : PUSH_MORE;
}

static void pusher_forget_server(struct pusher *pusher)
{
	pusher->has_schema = false;
	pusher->latest_source = 0;
	pusher->last.number = 0;
	sent_names_clear(&pusher->sent);
}

/*
 * While this pusher rested, the server may have lost power, or its database, which another pusher
 * then makes again. No answer counts as no, so that another host's shard cannot hold this one up.
 */
static bool pusher_finds_last_batch_gone(const struct pusher *pusher)
{
	g_autofree char *sql = g_strdup_printf(
		"SELECT batch FROM %s.windows WHERE source = %" PRIu64 " AND begin_ns = %" PRId64
		" AND batch = %" PRIu64 " LIMIT 1 FORMAT RowBinary",
		clickhouse_get_database(pusher->options.clickhouse), (uint64_t)pusher->last.source,
		pusher->last.begin_ns, pusher->last.number);
	g_autoptr(GBytes) answer = clickhouse_query(pusher->options.clickhouse, sql, NULL);

	return answer && !g_bytes_get_size(answer);
}

enum push_outcome pusher_step(struct pusher *pusher, bool partial, GError **error)
{
	if (pusher->has_rested && pusher->last.number && pusher_finds_last_batch_gone(pusher)) {
		notice("the server has lost the last batch; sending again from where its copy "
		       "ends");
		pusher_forget_server(pusher);
	}

	enum push_outcome outcome = pusher_try(pusher, partial, error);

	pusher->has_rested = outcome == PUSH_DONE;
	/* A request that failed may have been carried out, and a server may come back empty. */
	if (outcome == PUSH_FAILED)
		pusher_forget_server(pusher);
	return outcome;
}
