#pragma once

#include "client/render/render.h"
#include "daemon/summary/snapshot.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>
#include <string.h>

/* What profctl would print for @profile, with @settings as for fixture_report(). */
static inline char *render(const struct profile *profile, const char *format_name,
			   const char *settings, struct render_options options)
{
	const struct render_format *format = render_format_find(format_name, NULL);
	json_auto_t *report = fixture_report(profile, format->abridged, settings);
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	format->render(report, &options, out);
	fclose(out);
	return g_strdup(text);
}

static inline char *render_stacks(const struct profile *profile, const char *format_name)
{
	const struct render_format *format = render_format_find(format_name, NULL);
	json_auto_t *snapshot = snapshot_build(
		profile, &(struct snapshot_options){.abridged = format->abridged}, NULL);
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	format->render_stacks(snapshot, &(struct render_options){0}, out);
	fclose(out);
	return g_strdup(text);
}

static inline char *render_plain(const struct profile *profile, const char *settings)
{
	return render(profile, "text", settings, (struct render_options){0});
}

static inline void expect_in(const char *text, const char *part)
{
	cr_expect(strstr(text, part), "no \"%s\" in:\n%s", part, text);
}

static inline void expect_not_in(const char *text, const char *part)
{
	cr_expect(!strstr(text, part), "\"%s\" in:\n%s", part, text);
}
