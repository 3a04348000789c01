/* stall: a thread that stays away from its idle wait for long enough that its clients notice. */
#include "daemon/summary/findings/phrases.h"
#include "daemon/summary/header.h"
#include "daemon/summary/stalls/groups.h"

/* One stall of LONG_NS deserves a finding, and so do MANY of NOTICEABLE_NS. */
#define LONG_NS (200 * NS_PER_MS)
#define NOTICEABLE_NS (100 * NS_PER_MS)
#define MANY 3

/* Any busy host keeps a thread from its CPU now and then. */
#define STARVED_FACTOR 5

#define CRITICAL_NS (10 * NS_PER_S)
#define NOTABLE_RUNNABLE_PERCENT 20.0

static bool is_deserved(const struct stall_group *group)
{
	bool for_cpu = group->cause == STALL_STARVED || group->throttled;
	uint64_t factor = for_cpu && !group->throttled ? STARVED_FACTOR : 1;
	uint32_t n_noticeable = 0;

	for (guint i = 0; i < group->stalls->len; i++) {
		const struct profile_stall *stall = group->stalls->pdata[i];
		uint64_t ns = for_cpu ? stall->duration_ns : stall_own_ns(stall);

		if (ns >= factor * LONG_NS || stall->duration_ns >= STARVED_FACTOR * LONG_NS)
			return true;
		n_noticeable += ns >= factor * NOTICEABLE_NS;
	}
	return n_noticeable >= MANY;
}

/* A wait that is still going on is one case, which the finding about its cause tells better. */
static bool is_explained(const struct inquiry *inquiry, const struct stall_group *group)
{
	const struct profile_stall *worst = group->worst;
	const struct profile_entry *now = inquiry->view->roster.threads[worst->thread].now;

	if (!now || !worst->ongoing || group->stalls->len > group->n_threads)
		return false;
	return (group->cause == STALL_STOPPED && (now->wait.flags & WAIT_STOPPED)) ||
	       g_hash_table_contains(inquiry->explained_locks, GUINT_TO_POINTER(worst->wait.lock));
}

static const char *say_instant(struct inquiry *inquiry, int64_t unix_ns, const char *format)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(unix_ns / (int64_t)NS_PER_S);
	g_autofree char *text = time ? g_date_time_format(time, format) : NULL;

	return say(inquiry, "%s", text ?: "?");
}

static const char *say_when(struct inquiry *inquiry, const struct profile_stall *stall)
{
	bool is_long =
		period_duration_ns(profile_get_info(inquiry->view->profile)) > 12 * NS_PER_HOUR;

	return say_instant(inquiry, stall->start_unix_ns, is_long ? "%F %T UTC" : "%T UTC");
}

static const char *say_who(struct inquiry *inquiry, const struct stall_group *group)
{
	const struct view *view = inquiry->view;
	const struct profile_process *process = view_process_of(view, group->worst->thread);
	const char *name = say_name(inquiry, process->comm);

	if (group->n_processes > 1)
		return say(inquiry, "%u processes of %s", group->n_processes, name);
	if (group->n_threads > 1)
		return say(inquiry, "%u threads of %s (PID %u)", group->n_threads, name,
			   process->pid);
	if (view_thread(view, group->worst->thread)->tid == process->pid)
		return say(inquiry, "%s (PID %u)", name, process->pid);
	return say(inquiry, "In %s, %s", name, say_thread(inquiry, group->worst->thread));
}

static const char *say_how_long(struct inquiry *inquiry, const struct stall_group *group)
{
	const struct profile_stall *worst = group->worst;
	const char *longest = say(inquiry, "%s%s", worst->ongoing ? "at least " : "",
				  say_duration(inquiry, worst->duration_ns));

	if (group->stalls->len == 1)
		return say(inquiry, "for %s %s %s", longest, worst->ongoing ? "from" : "at",
			   say_when(inquiry, worst));

	/* A period is known to a percent or so, and "every 2 s" is what its author wrote. */
	uint64_t unit_ns = group->period_ns >= NS_PER_S ? 100 * NS_PER_MS : 10 * NS_PER_MS;
	const char *period =
		say_duration(inquiry, (group->period_ns + unit_ns / 2) / unit_ns * unit_ns);

	return say(inquiry, "%u times%s for about %s (worst %s)", group->stalls->len,
		   group->period_ns ? say(inquiry, ", every %s,", period) : "",
		   say_duration(inquiry, group->median_ns), longest);
}

static const char *say_function(struct inquiry *inquiry, uint32_t stack, bool with_source)
{
	const struct view_function *function = view_function_at(inquiry->view, stack);
	const char *name = say_name(inquiry, stall_name_at(inquiry->view, stack));
	uint32_t line = view_frame_at(inquiry->view, stack)->line;

	if (!with_source || function->kind != FUNCTION_JIT || !line)
		return name;
	return say(inquiry, "%s (%s:%u)", name, say_name(inquiry, function->module), line);
}

static const char *say_where(struct inquiry *inquiry, const struct stall_group *group)
{
	struct stall_place place =
		stall_find_place(inquiry->view, group->stack, group->worst->idle_stack);

	if (!place.own)
		return "";

	const char *own = say_function(inquiry, place.own, true);

	if (place.call)
		return say(inquiry, " in %s from %s", say_function(inquiry, place.call, false),
			   own);
	if (place.outer)
		return say(inquiry, " in %s under %s", own,
			   say_function(inquiry, place.outer, false));
	return say(inquiry, " in %s", own);
}

