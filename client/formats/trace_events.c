#include "client/formats/trace_events.h"

#include "client/formats/importing.h"

#include <string.h>

#define MAX_THREADS 100000
#define MAX_FRAMES_SEARCHED 64 /* for the B that an E names */
#define ROUNDING_NS 1000       /* a writer rounds "ts" and "dur" separately */

struct span {
	int64_t since_ns, until_ns;
	const char *name;
	guint begin, end; /* the places of its B and E among the marks, from 1; 0 for an X */
	bool unclosed;
};

struct reader {
	struct trace *trace;
	json_cursor *cursor;
	GHashTable *processes, *threads, *cpuprofiles; /* by their IDs as text */
};

static void thread_free(void *data)
{
	struct trace_thread *thread = data;

	g_array_unref(thread->steps);
	g_array_unref(thread->marks);
	g_array_unref(thread->completes);
	g_ptr_array_unref(thread->cpuprofiles);
	g_free(thread);
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	g_ptr_array_unref(trace->threads);
	g_ptr_array_unref(trace->processes);
	g_string_chunk_free(trace->strings);
	g_free(trace);
}

static const char *intern(const struct reader *reader, const char *text)
{
	return text ? g_string_chunk_insert_const(reader->trace->strings, text) : NULL;
}

/* IDs are numbers or strings. */
static char *read_id(const json_t *event, const char *key)
{
	const json_t *id = json_object_get(event, key);

	if (json_is_string(id))
		return g_strdup(json_string_value(id));
	return g_strdup_printf("%.0f", json_number_value(id));
}

/* An ID that is no number serves as a name. */
static void identify(const struct reader *reader, const char *id, uint32_t *number,
		     const char **name)
{
	guint64 value;

	if (g_ascii_string_to_unsigned(id, 10, 0, UINT32_MAX, &value, NULL))
		*number = value;
	else
		*name = intern(reader, id);
}

static struct trace_process *find_process(struct reader *reader, const char *pid)
{
	struct trace_process *process = g_hash_table_lookup(reader->processes, pid);

	if (process)
		return process;
	process = g_new0(struct trace_process, 1);
	process->index = reader->trace->processes->len;
	identify(reader, pid, &process->pid, &process->name);
	g_ptr_array_add(reader->trace->processes, process);
	g_hash_table_insert(reader->processes, g_strdup(pid), process);
	return process;
}

static struct trace_thread *find_thread(struct reader *reader, const json_t *event)
{
	g_autofree char *pid = read_id(event, "pid"), *tid = read_id(event, "tid");
	g_autofree char *key = g_strconcat(pid, "\n", tid, NULL);
	struct trace_thread *thread = g_hash_table_lookup(reader->threads, key);

	if (thread)
		return thread;
	thread = g_new0(struct trace_thread, 1);
	thread->process = find_process(reader, pid);
	thread->steps = g_array_new(false, false, sizeof(struct trace_step));
	thread->marks = g_array_new(false, false, sizeof(struct trace_step));
	thread->completes = g_array_new(false, false, sizeof(struct span));
	thread->cpuprofiles = g_ptr_array_new_with_free_func((GDestroyNotify)cpuprofile_free);
	identify(reader, tid, &thread->tid, &thread->name);
	g_ptr_array_add(reader->trace->threads, thread);
	g_hash_table_insert(reader->threads, g_steal_pointer(&key), thread);
	if (reader->trace->threads->len > MAX_THREADS)
		json_cursor_fail(reader->cursor, "the file has more than %d threads; split it",
				 MAX_THREADS);
	return thread;
}

static int64_t read_time(struct reader *reader, const json_t *event, const char *key)
{
	const json_t *value = json_object_get(event, key);
	const char *text = json_string_value(value);
	char *rest = NULL;
	double us = text ? g_ascii_strtod(text, &rest) : json_number_value(value);
	int64_t ns = 0;

	if (!(text ? *text && !*rest : json_is_number(value)) || !import_us_to_ns(us, &ns))
		json_cursor_fail(reader->cursor,
				 "this event's \"%s\" is missing or not a number of microseconds; "
				 "check the program that wrote it",
				 key);
	return ns;
}

