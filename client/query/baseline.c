#include "client/query/baseline.h"

#include "client/cli/errors.h"
#include "client/cli/when.h"
#include "client/query/query.h"
#include "daemon/profile/filter.h"

static const struct option_row rows[] = {
	{"base-last", "TIME",
	 "that long, up to the start of the period; or up to now,\nwith --base-pid or --input"},
	{"base-since", "T", "from then, up to --base-until or where --base-last would end"},
	{"base-until", "T", "up to then"},
	{"base-around", "T", "the 2 minutes around then, or as long as --base-last"},
	{"base-pid", "N", "another process, by default in the same period"},
	{"base-input", "FILE", "a file, in any format that --input reads"},
	{NULL},
};

const struct option_group baseline_options = {
	"Base (by default the same selection, for as long again, just before)", rows};

static bool has_period(const struct selection *selection)
{
	return selection->last_ns || selection->since_unix_ns;
}

/* Its selection borrows strings from @source's. */
static struct source describe_base(const struct source *source, const struct selection *own,
				   const char *input)
{
	const struct selection *other = &source->selection;
	struct source base = {
		.selection = *other,
		.socket_path = source->socket_path,
		.input = input,
		.format = source->format,
		.needs_past = true,
	};

	if (!input) {
		base.fleet = source->fleet;
		base.fleet.other_hosts = source->fleet.host && !has_period(own);
	}
	if (own->pid || input)
		base.selection = (struct selection){.pid = own->pid,
						    .children = own->pid && other->children,
						    .thread = other->thread};
	base.selection.last_ns = own->last_ns;
	base.selection.since_unix_ns = own->since_unix_ns;
	base.selection.until_unix_ns = own->until_unix_ns;
	return base;
}

static bool check_base(const struct source *source, const struct source *base, bool has_pid,
		       GError **error)
{
	if (base->input && has_period(&base->selection))
		return fail_usage(error, "--base-input is a file, which has just its own period; "
					 "leave out the other");
	if (!g_strcmp0(base->input, "-") && !g_strcmp0(source->input, "-"))
		return fail_usage(error, "only one of --input and --base-input can be stdin; "
					 "give the other a file");
	if (!base->input && !has_pid && source->command)
		return fail_usage(error, "a new command has no past to compare with; "
					 "add --base-input FILE or --base-pid N");
	if (!base->input && !has_pid && source->input && !has_period(&base->selection))
		return fail_usage(error, "nothing is chosen to compare the file with; "
					 "add --base-input FILE, --base-pid N or --base-last TIME");
	return true;
}

/* A file of one process is the base whatever it was called then. Among several, names choose. */
static struct profile *read_file(struct source *base, const struct selection *other, GError **error)
{
	g_autoptr(profile_t) profile = query_profile(base, error);
	struct selection names = {.comm = other->comm,
				  .cmdline = other->cmdline,
				  .unit = other->unit,
				  .cgroup = other->cgroup,
				  .container = other->container};
	uint32_t n_processes = 0;

	if (profile)
		profile_processes(profile, &n_processes);
	if (n_processes > 1 && !base->selection.pid)
		return profile_filter(profile, &names, error);
	return g_steal_pointer(&profile);
}

/* A base that overlapped the period would share its samples, and hide part of every change. */
static void place_before(struct selection *base, const struct profile_info *current)
{
	int64_t length_ns =
		(int64_t)base->last_ns ?: current->until_unix_ns - current->since_unix_ns;

	if (base->until_unix_ns || base->since_unix_ns >= current->since_unix_ns)
		return;
	base->until_unix_ns = current->since_unix_ns;
	if (!base->since_unix_ns)
		base->since_unix_ns = MAX(base->until_unix_ns - length_ns, 1);
	base->last_ns = 0;
}

static void explain_default(GError **error)
{
	if (!error || !g_error_matches(*error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH))
		return;
	g_clear_error(error);
	g_set_error(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
		    "nothing matched just before the period; give a shorter --last, or another "
		    "base with --base-since, --base-pid or --base-input");
}

static struct profile *ask_past(struct source *base, bool same_subject,
				const struct profile_info *beside, GError **error)
{
	bool by_default = same_subject && !has_period(&base->selection);

	if (same_subject) {
		place_before(&base->selection, beside);
	} else if (beside && !has_period(&base->selection)) {
		base->selection.since_unix_ns = beside->since_unix_ns;
		base->selection.until_unix_ns = beside->until_unix_ns;
	}

	struct profile *profile = query_profile(base, error);

	if (!profile && by_default)
		explain_default(error);
	return profile;
}

bool baseline_query(const struct arguments *arguments, struct source *source, struct profile **base,
		    struct profile **current, GError **error)
{
	struct selection own = {0};

	if (!when_read_now(arguments, "base-", &own, error) ||
	    !arguments_get_number(arguments, "base-pid", INT32_MAX, &own.pid, error))
		return false;

	struct source from = describe_base(source, &own, arguments_get(arguments, "base-input"));

	if (!check_base(source, &from, own.pid, error))
		return false;
	/* The file first, so that a mistake in its name does not cost a run of the command. */
	if (from.input) {
		*base = read_file(&from, &source->selection, error);
		if (*base)
			return (*current = query_profile(source, error)) != NULL;
	} else {
		source->needs_past = true;
		*current = query_profile(source, error);
		if (!*current)
			return false;
		*base = ask_past(&from, !own.pid && !source->input && !from.fleet.other_hosts,
				 source->input ? NULL : profile_get_info(*current), error);
		source->base_hosts = from.hosts;
	}
	if (!*base)
		g_prefix_error(error, "the base: ");
	return *base != NULL;
}
