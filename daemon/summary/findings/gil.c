/* gil: Python threads that cannot run because another has the interpreter's lock. */
#include "daemon/summary/findings/phrases.h"

#include <string.h>

#define MIN_TOTAL_NS (500 * NS_PER_MS)
#define MIN_SAMPLES 4
#define MIN_PERCENT_OF_A_THREAD 25.0
#define LONG_HOLD_NS NS_PER_S
#define MAX_STARVED_NAMED 3

/* All that is known of one GIL. */
struct starvation {
	struct inquiry *inquiry;
	const struct suspect *gil;
	GArray *samples;      /* where that one holder was, or else all of them */
	GArray *held;	      /* the entries of those */
	struct tally waiters; /* by thread, the longest waiting first */
	struct tally holders; /* by TID, weighed by the time that others waited for each */
	uint32_t holder_tid;  /* the first of those; 0 if none is known */
	bool by_one;	      /* that holder has it most of the time */
	const char *holder_name;
};

static uint64_t gil_key(const struct view *view, const struct profile_entry *entry)
{
	return view_lock(view, entry->wait.lock)->kind == LOCK_GIL ? entry->wait.lock : 0;
}

/* The longest row of a tally that is complete, or NULL. */
static const struct tally_row *tally_rank(struct tally *tally)
{
	struct times whole = tally_sum(tally, 0);

	return tally->n_rows && tally_cut(tally, SORT_TIME, NULL, &whole) ? tally->rows : NULL;
}

static void starvation_weigh(struct starvation *starvation, const GArray *waits)
{
	const struct view *view = starvation->inquiry->view;

	for (guint i = 0; i < waits->len; i++) {
		const struct sample *sample = &g_array_index(waits, struct sample, i);
		const struct profile_entry *entry = sample->entry;

		tally_add(&starvation->waiters, entry->thread, view, sample);
		if (entry->wait.holder_tid)
			tally_add(&starvation->holders, entry->wait.holder_tid, view, sample);
	}
	tally_rank(&starvation->waiters);
	starvation->holder_tid =
		tally_rank(&starvation->holders) ? starvation->holders.rows->key : 0;
}

static void starvation_find_holdings(struct starvation *starvation)
{
	struct times known = tally_sum(&starvation->holders, 0);
	const struct view *view = starvation->inquiry->view;
	const struct profile_entry *now =
		roster_find_present(&view->roster, starvation->holder_tid);
	uint32_t count;
	const struct profile_holding *holdings = profile_holdings(view->profile, &count);

	/* Of two equal rivals, either may have a little over half. */
	starvation->by_one =
		starvation->holder_tid &&
		times_total(&starvation->holders.rows->times) * 5 >= times_total(&known) * 3;
	starvation->holder_name = now ? view_thread(view, now->thread)->name : NULL;
	for (uint32_t i = 0; i < count; i++) {
		const struct profile_holding *at = &holdings[i];
		struct profile_entry entry = {.stack = at->stack,
					      .state = at->state,
					      .ns = at->ns,
					      .wait.holder_tid = at->tid};

		if (at->lock != starvation->gil->key ||
		    (starvation->by_one && at->tid != starvation->holder_tid))
			continue;
		starvation->holder_name = starvation->holder_name ?: at->name;
		g_array_append_val(starvation->held, entry);
	}
	for (guint i = 0; i < starvation->held->len; i++) {
		struct sample sample = view_sample(
			view, &g_array_index(starvation->held, struct profile_entry, i));

		g_array_append_val(starvation->samples, sample);
	}
}

static double starved_percent(const struct view *view, const struct tally_row *waiter)
{
	return percent_of(times_total(&waiter->times), view->roster.threads[waiter->key].life);
}

