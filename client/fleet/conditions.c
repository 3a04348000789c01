#include "client/fleet/conditions.h"

#include "client/fleet/clickhouse.h"
#include "daemon/profile/selection_names.h"

#define NOTHING "[^\\x00-\\x{10FFFF}]"

/* Nothing but letters and digits stands for itself, so nothing can be taken for syntax. */
static void regex_append_character(GString *regex, gunichar character)
{
	if (character < 0x80 && g_ascii_isalnum(character))
		g_string_append_c(regex, (char)character);
	else
		g_string_append_printf(regex, "\\x{%X}", character);
}

/* Takes one character, and the backslash before it. 0 at the end. */
static gunichar glob_take(const char **glob)
{
	*glob += **glob == '\\';

	gunichar character = g_utf8_get_char(*glob);

	if (character)
		*glob = g_utf8_next_char(*glob);
	return character;
}

static bool set_take_class(GString *members, const char **glob)
{
	static const char *const classes[] = {
		"[:alnum:]", "[:alpha:]", "[:blank:]", "[:cntrl:]", "[:digit:]", "[:graph:]",
		"[:lower:]", "[:print:]", "[:punct:]", "[:space:]", "[:upper:]", "[:xdigit:]",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
		if (g_str_has_prefix(*glob, classes[i])) {
			g_string_append(members, classes[i]);
			*glob += strlen(classes[i]);
			return true;
		}
	}
	return false;
}

static void set_take_range(GString *members, const char **glob)
{
	gunichar first = glob_take(glob), last = first;

	if (**glob == '-' && (*glob)[1] && (*glob)[1] != ']') {
		++*glob;
		last = glob_take(glob);
	}
	if (first > last)
		return;
	regex_append_character(members, first);
	g_string_append_c(members, '-');
	regex_append_character(members, last);
}

/* *@glob is at a bracket. One that is never closed is an ordinary character: then this fails. */
static bool regex_take_set(GString *regex, const char **glob)
{
	g_autoptr(GString) members = g_string_new(NULL);
	bool negated = (*glob)[1] == '!' || (*glob)[1] == '^';
	const char *first = *glob + 1 + negated, *at = first;

	while (*at && (*at != ']' || at == first))
		if (!set_take_class(members, &at))
			set_take_range(members, &at);
	if (!*at)
		return false;
	if (members->len)
		g_string_append_printf(regex, "[%s%s]", negated ? "^" : "", members->str);
	else
		g_string_append(regex, negated ? "." : NOTHING);
	*glob = at + 1;
	return true;
}

/*
 * For RE2. The group also keeps ClickHouse from looking for a literal part to search for first,
 * in which it mistakes the digits of an escape for text.
 */
static char *glob_to_regex(const char *glob)
{
	GString *regex = g_string_new("^(?s:");

	while (*glob) {
		if (*glob == '*' || *glob == '?')
			g_string_append(regex, *glob++ == '*' ? ".*" : ".");
		else if (*glob != '[' || !regex_take_set(regex, &glob))
			regex_append_character(regex, glob_take(&glob));
	}
	return g_string_free(g_string_append(regex, ")$"), false);
}

static void append_equality(GString *sql, const char *value, const char *text)
{
	g_string_append_printf(sql, "%s = ", value);
	sql_append_string(sql, text);
}

/* As selection_glob_matches(). A plain name stays an equality, which can use the table's order. */
static void append_glob(GString *sql, const char *value, const char *glob)
{
	append_equality(sql, value, glob);
	if (!strpbrk(glob, "*?[\\"))
		return;

	g_autofree char *regex = glob_to_regex(glob);

	g_string_append_printf(sql, " OR match(%s, ", value);
	sql_append_string(sql, regex);
	g_string_append_c(sql, ')');
}

static void append_label(GString *sql, const char *label)
{
	const char *glob = strchr(label, '=') + 1;
	g_autofree char *name = g_strndup(label, glob - 1 - label);
	g_autoptr(GString) index = g_string_new("indexOf(label_names, ");

	sql_append_string(index, name);
	g_string_append_c(index, ')');

	g_autofree char *value = g_strdup_printf("label_values[%s]", index->str);

	g_string_append_printf(sql, " AND %s > 0 AND (", index->str);
	append_glob(sql, value, glob);
	g_string_append_c(sql, ')');
}

void conditions_append_hosts(GString *sql, const struct fleet_source *fleet)
{
	if (fleet->host) {
		g_string_append(sql, fleet->other_hosts ? " AND NOT (" : " AND (");
		append_glob(sql, "host", fleet->host);
		g_string_append_c(sql, ')');
	}
	for (char *const *label = fleet->labels; label && *label; label++)
		append_label(sql, *label);
}

static void append_task_name(GString *sql, const char *column, const char *glob)
{
	g_autofree char *kept = g_strndup(glob, SELECTION_COMM_MAX_LENGTH);

	g_string_append(sql, " AND (");
	append_glob(sql, column, glob);
	if (!g_str_equal(kept, glob))
		append_equality(g_string_append(sql, " OR "), column, kept);
	g_string_append_c(sql, ')');
}

static void append_unit(GString *sql, const char *glob)
{
	g_autofree char *service = g_strconcat(glob, ".service", NULL);

	append_glob(g_string_append(sql, " AND unit != '' AND ("), "unit", glob);
	append_glob(g_string_append(sql, " OR "), "unit", service);
	g_string_append_c(sql, ')');
}

static void append_prefix(GString *sql, const char *value, const char *prefix)
{
	g_autofree char *start = g_strdup_printf("substring(%s, 1, %zu)", value, strlen(prefix));

	append_equality(g_string_append(sql, " AND "), start, prefix);
}

static void append_cgroup(GString *sql, const char *ancestor)
{
	size_t length;
	const char *path = selection_trim_cgroup(ancestor, &length);
	g_autofree char *prefix = g_strdup_printf("/%.*s%s", (int)length, path, length ? "/" : "");

	append_prefix(g_string_append(sql, " AND cgroup != ''"), "concat(cgroup, '/')", prefix);
}

void conditions_append_who(GString *sql, const struct selection *selection)
{
	if (selection->unit)
		append_unit(sql, selection->unit);
	if (selection->container)
		append_prefix(sql, "container", selection->container);
	if (selection->cgroup)
		append_cgroup(sql, selection->cgroup);
	if (selection->comm)
		append_task_name(sql, "comm", selection->comm);
	if (selection->thread)
		append_task_name(sql, "thread", selection->thread);
	if (selection->cmdline) {
		append_glob(g_string_append(sql, " AND cmdline != '' AND ("), "cmdline",
			    selection->cmdline);
		g_string_append_c(sql, ')');
	}
}
