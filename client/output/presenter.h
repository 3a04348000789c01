/* What the commands with tables share: how their document is shown, and the alert that it may
 * raise. */
#pragma once

#include "client/cli/arguments.h"
#include "client/output/output.h"

extern const struct option_group presenter_options;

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
