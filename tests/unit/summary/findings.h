#pragma once

#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>
#include <string.h>

#define LOCKING "main > serve > update > libc.so.6`pthread_mutex_lock > libc.so.6`futex_wait"
#define SLEEPING "main > flush > libc.so.6`sleep"
#define NO_WAIT ((struct profile_wait){0})

/* The findings of @profile on a host with two CPUs, a line of "kind: text [command]" for each. */
static inline char *list_findings(struct profile *profile, const struct selection *selection)
{
	struct profile_info info = *profile_get_info(profile);
	struct report_options options;
	GString *lines = g_string_new(NULL);
	const json_t *finding;
	size_t i;

	info.n_cpus = 2;
	profile_set_info(profile, &info);
	report_options_init(&options, false);
	options.origin = (struct report_origin){selection};

	json_auto_t *report = report_build(profile, &options);

	json_array_foreach(at(report, "findings"), i, finding)
		g_string_append_printf(lines, "%s: %s [%s]\n", string_at(finding, "kind"),
				       string_at(finding, "text"),
				       string_at(finding, "next_command"));
	return g_string_free(lines, false);
}

/* @glob must match all the lines, and there are as many of those as it has. */
static inline void expect_findings(struct profile *profile, const char *glob)
{
	g_autofree char *lines = list_findings(profile, NULL);
	g_auto(GStrv) found = g_strsplit(lines, "\n", -1);
	g_auto(GStrv) wanted = g_strsplit(glob, "\n", -1);

	cr_expect(g_pattern_match_simple(glob, lines) &&
			  g_strv_length(found) == g_strv_length(wanted),
		  "wanted:\n%sfound:\n%s", glob, lines);
}
