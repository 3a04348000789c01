#include "daemon/summary/calls/calls.h"

#include "client/calls/live.h"
#include "client/calls/node.h"
#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/formats/calls_import.h"
#include "client/output/presenter.h"
#include "client/query/input.h"
#include "client/remote/remote.h"
#include "client/render/calls.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/prune.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)
#define ABRIDGED_ROWS 30

static const struct option_row trace_rows[] = {
	{"function", "GLOB...",
	 "whole names, or module::function: 'dict*' 'libc.so.6::malloc';\n"
	 "repeatable; optional for Node and with --input",
	 .repeats = true, .gathers = true},
	{"pid", "N", "a running process"},
	{"duration", "TIME", "how long to trace (with --pid, 10s); Ctrl-C prints what there is"},
	{"per-thread", NULL, "a row for each function and thread"},
	{NULL},
};

static const struct option_row log_rows[] = {
	{"input", "FILE", "an XRay log or a Chrome trace; - is stdin"},
	{"instr-map", "FILE", "names for an XRay log: the program itself, or its map in YAML"},
	{"keep-going", NULL, "skip an exit that does not match the open call"},
	{"deduce-sibling-calls", NULL, "let such an exit close the calls down to its own"},
	{"recursive-calls-only", NULL, "count only calls of a function that is recursing"},
	{NULL},
};

static const struct option_row output_rows[] = {
	{"sort", "KEY",
	 "sum (inclusive time; the default), exclusive, count, min, med, 90p,\n"
	 "99p or max, largest first; funcid or func, ascending"},
	{"reverse", NULL, "sort the other way round"},
	{"top", "N|all", "rows to keep after sorting (in text 30, else all)"},
	{"format", "FORMAT", "text, json or csv"},
	{PRESENTER_NO_PAGER_ROW},
	{NULL},
};

static const struct option_group trace_options = {"What to trace", trace_rows};
static const struct option_group log_options = {"Logs", log_rows};
static const struct option_group output_options = {"Output", output_rows};

static const struct option_group *const groups[] = {
	&trace_options, &log_options, &output_options, &common_options, NULL,
};

enum origin {
	FROM_PROCESS,
	FROM_COMMAND,
	FROM_NODE,
	FROM_LOG,
};

struct request {
	const struct arguments *arguments;
	enum origin origin;
	struct live_options live;
	struct calls_options summary;
};

static bool is_given(const struct request *request, const char *name)
{
	return arguments_get(request->arguments, name) != NULL;
}

static bool choose_origin(struct request *request, GError **error)
{
	char *const *command = request->live.command;
	int count = is_given(request, "pid") + is_given(request, "input") + (command != NULL);

	if (count != 1)
		return fail_usage(error, "%s; give one of --pid N, -- COMMAND and --input FILE",
				  count ? "there is more than one source of calls"
					: "nothing is chosen to trace");
	if (command && !command[0])
		return fail_usage(error, "nothing follows \"--\"; name the command to trace");
	if (command)
		request->origin = node_calls_wanted(command) ? FROM_NODE : FROM_COMMAND;
	else
		request->origin = is_given(request, "pid") ? FROM_PROCESS : FROM_LOG;
	return true;
}

static bool check_options_apply(const struct request *request, GError **error)
{
	if (request->origin == FROM_LOG)
		return !is_given(request, "duration") ||
		       fail_usage(error,
				  "--input and --duration do not go together; leave one out");
	for (const struct option_row *row = log_rows; row->name; row++) {
		if (is_given(request, row->name))
			return fail_usage(error,
					  "--%s is only for a log, read with --input; leave it out",
					  row->name);
	}
	if (request->origin != FROM_NODE)
		return true;
	if (request->live.per_thread)
		return fail_usage(error, "--per-thread is not available for Node; leave it out");
	return calls_sort_key_applies(request->summary.sort, CALLS_ESTIMATED) ||
	       fail_usage(
		       error,
		       "--sort %s needs the time of each call, which Node does not give; sort by "
		       "sum, exclusive, count or func",
		       arguments_get(request->arguments, "sort"));
}

