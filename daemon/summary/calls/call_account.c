#include "daemon/summary/calls/call_account.h"

#include "daemon/profile/duration.h"
#include "daemon/profile/hash.h"
#include "daemon/profile/order.h"
#include "daemon/profile/profile.h"

#include <inttypes.h>

#define FRAMES_SHOWN 16

typedef unsigned __int128 ticks_sum;

/* What becomes a row. */
struct tally {
	ticks_sum inclusive, exclusive;
	GArray *durations;
	uint64_t unclosed;
	const struct thread *thread; /* NULL for all threads together */
	uint32_t function;
};

/* One function on one thread. */
struct pair {
	uint64_t key;
	struct tally *tally;
	uint32_t n_open;
	bool recursive;
};

struct frame {
	struct pair *pair;
	uint64_t since;
	uint64_t in_callees;
};

struct thread {
	struct call_thread identity;
	uint32_t index;
	GArray *stack;
};

struct call_account {
	struct call_account_options options;
	GHashTable *threads, *pairs;
	GHashTable *shared; /* function to the tally that all threads share */
	GPtrArray *tallies;
	struct thread *latest;
	uint64_t first, last; /* ticks */
	uint64_t n_open, n_unmatched, n_deduced, n_backwards;
};

/* GLib's own hash of 64 bits gives every thread's first function the same few values. */
static guint hash_key(const void *key)
{
	return hash_word(*(const uint64_t *)key);
}

static void thread_free(void *data)
{
	struct thread *thread = data;

	g_array_unref(thread->stack);
	g_free(thread);
}

static void tally_free(void *data)
{
	struct tally *tally = data;

	g_array_unref(tally->durations);
	g_free(tally);
}

struct call_account *call_account_new(const struct call_account_options *options)
{
	struct call_account *account = g_new0(struct call_account, 1);

	account->options = *options;
	account->threads = g_hash_table_new_full(hash_key, g_int64_equal, NULL, thread_free);
	account->pairs = g_hash_table_new_full(hash_key, g_int64_equal, NULL, g_free);
	account->shared = g_hash_table_new(g_int_hash, g_int_equal);
	account->tallies = g_ptr_array_new_with_free_func(tally_free);
	account->first = UINT64_MAX;
	return account;
}

void call_account_free(struct call_account *account)
{
	if (!account)
		return;
	g_hash_table_unref(account->threads);
	g_hash_table_unref(account->pairs);
	g_hash_table_unref(account->shared);
	g_ptr_array_unref(account->tallies);
	g_free(account);
}

static bool has_room(uint64_t count, unsigned int limit, const char *things, GError **error)
{
	if (count >= limit)
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "there are more than %u %s; record less at a time", limit, things);
	return count < limit;
}

static struct thread *find_thread(struct call_account *account, const struct call_thread *identity,
				  GError **error)
{
	struct thread *thread = account->latest;
	guint count = g_hash_table_size(account->threads);

	if (!thread || thread->identity.key != identity->key)
		thread = g_hash_table_lookup(account->threads, &identity->key);
	if (!thread) {
		if (!has_room(count, CALL_ACCOUNT_MAX_THREADS, "threads", error))
			return NULL;
		thread = g_new(struct thread, 1);
		*thread = (struct thread){*identity, count,
					  g_array_new(false, false, sizeof(struct frame))};
		g_hash_table_insert(account->threads, &thread->identity.key, thread);
	}
	account->latest = thread;
	return thread;
}

static struct tally *find_tally(struct call_account *account, const struct thread *thread,
				uint32_t function, GError **error)
{
	struct tally *tally = g_hash_table_lookup(account->shared, &function);

	if (tally)
		return tally;
	if (!has_room(account->tallies->len, CALL_ACCOUNT_MAX_ROWS, "rows", error))
		return NULL;
	tally = g_new0(struct tally, 1);
	tally->function = function;
	tally->durations = g_array_new(false, false, sizeof(uint64_t));
	g_ptr_array_add(account->tallies, tally);
	if (account->options.per_thread)
		tally->thread = thread;
	else
		g_hash_table_insert(account->shared, &tally->function, tally);
	return tally;
}

static uint64_t pair_key(const struct thread *thread, uint32_t function)
{
	return (uint64_t)thread->index << 32 | function;
}

