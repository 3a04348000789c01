/* native-python: a CPython whose frames cannot be read, so that only its native ones show. */
#include "daemon/summary/findings/phrases.h"

#define MAX_PROBLEM_BYTES 200

static bool module_is_unread_python(const struct profile_module *module)
{
	return module->problem && g_str_has_prefix(module->problem, PROBLEM_OF_CPYTHON);
}

/* For each stack, one more than the index of such an interpreter in it, or 0; NULL if none is. */
static uint32_t *mark_stacks(const struct view *view)
{
	uint32_t n_modules, n_stacks, first = 0;
	const struct profile_module *modules = profile_modules(view->profile, &n_modules);
	const struct profile_stack *stacks = profile_stacks(view->profile, &n_stacks);

	while (first < n_modules && !module_is_unread_python(&modules[first]))
		first++;
	if (first == n_modules)
		return NULL;

	uint32_t *marks = g_new0(uint32_t, n_stacks);

	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++) {
		const struct profile_module *module = view_module_at(view, i);

		marks[i] = marks[stacks[i].caller];
		if (!marks[i] && module_is_unread_python(module))
			marks[i] = module - modules + 1;
	}
	return marks;
}

/* A problem is the daemon's own sentence, but a file may have anything in its place. */
static const char *say_problem(struct inquiry *inquiry, const char *problem)
{
	g_autofree char *text = g_strndup(problem, MAX_PROBLEM_BYTES);

	for (char *at = text; *at; at++)
		*at = g_ascii_isprint(*at) ? *at : '?';
	return say(inquiry, "%s", text);
}

void find_native_python(struct inquiry *inquiry)
{
	const struct view *view = inquiry->view;
	g_autofree uint32_t *marks = mark_stacks(view);
	g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(view->profile, &count);

	for (uint32_t i = 0; marks && i < count; i++) {
		uint32_t mark = marks[entries[i].stack], thread = entries[i].thread;
		const struct profile_process *process = view_process_of(view, thread);

		if (!mark || !g_hash_table_add(reported, GUINT_TO_POINTER(mark)))
			continue;

		const char *problem = profile_modules(view->profile, NULL)[mark - 1].problem;

		finding_add(inquiry, SEVERITY_INFO, thread,
			    say(inquiry,
				"%s, so %s (PID %u) shows only native frames, and not who "
				"holds its GIL.",
				say_problem(inquiry, problem), say_name(inquiry, process->comm),
				process->pid),
			    say_report_command(inquiry, thread, false, "--section modules"));
	}
}
