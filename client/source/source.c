#include "client/source/source.h"

#include "client/cli/errors.h"
#include "client/cli/when.h"
#include "client/remote/remote.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/prune.h"

#define COMMAND "-- COMMAND"

static const struct option_row who_rows[] = {
	{"pid", "N", "one process"},
	{"children", NULL, "with --pid: its descendants too"},
	{"tid", "N", "one thread"},
	{"comm", "GLOB", "processes by name, as ps shows it"},
	{"cmdline", "GLOB", "processes by command line or title: '*--port 6379*'"},
	{"thread", "GLOB", "threads by name"},
	{"unit", "NAME", "a systemd unit"},
	{"cgroup", "PATH", "a cgroup and those below it"},
	{"container", "ID",
	 "a Docker, containerd or Podman container; the start of its ID will do"},
	{"all", NULL, "every process that you may see"},
	{"state", "LIST", "only time that was running, runnable, blocked, spinning or waiting"},
	{"focus", "GLOB", "only what lies under this function or module::function; repeatable",
	 .repeats = true},
	{"skip", "GLOB", "remove such frames, and give their time to the caller; repeatable",
	 .repeats = true},
	{NULL},
};

static const struct option_row when_rows[] = {
	{"last", "TIME", "the period that ends now, such as 90s or 5m (default 60s)"},
	{"since", "T",
	 "from then: 03:12, 'yesterday 23:00', '2026-12-24 03:12', -2h,\n"
	 "'10 min ago', RFC 3339 or @EPOCH; local time unless a zone follows"},
	{"until", "T", "up to then, or +TIME after --since; alone, it ends --last's period"},
	{"around", "T", "the 2 minutes around then, or as long as --last"},
	{"duration", "TIME", "sample afresh for this long; Ctrl-C prints what there is"},
	{"freq", "HZ", "samples per second, with --duration or " COMMAND},
	{"no-runtime-flags", NULL, "with " COMMAND ": add no flags for Node or the JVM"},
	{NULL},
};

static const struct option_row file_rows[] = {
	{"input", "FILE",
	 "read a file, or stdin for -: a saved profile, pprof, speedscope,\n"
	 "Chrome trace JSON, .cpuprofile, node --prof logs,\n"
	 "perf script text or folded stacks"},
	{"weight", "us|samples", "the unit of the numbers in folded stacks"},
	{"no-thread-frame", NULL, "folded stacks start with a function, not a thread's name"},
	{NULL},
};

const struct option_group source_who_options = {"Who (all that are given must hold)", who_rows};
const struct option_group source_when_options = {"When", when_rows};
const struct option_group source_file_options = {"Files", file_rows};

static const char *const targets[] = {"--pid",	  "--tid",   "--comm",	 "--cmdline",
				      "--thread", "--unit",  "--cgroup", "--container",
				      "--all",	  "--input", COMMAND,	 "--fleet"};

static const struct {
	const char *one, *other;
} conflicts[] = {
	{"--input", "--duration"},    {"--input", COMMAND},
	{"--duration", COMMAND},      {"--pid", COMMAND},
	{"--tid", COMMAND},	      {"--all", COMMAND},
	{"--all", "--pid"},	      {"--all", "--tid"},
	{"--wait-for-stall", "--at"}, {"--wait-for-stall", "--input"},
};

/* Each of the first goes with none of the second. */
static const char *const past_periods[] = {"--last", "--since", "--until", "--around"};
static const char *const other_periods[] = {"--input", "--duration", COMMAND};

static const struct {
	const char *option, *needs, *or_needs;
} dependencies[] = {
	{"--children", "--pid", COMMAND},
	{"--freq", "--duration", COMMAND},
	{"--no-runtime-flags", COMMAND, COMMAND},
};

static bool is_given(const struct arguments *arguments, const char *spelling)
{
	if (g_str_equal(spelling, COMMAND))
		return arguments_get_command(arguments) != NULL;
	return arguments_get(arguments, spelling + strlen("--")) != NULL;
}

/* The first of @spellings that was given, or NULL. */
static const char *find_given(const struct arguments *arguments, const char *const *spellings,
			      size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_given(arguments, spellings[i]))
			return spellings[i];
	return NULL;
}

static bool check_period(const struct arguments *arguments, GError **error)
{
	const char *past = find_given(arguments, past_periods, G_N_ELEMENTS(past_periods));
	const char *other = find_given(arguments, other_periods, G_N_ELEMENTS(other_periods));

	if (past && is_given(arguments, "--input"))
		return fail_usage(error,
				  "%s cannot cut the period of --input, which holds only sums; "
				  "export the period that you want",
				  past);
	return !past || !other ||
	       fail_usage(error, "%s and %s do not go together; leave one out", past, other);
}