/* A holder that sleeps keeps everyone out, however small a part of the period that is so far. */
static const struct profile_entry *find_sleeping_holder(const struct starvation *starvation)
{
	const GPtrArray *now = starvation->gil->now;

	for (guint i = 0; i < now->len; i++) {
		const struct profile_entry *waiter = now->pdata[i];
		const struct profile_entry *holder = roster_find_present(
			&starvation->inquiry->view->roster, waiter->wait.holder_tid);

		if (holder && entry_is_asleep(holder) && holder->ns >= LONG_HOLD_NS &&
		    holder->wait.lock != waiter->wait.lock && !(holder->wait.flags & WAIT_STOPPED))
			return holder;
	}
	return NULL;
}

static bool took_much_time(const struct starvation *starvation)
{
	const struct suspect *gil = starvation->gil;
	const struct view *view = starvation->inquiry->view;

	if (times_total(&gil->times) < MIN_TOTAL_NS || gil->times.samples < MIN_SAMPLES)
		return false;
	for (uint32_t i = 0; i < starvation->waiters.n_rows; i++) {
		const struct tally_row *waiter = &starvation->waiters.rows[i];

		if (times_total(&waiter->times) >= MIN_TOTAL_NS &&
		    starved_percent(view, waiter) >= MIN_PERCENT_OF_A_THREAD)
			return true;
	}
	/* Or else many wait a little, and on average one of them at all times. */
	return times_total(&gil->times) >= profile_covered_ns(view->profile);
}

/* The innermost frame of a script in @stack, or STACK_EMPTY. */
static uint32_t find_script(const struct view *view, uint32_t stack)
{
	while (stack != STACK_EMPTY && view_function_at(view, stack)->kind != FUNCTION_JIT)
		stack = view->calls[stack].caller;
	return stack;
}

/* The interpreter's ways to call a function, which say nothing of which. */
static bool is_call_plumbing(const char *name)
{
	static const char *const prefixes[] = {"cfunction_",	       "_PyEval_",
					       "PyObject_Call",	       "_PyObject_Call",
					       "_PyObject_MakeTpCall", NULL};

	return strcasestr(name, "vectorcall") || has_any_prefix(name, prefixes);
}

/* The native function that the innermost script calls, or sleeps in; else NO_FUNCTION. */
static uint32_t find_native_callee(const struct view *view, const struct sample *sample)
{
	uint32_t script = find_script(view, sample->leaf), callee = NO_FUNCTION;

	if (script == sample->leaf)
		return NO_FUNCTION;
	if (entry_is_asleep(sample->entry))
		return view_find_call_site(view, sample->leaf).callee;
	for (uint32_t at = sample->leaf; at != script; at = view->calls[at].caller) {
		const struct view_function *function = view_function_at(view, at);

		if (function->kind == FUNCTION_NATIVE && !is_call_plumbing(function->name))
			callee = view->calls[at].function;
	}
	return callee;
}

/* ", in X", if one native function has most of the time that the script of @place held it. */
static const char *say_native_callee(struct starvation *starvation, const struct tally_row *place)
{
	const struct view *view = starvation->inquiry->view;
	g_auto(tally_t) callees = {0};

	for (guint i = 0; i < starvation->samples->len; i++) {
		const struct sample *sample = &g_array_index(starvation->samples, struct sample, i);

		if (view->calls[find_script(view, sample->leaf)].function == place->key)
			tally_add(&callees, find_native_callee(view, sample), view, sample);
	}

	const struct tally_row *first = tally_rank(&callees);

	if (!first || first->key == NO_FUNCTION ||
	    times_total(&first->times) * 3 < times_total(&place->times) * 2)
		return "";
	return say(starvation->inquiry, ", inside its call of %s%s",
		   view->functions[first->key].unnamed ? "native code at " : "",
		   say_name(starvation->inquiry, view->functions[first->key].name));
}

/* "parse (app.py:12)". */
static const char *say_script(struct inquiry *inquiry, uint32_t script)
{
	const struct view_function *function = view_function_at(inquiry->view, script);
	uint32_t line = view_frame_at(inquiry->view, script)->line;

	return say(inquiry, "%s (%s%s)", say_name(inquiry, function->name),
		   say_name(inquiry, function->module), line ? say(inquiry, ":%u", line) : "");
}

