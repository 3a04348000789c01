/* How a command shows its document, and the alert that the document may raise. */
#pragma once

#include "client/cli/arguments.h"
#include "client/output/output.h"

extern const struct option_group presenter_options;

/* For a command that lists its own options of output. */
#define PRESENTER_NO_PAGER_ROW "no-pager", NULL, "on a terminal, do not use $PAGER"

struct presenter {
	const struct render_format *format;
	uint32_t fail_on; /* kinds of finding */
	bool page;
};

/* Every failure is a usage error. */
bool presenter_init(struct presenter *presenter, const struct arguments *arguments, GError **error);

/* Writes all of @document, and only then fails with CLIENT_ERROR_FINDING if --fail-on says to. */
bool presenter_show(const struct presenter *presenter, render_function *render,
		    const json_t *document, struct output *output, GError **error);
