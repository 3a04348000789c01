#include "daemon/profile/spelling.h"

#include <string.h>

char *spell_word(const char *word)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._+-";

	return !*word || word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

static void append_pattern(GString *words, const char *option, const char *pattern)
{
	g_autofree char *word = pattern ? spell_word(pattern) : NULL;

	if (word)
		g_string_append_printf(words, " --%s %s", option, word);
}

char *spell_selection(const struct selection *selection)
{
	GString *words = g_string_new(NULL);

	if (selection->pid)
		g_string_append_printf(words, " --pid %u%s", selection->pid,
				       selection->children ? " --children" : "");
	if (selection->tid)
		g_string_append_printf(words, " --tid %u", selection->tid);
	append_pattern(words, "comm", selection->comm);
	append_pattern(words, "cmdline", selection->cmdline);
	append_pattern(words, "thread", selection->thread);
	append_pattern(words, "unit", selection->unit);
	append_pattern(words, "cgroup", selection->cgroup);
	append_pattern(words, "container", selection->container);
	return g_string_free(words, false);
}

char *spell_pruning(const struct selection *selection)
{
	GString *words = g_string_new(NULL);

	for (char **glob = selection->focus; glob && *glob; glob++)
		append_pattern(words, "focus", *glob);
	for (char **glob = selection->skip; glob && *glob; glob++)
		append_pattern(words, "skip", *glob);
	return g_string_free(words, false);
}