/* Where the holder mostly was. Sets @typical to a stack of that place, if there is one. */
static const char *say_hold(struct starvation *starvation, const struct profile_entry **typical)
{
	struct inquiry *inquiry = starvation->inquiry;
	const struct view *view = inquiry->view;
	g_auto(tally_t) places = {0};

	for (guint i = 0; i < starvation->samples->len; i++) {
		const struct sample *sample = &g_array_index(starvation->samples, struct sample, i);

		tally_add(&places, view->calls[find_script(view, sample->leaf)].function, view,
			  sample);
	}

	struct times whole = tally_sum(&places, 0);
	const struct tally_row *place = tally_rank(&places);

	if (!place)
		return "";

	uint32_t script = find_script(view, place->heaviest->leaf);
	double percent = percent_of(times_total(&place->times), times_total(&whole));

	*typical = place->heaviest->entry;
	if (script == STACK_EMPTY)
		return say(inquiry, ", %.0f%% of the time outside any Python function", percent);
	return say(inquiry, ", %.0f%% of the time in %s%s", percent, say_script(inquiry, script),
		   say_native_callee(starvation, place));
}

static const char *say_holder(const struct starvation *starvation)
{
	struct inquiry *inquiry = starvation->inquiry;

	if (!starvation->holder_name)
		return say(inquiry, "thread %u", starvation->holder_tid);
	return say(inquiry, "thread %u (%s)", starvation->holder_tid,
		   say_name(inquiry, starvation->holder_name));
}

/* "thread 7 (a) for 90% of its time, thread 8 (b) for 40% and 2 more". */
static const char *say_starved(const struct starvation *starvation, uint32_t but_tid)
{
	struct inquiry *inquiry = starvation->inquiry;
	const char *list = "";
	uint32_t count = 0;

	for (uint32_t i = 0; i < starvation->waiters.n_rows; i++) {
		const struct tally_row *waiter = &starvation->waiters.rows[i];

		if (view_thread(inquiry->view, waiter->key)->tid == but_tid ||
		    count++ >= MAX_STARVED_NAMED)
			continue;
		list = say(inquiry, "%s%s%s for %.0f%%%s", list, *list ? ", " : "",
			   say_thread(inquiry, waiter->key), starved_percent(inquiry->view, waiter),
			   *list ? "" : " of its time");
	}
	if (count > MAX_STARVED_NAMED)
		return say(inquiry, "%s and %u more", list, count - MAX_STARVED_NAMED);
	return list;
}

static const struct tally_row *find_worst_waiter(const struct starvation *starvation,
						 uint32_t but_tid)
{
	const struct tally_row *first = starvation->waiters.rows;
	bool is_excluded = view_thread(starvation->inquiry->view, first->key)->tid == but_tid;

	return is_excluded && starvation->waiters.n_rows > 1 ? first + 1 : first;
}

static void report_share(struct starvation *starvation)
{
	struct inquiry *inquiry = starvation->inquiry;
	const struct profile_entry *typical = NULL;
	const char *total = say_weight(inquiry, times_total(&starvation->gil->times));
	const char *hold = say_hold(starvation, &typical), *text;
	bool by_one = starvation->by_one;
	uint32_t culprit = by_one ? starvation->holder_tid : UINT32_MAX;
	const struct tally_row *worst = find_worst_waiter(starvation, culprit);

	if (by_one)
		text = say(inquiry, "The GIL is held by %s%s. It starves %s; waits total %s.",
			   say_holder(starvation), hold, say_starved(starvation, culprit), total);
	else if (starvation->holder_tid)
		text = say(inquiry,
			   "%u threads take turns with the GIL%s. They starve %s; waits total %s.",
			   starvation->holders.n_rows, hold, say_starved(starvation, culprit),
			   total);
	else
		text = say(inquiry, "An unknown holder of the GIL starves %s; waits total %s.",
			   say_starved(starvation, culprit), total);

	json_t *finding =
		finding_add(inquiry, SEVERITY_WARNING, worst->key, text,
			    say_report_command(inquiry, worst->key, false, "--section locks"));

	if (typical)
		finding_add_evidence(inquiry, finding,
				     by_one ? say(inquiry, "held by %s", say_holder(starvation))
					    : "where it is mostly held",
				     typical->wait.holder_tid, typical);
	finding_add_evidence(inquiry, finding,
			     say(inquiry, "%s waits", say_thread(inquiry, worst->key)),
			     view_thread(inquiry->view, worst->key)->tid, worst->heaviest->entry);
}

