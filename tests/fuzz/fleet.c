/* ClickHouse's answers to the queries of --fleet: a piece of the input for each, in turn. */
#include "client/fleet/ask.h"
#include "client/fleet/question.h"
#include "client/fleet/schema.h"
#include "client/formats/importing.h"
#include "client/query/fleet_documents.h"
#include "tests/fuzz/support/profiles.h"

#define MARK 0xf1
#define MINUTE_NS INT64_C(60000000000)
#define SINCE_NS (29000000 * MINUTE_NS)

enum command {
	ASK_REPORT,
	ASK_HOSTS,
	ASK_FOCUS,
	N_COMMANDS,
};

static struct cursor answers;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
GBytes *__wrap_clickhouse_query(struct clickhouse *clickhouse, const char *sql, GError **error);

GBytes *__wrap_clickhouse_query(struct clickhouse *clickhouse G_GNUC_UNUSED, const char *sql,
				GError **error G_GNUC_UNUSED)
{
	/* Names from one answer go into the next query. */
	for (; *sql; sql++)
		CHECK(g_ascii_isprint(*sql));
	return bytes_copy(piece_take(&answers));
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void ask_report(struct source *source, unsigned int choices)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(profile_t) profile = fleet_ask_profile(source, &error);
	const struct render_format *format = choose_format(&choices);
	struct report_options options;

	check_outcome(profile, error);
	if (!profile)
		return;
	CHECK(import_check_totals(profile, NULL));
	report_options_init(&options, format->abridged);
	options.origin = (struct report_origin){&source->selection, NULL, true};

	json_auto_t *report = report_build(profile, &options);

	fleet_adapt_report(report, profile, source);
	check_rendering(format->render, report);
	profile_exercise(profile, choices);
}

static void ask_hosts(const struct source *source, unsigned int choices)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *list = fleet_ask_hosts(source, &error);
	const struct render_format *format = choose_format(&choices);

	check_outcome(list, error);
	if (!list)
		return;
	fleet_rank_hosts(list, &(struct report_options){.sort = choose(&choices, SORT_NAME + 1),
							.thread_limit = 2});
	check_rendering(format->render_processes, list);
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	g_autoptr(arguments_t) none =
		arguments_parse((const struct option_group *[]){NULL}, (char *[]){NULL}, NULL);
	enum command command = choose(&choices, N_COMMANDS);
	struct source source = {
		.selection = {.since_unix_ns = SINCE_NS, .until_unix_ns = SINCE_NS + MINUTE_NS},
		.fleet = {"http://127.0.0.1", none},
	};
	char *focus[] = {(char *)"w*", NULL};

	answers = input;
	source.selection.focus = command == ASK_FOCUS ? focus : NULL;
	if (command == ASK_REPORT)
		ask_report(&source, choices);
	else
		ask_hosts(&source, choices);
	json_decref(source.hosts);
}

/* In @layout a digit is a number of that many bytes, and s a string. */
static void put_values(GString *seed, const char *layout, ...)
{
	va_list values;

	va_start(values, layout);
	for (; *layout; layout++) {
		if (*layout == 's')
			row_put_string(seed, va_arg(values, const char *));
		else
			row_put_integer(seed, va_arg(values, long), *layout - '0');
	}
	va_end(values);
}

#define ROW(seed, layout, ...) put_values(seed, "1" layout, (long)MARK, __VA_ARGS__)
#define END(seed) g_string_append(seed, PIECE_MARK)

static void put_census(GString *seed)
{
	put_values(seed, "4s", (long)SCHEMA_VERSION, "");
	ROW(END(seed), "4", 1740000100L);
	ROW(END(seed), "8", 7L);
	ROW(END(seed), "8", 8L);
	ROW(END(seed), "s8884", "a", SINCE_NS, SINCE_NS + MINUTE_NS, MINUTE_NS, 4L);
	ROW(seed, "s8884", "b", SINCE_NS, SINCE_NS + MINUTE_NS, MINUTE_NS / 2, 4L);
	ROW(END(seed), "s8", "c", SINCE_NS - MINUTE_NS);
	ROW(END(seed), "s88888881s", "a", 900L, 1L, MINUTE_NS, 0L, 0L, 0L, 0L, 1L, "app");
	ROW(seed, "s88888881s", "b", 90L, 0L, 0L, 0L, 5L, 0L, MINUTE_NS, 1L, "app");
}

static void put_stacks(GString *seed)
{
	ROW(END(seed), "888", 1L, 900L, MINUTE_NS);
	ROW(seed, "888", 2L, 90L, MINUTE_NS);
	ROW(seed, "888", 3L, 0L, 5L);
	ROW(END(seed), "8ss1141s188", 1L, "app", "t", (long)STATE_RUNNING, 0L, 0L, 0L, "", 2L, 1L,
	    2L);
	ROW(seed, "8ss1141s18", 2L, "app", "u", (long)STATE_WAITING, 1L, (long)WAIT_STUCK,
	    (long)LOCK_MUTEX, "", 1L, 1L);
	ROW(END(seed), "8ss11ssss1", 1L, "main", "a.c", 0L, 0L, "app", "/app", "ab12", "", 0L);
	ROW(seed, "8ss11ssss1", 2L, "work", "", 0L, 1L, "app", "/app", "", "stripped", 1L);
}

void fuzz_write_seeds(const char *directory)
{
	for (enum command command = 0; command < N_COMMANDS; command++) {
		g_autoptr(GString) seed = g_string_new(NULL);

		put_census(seed);
		if (command == ASK_HOSTS)
			ROW(END(seed), "s8", "a", MINUTE_NS / 100);
		else
			put_stacks(seed);
		if (command == ASK_FOCUS)
			ROW(END(seed), "s88", "a", 900L, MINUTE_NS);
		for (unsigned int format = 0; format < 3; format++)
			seed_write(directory, command + N_COMMANDS * format,
				   cursor_over(seed->str, seed->len));
	}
}
