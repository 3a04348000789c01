#pragma once

#include "client/render/render.h"
#include "daemon/summary/snapshot/snapshot.h"
#include "tests/unit/profile/fixture/fixture.h"

#include <criterion/criterion.h>
#include <string.h>

/* Takes @document. */
static inline char *render_document(render_function *function, json_t *document,
				    struct render_options options)
{
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	function(document, &options, out);
	fclose(out);
	json_decref(document);
	return g_strdup(text);
}

/* What profctl would print for @profile, with @settings as for fixture_report(). */
static inline char *render(const struct profile *profile, const char *format_name,
			   const char *settings, struct render_options options)
{
	const struct render_format *format = render_format_find(format_name, NULL);

	return render_document(format->render, fixture_report(profile, format->abridged, settings),
			       options);
}

static inline char *render_stacks(const struct profile *profile, const char *format_name)
{
	const struct render_format *format = render_format_find(format_name, NULL);
	struct snapshot_options options = {.abridged = format->abridged};

	return render_document(format->render_stacks, snapshot_build(profile, &options, NULL),
			       (struct render_options){0});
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