static const char *say_waiting(struct inquiry *inquiry, const GPtrArray *now)
{
	const char *list = "";

	for (guint i = 0; i < MIN(now->len, MAX_STARVED_NAMED); i++) {
		const struct profile_entry *waiter = now->pdata[i];

		list = say(inquiry, "%s%s%s", list, i ? ", " : "",
			   say_thread(inquiry, waiter->thread));
	}
	if (now->len > MAX_STARVED_NAMED)
		return say(inquiry, "%s and %u more", list, now->len - MAX_STARVED_NAMED);
	return list;
}

static void report_sleeping_holder(struct starvation *starvation,
				   const struct profile_entry *holder)
{
	struct inquiry *inquiry = starvation->inquiry;
	const struct view *view = inquiry->view;
	const GPtrArray *now = starvation->gil->now;
	const struct profile_entry *waiter = now->pdata[0];
	uint32_t leaf = view_sample(view, holder).leaf, script = find_script(view, leaf);
	const char *text = say(
		inquiry, "The GIL is held by %s, which has slept for %s in %s%s. It starves %s.",
		say_thread(inquiry, holder->thread), say_waited(inquiry, holder),
		say_name(inquiry, view->functions[view_find_call_site(view, leaf).callee].name),
		script ? say(inquiry, " from %s", say_script(inquiry, script)) : "",
		say_waiting(inquiry, now));
	json_t *finding =
		finding_add(inquiry, SEVERITY_WARNING, waiter->thread, text,
			    say_stacks_command(inquiry, waiter->thread, false, "--section locks"));

	finding_add_evidence(inquiry, finding,
			     say(inquiry, "held by %s", say_thread(inquiry, holder->thread)),
			     view_thread(view, holder->thread)->tid, holder);
}

static void examine(struct inquiry *inquiry, const struct suspect *gil, const GArray *waits)
{
	g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct sample));
	g_autoptr(GArray) held = g_array_new(false, false, sizeof(struct profile_entry));
	struct starvation starvation = {inquiry, gil, samples, held};
	const struct profile_entry *sleeper = find_sleeping_holder(&starvation);

	if (waits)
		starvation_weigh(&starvation, waits);
	if (sleeper) {
		report_sleeping_holder(&starvation, sleeper);
	} else if (starvation.waiters.rows && took_much_time(&starvation)) {
		starvation_find_holdings(&starvation);
		report_share(&starvation);
	}
	tally_clear(&starvation.waiters);
	tally_clear(&starvation.holders);
}

/* By lock, an array of the samples that wait for it. */
static GHashTable *gather_waits(const struct view *view)
{
	GHashTable *by_lock =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	uint32_t count;
	const struct profile_entry *entries = profile_entries(view->profile, &count);

	for (uint32_t i = 0; i < count; i++) {
		void *lock = (void *)gil_key(view, &entries[i]);

		if (!lock)
			continue;

		GArray *waits = g_hash_table_lookup(by_lock, lock);
		struct sample sample = view_sample(view, &entries[i]);

		if (!waits) {
			waits = g_array_new(false, false, sizeof(sample));
			g_hash_table_insert(by_lock, lock, waits);
		}
		g_array_append_val(waits, sample);
	}
	return by_lock;
}

void find_gil(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) gils = suspects_gather(inquiry->view, gil_key);
	g_autoptr(GHashTable) waits = gils->len ? gather_waits(inquiry->view) : NULL;

	for (guint i = 0; i < gils->len; i++) {
		const struct suspect *gil = gils->pdata[i];

		if (!g_hash_table_contains(inquiry->explained_locks, (void *)gil->key))
			examine(inquiry, gil, g_hash_table_lookup(waits, (void *)gil->key));
	}
}
