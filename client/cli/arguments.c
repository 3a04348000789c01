#include "client/cli/arguments.h"

#include "client/cli/errors.h"
#include "daemon/profile/duration.h"

#define HELP_COLUMN 24

/* Where GLib leaves what it finds for one option. */
struct slot {
	const struct option_row *row;
	GStrv values;
	gboolean present;
};

struct arguments {
	GPtrArray *slots;
	GStrv command;
};

static void slot_free(void *slot)
{
	g_strfreev(((struct slot *)slot)->values);
	g_free(slot);
}

/* As file names, values are bytes: GLib would convert strings from the locale's encoding. */
static void arguments_declare(struct arguments *arguments, const struct option_row *row,
			      GOptionContext *context)
{
	struct slot *slot = g_new0(struct slot, 1);
	GOptionEntry entries[2] = {{row->name, row->letter, 0, G_OPTION_ARG_NONE, &slot->present}};

	if (row->value_name) {
		entries[0].arg = G_OPTION_ARG_FILENAME_ARRAY;
		entries[0].arg_data = &slot->values;
	}
	slot->row = row;
	g_ptr_array_add(arguments->slots, slot);
	g_option_context_add_main_entries(context, entries, NULL);
}

/* The option that @word spells, as "--name" or "--name=value", if it gathers; else NULL. */
static char *find_gatherer(const struct option_group *const *groups, const char *word)
{
	g_autofree char *spelling = g_strndup(word, strcspn(word, "="));

	for (; *groups && g_str_has_prefix(word, "--"); groups++)
		for (const struct option_row *row = (*groups)->rows; row->name; row++)
			if (row->gathers && g_str_equal(row->name, spelling + strlen("--")))
				return g_steal_pointer(&spelling);
	return NULL;
}

/* The options among @words, after a program's name as GLib expects, and with one value each. */
static GStrv arguments_split_off_command(struct arguments *arguments,
					 const struct option_group *const *groups,
					 char *const *words)
{
	g_autoptr(GStrvBuilder) options = g_strv_builder_new();
	g_autofree char *gatherer = NULL;

	g_strv_builder_add(options, "profctl");
	for (; *words && !g_str_equal(*words, "--"); words++) {
		if (**words == '-') {
			g_free(gatherer);
			gatherer = find_gatherer(groups, *words);
		} else if (gatherer && !g_str_equal(words[-1], gatherer)) {
			g_strv_builder_add(options, gatherer);
		}
		g_strv_builder_add(options, *words);
	}
	if (*words)
		arguments->command = g_strdupv((char **)words + 1);
	return g_strv_builder_end(options);
}

static bool arguments_check_values(const struct arguments *arguments, GError **error)
{
	for (unsigned int i = 0; i < arguments->slots->len; i++) {
		const struct slot *slot = arguments->slots->pdata[i];

		if (slot->values && slot->values[1] && !slot->row->repeats)
			return fail_usage(error, "--%s is given more than once", slot->row->name);
		if (slot->values && g_strv_contains((const char *const *)slot->values, ""))
			return fail_usage(error, "--%s is empty, but needs a %s", slot->row->name,
					  slot->row->value_name);
	}
	return true;
}

struct arguments *arguments_parse(const struct option_group *const *groups, char *const *words,
				  GError **error)
{
	g_autoptr(arguments_t) arguments = g_new0(struct arguments, 1);
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_auto(GStrv) options = arguments_split_off_command(arguments, groups, words);
	g_autoptr(GError) cause = NULL;

	arguments->slots = g_ptr_array_new_with_free_func(slot_free);
	g_option_context_set_help_enabled(context, false);
	for (; *groups; groups++)
		for (const struct option_row *row = (*groups)->rows; row->name; row++)
			arguments_declare(arguments, row, context);

	if (!g_option_context_parse_strv(context, &options, &cause)) {
		fail_usage(error, "%c%s", g_ascii_tolower(*cause->message), cause->message + 1);
		return NULL;
	}
	if (options[1] && g_ascii_string_to_unsigned(options[1], 10, 1, INT32_MAX, NULL, NULL)) {
		fail_usage(error, "%s needs an option before it, as in --pid %s", options[1],
			   options[1]);
		return NULL;
	}
	if (options[1] && g_regex_match_simple("^(\\d+:\\d\\d|(sec|min|hour|day)|ago$)", options[1],
					       G_REGEX_RAW, 0)) {
		fail_usage(error,
			   "unexpected argument \"%s\"; put quotes around a time with spaces in it",
			   options[1]);
		return NULL;
	}
	if (options[1]) {
		fail_usage(error, "unexpected argument \"%s\"", options[1]);
		return NULL;
	}
	return arguments_check_values(arguments, error) ? g_steal_pointer(&arguments) : NULL;
}

