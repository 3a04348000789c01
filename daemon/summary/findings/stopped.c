/* stopped: a process that a signal, a debugger or the freezer keeps from running. */
#include "daemon/summary/findings/phrases.h"

static uint64_t stopped_key(const struct view *view, const struct profile_entry *entry)
{
	return entry->wait.flags & WAIT_STOPPED ? suspect_program_key(view, entry) : 0;
}

void find_stopped(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) programs = suspects_gather(inquiry->view, stopped_key);

	for (guint i = 0; i < programs->len; i++) {
		const struct suspect *program = programs->pdata[i];
		const struct profile_entry *longest = suspect_waiting_for(program, WAIT_SETTLED_NS);

		if (!longest)
			continue;

		const char *text = say(inquiry,
				       "%s of %s been stopped for %s, by a signal such as SIGSTOP, "
				       "a debugger or the cgroup freezer. If it was a signal, kill "
				       "-CONT %u resumes the process.",
				       say_count(inquiry, program->now->len, "thread", "threads"),
				       say(inquiry, "%s %s", say_program(inquiry, program),
					   program->now->len == 1 ? "has" : "have"),
				       say_waited(inquiry, longest),
				       view_process_of(inquiry->view, longest->thread)->pid);

		finding_add(inquiry, SEVERITY_CRITICAL, longest->thread, text,
			    say_stacks_command(inquiry, longest->thread, program->several_processes,
					       "--section paths"));
	}
}
