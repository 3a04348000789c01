#include "daemon/summary/view.h"

#include "daemon/profile/prune.h"

#include <stdatomic.h>
#include <string.h>

static const char *const system_modules[] = {
	"libc.so", "libc-2.",  "libpthread", "libm.so", "librt.so",   "libstdc++", "libc++",
	"libgcc_", "ld-linux", "ld-musl",    "[vdso]",	"linux-vdso", NULL,
};

static const char *const scheduler_functions[] = {
	"__schedule",	    "schedule",		  "io_schedule",
	"preempt_schedule", "__cond_resched",	  "__switch_to",
	"context_switch",   "finish_task_switch", NULL,
};

bool has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (text[0] == (*prefixes)[0] && g_str_has_prefix(text, *prefixes))
			return true;
	}
	return false;
}

/* SYSCALL_DEFINE makes __ARCH_sys_NAME, __se_sys_NAME and __do_sys_NAME; any may be inlined. */
static const char *find_syscall_name(const char *function)
{
	const char *infix = g_str_has_prefix(function, "__") ? strstr(function, "_sys_") : NULL;

	return infix ? infix + strlen("_sys_") : NULL;
}

/* The standard libraries of C++ and Rust are partly compiled into the programs that use them. */
static bool is_standard_library(const struct profile_function *function)
{
	return g_str_has_prefix(function->name, "std::") ||
	       (function->file && (strstr(function->file, "/include/c++/") ||
				   g_str_has_prefix(function->file, "/rustc/")));
}

static struct view_function describe_function(const struct profile_function *function,
					      const struct profile_module *module)
{
	bool kernel = function->kind == FUNCTION_KERNEL;

	return (struct view_function){
		.name = function->name,
		.module = module->name,
		.file = function->file,
		.kind = function->kind,
		.unnamed = function->unnamed,
		.system = kernel || has_any_prefix(module->name, system_modules) ||
			  is_standard_library(function),
		.scheduler = kernel && has_any_prefix(function->name, scheduler_functions),
		.syscall = kernel ? find_syscall_name(function->name) : NULL,
	};
}

/* Scripts have no linker to keep names unique, and many share a base name. */
static const char *distinguishing_file(const struct view_function *function)
{
	return function->kind == FUNCTION_JIT ? function->file : NULL;
}

static guint function_hash(gconstpointer data)
{
	const struct view_function *function = data;

	return hash_mix(((uintptr_t)function->name * 31 + (uintptr_t)function->module) * 31 +
			(uintptr_t)distinguishing_file(function));
}

static gboolean function_equal(gconstpointer left, gconstpointer right)
{
	const struct view_function *a = left, *b = right;

	return a->name == b->name && a->module == b->module && a->kind == b->kind &&
	       distinguishing_file(a) == distinguishing_file(b);
}

/* Compilation units reach one header by different paths. */
static bool same_file_name(const char *a, const char *b)
{
	return a == b || g_str_equal(basename(a), basename(b));
}

/* Fills the view's functions, and returns the one that each of the profile's became. */
static uint32_t *merge_functions(struct view *view)
{
	uint32_t count;
	const struct profile_function *functions = profile_functions(view->profile, &count);
	const struct profile_module *modules = profile_modules(view->profile, NULL);
	g_autoptr(GHashTable) seen = g_hash_table_new(function_hash, function_equal);
	uint32_t *merged = g_new(uint32_t, count);

	/* With room for *ROOT* and [no stack]. */
	view->functions = g_new(struct view_function, (size_t)count + 2);
	for (uint32_t i = 0; i < count; i++) {
		struct view_function *next = &view->functions[view->n_functions];

		*next = describe_function(&functions[i], &modules[functions[i].module]);

		struct view_function *first = g_hash_table_lookup(seen, next);

		if (!first) {
			g_hash_table_add(seen, next);
			merged[i] = view->n_functions++;
			continue;
		}
		merged[i] = first - view->functions;
		if (first->file && next->file && !same_file_name(first->file, next->file))
			first->file = NULL;
	}
	return merged;
}

static uint32_t add_marker(struct view *view, const char *name)
{
	view->functions[view->n_functions] =
		(struct view_function){.name = name, .module = "", .kind = FUNCTION_MARKER};
	return view->n_functions++;
}

void view_init(struct view *view, const struct profile *profile, bool abridged,
	       const struct report_origin *origin)
{
	uint32_t n_stacks;
	const struct profile_stack *stacks = profile_stacks(profile, &n_stacks);
	const struct profile_frame *frames = profile_frames(profile, NULL);

	*view = (struct view){
		.profile = profile,
		.counts_only = profile_get_info(profile)->counts_only,
		.abridged = abridged,
		.pruned = origin->whole || profile_was_pruned(profile),
		.calls = g_new(struct view_call, n_stacks),
		.path_hashes = g_new(uint64_t, n_stacks),
		.outermost = g_new(uint32_t, n_stacks),
	};

	g_autofree uint32_t *merged = merge_functions(view);

	roster_init(&view->roster, profile,
		    (origin->selection && origin->selection->states) ||
			    (origin->whole && origin->selection && origin->selection->focus) ||
			    profile_was_pruned(profile) ||
			    profile_get_info(profile)->exported_states);
	view->root = add_marker(view, "*ROOT*");
	view->calls[STACK_EMPTY] = (struct view_call){STACK_EMPTY, add_marker(view, "[no stack]")};
	view->path_hashes[STACK_EMPTY] = hash_mix(1);
	view->outermost[STACK_EMPTY] = view->calls[STACK_EMPTY].function;
	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++) {
		uint32_t function = merged[frames[stacks[i].frame].function];

		view->calls[i] = (struct view_call){stacks[i].caller, function};
		view->path_hashes[i] = hash_mix(view->path_hashes[stacks[i].caller] + function);
		view->outermost[i] = stacks[i].caller == STACK_EMPTY
					     ? function
					     : view->outermost[stacks[i].caller];
	}
}

