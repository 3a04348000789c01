#include "daemon/config.h"

#include "daemon/capture/calls/traces.h"
#include "daemon/capture/waits/rules.h"
#include "daemon/profile/duration.h"
#include "daemon/server/protocol.h"
#include "daemon/server/server.h"
#include "daemon/store/history/history.h"

#include <errno.h>
#include <grp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)1 << 20)
#define UTF8_BOM "\xef\xbb\xbf"
#define MIB ((uint64_t)1 << 20)

struct setting {
	const char *key;
	size_t offset;
	/* Writes the field on success only. */
	bool (*parse)(const struct setting *setting, const char *value, void *field);
	const char *expected;
	uint64_t min, max;
};

static bool parse_count(const struct setting *setting, const char *value, void *field)
{
	uint64_t count;

	if (!g_ascii_string_to_unsigned(value, 10, setting->min, setting->max, &count, NULL))
		return false;
	*(unsigned int *)field = count;
	return true;
}

static bool parse_size(const struct setting *setting, const char *value, void *field)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t count = g_ascii_strtoull(value, &end, 10);
	const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
	unsigned int shift = unit ? 10 * (unit - units + 1) : 0;

	if (!g_ascii_isdigit(*value) || end[unit != NULL] != '\0' ||
	    count > setting->max >> shift || count << shift < setting->min)
		return false;
	*(size_t *)field = count << shift;
	return true;
}

static bool parse_size_or_off(const struct setting *setting, const char *value, void *field)
{
	if (!g_str_equal(value, "off"))
		return parse_size(setting, value, field);
	*(size_t *)field = 0;
	return true;
}

static bool parse_percent_or_off(G_GNUC_UNUSED const struct setting *setting, const char *value,
				 void *field)
{
	bool is_decimal = g_regex_match_simple("^[0-9]+(\\.[0-9]+)?%?$", value, G_REGEX_RAW, 0);
	double percent = is_decimal ? g_ascii_strtod(value, NULL) : 0;

	if (!g_str_equal(value, "off") && (percent <= 0 || percent > 100))
		return false;
	*(double *)field = percent;
	return true;
}

static bool parse_duration(const struct setting *setting, const char *value, void *field)
{
	uint64_t ns;

	if (!duration_parse(value, &ns) || ns < setting->min || ns > setting->max)
		return false;
	*(uint64_t *)field = ns;
	return true;
}

static bool parse_switch(G_GNUC_UNUSED const struct setting *setting, const char *value,
			 void *field)
{
	static const char *const yes[] = {"yes", "true", "on", NULL};
	static const char *const no[] = {"no", "false", "off", NULL};

	if (!g_strv_contains(yes, value) && !g_strv_contains(no, value))
		return false;
	*(bool *)field = g_strv_contains(yes, value);
	return true;
}

/* An empty list is stored as NULL. */
static bool parse_words(const char *value, gboolean (*is_valid)(const char *word), GStrv *field)
{
	g_auto(GStrv) words = g_strsplit_set(value, " \t", -1);
	g_autoptr(GStrvBuilder) list = g_strv_builder_new();

	for (char **word = words; *word; word++) {
		if (**word == '\0')
			continue;
		if (!is_valid(*word))
			return false;
		g_strv_builder_add(list, *word);
	}
	g_strfreev(*field);
	*field = *value ? g_strv_builder_end(list) : NULL;
	return true;
}

static bool parse_directories(G_GNUC_UNUSED const struct setting *setting, const char *value,
			      void *field)
{
	return parse_words(value, g_path_is_absolute, field);
}

static gboolean is_url(const char *word)
{
	return g_str_has_prefix(word, "http://") || g_str_has_prefix(word, "https://") ||
	       g_str_has_prefix(word, "file:///");
}

static bool parse_urls(G_GNUC_UNUSED const struct setting *setting, const char *value, void *field)
{
	return parse_words(value, is_url, field);
}

