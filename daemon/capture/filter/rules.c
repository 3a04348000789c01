#include "daemon/capture/filter/rules.h"

#include <pwd.h>
#include <string.h>

#define UNIT_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ":-_.\\@*?"
#define MAX_NAMED_INCLUSIONS 3

struct filter_rules {
	struct filter filter;
	size_t text_bytes;
	GPtrArray *descriptions;
};

struct filter_rules *filter_rules_new(void)
{
	struct filter_rules *rules = g_atomic_rc_box_new0(struct filter_rules);

	rules->descriptions = g_ptr_array_new_with_free_func(g_free);
	return rules;
}

struct filter_rules *filter_rules_ref(struct filter_rules *rules)
{
	return g_atomic_rc_box_acquire(rules);
}

static void filter_rules_clear(void *rules)
{
	g_ptr_array_unref(((struct filter_rules *)rules)->descriptions);
}

void filter_rules_unref(struct filter_rules *rules)
{
	if (rules)
		g_atomic_rc_box_release_full(rules, filter_rules_clear);
}

/* This and the next four return NULL, or what is wrong. */
static const char *add_term(struct filter_rules *rules, enum filter_subject subject, uint32_t value,
			    size_t level)
{
	if (rules->filter.n_terms == FILTER_MAX_TERMS)
		return "the rules have too many names in all; join some with a glob";
	rules->filter.terms[rules->filter.n_terms++] =
		(struct filter_term){value, subject, rules->descriptions->len, level};
	return NULL;
}

static const char *add_glob(struct filter_rules *rules, enum filter_subject subject,
			    const char *glob, size_t level)
{
	size_t at = rules->text_bytes, size = strlen(glob) + 1;

	if (size > FILTER_NAME_BYTES)
		return "no name is longer than 255 bytes; shorten it";
	if (at + size > FILTER_TEXT_BYTES)
		return "the rules are too long in all; join some with a glob";
	memcpy(rules->filter.text + at, glob, size);
	rules->text_bytes += size;
	/* The names above that depth are not looked at, so such a task could be anywhere. */
	rules->filter.excluding |= FILTER_TOO_DEEP;
	return add_term(rules, subject, at, level);
}

static const char *add_unit(struct filter_rules *rules, const char *word)
{
	static const char *const with_cgroup[] = {".service", ".scope", ".slice", ".socket",
						  ".mount",   ".swap",	NULL};
	static const char *const without[] = {".timer",	 ".target",    ".path",
					      ".device", ".automount", NULL};
	const char *suffix = strrchr(word, '.') ?: "";
	g_autoptr(GString) glob = g_string_new(word);

	if (word[strspn(word, UNIT_CHARACTERS)])
		return "no unit has such a name; give names, or globs with * and ?, without quotes "
		       "or commas";
	if (g_strv_contains(without, suffix))
		return "such a unit has no processes; name the service that it starts";
	if (!g_strv_contains(with_cgroup, suffix) && !g_str_has_suffix(word, "*"))
		g_string_append(glob, ".service");
	/* A template stands for all its instances. */
	g_string_replace(glob, "@.", "@*.", 1);
	return add_glob(rules, FILTER_UNIT, glob->str, 0);
}

static const char *add_cgroup(struct filter_rules *rules, const char *word)
{
	g_auto(GStrv) names = g_strsplit(word, "/", -1);
	const char *problem = NULL;
	size_t level = 0;

	if (*word != '/' || strpbrk(word, "\"',;[") || !g_str_is_ascii(word) ||
	    g_strv_contains((const char *const *)names, ".") ||
	    g_strv_contains((const char *const *)names, ".."))
		return "it is no cgroup's path; give paths as in /proc/PID/cgroup, such as "
		       "/system.slice, or globs with * and ?, without quotes or commas";
	if (g_str_has_prefix(word, "/sys/fs/cgroup"))
		return "a cgroup's path begins below the mount point; leave out /sys/fs/cgroup";
	for (char **name = names; *name && !problem; name++)
		if (**name)
			problem = add_glob(rules, FILTER_CGROUP, *name, ++level);
	if (level > FILTER_MAX_DEPTH)
		return "it is over " G_STRINGIFY(FILTER_MAX_DEPTH) " levels deep; name a parent";
	rules->filter.of_cgroups |= UINT64_C(1) << rules->descriptions->len;
	return problem;
}

