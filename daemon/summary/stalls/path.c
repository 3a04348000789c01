#include "daemon/summary/stalls/path.h"

#include "daemon/summary/runtimes.h"

#include <string.h>

#define MAX_TELLING_FRAMES 32

/* Where scripts come from that the reader did not write. */
static const char *const library_modules[] = {"node:", NULL};
static const char *const library_directories[] = {"/node_modules/", "/lib/python", NULL};
static const char *const library_classes[] = {"java.", "javax.", "jdk.", "sun.", NULL};

/* It stands for script code that has no name, and differs as that code is compiled. */
static bool is_nameless_script(const struct view_function *function)
{
	return function_is_v8_builtin(function) || function_is_unnamed_jit(function);
}

static bool is_step(const struct view_function *function)
{
	return !function->system && function->kind != FUNCTION_MARKER &&
	       !is_nameless_script(function);
}

static bool is_own_script(const struct view_function *function)
{
	if (function->kind != FUNCTION_JIT || function->unnamed || !is_step(function) ||
	    has_any_prefix(function->module, library_modules) ||
	    has_any_prefix(function->name, library_classes))
		return false;
	for (size_t i = 0; function->file && library_directories[i]; i++) {
		if (strstr(function->file, library_directories[i]))
			return false;
	}
	/* A runtime's stubs belong to no file, and to no class. */
	return function->file || strchr(function->name, '.');
}

void stall_path_init(struct stall_path *path, const struct view *view, uint32_t stack)
{
	uint32_t count = 0;

	for (uint32_t at = stack; at != STACK_EMPTY; at = view->calls[at].caller)
		count += is_step(view_function_at(view, at));
	*path = (struct stall_path){g_new0(uint32_t, count + 1), count};
	for (uint32_t at = stack; count > 0; at = view->calls[at].caller) {
		if (is_step(view_function_at(view, at)))
			path->steps[--count] = at;
	}
}

void stall_path_clear(struct stall_path *path)
{
	g_clear_pointer(&path->steps, g_free);
}

const char *stall_name_at(const struct view *view, uint32_t stack)
{
	const struct view_function *function = view_function_at(view, stack);

	return function_name_without_tier(function->kind, function->name);
}

uint32_t stall_path_shared(const struct view *view, const struct stall_path *a,
			   const struct stall_path *b)
{
	uint32_t count = 0;

	while (count < MIN(a->n_steps, b->n_steps) &&
	       g_str_equal(stall_name_at(view, a->steps[count]),
			   stall_name_at(view, b->steps[count])))
		count++;
	return count;
}

/* The innermost frame that @stack has in common with @idle_stack, or STACK_EMPTY. */
static uint32_t find_fork(const struct view *view, uint32_t stack, uint32_t idle_stack)
{
	g_auto(stall_path_t) path, idle;

	stall_path_init(&path, view, stack);
	stall_path_init(&idle, view, idle_stack);

	uint32_t n_shared = stall_path_shared(view, &path, &idle);

	return n_shared ? path.steps[n_shared - 1] : STACK_EMPTY;
}

typedef bool function_test(const struct view_function *function);

static bool is_named_step(const struct view_function *function)
{
	return is_step(function) && !function->unnamed;
}

static bool is_named(const struct view_function *function)
{
	return function->kind != FUNCTION_MARKER && !function->unnamed &&
	       !is_nameless_script(function);
}

/* V8's own frames lie between a script and the native function that it called. */
static bool is_binding(const struct view_function *function)
{
	return is_named_step(function) && !g_str_has_prefix(function->name, "v8::");
}

/* These two look among @stack and its callers, short of @end. A caller's index is the lower. */
static uint32_t find_innermost(const struct view *view, uint32_t stack, uint32_t end,
			       function_test *test)
{
	while (stack > end && !test(view_function_at(view, stack)))
		stack = view->calls[stack].caller;
	return stack > end ? stack : STACK_EMPTY;
}

static uint32_t find_outermost(const struct view *view, uint32_t stack, uint32_t end,
			       function_test *test)
{
	uint32_t found = STACK_EMPTY;

	for (; stack > end; stack = view->calls[stack].caller)
		found = test(view_function_at(view, stack)) ? stack : found;
	return found;
}

struct stall_place stall_find_place(const struct view *view, uint32_t stack, uint32_t idle_stack)
{
	uint32_t fork = find_fork(view, stack, idle_stack);
	uint32_t own = find_innermost(view, stack, STACK_EMPTY, is_own_script);
	function_test *is_like = own ? is_own_script : is_named_step;
	uint32_t script = own ? STACK_EMPTY : find_innermost(view, stack, fork, is_nameless_script);
	uint32_t binding = script ? find_outermost(view, stack, script, is_binding) : STACK_EMPTY;

	if (binding)
		return (struct stall_place){.own = binding};
	/* An address beyond the idle path says more than the name of the loop. */
	own = own ?: find_innermost(view, stack, fork, is_named_step);
	own = own ?: find_innermost(view, stack, STACK_EMPTY, is_step);
	if (!own)
		return (struct stall_place){
			.own = find_outermost(view, stack, STACK_EMPTY, is_named) ? stack
										  : STACK_EMPTY};
	return (struct stall_place){
		.call = find_outermost(view, stack, own,
				       is_like == is_own_script ? is_binding : is_named)
				?: find_outermost(view, stack, own, is_named),
		.own = own,
		.outer = find_innermost(view, view->calls[own].caller, fork, is_like),
	};
}

static bool is_nameless_function(const struct view_function *function)
{
	return function_is_v8_interpreter(function) || function_is_unnamed_jit(function);
}

bool stall_lacks_node_names(const struct view *view, uint32_t stack)
{
	uint32_t own = find_innermost(view, stack, STACK_EMPTY, is_own_script);

	return find_innermost(view, stack, own, is_nameless_function) &&
	       find_innermost(view, stack, STACK_EMPTY, function_is_of_node);
}

static bool is_script(const struct view_function *function)
{
	return function->kind == FUNCTION_JIT && is_named_step(function);
}

json_t *stall_list_telling_frames(const struct view *view, uint32_t stack, uint32_t idle_stack)
{
	uint32_t fork = find_fork(view, stack, idle_stack);
	uint32_t script = find_innermost(view, stack, STACK_EMPTY, is_script);
	uint32_t inner = script ?: find_innermost(view, stack, STACK_EMPTY, is_step);
	uint32_t call = script ? find_outermost(view, stack, script, is_binding) : STACK_EMPTY;
	json_t *names = json_array();

	call = call ?: find_outermost(view, stack, inner, is_named);
	if (call)
		json_array_append_new(names, json_string_nocheck(stall_name_at(view, call)));
	for (uint32_t at = inner; at != STACK_EMPTY && (at >= fork || at == inner) &&
				  json_array_size(names) < MAX_TELLING_FRAMES;
	     at = view->calls[at].caller) {
		if ((script ? is_script : is_step)(view_function_at(view, at)))
			json_array_append_new(names, json_string_nocheck(stall_name_at(view, at)));
	}
	return names;
}