void view_clear(struct view *view)
{
	for (uint32_t i = 0; i < view->n_functions; i++) {
		json_decref(view->functions[i].name_json);
		json_decref(view->functions[i].module_json);
	}
	g_free(view->functions);
	g_free(view->calls);
	g_free(view->path_hashes);
	g_free(view->outermost);
	roster_clear(&view->roster);
}

static uint32_t skip_scheduler(const struct view *view, uint32_t stack)
{
	while (view_function_at(view, stack)->scheduler && view->calls[stack].caller != STACK_EMPTY)
		stack = view->calls[stack].caller;
	return stack;
}

struct sample view_sample(const struct view *view, const struct profile_entry *entry)
{
	uint32_t leaf = entry->stack;

	/* Without user frames, the kernel's are all there is to show. */
	if (!thread_state_is_on_cpu(entry->state)) {
		leaf = profile_leaf_stack(view->profile, entry->stack, entry->state);

		enum function_kind kind = view_function_at(view, leaf)->kind;

		if (kind == FUNCTION_KERNEL || kind == FUNCTION_MARKER)
			leaf = skip_scheduler(view, entry->stack);
	}
	return (struct sample){entry, leaf, entry->state, entry->samples, view_weight(view, entry)};
}

const struct profile_frame *view_frame_at(const struct view *view, uint32_t stack)
{
	static const struct profile_frame nothing;

	if (stack == STACK_EMPTY)
		return &nothing;
	return &profile_frames(view->profile,
			       NULL)[profile_stacks(view->profile, NULL)[stack].frame];
}

const struct profile_module *view_module_at(const struct view *view, uint32_t stack)
{
	uint32_t function = view_frame_at(view, stack)->function;

	g_assert(stack != STACK_EMPTY);
	return &profile_modules(view->profile,
				NULL)[profile_functions(view->profile, NULL)[function].module];
}

struct system_call_site view_find_call_site(const struct view *view, uint32_t stack)
{
	struct system_call_site leaf_alone = {view->calls[stack].function, STACK_EMPTY};
	struct system_call_site site = leaf_alone;

	while (view_function_at(view, stack)->system) {
		site = (struct system_call_site){view->calls[stack].function,
						 view->calls[stack].caller};
		stack = site.caller;
	}
	return view_function_at(view, stack)->kind == FUNCTION_MARKER ? leaf_alone : site;
}

static json_t *string_share(_Atomic(json_t *) *shared, const char *text)
{
	json_t *known = atomic_load(shared);

	if (known)
		return known;

	json_t *made = json_string_nocheck(text);

	if (atomic_compare_exchange_strong(shared, &known, made))
		return made;
	json_decref(made);
	return known;
}

json_t *view_name_json(const struct view *view, uint32_t function)
{
	struct view_function *row = &view->functions[function];

	return string_share(&row->name_json, row->name);
}

json_t *view_list_frames(const struct view *view, uint32_t stack)
{
	json_t *names = json_array();

	do {
		json_array_append(names, view_name_json(view, view->calls[stack].function));
		stack = view->calls[stack].caller;
	} while (stack != STACK_EMPTY);
	return names;
}

static void put_figure(const struct view *view, json_t *object, const char *key, uint64_t value)
{
	if (value || !view->abridged)
		put_integer(object, key, value);
}

void view_put_times(const struct view *view, json_t *object, const struct times *times)
{
	const struct times *ns = view->counts_only ? &(const struct times){0} : times;

	put_figure(view, object, "samples", times->samples);
	put_figure(view, object, "running_ns", times_running(ns));
	put_figure(view, object, "runnable_ns", ns->weights[STATE_RUNNABLE]);
	put_figure(view, object, "blocked_ns", times_blocked(ns));
	put_figure(view, object, "spinning_ns", ns->weights[STATE_SPINNING]);
	put_figure(view, object, "waiting_ns", ns->weights[STATE_WAITING]);
}

void view_put_cpu(const struct view *view, json_t *object, const struct times *times,
		  uint64_t over_ns)
{
	if (over_ns && !view->counts_only)
		put_percent(object, "cpu_percent", times_running(times), over_ns);
}

void view_put_function(const struct view *view, json_t *object, uint32_t function)
{
	struct view_function *row = &view->functions[function];

	json_object_set_nocheck(object, "name", view_name_json(view, function));
	json_object_set_nocheck(object, "module", string_share(&row->module_json, row->module));
}

void view_put_wait(const struct view *view, json_t *object, const struct sample *sample)
{
	const char *syscall = NULL, *wait_site = NULL;

	if (!sample)
		return;
	for (uint32_t at = sample->entry->stack;
	     view_function_at(view, at)->kind == FUNCTION_KERNEL; at = view->calls[at].caller) {
		const struct view_function *function = view_function_at(view, at);

		if (function->syscall)
			syscall = function->syscall;
		else if (!syscall && !wait_site && !function->scheduler)
			wait_site = function->name;
	}
	put_string(object, "syscall", syscall);
	if (view_function_at(view, sample->leaf)->kind != FUNCTION_KERNEL)
		put_string(object, "wait_site", wait_site);
}