static struct pair *find_pair(struct call_account *account, const struct thread *thread,
			      uint32_t function, GError **error)
{
	uint64_t key = pair_key(thread, function);
	struct pair *pair = g_hash_table_lookup(account->pairs, &key);

	if (pair)
		return pair;
	if (!has_room(g_hash_table_size(account->pairs), CALL_ACCOUNT_MAX_PAIRS,
		      "pairs of a thread and a function", error))
		return NULL;

	struct tally *tally = find_tally(account, thread, function, error);

	if (!tally)
		return NULL;
	pair = g_new(struct pair, 1);
	*pair = (struct pair){.key = key, .tally = tally};
	g_hash_table_insert(account->pairs, &pair->key, pair);
	return pair;
}

static struct frame *frame_from_top(const struct thread *thread, guint depth)
{
	return &g_array_index(thread->stack, struct frame, thread->stack->len - 1 - depth);
}

static uint32_t function_from_top(const struct thread *thread, guint depth)
{
	return frame_from_top(thread, depth)->pair->tally->function;
}

static bool enter(struct call_account *account, struct thread *thread,
		  const struct call_event *event, GError **error)
{
	struct frame frame = {find_pair(account, thread, event->function, error), event->ticks};

	if (!frame.pair || !has_room(account->n_open, CALL_ACCOUNT_MAX_OPEN, "open calls", error))
		return false;
	frame.pair->recursive = frame.pair->n_open++ > 0;
	account->n_open++;
	g_array_append_val(thread->stack, frame);
	return true;
}

/* Takes @ticks from the caller's exclusive time. */
static void pop(struct call_account *account, struct thread *thread, uint64_t ticks)
{
	frame_from_top(thread, 0)->pair->n_open--;
	account->n_open--;
	g_array_set_size(thread->stack, thread->stack->len - 1);
	if (thread->stack->len > 0) {
		struct frame *caller = frame_from_top(thread, 0);

		caller->in_callees += MIN(ticks, UINT64_MAX - caller->in_callees);
	}
}

static void finish_call(struct call_account *account, struct thread *thread, uint64_t until)
{
	const struct frame *frame = frame_from_top(thread, 0);
	struct tally *tally = frame->pair->tally;
	/* The clocks of two CPUs may differ. llvm-xray takes the distance too. */
	uint64_t ticks = MAX(until, frame->since) - MIN(until, frame->since);

	if (frame->pair->recursive || !account->options.recursive_calls_only) {
		account->n_backwards += until < frame->since;
		tally->inclusive += ticks;
		tally->exclusive += ticks - MIN(ticks, frame->in_callees);
		g_array_append_val(tally->durations, ticks);
	}
	pop(account, thread, ticks);
}

static void give_up_call(struct call_account *account, struct thread *thread)
{
	const struct frame *frame = frame_from_top(thread, 0);

	frame->pair->tally->unclosed +=
		frame->pair->recursive || !account->options.recursive_calls_only;
	pop(account, thread, frame->in_callees);
}

static void append_name(GString *text, const struct call_account *account, uint32_t function)
{
	struct call_row row = {.id = function};

	account->options.describe(&row, account->options.data);

	g_autofree char *printable = g_strescape(row.name, "\"");

	g_string_append(text, printable);
}

static void explain_mismatch(const struct call_account *account, const struct thread *thread,
			     uint32_t function, bool is_open, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	guint depth = thread->stack->len;

	g_string_printf(text, "thread %u exits ", thread->identity.tid);
	append_name(text, account, function);
	g_string_append(text,
			depth ? ", but its stack is, innermost first, " : " with an empty stack");
	for (guint i = 0; i < MIN(depth, FRAMES_SHOWN); i++) {
		g_string_append(text, i ? " < " : "");
		append_name(text, account, function_from_top(thread, i));
	}
	if (depth > FRAMES_SHOWN)
		g_string_append_printf(text, " < %u more", depth - FRAMES_SHOWN);
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "%s; add %s--keep-going to skip "
		    "such exits",
		    text->str,
		    is_open ? "--deduce-sibling-calls to close the calls above it, or " : "");
}

static bool leave(struct call_account *account, struct thread *thread,
		  const struct call_event *event, GError **error)
{
	if (thread->stack->len == 0 || function_from_top(thread, 0) != event->function) {
		uint64_t key = pair_key(thread, event->function);
		const struct pair *pair = g_hash_table_lookup(account->pairs, &key);
		bool is_open = pair && pair->n_open > 0;

		if (!is_open || !account->options.deduce_sibling_calls) {
			account->n_unmatched++;
			if (!account->options.keep_going)
				explain_mismatch(account, thread, event->function, is_open, error);
			return account->options.keep_going;
		}
		for (; frame_from_top(thread, 0)->pair != pair; account->n_deduced++)
			finish_call(account, thread, event->ticks);
	}
	if (event->kind == CALL_UNCLOSED)
		give_up_call(account, thread);
	else
		finish_call(account, thread, event->ticks);
	return true;
}

