#include "daemon/summary/report.h"
#include "daemon/summary/sections/sections.h"

#include <string.h>

#define ALL_SECTIONS ((1U << N_SECTIONS) - 1)
#define ABRIDGED_THREAD_LIMIT 5

/* In the order of their enums. */
static const char *const grouping_names[] = {"thread", "thread-name", "process", "comm", "title",
					     "unit",   "service",     "all",	 NULL};
static const char *const sort_names[] = {"busy",     "time",	"running", "runnable", "blocked",
					 "spinning", "waiting", "samples", "name",     NULL};
static const char *const percent_of_names[] = {"thread", "process", NULL};

void report_options_init(struct report_options *options, bool abridged)
{
	*options = (struct report_options){
		.sections = DEFAULT_SECTIONS,
		.thread_limit = abridged ? ABRIDGED_THREAD_LIMIT : REPORT_ALL_THREADS,
		.abridged = abridged,
	};
}

const char *report_sort_name(enum report_sort sort)
{
	return sort_names[sort];
}

static bool parse_choice(const char *value, const char *const *names, unsigned int *choice,
			 GError **error)
{
	for (unsigned int i = 0; names[i]; i++) {
		if (g_str_equal(value, names[i])) {
			*choice = i;
			return true;
		}
	}

	g_autofree char *list = g_strjoinv(", ", (char **)names);

	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "'%s' is not available; choose from %s", value, list);
	return false;
}

static bool set_sections(struct report_options *options, const char *value, GError **error)
{
	g_auto(GStrv) wanted = g_strsplit(value, ",", -1);
	const char *names[N_SECTIONS + 2] = {[N_SECTIONS] = "all"};
	unsigned int section;

	for (size_t i = 0; i < N_SECTIONS; i++)
		names[i] = sections[i].name;
	if (!wanted[0])
		return parse_choice("", names, &section, error);
	options->sections = 0;
	for (char **name = wanted; *name; name++) {
		if (!parse_choice(g_strstrip(*name), names, &section, error))
			return false;
		options->sections |= section == N_SECTIONS ? ALL_SECTIONS : 1U << section;
	}
	return true;
}

static bool set_group_by(struct report_options *options, const char *value, GError **error)
{
	return parse_choice(value, grouping_names, &options->group_by, error);
}

static bool set_sort(struct report_options *options, const char *value, GError **error)
{
	return parse_choice(value, sort_names, &options->sort, error);
}

static bool set_percent_of(struct report_options *options, const char *value, GError **error)
{
	unsigned int choice;

	if (!parse_choice(value, percent_of_names, &choice, error))
		return false;
	options->percent_of_process = choice == 1;
	return true;
}

static bool parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = g_ascii_strtod(text, &end);
	return end != text && (!*end || g_str_equal(end, "%")) && *percent >= 0 && *percent <= 100;
}

static bool parse_count(char *text, uint32_t *count)
{
	guint64 value;

	if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, INT32_MAX, &value, NULL))
		return false;
	*count = value;
	return true;
}

static bool set_cutoff(struct report_options *options, const char *value, GError **error)
{
	g_auto(GStrv) fields = g_strsplit(value, ",", -1);
	struct cutoff *cutoff = &options->cutoff;
	unsigned int count = g_strv_length(fields);

	if (count < 1 || count > 3 || !parse_percent(fields[0], &cutoff->percent) ||
	    (count > 1 && !parse_percent(fields[1], &cutoff->cumulative_percent)) ||
	    (count > 2 && !parse_count(fields[2], &cutoff->minimum_rows))) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "'%s' is not PERCENT[,CUMULATIVE[,MINIMUM]]; give percentages from 0 "
			    "to 100 and a number of rows, as in 1,90,3",
			    value);
		return false;
	}
	options->n_cutoff_fields = count;
	return true;
}

static bool set_threads(struct report_options *options, const char *value, GError **error)
{
	g_autofree char *text = g_strdup(value);

	options->thread_limit = REPORT_ALL_THREADS;
	if (g_str_equal(value, "all") || parse_count(text, &options->thread_limit))
		return true;
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "'%s' is not a number of threads; give one, or 'all'", value);
	return false;
}

static bool set_brief(struct report_options *options, const char *value G_GNUC_UNUSED,
		      GError **error G_GNUC_UNUSED)
{
	options->brief = true;
	return true;
}

/* Each of these spells a JSON value as the command line would; NULL if it has the wrong type. */

static char *spell_string(const json_t *value)
{
	return g_strdup(json_string_value(value));
}

static char *spell_number(const json_t *value)
{
	char buffer[G_ASCII_DTOSTR_BUF_SIZE];

	if (!json_is_number(value))
		return NULL;
	return g_strdup(g_ascii_dtostr(buffer, sizeof(buffer), json_number_value(value)));
}

