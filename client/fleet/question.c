#include "client/fleet/question.h"

#include "client/cli/errors.h"
#include "client/fleet/conditions.h"
#include "client/fleet/schema.h"

#include <inttypes.h>

/* Longer than a row takes from getting its `pushed` to being seen. */
#define SETTLING_S 5

/* Each row starts with it. An error's text that follows half an answer does not. */
#define ROW_MARK 0xf1

bool question_select(const struct question *question, row_reader *read, void *data, GError **error,
		     const char *format, ...)
{
	g_autoptr(GString) sql = g_string_new(NULL);
	va_list arguments;

	g_string_printf(sql, "SELECT toUInt8(%d), ", ROW_MARK);
	va_start(arguments, format);
	g_string_append_vprintf(sql, format, arguments);
	va_end(arguments);
	g_string_append(sql, " FORMAT RowBinary");

	g_autoptr(GBytes) answer = clickhouse_query(question->clickhouse, sql->str, error);

	if (!answer)
		return false;
	for (struct row_cursor cursor = row_cursor_of(answer); cursor.left;)
		if (row_get_integer(&cursor, 1) != ROW_MARK || !read(&cursor, data) ||
		    cursor.failed)
			return fail(error,
				    "the answer of %s breaks off, or holds what profctl push never "
				    "writes; see that server's log",
				    clickhouse_get_name(question->clickhouse));
	return true;
}

char *question_list_ids(const uint64_t *ids, size_t count)
{
	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < count; i++) {
		char number[32];

		g_snprintf(number, sizeof(number), "%c%" PRIu64, i ? ',' : '(', ids[i]);
		g_string_append(list, number);
	}
	return g_string_free(g_string_append_c(list, ')'), false);
}

char *question_get_text(struct row_cursor *cursor)
{
	g_autofree char *bytes = row_get_string(cursor);

	return g_utf8_make_valid(bytes, -1);
}

static bool read_clock(struct row_cursor *cursor, void *data)
{
	return (*(uint32_t *)data = row_get_integer(cursor, 4)) > SETTLING_S;
}

static bool read_batch(struct row_cursor *cursor, void *data)
{
	GArray *batches = data;
	uint64_t batch = row_get_integer(cursor, 8);

	g_array_append_val(batches, batch);
	return batches->len <= QUESTION_MAX_IDS;
}

/* The condition on `windows` for the batches there now: the older by age, others by name. */
static char *question_fix_batches(const struct question *question, const char *near, GError **error)
{
	g_autoptr(GArray) batches = g_array_new(false, false, sizeof(uint64_t));
	uint32_t now_s = SETTLING_S;
	g_autoptr(GString) hosts = g_string_new(NULL);

	conditions_append_hosts(hosts, question->fleet);
	if (!question_select(question, read_clock, &now_s, error, "toUInt32(now())") ||
	    !question_select(question, read_batch, batches, error,
			     "batch FROM %s.windows WHERE %s AND toUInt32(pushed) >= %u%s LIMIT %d",
			     question->database, near, now_s - SETTLING_S, hosts->str,
			     QUESTION_MAX_IDS))
		return NULL;
	if (batches->len == QUESTION_MAX_IDS) {
		fail(error,
		     "too many batches at %s have only just come, or are dated ahead; ask again, "
		     "and if it stays so, check the servers' clocks",
		     clickhouse_get_name(question->clickhouse));
		return NULL;
	}

	g_autofree char *list =
		batches->len ? question_list_ids((uint64_t *)batches->data, batches->len) : NULL;

	return g_strdup_printf("(toUInt32(pushed) < %u%s%s)%s", now_s - SETTLING_S,
			       list ? " OR batch IN " : "", list ?: "", hosts->str);
}

/*
 * A server that loses power may keep a batch's window and not its samples, and a proxy may send
 * them twice. Adds to @counted, a condition on batches, that they have as many rows as they should.
 */
static bool question_drop_damaged(struct question *question, GString *counted, GError **error)
{
	g_autoptr(GArray) batches = g_array_new(false, false, sizeof(uint64_t));

	if (!question_select(question, read_batch, batches, error,
			     "batch FROM (SELECT batch, toInt64(count()) AS n FROM %s.samples "
			     "WHERE %s GROUP BY batch "
			     "UNION ALL SELECT batch, -toInt64(any(sample_rows)) AS n FROM "
			     "%s.windows WHERE %s GROUP BY batch) "
			     "GROUP BY batch HAVING sum(n) != 0 LIMIT %d",
			     question->database, counted->str, question->database, counted->str,
			     QUESTION_MAX_IDS))
		return false;
	if (batches->len == QUESTION_MAX_IDS)
		return fail(error,
			    "the table samples at %s lacks much of what the table windows lists; "
			    "drop the same days from both, or choose another period",
			    clickhouse_get_name(question->clickhouse));
	question->n_damaged = batches->len;
	if (batches->len) {
		g_autofree char *list = question_list_ids((uint64_t *)batches->data, batches->len);

		g_string_append_printf(counted, " AND batch NOT IN %s", list);
	}
	return true;
}

static bool question_prepare(struct question *question, GError **error)
{
	g_autoptr(GString) sql = g_string_new(NULL);

	schema_append_near(sql, question->since_unix_ns, question->until_unix_ns);

	g_autofree char *present = question_fix_batches(question, sql->str, error);

	if (!present)
		return false;
	g_string_append(sql, " AND batch GLOBAL IN (");
	schema_append_counted(sql, question->database, question->since_unix_ns,
			      question->until_unix_ns, present);
	g_string_append_c(sql, ')');
	if (!question_drop_damaged(question, sql, error))
		return false;
	question->windows = g_strdup(sql->str);
	conditions_append_who(sql, question->selection);
	question->samples = g_strdup(sql->str);
	return true;
}

struct question *question_new(const struct source *source, GError **error)
{
	const struct selection *selection = &source->selection;
	struct clickhouse_options options =
		clickhouse_options_read(source->fleet.url, source->fleet.arguments);
	g_autoptr(question_t) question = g_new0(struct question, 1);
	int64_t until_ns = selection->until_unix_ns ?: g_get_real_time() * 1000;
	uint64_t last_ns = MIN(selection->last_ns ?: FLEET_DEFAULT_LAST_NS, (uint64_t)until_ns);

	question->fleet = &source->fleet;
	question->selection = selection;
	question->since_unix_ns = selection->since_unix_ns ?: until_ns - (int64_t)last_ns;
	question->until_unix_ns = until_ns;
	question->clickhouse = clickhouse_new(&options, error);
	if (!question->clickhouse || !schema_check(question->clickhouse, NULL, error))
		return NULL;
	question->database = clickhouse_get_database(question->clickhouse);
	return question_prepare(question, error) ? g_steal_pointer(&question) : NULL;
}

void question_free(struct question *question)
{
	if (!question)
		return;
	clickhouse_free(question->clickhouse);
	g_free(question->windows);
	g_free(question->samples);
	g_free(question);
}