static bool check_globs(const struct request *request, GError **error)
{
	const char *hint =
		request->origin == FROM_PROCESS ? node_calls_hint((pid_t)request->live.pid) : NULL;

	if (hint)
		notice("%s", hint);
	if (request->live.globs)
		return pruning_check_globs(request->live.globs, "--function", error) ||
		       blame_usage(error);
	return request->origin == FROM_NODE || request->origin == FROM_LOG ||
	       fail_usage(error, "no function is chosen to trace; add --function GLOB, with a name "
				 "that profctl report shows");
}

static bool request_read(struct request *request, bool abridged, GError **error)
{
	const struct arguments *arguments = request->arguments;

	request->live = (struct live_options){
		.socket_path = remote_choose_socket(arguments_get(arguments, "socket")),
		.globs = arguments_get_all(arguments, "function"),
		.per_thread = is_given(request, "per-thread"),
		.command = arguments_get_command(arguments),
		.duration_ns = is_given(request, "pid") ? DEFAULT_DURATION_NS : 0,
	};
	request->summary = (struct calls_options){
		/* The other sources choose the functions before they count. */
		.globs = is_given(request, "input") ? request->live.globs : NULL,
		.sort = calls_sort_key_find(arguments_get(arguments, "sort") ?: "sum", error),
		.reverse = is_given(request, "reverse"),
		.top = abridged ? ABRIDGED_ROWS : 0,
	};
	if (!request->summary.sort)
		return blame_usage(error);
	return arguments_get_number(arguments, "pid", INT32_MAX, &request->live.pid, error) &&
	       arguments_get_duration(arguments, "duration", &request->live.duration_ns, error) &&
	       arguments_get_limit(arguments, "top", &request->summary.top, error) &&
	       choose_origin(request, error) && check_options_apply(request, error) &&
	       check_globs(request, error);
}

static struct call_table *read_log(const struct request *request, GError **error)
{
	const char *path = arguments_get(request->arguments, "input");
	g_autoptr(GBytes) content = input_read_file(path, error);
	struct calls_import_options options = {
		.instr_map = arguments_get(request->arguments, "instr-map"),
		.keep_going = is_given(request, "keep-going"),
		.deduce_sibling_calls = is_given(request, "deduce-sibling-calls"),
		.recursive_calls_only = is_given(request, "recursive-calls-only"),
		.per_thread = request->live.per_thread,
	};

	return content ? calls_import(content, input_name(path), &options, error) : NULL;
}

static json_t *request_answer(const struct request *request, GError **error)
{
	const struct live_options *live = &request->live;
	g_autoptr(call_table) table = NULL;

	if (request->origin == FROM_LOG)
		table = read_log(request, error);
	else if (request->origin == FROM_NODE)
		table = node_calls_run(live->command, live->globs, live->duration_ns, error);
	else
		table = live_trace(live, error);
	if (!table)
		return NULL;
	calls_note_idle_globs(table, live->globs);
	return calls_summarize(table, &request->summary, error);
}

static bool calls_run(const struct arguments *arguments, GError **error)
{
	struct request request = {.arguments = arguments};
	struct presenter presenter;

	if (!presenter_init(&presenter, arguments, error) ||
	    !request_read(&request, presenter.format->abridged, error))
		return false;

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	json_auto_t *document = output ? request_answer(&request, error) : NULL;

	if (!document)
		return false;
	if (presenter.format->render_calls == render_calls_csv) {
		g_auto(GStrv) warnings = calls_list_warnings(document);

		for (char **warning = warnings; *warning; warning++)
			notice("%s", *warning);
	}
	return presenter_show(&presenter, presenter.format->render_calls, document, output, error);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "exact call counts and latencies",
	.usage = "Usage: profctl calls --function GLOB... [OPTION...] --pid N | -- COMMAND\n"
		 "       profctl calls --input FILE [OPTION...]\n"
		 "\n"
		 "Counts and times every call of the chosen native, Python or JavaScript "
		 "functions.\n"
		 "Probes slow each call by microseconds; with --pid their cost is limited.\n"
		 "Only root and the group profd may set them.\n",
	.examples =
		"  profctl calls --pid 4711 --function '?etCommand' --sort 99p\n"
		"  profctl calls --pid 4711 --function fsync --duration 1m    with a histogram\n"
		"  profctl calls --function malloc free -- ls -R /etc\n"
		"  profctl calls -- node app.js\n"
		"  profctl calls --input xray-log.app.Ab12Cd --instr-map ./app --top 10\n",
	.groups = groups,
	.run = calls_run,
};
