#include "client/serve/parameters.h"

#include "client/cli/errors.h"
#include "daemon/profile/duration.h"

#define DEFAULT_SECONDS 30 /* as in Go's net/http/pprof */
#define MAX_SECONDS 600	   /* well within the timeline, which can be cut anywhere */
#define MAX_HZ 999	   /* what any user may ask of the daemon */

/* Apart from the commands' options, so that none reaches the network by being added there. */
static const struct option_row rows[] = {
	{"seconds", "N"},
	{"freq", "HZ"},
	{"pid", "N"},
	{"children"},
	{"tid", "N"},
	{"comm", "GLOB"},
	{"cmdline", "GLOB"},
	{"thread", "GLOB"},
	{"unit", "NAME"},
	{"cgroup", "PATH"},
	{"container", "ID"},
	{"all"},
	{"state", "LIST"},
	{"focus", "GLOB", .repeats = true},
	{"skip", "GLOB", .repeats = true},
	{"last", "TIME"},
	{"since", "T"},
	{"until", "T"},
	{"around", "T"},
	{NULL},
};

static const struct option_group group = {NULL, rows};
static const struct option_group *const groups[] = {&group, NULL};

static char *join_names(const char *separator)
{
	GString *names = g_string_new(NULL);

	for (const struct option_row *row = rows; row->name; row++)
		g_string_append_printf(names, "%s%s", row == rows ? "" : separator, row->name);
	return g_string_free(names, false);
}

/* Name and value make one word, so that no value can pass for an option. */
static bool add_word(GPtrArray *words, const char *name, const char *value, GError **error)
{
	static const char *const yes[] = {"", "1", "true", NULL}, *const no[] = {"0", "false",
										 NULL};
	const struct option_row *row = rows;

	while (row->name && !g_str_equal(row->name, name))
		row++;
	if (!row->name) {
		g_autofree char *names = join_names(", ");

		return fail_usage(error, "there is no parameter \"%s\"; use %s", name, names);
	}
	if (row->value_name)
		g_ptr_array_add(words, g_strconcat("--", name, "=", value, NULL));
	else if (g_strv_contains(yes, value))
		g_ptr_array_add(words, g_strconcat("--", name, NULL));
	else if (!g_strv_contains(no, value))
		return fail_usage(error, "%s cannot be \"%s\"; give 1 or 0", name, value);
	return true;
}

static const char *find_given(const struct arguments *arguments, const char *const *names)
{
	while (*names && !arguments_get(arguments, *names))
		names++;
	return *names;
}

/* To a source, --freq means nothing without --duration, so this takes it out of @words. */
static struct source *read_source(const struct arguments *arguments, GPtrArray *words,
				  GError **error)
{
	const char *past =
		find_given(arguments, (const char *[]){"last", "since", "until", "around", NULL});
	const char *coming = find_given(arguments, (const char *[]){"seconds", "freq", NULL});
	uint32_t seconds = past ? 0 : DEFAULT_SECONDS, frequency_hz = 0;

	if (past && coming) {
		fail_usage(error, "%s and %s do not go together; leave one out", past, coming);
		return NULL;
	}
	if (!arguments_get_number(arguments, "seconds", MAX_SECONDS, &seconds, error) ||
	    !arguments_get_number(arguments, "freq", MAX_HZ, &frequency_hz, error))
		return NULL;
	for (unsigned int i = words->len; i-- > 0;)
		if (g_str_has_prefix(words->pdata[i], "--freq="))
			g_ptr_array_remove_index(words, i);

	g_autoptr(arguments_t) rest = arguments_parse(groups, (char **)words->pdata, error);
	struct source *source = rest ? source_new_or_all(rest, error) : NULL;

	if (source) {
		source->socket_path = NULL;
		source->duration_ns = seconds * NS_PER_S;
		source->frequency_hz = frequency_hz;
	}
	return source;
}

static struct source *read_pairs(char *const *pairs, GError **error)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(1, g_free, true);

	for (; *pairs; pairs += 2)
		if (!add_word(words, pairs[0], pairs[1], error))
			return NULL;

	g_autoptr(arguments_t) arguments = arguments_parse(groups, (char **)words->pdata, error);

	return arguments ? read_source(arguments, words, error) : NULL;
}

struct source *parameters_read(char *const *pairs, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct source *source = read_pairs(pairs, &cause);

	if (source)
		return source;

	/* The messages speak of options, and these are parameters. */
	g_autofree char *names = join_names("|");
	g_autofree char *pattern = g_strdup_printf("(?<!\\S)--(?=(%s)\\b)", names);
	g_autoptr(GRegex) dashes = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autofree char *message =
		g_regex_replace_literal(dashes, cause->message, -1, 0, "", 0, NULL);

	fail_usage(error, "%s", message);
	return NULL;
}
