#include "daemon/summary/findings/phrases.h"

#include "daemon/profile/spelling.h"

#include <inttypes.h>
#include <string.h>

#define MAX_NAME_CHARACTERS 72

const char *say(struct inquiry *inquiry, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return g_string_chunk_insert(inquiry->phrases, text);
}

/* Scripts pass a finding's text on to pagers and chat rooms, which escape nothing. */
const char *say_name(struct inquiry *inquiry, const char *name)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (int count = 0; *name && count < MAX_NAME_CHARACTERS; count++) {
		gunichar character = g_utf8_get_char(name);
		bool prints = character == ' ' ||
			      (g_unichar_isprint(character) && !g_unichar_isspace(character));

		g_string_append_unichar(text, prints ? character : '?');
		name = g_utf8_next_char(name);
	}
	return say(inquiry, "%s%s", text->str, *name ? "..." : "");
}

const char *say_count(struct inquiry *inquiry, uint32_t count, const char *one, const char *many)
{
	return say(inquiry, "%u %s", count, count == 1 ? one : many);
}

const char *say_duration(struct inquiry *inquiry, uint64_t ns)
{
	g_autofree char *text = duration_format(ns);

	return say(inquiry, "%s", text);
}

const char *say_weight(struct inquiry *inquiry, uint64_t weight)
{
	return inquiry->view->counts_only ? say(inquiry, "%" PRIu64 " samples", weight)
					  : say_duration(inquiry, weight);
}

const char *say_waited(struct inquiry *inquiry, const struct profile_entry *present)
{
	return say(inquiry, "%s%s", present->wait.flags & WAIT_AT_LEAST ? "at least " : "",
		   say_duration(inquiry, present->ns));
}

const char *say_lock(struct inquiry *inquiry, uint32_t lock)
{
	g_autofree char *label = lock_format_label(view_lock(inquiry->view, lock));

	return lock == NO_LOCK ? "a lock" : say_name(inquiry, label);
}

const char *say_thread(struct inquiry *inquiry, uint32_t thread)
{
	const struct profile_thread *row = view_thread(inquiry->view, thread);
	const char *name = say_name(inquiry, row->name);

	return row->tid ? say(inquiry, "thread %u (%s)", row->tid, name)
			: say(inquiry, "thread %s", name);
}

const char *say_threads(struct inquiry *inquiry, const struct suspect *suspect)
{
	if (!inquiry->origin->many_hosts)
		return say_count(inquiry, suspect->n_threads, "thread", "threads");
	if (suspect->n_threads > 1)
		return "Threads";
	return say(inquiry, "The %s", say_thread(inquiry, suspect->heaviest->thread));
}

const char *say_program(struct inquiry *inquiry, const struct suspect *suspect)
{
	const struct profile_process *process =
		view_process_of(inquiry->view, suspect->heaviest->thread);
	const char *name = say_name(inquiry, process->comm);

	if (!process->pid)
		return inquiry->origin->many_hosts ? name : "the program";
	return suspect->several_processes ? name : say(inquiry, "%s (PID %u)", name, process->pid);
}

static const char *say_function_at(struct inquiry *inquiry, uint32_t stack)
{
	return say_name(inquiry, view_function_at(inquiry->view, stack)->name);
}

const char *say_place(struct inquiry *inquiry, const struct profile_entry *entry)
{
	const struct view *view = inquiry->view;
	uint32_t own = wait_find_call_site(view, entry).caller ?: view_sample(view, entry).leaf;
	uint32_t outer = wait_skip_plumbing(view, view->calls[own].caller);

	if (outer == STACK_EMPTY || g_str_equal(view_function_at(view, outer)->name, "_start"))
		return say_function_at(inquiry, own);
	return say(inquiry, "%s under %s", say_function_at(inquiry, own),
		   say_function_at(inquiry, outer));
}

const char *say_call(struct inquiry *inquiry, const struct profile_entry *entry)
{
	struct system_call_site site = wait_find_call_site(inquiry->view, entry);

	if (site.caller == STACK_EMPTY)
		return say_place(inquiry, entry);
	return say(inquiry, "%s from %s",
		   say_name(inquiry, inquiry->view->functions[site.callee].name),
		   say_function_at(inquiry, site.caller));
}

/* Only numbers and the asker's own words go into a command, never a target's names. */
static const char *say_target(struct inquiry *inquiry, uint32_t thread, bool wide)
{
	const struct selection *selection = inquiry->origin->selection;
	uint32_t pid = view_process_of(inquiry->view, thread)->pid;

	if (pid && !wide)
		return say(inquiry, " --pid %u", pid);

	g_autofree char *words = selection ? spell_selection(selection) : g_strdup("");

	/* A file has no PIDs, and the client names it. */
	return say(inquiry, "%s", *words || !pid ? words : " --all");
}

const char *say_measure(const struct inquiry *inquiry)
{
	return inquiry->view->counts_only ? "total count" : "running time";
}

/* A period of the past stays where it is, however much later the command is run. */
const char *say_period(struct inquiry *inquiry)
{
	const struct selection *selection = inquiry->origin->selection;
	const struct profile_info *info = profile_get_info(inquiry->view->profile);
	uint64_t period_ns = period_duration_ns(info);

	if (selection && (selection->since_unix_ns || selection->until_unix_ns))
		return say(inquiry, " --since @%" PRIu64 " --until @%" PRIu64,
			   (uint64_t)info->since_unix_ns / NS_PER_S,
			   ((uint64_t)info->until_unix_ns + NS_PER_S - 1) / NS_PER_S);
	if (period_ns > SELECTION_DEFAULT_LAST_NS + NS_PER_S)
		return say(inquiry, " --last %" PRIu64 "s", (period_ns + NS_PER_S - 1) / NS_PER_S);
	return "";
}

const char *say_report_command(struct inquiry *inquiry, uint32_t thread, bool wide,
			       const char *options)
{
	return say(inquiry, "profctl report%s%s %s", say_target(inquiry, thread, wide),
		   say_period(inquiry), options);
}

const char *say_stacks_command(struct inquiry *inquiry, uint32_t thread, bool wide,
			       const char *report_options)
{
	const struct selection *selection = inquiry->origin->selection;

	if (inquiry->audience == FINDINGS_FOR_STACKS || (selection && selection->until_unix_ns))
		return say_report_command(inquiry, thread, wide, report_options);
	return say(inquiry, "profctl stacks%s", say_target(inquiry, thread, wide));
}