static void add_call(struct reader *reader, const json_t *event, char phase)
{
	struct trace_thread *thread = find_thread(reader, event);
	struct trace_step mark = {
		.ns = read_time(reader, event, "ts"),
		.name = intern(reader,
			       json_text_or(event, "name", phase == 'E' ? NULL : "[unknown]")),
		.is_entry = phase == 'B',
	};

	if (phase != 'X') {
		g_array_append_val(thread->marks, mark);
		return;
	}

	/* Chrome writes no duration, or -1, for a call that was still open. */
	int64_t ns = json_object_get(event, "dur") ? read_time(reader, event, "dur") : -1;
	struct span span = {mark.ns, mark.ns + MAX(ns, 0), mark.name, .unclosed = ns < 0};

	g_array_append_val(thread->completes, span);
	reader->trace->n_complete++;
}

static void add_metadata(struct reader *reader, const json_t *event)
{
	const char *kind = json_text_or(event, "name", "");
	const char *name = json_text_or(json_object_get(event, "args"), "name", NULL);
	g_autofree char *pid = read_id(event, "pid");

	if (name && g_str_equal(kind, "thread_name"))
		find_thread(reader, event)->name = intern(reader, name);
	else if (name && g_str_equal(kind, "process_name"))
		find_process(reader, pid)->name = intern(reader, name);
}

/* Chunks come from the profiler's own thread. The Profile event is on the one that it samples. */
static void add_samples(struct reader *reader, const json_t *event)
{
	const char *kind = json_text_or(event, "name", "");
	g_autofree char *pid = read_id(event, "pid"), *id = read_id(event, "id");
	g_autofree char *key = g_strconcat(pid, "\n", id, NULL);
	cpuprofile *v8 = g_hash_table_lookup(reader->cpuprofiles, key);
	bool starts = g_str_equal(kind, "Profile");

	if (!starts && !g_str_equal(kind, "ProfileChunk"))
		return;
	if (starts || !v8) {
		v8 = cpuprofile_new();
		g_ptr_array_add(find_thread(reader, event)->cpuprofiles, v8);
		g_hash_table_insert(reader->cpuprofiles, g_steal_pointer(&key), v8);
	}
	cpuprofile_add_chunk(v8, json_object_get(json_object_get(event, "args"), "data"),
			     reader->cursor);
}

static void read_events(struct reader *reader)
{
	json_cursor_enter(reader->cursor, '[');
	while (json_cursor_next_open_ended(reader->cursor)) {
		reader->trace->cut = json_cursor_is_cut(reader->cursor);
		if (reader->trace->cut) {
			reader->cursor->at = reader->cursor->end;
			return;
		}

		g_autoptr(json_tree) event = json_cursor_read(reader->cursor);
		char phase = *json_text_or(event, "ph", "?");

		if (!json_is_object(event))
			json_cursor_fail(reader->cursor, "this event is not an object; check the "
							 "program that wrote it");
		else if (strchr("BEX", phase))
			add_call(reader, event, phase);
		else if (phase == 'M')
			add_metadata(reader, event);
		else if (phase == 'P')
			add_samples(reader, event);
		else if (phase == 'b' || phase == 'S')
			reader->trace->n_async++;
	}
}

static int compare_marks(const void *a, const void *b)
{
	const struct trace_step *left = a, *right = b;

	return (left->ns > right->ns) - (left->ns < right->ns);
}

/* Of two that start together, the longer is the caller. */
static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	if (left->since_ns != right->since_ns)
		return left->since_ns < right->since_ns ? -1 : 1;
	return (left->until_ns < right->until_ns) - (left->until_ns > right->until_ns);
}

static struct span *open_span(GArray *spans, const GArray *open, guint from_top)
{
	return &g_array_index(spans, struct span, g_array_index(open, guint, open->len - from_top));
}

/* How many of the open calls an E closes. */
static guint count_closed(GArray *spans, const GArray *open, const char *name)
{
	for (guint count = 1; count <= MIN(open->len, MAX_FRAMES_SEARCHED); count++) {
		if (!name || open_span(spans, open, count)->name == name)
			return count;
	}
	return 0;
}

static int64_t find_latest_ns(const struct trace_thread *thread)
{
	int64_t ns = INT64_MIN;

	for (guint i = 0; i < thread->marks->len; i++)
		ns = MAX(ns, g_array_index(thread->marks, struct trace_step, i).ns);
	for (guint i = 0; i < thread->completes->len; i++)
		ns = MAX(ns, g_array_index(thread->completes, struct span, i).until_ns);
	return ns;
}