static bool check_combination(const struct arguments *arguments, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(conflicts); i++)
		if (is_given(arguments, conflicts[i].one) &&
		    is_given(arguments, conflicts[i].other))
			return fail_usage(error, "%s and %s do not go together; leave one out",
					  conflicts[i].one, conflicts[i].other);
	for (size_t i = 0; i < G_N_ELEMENTS(dependencies); i++)
		if (is_given(arguments, dependencies[i].option) &&
		    !is_given(arguments, dependencies[i].needs) &&
		    !is_given(arguments, dependencies[i].or_needs))
			return fail_usage(error, "%s means nothing alone; add %s",
					  dependencies[i].option, dependencies[i].needs);
	return check_period(arguments, error);
}

static bool check_target(const struct arguments *arguments, GError **error)
{
	if (find_given(arguments, targets, G_N_ELEMENTS(targets)))
		return true;
	return fail_usage(error,
			  "nothing is chosen to profile; add --pid N, --comm NAME, --unit NAME%s",
			  arguments_accept(arguments, "freq") ? ", --all, --input FILE or " COMMAND
							      : " or --all");
}

static bool read_pattern(const struct arguments *arguments, const char *name, char **pattern,
			 GError **error)
{
	const char *text = arguments_get(arguments, name);

	if (text && !g_utf8_validate(text, -1, NULL))
		return fail_usage(error, "--%s is not valid UTF-8; write * for the odd bytes",
				  name);
	*pattern = g_strdup(text);
	return true;
}

static bool read_globs(const struct arguments *arguments, const char *option, char ***globs,
		       GError **error)
{
	*globs = g_strdupv((char **)arguments_get_all(arguments, option + strlen("--")));
	return pruning_check_globs(*globs, option, error) || blame_usage(error);
}

static bool read_selection(const struct arguments *arguments, struct selection *selection,
			   GError **error)
{
	const char *states = arguments_get(arguments, "state");

	if (states && !selection_parse_states(states, &selection->states, error))
		return blame_usage(error);
	selection->children = arguments_get(arguments, "children") != NULL;
	return arguments_get_number(arguments, "pid", INT32_MAX, &selection->pid, error) &&
	       arguments_get_number(arguments, "tid", INT32_MAX, &selection->tid, error) &&
	       when_read_now(arguments, "", selection, error) &&
	       read_globs(arguments, "--focus", &selection->focus, error) &&
	       read_globs(arguments, "--skip", &selection->skip, error) &&
	       read_pattern(arguments, "comm", &selection->comm, error) &&
	       read_pattern(arguments, "cmdline", &selection->cmdline, error) &&
	       read_pattern(arguments, "thread", &selection->thread, error) &&
	       read_pattern(arguments, "unit", &selection->unit, error) &&
	       read_pattern(arguments, "cgroup", &selection->cgroup, error) &&
	       read_pattern(arguments, "container", &selection->container, error);
}

static bool source_read(struct source *source, const struct arguments *arguments, GError **error)
{
	source->weight = arguments_get(arguments, "weight");
	source->socket_path = remote_choose_socket(arguments_get(arguments, "socket"));
	source->command = arguments_get_command(arguments);
	source->as_typed = arguments_get(arguments, "no-runtime-flags") != NULL;
	source->input = arguments_get(arguments, "input");
	source->format.no_thread_frame = arguments_get(arguments, "no-thread-frame") != NULL;
	if (source->command && !source->command[0])
		return fail_usage(error, "nothing follows \"--\"; name the command to profile");
	if (source->weight && !weight_unit_parse(source->weight, &source->format.weight, error))
		return blame_usage(error);
	source->needs_past = arguments_get(arguments, "since") ||
			     arguments_get(arguments, "until") ||
			     arguments_get(arguments, "around") || arguments_get(arguments, "at");
	return read_selection(arguments, &source->selection, error) &&
	       when_read_moment(arguments, &source->at_unix_ns, error) &&
	       arguments_get_duration(arguments, "wait-for-stall", &source->stall_ns, error) &&
	       arguments_get_duration(arguments, "duration", &source->duration_ns, error) &&
	       arguments_get_number(arguments, "freq", PROTOCOL_MAX_HZ, &source->frequency_hz,
				    error);
}

struct source *source_new_or_all(const struct arguments *arguments, GError **error)
{
	g_autoptr(source_t) source = g_new0(struct source, 1);

	if (!source_read(source, arguments, error) ||
	    !fleet_source_read(&source->fleet, arguments, error) ||
	    !check_combination(arguments, error))
		return NULL;
	return g_steal_pointer(&source);
}

struct source *source_new(const struct arguments *arguments, GError **error)
{
	g_autoptr(source_t) source = source_new_or_all(arguments, error);

	return source && check_target(arguments, error) ? g_steal_pointer(&source) : NULL;
}

void source_free(struct source *source)
{
	if (!source)
		return;
	selection_clear(&source->selection);
	json_decref(source->hosts);
	json_decref(source->base_hosts);
	g_free(source);
}