static bool parse_group(G_GNUC_UNUSED const struct setting *setting, const char *value, void *field)
{
	uint64_t gid;

	if (!g_ascii_string_to_unsigned(value, 10, 0, PEER_NO_GROUP - 1, &gid, NULL)) {
		const struct group *group = getgrnam(value);

		if (!group)
			return false;
		gid = group->gr_gid;
	}
	*(gid_t *)field = gid;
	return true;
}

static void list_append(GStrv *list, const char *value)
{
	size_t count = *list ? g_strv_length(*list) : 0;

	*list = g_renew(char *, *list, count + 2);
	(*list)[count] = g_strdup(value);
	(*list)[count + 1] = NULL;
}

/* Each line adds one, as with the next. */
static bool parse_wait_rule(G_GNUC_UNUSED const struct setting *setting, const char *value,
			    void *field)
{
	if (!wait_rule_is_valid(value))
		return false;
	list_append(field, value);
	return true;
}

static bool parse_pin(G_GNUC_UNUSED const struct setting *setting, const char *value, void *field)
{
	GStrv *pins = field;
	struct pin pin;

	if (!pin_parse(value, &pin) || (*pins && g_strv_length(*pins) == MAX_PINS))
		return false;
	list_append(pins, value);
	return true;
}

#define FIELD(name) offsetof(struct config, name)

static const struct setting settings[] = {
	{"frequency", FIELD(frequency_hz), parse_count,
	 "a rate from 1 to " G_STRINGIFY(CAPTURE_MAX_HZ) ", in Hz", 1, CAPTURE_MAX_HZ},
	{"sweep_frequency", FIELD(sweep_hz), parse_count, "a rate from 1 to 1000, in Hz", 1, 1000},
	{"pin_sweep", FIELD(pins), parse_pin,
	 "a unit or a glob, then a rate from 1 to " G_STRINGIFY(
		 PIN_MAX_HZ) ", in Hz, on at most " G_STRINGIFY(MAX_PINS) " lines"},
	{"timeline_memory", FIELD(timeline_bytes), parse_size, "a size from 1M to 64G", MIB,
	 MIB << 16},
	{"cpu_budget", FIELD(budgets.cpu_percent), parse_percent_or_off,
	 "a share of the machine above 0 and up to 100%, such as 0.5%, or off"},
	{"memory_budget", FIELD(budgets.memory_bytes), parse_size_or_off,
	 "a size from 1M to 1024G, or off", MIB, MIB << 20},
	{"budget_window", FIELD(budgets.window_ns), parse_duration, "a time from 1s to 1h",
	 NS_PER_S, NS_PER_HOUR},
	{"history", FIELD(history), parse_switch, "yes or no"},
	{"history_age", FIELD(history_age_ns), parse_duration, "a time from 1s up, such as 7d",
	 NS_PER_S, UINT64_MAX},
	{"history_size", FIELD(history_bytes), parse_size, "a size from 1M to 1024G", MIB,
	 MIB << 20},
	{"history_window", FIELD(history_window_ns), parse_duration, "a time from 50ms to 60s",
	 50 * NS_PER_MS, 60 * NS_PER_S},
	{"record_command_lines", FIELD(record_command_lines), parse_switch, "yes or no"},
	{"wait_rule", FIELD(wait_rules), parse_wait_rule,
	 "a glob for a function, then idle, or a kind such as lock, mutex or spinlock and a name"},
	{"debug_dirs", FIELD(debug_dirs), parse_directories,
	 "absolute paths, with spaces between them"},
	{"debuginfod_urls", FIELD(debuginfod_urls), parse_urls,
	 "http://, https:// or file:/// URLs, with spaces between them"},
	{"debuginfod_cache_size", FIELD(debuginfod_cache_bytes), parse_size,
	 "a size from 1K to 1024G", 1024, MIB << 20},
	{"debuginfod_timeout", FIELD(debuginfod_timeout_s), parse_count, "seconds, from 1 to 3600",
	 1, 3600},
	{"tracing", FIELD(tracing), parse_switch, "yes or no"},
	{"max_traces", FIELD(max_traces), parse_count, "a number from 1 to 64", 1, 64},
	{"trace_max_functions", FIELD(trace_max_functions), parse_count,
	 "a number from 1 to " G_STRINGIFY(TRACES_MAX_FUNCTIONS), 1, TRACES_MAX_FUNCTIONS},
	{"trace_max_cost", FIELD(trace_max_cost_percent), parse_count,
	 "a percentage from 1 to 100, without the sign", 1, 100},
	{"group", FIELD(group), parse_group, "the name of a group that exists, or a GID"},
	{"client_timeout", FIELD(client_timeout_s), parse_count, "seconds, from 1 to 600", 1, 600},
};