static char *spell_list(const json_t *value, char *(*spell_item)(const json_t *))
{
	g_autoptr(GString) list = g_string_new(NULL);

	if (!json_is_array(value))
		return NULL;
	for (size_t i = 0; i < json_array_size(value); i++) {
		g_autofree char *item = spell_item(json_array_get(value, i));

		if (!item)
			return NULL;
		g_string_append_printf(list, "%s%s", i ? "," : "", item);
	}
	return g_strdup(list->str);
}

static char *spell_strings(const json_t *value)
{
	return spell_list(value, spell_string);
}

static char *spell_numbers(const json_t *value)
{
	return spell_list(value, spell_number);
}

static char *spell_limit(const json_t *value)
{
	return json_integer_value(value) == -1 ? g_strdup("all") : spell_number(value);
}

static char *spell_flag(const json_t *value)
{
	return json_is_boolean(value) ? g_strdup("") : NULL;
}

static const struct option_row {
	const char *name; /* NULL for one that the command line does not have */
	const char *key;
	const char *type;
	char *(*spell)(const json_t *value);
	bool (*set)(struct report_options *options, const char *value, GError **error);
} option_rows[] = {
	{"section", "sections", "an array of strings", spell_strings, set_sections},
	{"group-by", "group_by", "a string", spell_string, set_group_by},
	{"sort", "sort", "a string", spell_string, set_sort},
	{"percent-of", "percent_of", "a string", spell_string, set_percent_of},
	{"cutoff", "cutoff", "an array of numbers", spell_numbers, set_cutoff},
	{"threads", "threads", "an integer", spell_limit, set_threads},
	{"brief", "brief", "true or false", spell_flag, set_brief},
	{NULL, "abridged", "true or false", spell_flag, NULL},
};

bool report_options_set(struct report_options *options, const char *name, const char *value,
			GError **error)
{
	struct report_options changed = *options;

	for (size_t i = 0; i < G_N_ELEMENTS(option_rows); i++) {
		if (g_strcmp0(option_rows[i].name, name) != 0)
			continue;
		if (!option_rows[i].set(&changed, value, error)) {
			g_prefix_error(error, "--%s: ", name);
			return false;
		}
		*options = changed;
		return true;
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "reports have no option --%s",
		    name);
	return false;
}

static bool set_from_json(struct report_options *options, const char *key, const json_t *value,
			  GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(option_rows); i++) {
		const struct option_row *row = &option_rows[i];

		if (!g_str_equal(row->key, key))
			continue;

		g_autofree char *text = row->spell(value);

		if (!text && !json_is_null(value)) {
			g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
				    "options.%s must be %s", key, row->type);
			return false;
		}
		if (!text || !row->set || json_is_false(value) || row->set(options, text, error))
			return true;
		g_prefix_error(error, "options.%s: ", key);
		return false;
	}
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "options has an unknown key '%s'",
		    key);
	return false;
}

bool report_options_from_json(const json_t *json, struct report_options *options, GError **error)
{
	struct report_options parsed;
	const char *key;
	json_t *value;

	if (json && !json_is_null(json) && !json_is_object(json)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "options must be an object");
		return false;
	}
	report_options_init(&parsed, json_is_true(json_object_get(json, "abridged")));
	json_object_foreach((json_t *)json, key, value) {
		if (!set_from_json(&parsed, key, value, error))
			return false;
	}
	*options = parsed;
	return true;
}

static json_t *sections_to_json(uint32_t mask)
{
	json_t *names = json_array();

	for (size_t i = 0; i < N_SECTIONS; i++) {
		if (mask & (1U << i))
			json_array_append_new(names, json_string(sections[i].name));
	}
	return names;
}

json_t *report_options_to_request(const struct report_options *options)
{
	json_t *json = report_options_to_json(options);

	if (options->sections == DEFAULT_SECTIONS)
		json_object_del(json, "sections");
	return json;
}

json_t *report_options_to_json(const struct report_options *options)
{
	const struct cutoff *cutoff = &options->cutoff;
	json_int_t threads = options->thread_limit == REPORT_ALL_THREADS
				     ? -1
				     : (json_int_t)options->thread_limit;
	json_t *fields = NULL;

	if (options->n_cutoff_fields > 0)
		fields = json_pack("[ffI]", cutoff->percent, cutoff->cumulative_percent,
				   (json_int_t)cutoff->minimum_rows);
	while (json_array_size(fields) > options->n_cutoff_fields)
		json_array_remove(fields, json_array_size(fields) - 1);
	return json_pack(
		"{so ss ss ss so* sI sb sb}", "sections", sections_to_json(options->sections),
		"group_by", grouping_names[options->group_by], "sort", sort_names[options->sort],
		"percent_of", percent_of_names[options->percent_of_process], "cutoff", fields,
		"threads", threads, "brief", options->brief, "abridged", options->abridged);
}
