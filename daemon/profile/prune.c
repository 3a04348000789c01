#include "daemon/profile/prune.h"

#include "daemon/profile/filter.h"
#include "daemon/profile/spelling.h"

#include <string.h>

#define MAX_GLOBS 32
#define MAX_GLOB_BYTES 4096
#define NOT_YET UINT32_MAX

enum match {
	MATCH_FOCUS = 1 << 0,
	MATCH_SKIP = 1 << 1,
};

struct stack_copy {
	uint32_t stack; /* NOT_YET until it is needed */
	bool has_host;	/* the real frame that an inlined callee would lie in was kept */
};

struct pruner {
	const struct profile *from;
	struct profile *to;
	bool has_focus;
	uint8_t *matches;	    /* by function */
	bool *in_focus;		    /* by stack */
	struct stack_copy *focused; /* by stack */
	struct stack_copy *rooted;  /* the same, without the focus */
	GArray *chain;
};

static bool any_glob_matches(char *const *globs, const char *name, const char *qualified)
{
	for (; globs && *globs; globs++) {
		if (selection_glob_matches(*globs, name) ||
		    (qualified && strstr(*globs, "::") &&
		     selection_glob_matches(*globs, qualified)))
			return true;
	}
	return false;
}

static uint8_t match_name(const struct selection *selection, const char *module, const char *name)
{
	g_autofree char *qualified = *module ? g_strconcat(module, "::", name, NULL) : NULL;

	return (any_glob_matches(selection->focus, name, qualified) ? MATCH_FOCUS : 0) |
	       (any_glob_matches(selection->skip, name, qualified) ? MATCH_SKIP : 0);
}

static uint8_t *match_functions(const struct profile *profile, const struct selection *selection)
{
	uint32_t count;
	const struct profile_function *functions = profile_functions(profile, &count);
	const struct profile_module *modules = profile_modules(profile, NULL);
	uint8_t *matches = g_new0(uint8_t, count);

	for (uint32_t i = 0; i < count; i++) {
		const char *name = functions[i].name, *module = modules[functions[i].module].name;
		const char *plain = function_name_without_tier(functions[i].kind, name);

		matches[i] = match_name(selection, module, name);
		if (plain != name)
			matches[i] |= match_name(selection, module, plain);
		/* Without its marker, a broken stack would pass for a whole one. */
		if (functions[i].kind == FUNCTION_MARKER)
			matches[i] &= ~MATCH_SKIP;
	}
	return matches;
}

static bool *find_focus(const struct pruner *pruner)
{
	uint32_t count;
	const struct profile_stack *stacks = profile_stacks(pruner->from, &count);
	const struct profile_frame *frames = profile_frames(pruner->from, NULL);
	bool *in_focus = g_new0(bool, count);

	in_focus[STACK_EMPTY] = !pruner->has_focus;
	for (uint32_t i = STACK_EMPTY + 1; i < count; i++)
		in_focus[i] = in_focus[stacks[i].caller] ||
			      (pruner->matches[frames[stacks[i].frame].function] & MATCH_FOCUS);
	return in_focus;
}

/* What lies outside @in_focus, which may be NULL, is the empty stack from the start. */
static struct stack_copy *stack_copies_new(const struct profile *profile, const bool *in_focus)
{
	uint32_t count;

	profile_stacks(profile, &count);

	struct stack_copy *copies = g_new0(struct stack_copy, count);

	for (uint32_t i = STACK_EMPTY + 1; i < count; i++)
		copies[i].stack = !in_focus || in_focus[i] ? NOT_YET : STACK_EMPTY;
	return copies;
}

static struct stack_copy copy_frame(const struct pruner *pruner, struct stack_copy caller,
				    uint32_t index)
{
	struct profile_frame frame = profile_frames(pruner->from, NULL)[index];

	if (pruner->matches[frame.function] & MATCH_SKIP)
		return (struct stack_copy){caller.stack, frame.inlined && caller.has_host};
	if (frame.inlined && !caller.has_host) {
		frame.inlined = false;
		index = profile_intern_frame(pruner->to, &frame);
	}
	return (struct stack_copy){profile_intern_stack(pruner->to, caller.stack, index), true};
}