/* Each line of these adds rules. */
static const struct {
	const char *key;
	enum filter_subject subject;
	bool excludes;
} rule_settings[] = {
	{"exclude_units", FILTER_UNIT, true},	  {"include_units", FILTER_UNIT, false},
	{"exclude_cgroups", FILTER_CGROUP, true}, {"include_cgroups", FILTER_CGROUP, false},
	{"exclude_users", FILTER_USER, true},	  {"include_users", FILTER_USER, false},
};

struct config *config_new(void)
{
	struct config *config = g_new(struct config, 1);

	*config = (struct config){
		.frequency_hz = CAPTURE_DEFAULT_HZ,
		.sweep_hz = CAPTURE_DEFAULT_SWEEP_HZ,
		.timeline_bytes = CAPTURE_DEFAULT_TIMELINE_BYTES,
		.budgets = {BUDGETS_DEFAULT_CPU_PERCENT, BUDGETS_DEFAULT_MEMORY_BYTES,
			    BUDGETS_DEFAULT_WINDOW_NS},
		.history = true,
		.history_age_ns = STORE_DEFAULT_AGE_NS,
		.history_bytes = STORE_DEFAULT_BYTES,
		.history_window_ns = HISTORY_DEFAULT_WINDOW_NS,
		.record_command_lines = true,
		.filter_rules = filter_rules_new(),
		.debuginfod_cache_bytes = 2048 * MIB,
		.debuginfod_timeout_s = 300,
		.tracing = true,
		.max_traces = TRACES_DEFAULT_TRACES,
		.trace_max_functions = TRACES_DEFAULT_FUNCTIONS,
		.trace_max_cost_percent = TRACES_DEFAULT_COST_PERCENT,
		.group = PEER_NO_GROUP,
		.client_timeout_s = SERVER_DEFAULT_STALL_S,
	};
	parse_group(NULL, PROTOCOL_DEFAULT_GROUP, &config->group);
	return config;
}

void config_free(struct config *config)
{
	if (!config)
		return;
	filter_rules_unref(config->filter_rules);
	g_strfreev(config->wait_rules);
	g_strfreev(config->pins);
	g_strfreev(config->debug_dirs);
	g_strfreev(config->debuginfod_urls);
	g_free(config);
}

static bool fail_unknown_key(const char *key, GError **error)
{
	g_autofree char *printable = g_strescape(key, NULL);
	g_autoptr(GString) known = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
		g_string_append_printf(known, "%s%s", i ? ", " : "", settings[i].key);
	for (size_t i = 0; i < G_N_ELEMENTS(rule_settings); i++)
		g_string_append_printf(known, ", %s", rule_settings[i].key);
	g_set_error(error, G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_KEY_NOT_FOUND,
		    "there is no setting \"%s\"; use one of %s", printable, known->str);
	return false;
}

