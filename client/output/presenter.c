#include "client/output/presenter.h"

#include "client/cli/errors.h"
#include "daemon/summary/findings/findings.h"

static const struct option_row rows[] = {
	{"format", "FORMAT", "text, json or csv; the last two leave nothing out unless told to"},
	{"fail-on", "KINDS",
	 "exit with 4 on a finding of deadlock, stopped, contention, gil,\n"
	 "stall, uninterruptible, spinning, cpu-starvation, hot-function,\n"
	 "poor-data, native-python, unnamed-jit, jvm-frame-pointers;\n"
	 "or of any"},
	{PRESENTER_NO_PAGER_ROW},
	{NULL},
};

const struct option_group presenter_options = {"Output", rows};

bool presenter_init(struct presenter *presenter, const struct arguments *arguments, GError **error)
{
	const char *kinds = arguments_get(arguments, "fail-on");

	*presenter = (struct presenter){
		.format = render_format_find(arguments_get(arguments, "format") ?: "text", error),
		.page = !arguments_get(arguments, "no-pager"),
	};
	if (!presenter->format ||
	    (kinds && !findings_parse_kinds(kinds, &presenter->fail_on, error)))
		return blame_usage(error);
	return true;
}

bool presenter_show(const struct presenter *presenter, render_function *render,
		    const json_t *document, struct output *output, GError **error)
{
	struct render_options style = output_get_render_options(output);
	const char *kind = findings_match(document, presenter->fail_on);
	FILE *out = output_begin(output, presenter->page, error);

	if (!out)
		return false;
	render(document, &style, out);
	if (!output_finish(output, error))
		return false;
	if (kind)
		g_set_error(error, CLIENT_ERROR, CLIENT_ERROR_FINDING,
			    "--fail-on: there is a finding of kind %s", kind);
	return !kind;
}