static uint32_t copy_stack(const struct pruner *pruner, struct stack_copy *copies, uint32_t stack)
{
	const struct profile_stack *stacks = profile_stacks(pruner->from, NULL);

	g_array_set_size(pruner->chain, 0);
	for (uint32_t at = stack; copies[at].stack == NOT_YET; at = stacks[at].caller)
		g_array_append_val(pruner->chain, at);
	for (guint i = pruner->chain->len; i-- > 0;) {
		uint32_t at = g_array_index(pruner->chain, uint32_t, i);

		copies[at] = copy_frame(pruner, copies[stacks[at].caller], stacks[at].frame);
	}
	return copies[stack].stack;
}

static void copy_threads(const struct pruner *pruner)
{
	uint32_t n_processes, n_threads;
	const struct profile_process *processes = profile_processes(pruner->from, &n_processes);
	const struct profile_thread *threads = profile_threads(pruner->from, &n_threads);

	for (uint32_t i = 0; i < n_processes; i++) {
		struct profile_process process = processes[i];

		/* All of the children's time is not to be weighed against a part of its own. */
		if (pruner->has_focus)
			process.children_running_ns = 0;
		profile_add_process(pruner->to, &process);
	}
	for (uint32_t i = 0; i < n_threads; i++)
		profile_add_thread(pruner->to, &threads[i]);
}

static bool keeps_root(const struct pruner *pruner, uint32_t stack)
{
	const struct profile_stack *stacks = profile_stacks(pruner->from, NULL);

	while (stacks[stack].caller != STACK_EMPTY)
		stack = stacks[stack].caller;
	return pruner->in_focus[stack];
}

static void copy_samples(const struct pruner *pruner)
{
	uint32_t n_entries, n_presences, n_holdings;
	const struct profile_entry *entries = profile_entries(pruner->from, &n_entries);
	const struct profile_presence *presences = profile_presences(pruner->from, &n_presences);
	const struct profile_holding *holdings = profile_holdings(pruner->from, &n_holdings);

	for (uint32_t i = 0; i < n_entries; i++) {
		struct profile_entry entry = entries[i];

		if (!pruner->in_focus[entry.stack])
			continue;
		if (entry.truncation && !keeps_root(pruner, entry.stack))
			entry.truncation = 0;
		entry.stack = copy_stack(pruner, pruner->focused, entry.stack);
		profile_add_entry(pruner->to, &entry);
	}
	for (uint32_t i = 0; i < n_presences; i++) {
		struct profile_presence presence = presences[i];

		if (!pruner->in_focus[presence.stack])
			continue;
		presence.stack = copy_stack(pruner, pruner->focused, presence.stack);
		profile_add_presence(pruner->to, &presence);
	}
	/* A lock's holder is seldom in the function that waits for it. */
	for (uint32_t i = 0; i < n_holdings; i++) {
		struct profile_holding holding = holdings[i];

		holding.stack = copy_stack(pruner, pruner->rooted, holding.stack);
		profile_add_holding(pruner->to, &holding);
	}
}

/* The path common to a stall's samples may end above the focus, and is then left whole. */
static void copy_stalls(const struct pruner *pruner)
{
	uint32_t count;
	const struct profile_stall *stalls = profile_stalls(pruner->from, &count);

	for (uint32_t i = 0; i < count; i++) {
		struct profile_stall stall = stalls[i];
		bool is_common = pruner->in_focus[stall.stack];
		struct stack_copy *copies = is_common ? pruner->focused : pruner->rooted;

		if (!is_common && !pruner->in_focus[stall.heaviest_stack])
			continue;
		stall.stack = copy_stack(pruner, copies, stall.stack);
		stall.heaviest_stack = copy_stack(pruner, copies, stall.heaviest_stack);
		stall.idle_stack = copy_stack(pruner, pruner->rooted, stall.idle_stack);
		stall.holder_stack = copy_stack(pruner, pruner->rooted, stall.holder_stack);
		profile_add_stall(pruner->to, &stall);
	}
}

/* Series have no stacks, so nothing tells what part of them lies in a focus. */
static void copy_times(const struct pruner *pruner)
{
	struct profile_info info = *profile_get_info(pruner->from);
	uint32_t n_gaps, n_points;
	const struct profile_gap *gaps = profile_gaps(pruner->from, &n_gaps);
	const struct profile_point *points = profile_points(pruner->from, &n_points);

	if (pruner->has_focus) {
		memset(info.axes, 0, sizeof(info.axes));
		memset(info.quality.truncated_by, 0, sizeof(info.quality.truncated_by));
	}
	profile_set_info(pruner->to, &info);
	for (uint32_t i = 0; i < n_gaps; i++)
		profile_add_gap(pruner->to, &gaps[i]);
	for (uint32_t i = 0; !pruner->has_focus && i < n_points; i++)
		profile_add_point(pruner->to, &points[i]);
	profile_count_quality(pruner->to);
}

