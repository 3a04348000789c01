#include "daemon/profile/call_glob.h"

#include <fnmatch.h>
#include <string.h>

static bool glob_matches(const char *glob, size_t length, const char *text, int flags)
{
	g_autoptr(GString) escaped = g_string_new(NULL);

	for (size_t i = 0; i < length; i++) {
		if (glob[i] == '[' || glob[i] == '\\')
			g_string_append_c(escaped, '\\');
		g_string_append_c(escaped, glob[i]);
	}
	return fnmatch(escaped->str, text, flags) == 0;
}

bool call_glob_matches(const char *glob, const char *text)
{
	return glob_matches(glob, strlen(glob), text, 0);
}

/* Without the parameters and qualifiers that a demangler puts at the end. */
static size_t bare_length(const char *name)
{
	const char *at = strrchr(name, ')');
	size_t depth = 0;

	if (!at || (at[1] && at[1] != ' '))
		return strlen(name);
	for (; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			break;
	}
	return at == name || at[-1] == ' ' ? strlen(name) : (size_t)(at - name);
}

/* "*Request*" is not meant to find all that takes a Request. */
static bool name_matches(const char *glob, const char *name)
{
	g_autofree char *bare = g_strndup(name, bare_length(name));

	return call_glob_matches(glob, bare) ||
	       (strchr(glob, '(') && call_glob_matches(glob, name));
}

static bool path_ends_so(const char *glob, size_t length, const char *path)
{
	while (path && !glob_matches(glob, length, path, FNM_PATHNAME)) {
		path = strchr(path, '/');
		path = path ? path + 1 : NULL;
	}
	return path != NULL;
}

bool call_glob_selects(const char *glob, const struct call_row *function)
{
	const char *colons = strstr(glob, "::");

	if (name_matches(glob, function->name))
		return true;
	/* Node's own modules are chosen whole, as by "node:*". */
	if (!colons && g_str_has_prefix(glob, "node:"))
		return function->module && call_glob_matches(glob, function->module);
	if (!colons || !name_matches(colons + 2, function->name))
		return false;
	return (function->module && glob_matches(glob, colons - glob, function->module, 0)) ||
	       path_ends_so(glob, colons - glob, function->file);
}