/* @origin may be NULL. */
static bool config_set_from(struct config *config, const char *key, const char *value,
			    const char *origin, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(rule_settings); i++)
		if (g_str_equal(key, rule_settings[i].key))
			return filter_rules_add(config->filter_rules, rule_settings[i].subject,
						rule_settings[i].excludes, value, origin, error);
	for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
		const struct setting *setting = &settings[i];

		if (!g_str_equal(key, setting->key))
			continue;
		if (setting->parse(setting, value, (char *)config + setting->offset))
			return true;

		g_autofree char *printable = g_strescape(value, NULL);

		g_set_error(error, G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_INVALID_VALUE,
			    "%s cannot be \"%s\"; give %s", key, printable, setting->expected);
		return false;
	}
	return fail_unknown_key(key, error);
}

bool config_set(struct config *config, const char *key, const char *value, GError **error)
{
	return config_set_from(config, key, value, NULL, error);
}

static bool lists_equal(GStrv a, GStrv b)
{
	return a && b ? g_strv_equal((const char *const *)a, (const char *const *)b) : a == b;
}

GStrv config_list_restart_keys(const struct config *running, const struct config *wanted)
{
	const struct {
		const char *key;
		bool is_same;
	} fixed[] = {
		{"history", running->history == wanted->history},
		{"debug_dirs", lists_equal(running->debug_dirs, wanted->debug_dirs)},
		{"debuginfod_urls", lists_equal(running->debuginfod_urls, wanted->debuginfod_urls)},
		{"debuginfod_cache_size",
		 running->debuginfod_cache_bytes == wanted->debuginfod_cache_bytes},
		{"debuginfod_timeout",
		 running->debuginfod_timeout_s == wanted->debuginfod_timeout_s},
	};
	g_autoptr(GStrvBuilder) keys = g_strv_builder_new();

	for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
		if (!fixed[i].is_same)
			g_strv_builder_add(keys, fixed[i].key);
	return g_strv_builder_end(keys);
}

/* A '#' inside a word, as in a URL, is no comment. */
static void strip_comment(char *line)
{
	for (char *mark = strchr(line, '#'); mark; mark = strchr(mark + 1, '#')) {
		if (mark == line || g_ascii_isspace(mark[-1])) {
			*mark = '\0';
			return;
		}
	}
}

static bool config_apply_line(struct config *config, char *line, const char *origin, GError **error)
{
	strip_comment(line);
	if (*g_strstrip(line) == '\0')
		return true;

	char *equals = strchr(line, '=');

	if (!equals) {
		g_set_error(
			error, G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_PARSE,
			"this line has no \"=\"; write \"key = value\", or start it with \"#\"");
		return false;
	}
	*equals = '\0';
	return config_set_from(config, g_strstrip(line), g_strstrip(equals + 1), origin, error);
}

struct config *config_parse(const char *text, size_t size, const char *name, GError **error)
{
	if (size > MAX_FILE_BYTES || memchr(text, '\0', size)) {
		g_set_error(error, G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_PARSE,
			    "%s is binary, UTF-16 or huge; give --config a UTF-8 file of \"key = "
			    "value\" lines",
			    name);
		return NULL;
	}

	g_autoptr(config_t) config = config_new();
	g_autofree char *copy = g_strndup(text, size);
	const char *start = copy + (g_str_has_prefix(copy, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\r|\n", start, G_REGEX_RAW, 0);

	for (unsigned int i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s:%u", name, i + 1);

		if (!config_apply_line(config, lines[i], origin, error)) {
			g_prefix_error(error, "%s: ", origin);
			return NULL;
		}
	}
	return g_steal_pointer(&config);
}

struct config *config_load(const char *path, GError **error)
{
	const char *name = path ? path : CONFIG_DEFAULT_PATH;
	g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
	FILE *file = fopen(name, "re");

	if (!file && !path && errno == ENOENT)
		return config_new();

	size_t size = file ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
	int cause = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (cause) {
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
			    "cannot read %s: %s; give --config a file that profd can read", name,
			    g_strerror(cause));
		return NULL;
	}
	return config_parse(text, size, name, error);
}