/* The shortest name in the entries' stacks that has @glob in it, in any case; or NULL. */
static const char *find_similar(const struct profile *profile, const char *glob)
{
	uint32_t n_stacks, n_entries;
	const struct profile_stack *stacks = profile_stacks(profile, &n_stacks);
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	const struct profile_function *functions = profile_functions(profile, NULL);
	g_autofree bool *seen = g_new0(bool, n_stacks);
	const char *best = NULL;

	seen[STACK_EMPTY] = true;
	for (uint32_t i = 0; i < n_entries; i++) {
		for (uint32_t at = entries[i].stack; !seen[at]; at = stacks[at].caller) {
			const struct profile_function *function =
				&functions[frames[stacks[at].frame].function];
			const char *name =
				function_name_without_tier(function->kind, function->name);

			seen[at] = true;
			if (strcasestr(name, glob) && (!best || strlen(name) < strlen(best)))
				best = name;
		}
	}
	return best;
}

static void explain_no_match(const struct profile *profile, char **focus, GError **error)
{
	g_autofree char *options = spell_pruning(&(struct selection){.focus = focus});
	const char *similar = NULL;

	for (char **glob = focus; *glob && !similar; glob++)
		similar = find_similar(profile, *glob);

	g_autofree char *word = similar ? spell_word(similar) : NULL;

	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_NO_MATCH,
		    "%s: no sampled stack has such a function; a glob must match the whole name, "
		    "so %s%s",
		    options + 1,
		    word ? "try " : "add * or see the names with report --section flat",
		    word ?: "");
}

struct profile *profile_cut_stacks(const struct profile *profile, const struct selection *selection)
{
	struct profile *result = profile_new();
	g_autoptr(GArray) chain = g_array_new(false, false, sizeof(uint32_t));
	g_autofree uint8_t *matches = match_functions(profile, selection);
	struct pruner pruner = {profile, result, selection->focus != NULL, matches, .chain = chain};
	g_autofree bool *in_focus = find_focus(&pruner);
	g_autofree struct stack_copy *focused = stack_copies_new(profile, in_focus);
	g_autofree struct stack_copy *rooted = stack_copies_new(profile, NULL);

	pruner.in_focus = in_focus;
	pruner.focused = focused;
	pruner.rooted = rooted;
	profile_copy_names(profile, result);
	copy_threads(&pruner);
	copy_samples(&pruner);
	copy_stalls(&pruner);
	copy_times(&pruner);
	return result;
}

struct profile *profile_prune(const struct profile *profile, const struct selection *selection,
			      GError **error)
{
	g_autoptr(profile_t) result = profile_cut_stacks(profile, selection);

	if (!selection->focus)
		return g_steal_pointer(&result);

	/* This drops the threads and processes that have nothing left. */
	struct profile *kept = profile_filter(result, &(struct selection){0}, NULL);

	if (!kept)
		explain_no_match(profile, selection->focus, error);
	return kept;
}

bool profile_apply_pruning(struct profile **profile, const struct selection *selection,
			   struct profile **whole, GError **error)
{
	if (!selection_prunes(selection))
		return true;

	struct profile *pruned = profile_prune(*profile, selection, error);

	if (!pruned)
		return false;
	if (whole)
		*whole = *profile;
	else
		profile_free(*profile);
	*profile = pruned;
	return true;
}

bool profile_was_pruned(const struct profile *profile)
{
	const char *options = profile_get_info(profile)->exported_with;
	g_auto(GStrv) words = NULL;

	return options && g_shell_parse_argv(options, NULL, &words, NULL) &&
	       (g_strv_contains((const char *const *)words, "--focus") ||
		g_strv_contains((const char *const *)words, "--skip"));
}

bool pruning_check_globs(char *const *globs, const char *name, GError **error)
{
	for (size_t i = 0; globs && globs[i]; i++) {
		if (i < MAX_GLOBS && *globs[i] && strlen(globs[i]) <= MAX_GLOB_BYTES &&
		    g_utf8_validate(globs[i], -1, NULL))
			continue;
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "%s takes up to %d globs, each of 1 to %d bytes of UTF-8; write * for "
			    "the rest",
			    name, MAX_GLOBS, MAX_GLOB_BYTES);
		return false;
	}
	return true;
}