void arguments_free(struct arguments *arguments)
{
	if (!arguments)
		return;
	g_ptr_array_unref(arguments->slots);
	g_strfreev(arguments->command);
	g_free(arguments);
}

static const struct slot *arguments_find(const struct arguments *arguments, const char *name)
{
	for (unsigned int i = 0; i < arguments->slots->len; i++) {
		const struct slot *slot = arguments->slots->pdata[i];

		if (g_str_equal(slot->row->name, name))
			return slot;
	}
	return NULL;
}

bool arguments_accept(const struct arguments *arguments, const char *name)
{
	return arguments_find(arguments, name) != NULL;
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
	const struct slot *slot = arguments_find(arguments, name);

	if (slot && slot->values)
		return slot->values[0];
	return slot && slot->present ? "" : NULL;
}

char *const *arguments_get_all(const struct arguments *arguments, const char *name)
{
	const struct slot *slot = arguments_find(arguments, name);

	return slot ? slot->values : NULL;
}

char *const *arguments_get_command(const struct arguments *arguments)
{
	return arguments->command;
}

bool arguments_get_number(const struct arguments *arguments, const char *name, uint32_t max,
			  uint32_t *number, GError **error)
{
	const char *text = arguments_get(arguments, name);
	uint64_t value;

	if (!text)
		return true;
	if (!g_ascii_string_to_unsigned(text, 10, 1, max, &value, NULL))
		return fail_usage(error, "--%s cannot be \"%s\"; give one number, from 1 to %u",
				  name, text, max);
	*number = value;
	return true;
}

bool arguments_get_limit(const struct arguments *arguments, const char *name, uint32_t *limit,
			 GError **error)
{
	const char *text = arguments_get(arguments, name);

	if (g_strcmp0(text, "all") == 0) {
		*limit = UINT32_MAX;
		return true;
	}
	return arguments_get_number(arguments, name, INT32_MAX, limit, NULL) ||
	       fail_usage(error, "--%s cannot be \"%s\"; give a number of rows, or all", name,
			  text);
}

bool arguments_get_duration(const struct arguments *arguments, const char *name,
			    uint64_t *duration_ns, GError **error)
{
	const char *text = arguments_get(arguments, name);

	return !text || duration_parse(text, duration_ns) ||
	       fail_usage(error,
			  "--%s cannot be \"%s\"; give a length of time such as 500ms, 10s, 5m or "
			  "1m30s",
			  name, text);
}

static void option_row_print(const struct option_row *row, FILE *out)
{
	g_autoptr(GString) spelling = g_string_new("  ");
	g_auto(GStrv) lines = g_strsplit(row->help, "\n", -1);

	if (row->letter)
		g_string_append_printf(spelling, "-%c, ", row->letter);
	g_string_append_printf(spelling, "--%s %s", row->name,
			       row->value_name ? row->value_name : "");
	if (spelling->len > HELP_COLUMN) {
		fprintf(out, "%s\n", g_strchomp(spelling->str));
		g_string_truncate(spelling, 0);
	}
	for (char **line = lines; *line; line++)
		fprintf(out, "%-*s%s\n", HELP_COLUMN, line == lines ? spelling->str : "", *line);
}

void option_groups_print(const struct option_group *const *groups, FILE *out)
{
	for (; *groups; groups++) {
		if ((*groups)->title)
			fprintf(out, "\n%s:\n", (*groups)->title);
		for (const struct option_row *row = (*groups)->rows; row->name; row++)
			if (row->help)
				option_row_print(row, out);
	}
}
