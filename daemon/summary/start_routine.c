/* A thread's start routine is the outermost function of its stacks that is not plumbing. */
#include "daemon/summary/runtimes.h"
#include "daemon/summary/subject.h"

#include <string.h>

/* Stacks that are cut short tell nothing, and a thread may have thousands of them. */
#define MAX_STACKS_TRIED 32

static const char *const trampoline_names[] = {
	"_start",
	"clone",
	"clone3",
	"__clone",
	"__clone3",
	"start_thread",
	"thread_start",
	"kthread",
	"g_thread_proxy",
	"__rust_try",
	"thread_run",
	"pythread_wrapper",
	"ret_from_fork",
	"ret_from_fork_asm",
	"runtime.mstart",
	"runtime.mstart0",
	"runtime.mstart1",
	"execute_native_thread_routine",
	NULL,
};

/* Goroutines move between threads, so one says nothing of the thread that it was seen on. */
static const char *const go_scheduler_roots[] = {
	"runtime.goexit", "runtime.mcall", "runtime.morestack", "runtime.gogo", "gogo", NULL,
};

/* Searched for, since the name of a C++ template starts with its return type. */
static const char *const trampoline_parts[] = {
	"__libc_start_",  "std::thread::", "std::__invoke",	    "std::_Function_handler",
	"__thread_proxy", "std::sys",	   "core::ops::function::", "std::panic",
	"core::panic",	  "AsanThread::",  "asan_thread_start",	    NULL,
};

static bool contains_any(const char *text, size_t length, const char *const *parts)
{
	for (; *parts; parts++) {
		if (memmem(text, length, *parts, strlen(*parts)))
			return true;
	}
	return false;
}

static bool is_trampoline(const struct view_function *function)
{
	const char *name = function->name;

	/* A stripped libc has no names for clone3 and start_thread. */
	if (function->system && function->kind != FUNCTION_KERNEL)
		return true;
	return g_strv_contains(trampoline_names, name) ||
	       contains_any(name, strcspn(name, "("), trampoline_parts);
}

/* NULL if @stack does not say. */
static const char *find_routine(const struct view *view, uint32_t stack, bool has_user_space)
{
	g_autoptr(GPtrArray) leaf_first = g_ptr_array_new();

	for (; stack != STACK_EMPTY; stack = view->calls[stack].caller)
		g_ptr_array_add(leaf_first, (void *)view_function_at(view, stack));
	for (guint i = leaf_first->len; i-- > 0;) {
		const struct view_function *function = leaf_first->pdata[i];

		if (function->kind == FUNCTION_MARKER ||
		    (function->kind == FUNCTION_KERNEL && has_user_space))
			return NULL;
		if (g_strv_contains(go_scheduler_roots, function->name))
			return has_user_space ? "runtime.schedule" : "";
		if (function_starts_jvm_thread(function))
			return "";
		if (!is_trampoline(function))
			return function->unnamed ? "" : function->name;
	}
	return NULL;
}

const char *subject_start_routine(const struct subject *subject)
{
	const struct view *view = subject->view;
	const struct group *group = subject->group;
	const struct profile_thread *thread =
		&profile_threads(view->profile, NULL)[group->heaviest->thread];
	const struct profile_process *process =
		&profile_processes(view->profile, NULL)[thread->process];
	bool has_user_space = process->exe && process->exe[0];

	if (group->n_threads > 1 && !group->collapsed)
		return "";
	if (has_user_space && thread->tid != 0 && thread->tid == process->pid)
		return "main";
	if (view->pruned)
		return "";

	const char *routine = find_routine(view, group->heaviest->stack, has_user_space);

	for (uint32_t i = 0; !routine && i < MIN(group->n_entries, MAX_STACKS_TRIED); i++)
		routine = find_routine(view, group->entries[i]->stack, has_user_space);
	return routine ?: "";
}