static const char *add_user(struct filter_rules *rules, const char *word)
{
	uint64_t uid;

	if (!g_ascii_string_to_unsigned(word, 10, 0, UINT32_MAX - 1, &uid, NULL)) {
		const struct passwd *user = getpwnam(word);

		if (!user)
			return "there is no such user; give names or UIDs, without quotes or "
			       "commas";
		uid = user->pw_uid;
	}
	return add_term(rules, FILTER_USER, uid, 0);
}

static const struct {
	const char *plural;
	const char *(*add)(struct filter_rules *rules, const char *word);
} subjects[] = {
	[FILTER_UNIT] = {"units", add_unit},
	[FILTER_CGROUP] = {"cgroups", add_cgroup},
	[FILTER_USER] = {"users", add_user},
};

bool filter_rules_add(struct filter_rules *rules, enum filter_subject subject, bool excludes,
		      const char *value, const char *origin, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(value, " \t", -1);
	g_autofree char *key =
		g_strconcat(excludes ? "exclude_" : "include_", subjects[subject].plural, NULL);

	for (char **word = words; *word; word++) {
		if (!**word)
			continue;

		size_t index = rules->descriptions->len;
		g_autofree char *printable = g_strescape(*word, "\\");
		const char *problem =
			index < FILTER_MAX_RULES
				? subjects[subject].add(rules, *word)
				: "there are " G_STRINGIFY(
					  FILTER_MAX_RULES) " rules already; join some with a glob";

		if (problem) {
			g_set_error(error, G_KEY_FILE_ERROR, G_KEY_FILE_ERROR_INVALID_VALUE,
				    "%s cannot have \"%s\": %s", key, printable, problem);
			return false;
		}
		*(excludes ? &rules->filter.excluding : &rules->filter.including) |= 1ULL << index;
		g_ptr_array_add(rules->descriptions,
				origin ? g_strdup_printf("%s = %s (%s)", key, printable, origin)
				       : g_strdup_printf("%s = %s", key, printable));
	}
	return true;
}

size_t filter_rules_count(const struct filter_rules *rules)
{
	return rules->descriptions->len;
}

const char *filter_rules_describe(const struct filter_rules *rules, size_t index)
{
	return rules->descriptions->pdata[index];
}

char *filter_rules_explain(const struct filter_rules *rules, uint64_t matched)
{
	uint64_t against = matched & rules->filter.excluding, left = rules->filter.including;

	if (against == FILTER_TOO_DEEP)
		return g_strdup_printf(
			"excluded from profiling, as the rules cannot be checked in a "
			"cgroup over %d levels deep; move it to a higher one",
			FILTER_MAX_DEPTH);
	if (against)
		return g_strdup_printf(
			"excluded from profiling by %s; remove that rule and reload profd",
			filter_rules_describe(rules, __builtin_ctzll(against)));

	GString *text = g_string_new("excluded from profiling, which is only for ");

	for (int n = 0; left && n < MAX_NAMED_INCLUSIONS; n++, left &= left - 1)
		g_string_append_printf(text, "%s%s", n ? ", " : "",
				       filter_rules_describe(rules, __builtin_ctzll(left)));
	if (left)
		g_string_append_printf(text, " and %d more", __builtin_popcountll(left));
	g_string_append(text, "; add a rule for it and reload profd");
	return g_string_free(text, false);
}

const struct filter *filter_rules_compiled(const struct filter_rules *rules)
{
	return &rules->filter;
}