static const char *say_awaited(struct inquiry *inquiry, const struct profile_stall *stall)
{
	if (stall->child_command)
		return say(inquiry, ", waiting for its child `%s`",
			   say_name(inquiry, stall->child_command));
	if (stall->child_pid)
		return say(inquiry, ", waiting for its child %u", stall->child_pid);
	if (stall->wait.lock == NO_LOCK)
		return "";
	if (!stall->wait.holder_tid)
		return say(inquiry, ", on %s", say_lock(inquiry, stall->wait.lock));
	if (view_lock(inquiry->view, stall->wait.lock)->kind == LOCK_JOIN)
		return say(inquiry, ", waiting for thread %u to end", stall->wait.holder_tid);
	return say(inquiry, ", on %s, held by thread %u%s", say_lock(inquiry, stall->wait.lock),
		   stall->wait.holder_tid,
		   stall->holder_name ? say(inquiry, " (%s)", say_name(inquiry, stall->holder_name))
				      : "");
}

static const char *say_cause(struct inquiry *inquiry, const struct stall_group *group)
{
	const char *denial =
		group->throttled ? "throttled by its cgroup's CPU quota" : "waiting for a CPU";
	double percent = percent_of(group->runnable_ns, group->total_ns);
	const char *verb = group->typical->state == STATE_SPINNING ? "spinning" : "running";

	if (group->cause == STALL_STARVED)
		return denial;
	if (group->cause == STALL_STOPPED)
		return "stopped by a signal, a debugger or the cgroup freezer";
	return say(inquiry, "%s%s%s%s", group->cause == STALL_BLOCKED ? "blocked" : verb,
		   say_where(inquiry, group),
		   group->cause == STALL_BLOCKED ? say_awaited(inquiry, group->typical) : "",
		   percent >= NOTABLE_RUNNABLE_PERCENT
			   ? say(inquiry, ", and %s for %.0f%% of that time", denial, percent)
			   : "");
}

static const char *say_naming_remedy(const struct view *view, const struct stall_group *group)
{
	if (stall_cause_is_external(group->cause) || !stall_lacks_node_names(view, group->stack))
		return "";
	return " To name the JavaScript caller, start Node with --perf-basic-prof "
	       "--interpreted-frames-native-stack.";
}

/* Every thread's stack at an instant is known only for the recent past. */
static const char *say_next(struct inquiry *inquiry, const struct stall_group *group)
{
	const struct profile_info *info = profile_get_info(inquiry->view->profile);
	const struct profile_stall *stall = group->worst;
	int64_t now_unix_ns = MAX(info->axes[SERIES_RECENT].until_unix_ns, info->until_unix_ns);
	uint32_t pid = view_process_of(inquiry->view, stall->thread)->pid;

	if (stall->start_unix_ns < now_unix_ns - SERIES_RECENT_NS / 2)
		stall = group->stalls->pdata[group->stalls->len - 1];

	int64_t middle_unix_ns = stall->start_unix_ns + (int64_t)stall->duration_ns / 2;

	if (inquiry->audience == FINDINGS_FOR_STACKS || !pid ||
	    middle_unix_ns <= MAX(now_unix_ns - SERIES_RECENT_NS, 0))
		return say_report_command(inquiry, stall->thread, group->n_processes > 1,
					  "--section stalls");
	return say(inquiry, "profctl stacks %s --at %s.%03dZ",
		   group->cause == STALL_STARVED && !group->throttled
			   ? "--all"
			   : say(inquiry, "--pid %u",
				 view_process_of(inquiry->view, stall->thread)->pid),
		   say_instant(inquiry, middle_unix_ns, "%FT%T"),
		   (int)((uint64_t)middle_unix_ns % NS_PER_S / NS_PER_MS));
}

static void add_evidence(struct inquiry *inquiry, json_t *finding, const struct stall_group *group)
{
	const struct view *view = inquiry->view;
	const struct profile_stall *worst = group->worst, *typical = group->typical;
	uint32_t tid = view_thread(view, worst->thread)->tid;
	struct stall_place idle = stall_find_place(
		view, profile_leaf_stack(view->profile, worst->idle_stack, STATE_BLOCKED),
		STACK_EMPTY);
	const char *wait = idle.call ? say_function(inquiry, idle.call, false) : "its idle wait";

	if (stall_cause_is_external(group->cause))
		return;
	if (group->stack != STACK_EMPTY)
		finding_add_frames(
			finding, say(inquiry, "TID %u, away from %s", tid, wait), tid,
			stall_list_telling_frames(view, group->stack, worst->idle_stack));
	if (typical->holder_stack != STACK_EMPTY)
		finding_add_frames(
			finding, say(inquiry, "TID %u, the holder", typical->wait.holder_tid),
			typical->wait.holder_tid,
			stall_list_telling_frames(view, typical->holder_stack, STACK_EMPTY));
}

void find_stalls(struct inquiry *inquiry)
{
	g_auto(stall_groups_t) groups;

	stall_groups_init(&groups, inquiry->view);
	for (guint i = 0; i < groups.groups->len; i++) {
		const struct stall_group *group = groups.groups->pdata[i];

		if (!is_deserved(group) || is_explained(inquiry, group))
			continue;

		const char *text =
			say(inquiry, "%s stalled %s, %s.%s%s", say_who(inquiry, group),
			    say_how_long(inquiry, group), say_cause(inquiry, group),
			    group->began ? say(inquiry, " This began at %s.",
					       say_when(inquiry, group->stalls->pdata[0]))
					 : "",
			    say_naming_remedy(inquiry->view, group));
		bool critical = group->ongoing && group->worst->ongoing &&
				group->worst->duration_ns >= CRITICAL_NS;
		json_t *finding =
			finding_add(inquiry, critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
				    group->worst->thread, text, say_next(inquiry, group));
		const struct profile_stall *first = group->stalls->pdata[0];

		json_object_set_new(finding, "start",
				    header_describe_instant(first->start_unix_ns));
		add_evidence(inquiry, finding, group);
	}
}