/* The spans of the B and E events, in order. The sort is stable, so ties keep the file's order. */
static GArray *pair_marks(struct trace *trace, struct trace_thread *thread)
{
	GArray *spans = g_array_new(false, false, sizeof(struct span));
	g_autoptr(GArray) open = g_array_new(false, false, sizeof(guint));
	int64_t latest_ns = find_latest_ns(thread);

	g_array_sort(thread->marks, compare_marks);
	for (guint i = 0; i < thread->marks->len; i++) {
		const struct trace_step *mark = &g_array_index(thread->marks, struct trace_step, i);

		if (mark->is_entry) {
			struct span span = {mark->ns, latest_ns, mark->name,
					    i + 1,    G_MAXUINT, true};

			g_array_append_val(open, spans->len);
			g_array_append_val(spans, span);
			continue;
		}

		guint count = count_closed(spans, open, mark->name);

		for (guint j = 1; j <= count; j++) {
			struct span *span = open_span(spans, open, j);

			span->until_ns = mark->ns;
			span->end = i + 1;
			span->unclosed = j < count;
		}
		g_array_set_size(open, open->len - count);
		trace->n_unopened += count == 0;
	}
	return spans;
}

/* Exits the calls that are over when @next starts; all of them if it is NULL. */
static void exit_calls(struct trace_thread *thread, GArray *stack, const struct span *next)
{
	while (stack->len > 0) {
		const struct span *top = &g_array_index(stack, struct span, stack->len - 1);
		struct trace_step step = {top->until_ns, top->name, false, top->unclosed};

		/* Within one timestamp, only the order of Bs and Es tells a child from a sibling.
		 */
		if (next &&
		    (top->until_ns > next->since_ns ||
		     (top->until_ns == next->since_ns && next->begin && top->end > next->begin)))
			return;
		g_array_append_val(thread->steps, step);
		g_array_set_size(stack, stack->len - 1);
	}
}

static void enter_call(struct trace *trace, struct trace_thread *thread, GArray *stack,
		       struct span span)
{
	struct trace_step step = {span.since_ns, span.name, true, span.unclosed};

	exit_calls(thread, stack, &span);
	if (stack->len > 0) {
		int64_t limit_ns = g_array_index(stack, struct span, stack->len - 1).until_ns;

		trace->n_overlapping += !span.unclosed && span.until_ns > limit_ns + ROUNDING_NS;
		span.until_ns = MIN(span.until_ns, limit_ns);
	}
	trace->n_unclosed += span.unclosed;
	g_array_append_val(thread->steps, step);
	g_array_append_val(stack, span);
}

static void order_steps(struct trace *trace, struct trace_thread *thread)
{
	g_autoptr(GArray) pairs = pair_marks(trace, thread);
	g_autoptr(GArray) stack = g_array_new(false, false, sizeof(struct span));
	GArray *completes = thread->completes;

	g_array_sort(completes, compare_spans);
	for (guint i = 0, j = 0; i < pairs->len || j < completes->len;) {
		bool is_pair = j == completes->len ||
			       (i < pairs->len &&
				compare_spans(&g_array_index(pairs, struct span, i),
					      &g_array_index(completes, struct span, j)) <= 0);

		enter_call(trace, thread, stack,
			   is_pair ? g_array_index(pairs, struct span, i++)
				   : g_array_index(completes, struct span, j++));
	}
	exit_calls(thread, stack, NULL);
	g_free(g_array_steal(thread->marks, NULL));
	g_free(g_array_steal(completes, NULL));
}

bool trace_recognise(GBytes *content)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);

	if (json_cursor_peek(&cursor) == '[')
		return json_recognise(content);
	return json_has_key(content, "traceEvents");
}

struct trace *trace_read(GBytes *content, GError **error)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);
	g_autoptr(trace_t) trace = g_new0(struct trace, 1);
	g_autoptr(GHashTable) pids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) tids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool bare = json_cursor_peek(&cursor) == '[';

	trace->processes = g_ptr_array_new_with_free_func(g_free);
	trace->threads = g_ptr_array_new_with_free_func(thread_free);
	trace->strings = g_string_chunk_new(4096);
	if (bare || json_cursor_require(&cursor, "traceEvents"))
		read_events(&(struct reader){trace, &cursor, pids, tids, ids});
	while (!bare && json_cursor_peek(&cursor) && json_cursor_next_key(&cursor))
		json_cursor_skip(&cursor);
	json_cursor_expect_end(&cursor);
	if (!json_cursor_finish(&cursor, error))
		return NULL;
	for (guint i = 0; i < trace->threads->len; i++)
		order_steps(trace, trace->threads->pdata[i]);
	return g_steal_pointer(&trace);
}