bool call_account_add(struct call_account *account, const struct call_thread *identity,
		      const struct call_event *event, GError **error)
{
	struct thread *thread = find_thread(account, identity, error);

	if (!thread)
		return false;
	account->first = MIN(account->first, event->ticks);
	account->last = MAX(account->last, event->ticks);
	return event->kind == CALL_ENTRY ? enter(account, thread, event, error)
					 : leave(account, thread, event, error);
}

/* To the nearest. Fewer than 2^32 durations of 64 bits leave room for the multiplication. */
static ticks_sum to_ns(ticks_sum ticks, uint64_t hz)
{
	return (ticks * NS_PER_S + hz / 2) / hz;
}

static int compare_ticks(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return COMPARE(left, right);
}

static void fill_times(struct call_row *row, struct tally *tally, uint64_t hz, uint64_t *histogram)
{
	const uint64_t *sorted = (const void *)tally->durations->data;
	uint64_t count = tally->durations->len;

	g_array_sort(tally->durations, compare_ticks);
	row->count = count;
	row->min_ns = to_ns(sorted[0], hz);
	row->median_ns = to_ns(sorted[count / 2], hz);
	row->p90_ns = to_ns(sorted[count * 9 / 10], hz);
	row->p99_ns = to_ns(sorted[count * 99 / 100], hz);
	row->max_ns = to_ns(sorted[count - 1], hz);
	row->inclusive_ns = to_ns(tally->inclusive, hz);
	row->exclusive_ns = to_ns(tally->exclusive, hz);
	for (uint64_t i = 0; i < count; i++)
		histogram[call_bucket(to_ns(sorted[i], hz))]++;
	row->histogram = histogram;
}

static void add_row(const struct call_account *account, struct tally *tally, uint64_t hz,
		    struct call_table *table)
{
	uint64_t histogram[CALL_BUCKETS] = {0};
	struct call_row row = {.id = tally->function, .unclosed = tally->unclosed};

	if (tally->durations->len > 0)
		fill_times(&row, tally, hz, histogram);
	else if (tally->unclosed == 0)
		return;
	if (tally->thread) {
		row.pid = tally->thread->identity.pid;
		row.tid = tally->thread->identity.tid;
		row.thread_name = tally->thread->identity.name;
	}
	account->options.describe(&row, account->options.data);
	table->unclosed += tally->unclosed;
	call_table_add(table, &row);
}

/* So that the totals of a table, and not only its rows, are exact in JSON's 63 bits. */
static bool check_total(const struct call_account *account, uint64_t hz, GError **error)
{
	ticks_sum total = 0;

	for (guint i = 0; i < account->tallies->len; i++)
		total += ((const struct tally *)account->tallies->pdata[i])->inclusive;
	if (to_ns(total, hz) <= INT64_MAX - CALL_ACCOUNT_MAX_ROWS)
		return true;
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "at %" PRIu64 " ticks a second its calls add up to more than 292 years; check "
		    "its timestamps and its frequency",
		    hz);
	return false;
}

static void add_notes(const struct call_account *account, struct call_table *table)
{
	if (account->n_deduced)
		call_table_note(table,
				"Calls with no exit of their own, timed until their caller's exit: "
				"%" PRIu64 ".",
				account->n_deduced);
	if (account->n_backwards)
		call_table_note(table,
				"Calls that exit before they enter, as when the CPUs' clocks "
				"differ, and whose times are not to be trusted: %" PRIu64 ".",
				account->n_backwards);
}

struct call_table *call_account_finish(struct call_account *account, uint64_t ticks_per_second,
				       GError **error)
{
	GHashTableIter threads;
	void *value;

	if (!check_total(account, ticks_per_second, error))
		return NULL;
	g_hash_table_iter_init(&threads, account->threads);
	while (g_hash_table_iter_next(&threads, NULL, &value)) {
		struct thread *thread = value;

		while (thread->stack->len > 0)
			give_up_call(account, thread);
	}

	struct call_table *table = call_table_new(CALLS_EXACT);
	ticks_sum span_ns =
		to_ns(account->last - MIN(account->first, account->last), ticks_per_second);

	table->per_thread = account->options.per_thread;
	table->unmatched = account->n_unmatched;
	table->duration_ns = span_ns <= INT64_MAX ? span_ns : 0;
	for (guint i = 0; i < account->tallies->len; i++)
		add_row(account, account->tallies->pdata[i], ticks_per_second, table);
	add_notes(account, table);
	return table;
}
