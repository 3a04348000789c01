#include "client/formats/perf_import.h"

#include "client/formats/importing.h"
#include "client/formats/lines.h"
#include "client/formats/perf_line.h"

#include <string.h>

#define MAX_DEPTH 100000
#define MAX_EVENTS 1000
#define MAX_EVENTS_NAMED 5
#define KERNEL_START UINT64_C(0xffff800000000000)

struct event {
	char *name;
	GArray *entries; /* their periods wait in .ns */
	uint64_t total;
	bool lacks_periods;
};

struct call {
	struct profile_frame frame;
	uint64_t ip;
};

struct reader {
	struct profile *profile;
	const char *file_name;
	GPtrArray *events;
	GHashTable *processes; /* PID -> process + 1 */
	GHashTable *threads;   /* by "pid/tid name" */
	enum {
		SAMPLE_NONE,
		SAMPLE_FLAT,
		SAMPLE_GRAPH,
		SAMPLE_BARE_GRAPH,
		SAMPLE_SKIPPED
	} sample;
	struct event *event;
	struct profile_entry entry;
	GArray *calls; /* the leaf first */
	bool needs_time;
	size_t n_lost_records;
};

bool perf_recognise(GBytes *content)
{
	struct lines lines = lines_open(content);
	g_autoptr(GString) line = g_string_new(NULL);
	struct perf_heading heading;

	/* Two lines: a heading with few fields is known only by the frame after it. */
	for (int n_seen = 0; n_seen < 2 && lines_next(&lines, line);) {
		if (line->len == 0 || *line->str == '#')
			continue;
		if (strlen(line->str) != line->len)
			return false;
		if (*line->str == '\t' && perf_starts_with_address(line->str) && line->len >= 17)
			return true;
		perf_parse_heading(line->str, &heading);
		if (strchr(heading.comm, ';'))
			return false;
		if (heading.has_time || (*heading.event && heading.tid))
			return true;
		/* Digits alone at the end of the line are the weight of a folded stack. */
		if (heading.frame && heading.frame[strspn(heading.frame, G_CSET_DIGITS)])
			return true;
		n_seen++;
	}
	return false;
}

static void event_free(void *data)
{
	struct event *event = data;

	g_free(event->name);
	g_array_unref(event->entries);
	g_free(event);
}

static struct event *find_event(struct reader *reader, const char *name)
{
	struct event *event;

	for (guint i = 0; i < reader->events->len; i++) {
		event = reader->events->pdata[i];
		if (g_str_equal(event->name, name))
			return event;
	}
	event = g_new0(struct event, 1);
	event->name = g_strdup(name);
	event->entries = g_array_new(false, false, sizeof(struct profile_entry));
	g_ptr_array_add(reader->events, event);
	return event;
}

/* A process has the last name of its main thread. Without PIDs, the file is one process. */
static uint32_t find_process(struct reader *reader, const struct perf_heading *heading)
{
	void *key = GUINT_TO_POINTER(heading->pid);
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(reader->processes, key));
	struct profile_process process = {
		heading->pid,
		.comm = heading->pid && *heading->comm ? heading->comm
						       : basename(reader->file_name),
	};

	if (!found) {
		found = profile_add_process(reader->profile, &process) + 1;
		g_hash_table_insert(reader->processes, key, GUINT_TO_POINTER(found));
	} else if (heading->pid == heading->tid) {
		profile_set_process(reader->profile, found - 1, &process);
	}
	return found - 1;
}

static uint32_t find_thread(struct reader *reader, const struct perf_heading *heading)
{
	g_autofree char *key =
		g_strdup_printf("%u/%u %s", heading->pid, heading->tid, heading->comm);
	uint32_t index;

	if (text_index_find(reader->threads, key, &index))
		return index;

	struct profile_thread thread = {find_process(reader, heading), heading->tid,
					*heading->comm ? heading->comm : "thread"};

	return text_index_add(reader->threads, key, profile_add_thread(reader->profile, &thread));
}

static void add_frame(struct reader *reader, char *text)
{
	struct perf_frame from;

	perf_parse_frame(text, &from);

	struct profile_module module = {basename(from.dso), *from.dso == '/' ? from.dso : NULL};
	struct profile_function function = {from.symbol ?: "[unknown]", .unnamed = !from.symbol};

	if (from.ip >= KERNEL_START || g_str_has_prefix(from.dso, "[kernel.")) {
		function.kind = FUNCTION_KERNEL;
		module = (struct profile_module){"kernel"};
	} else if (g_str_has_prefix(module.name, "jitted-") ||
		   g_str_has_suffix(module.name, ".map")) {
		function.kind = FUNCTION_JIT;
	}
	function.module = profile_intern_module(reader->profile, &module);

	struct call call = {{profile_intern_function(reader->profile, &function), from.inlined},
			    from.ip};

	g_array_append_val(reader->calls, call);
}

static void end_sample(struct reader *reader)
{
	struct profile *profile = reader->profile;
	const struct call *calls = (const void *)reader->calls->data;
	uint32_t stack = STACK_EMPTY;

	if (!reader->event || reader->sample == SAMPLE_NONE || reader->sample == SAMPLE_SKIPPED)
		return;
	for (guint i = reader->calls->len; i-- > 0;) {
		struct profile_frame frame = calls[i].frame;

		/* perf also says "inlined" of a function whose name differs from its symbol. */
		frame.inlined &= i + 1 < reader->calls->len && calls[i + 1].ip == calls[i].ip;
		stack = profile_intern_stack(profile, stack, profile_intern_frame(profile, &frame));
	}
	if (stack == STACK_EMPTY)
		stack = profile_intern_stack(profile, stack,
					     profile_intern_marker(profile, MARKER_UNAVAILABLE));
	reader->entry.stack = stack;
	g_array_append_val(reader->event->entries, reader->entry);
	g_array_set_size(reader->calls, 0);
	reader->sample = SAMPLE_NONE;
}

static bool start_sample(struct reader *reader, const struct perf_heading *heading, GError **error)
{
	end_sample(reader);
	if (g_str_has_prefix(heading->event, "PERF_RECORD_")) {
		reader->n_lost_records += g_str_has_prefix(heading->event, "PERF_RECORD_LOST");
		reader->sample = SAMPLE_SKIPPED;
		return true;
	}
	reader->event = find_event(reader, heading->event);
	if (reader->events->len > MAX_EVENTS)
		return IMPORT_FAIL(error, "the file has more than %d kinds of event; split it",
				   MAX_EVENTS);
	reader->event->lacks_periods |= !heading->has_period;
	reader->entry = (struct profile_entry){
		.thread = find_thread(reader, heading), .samples = 1, .ns = heading->period};
	reader->sample = heading->frame ? SAMPLE_FLAT : SAMPLE_GRAPH;
	if (heading->frame)
		add_frame(reader, heading->frame);
	return import_add_to_total(&reader->event->total, heading->period, error) &&
	       import_check_limits(reader->profile, error);
}

static bool read_frame(struct reader *reader, char *line, GError **error)
{
	if (reader->sample == SAMPLE_NONE) {
		if (!start_sample(reader, &(struct perf_heading){"", ""}, error))
			return false;
		reader->sample = SAMPLE_BARE_GRAPH;
	}
	if (reader->sample != SAMPLE_SKIPPED)
		add_frame(reader, line);
	return reader->calls->len <= MAX_DEPTH ||
	       IMPORT_FAIL(error, "a stack has more than %d frames; give perf script --max-stack",
			   MAX_DEPTH);
}

/* The line that -F srcline adds after a frame: "  file.c:12 (inlined)", or "  dso[address]". */
static void read_source_line(struct reader *reader, const char *line)
{
	struct call *call = &g_array_index(reader->calls, struct call, reader->calls->len - 1);

	call->frame.inlined |= g_str_has_suffix(line, " (inlined)");
}

static bool read_line(struct reader *reader, const GString *line, GError **error)
{
	struct perf_heading heading;

	if (!line_check(line, "perf script's text", error))
		return false;
	if (line->len == 0 && reader->sample == SAMPLE_BARE_GRAPH)
		end_sample(reader);
	if (line->len == 0 || *line->str == '#')
		return true;
	if (*line->str == '\t' && perf_starts_with_address(line->str))
		return read_frame(reader, line->str, error);

	g_autofree char *copy = g_strdup(line->str);

	perf_parse_heading(copy, &heading);
	reader->needs_time |= heading.has_time;
	if (heading.has_time)
		return start_sample(reader, &heading, error);
	/* An editor or a terminal turns a frame's tab into spaces. */
	if (reader->needs_time && *line->str == ' ' && perf_starts_with_address(line->str))
		return read_frame(reader, line->str, error);
	if (!heading.frame && reader->calls->len > 0 && strspn(line->str, " ") == 2) {
		read_source_line(reader, line->str);
		return true;
	}
	if (reader->needs_time || *line->str == '\t')
		return IMPORT_FAIL(error, "it is neither the start of a sample nor a frame; run "
					  "perf script again, and save only its standard output");
	return start_sample(reader, &heading, error);
}

static bool is_clock(const struct event *event)
{
	return g_str_has_prefix(event->name, "cpu-clock") ||
	       g_str_has_prefix(event->name, "task-clock");
}

static int rank(const struct event *event)
{
	return is_clock(event) ? 2 : strstr(event->name, "cycles") != NULL;
}

/* Events have different units, so only one is kept: a clock, else cycles, else the commonest. */
static const struct event *choose_event(const struct reader *reader, char **warning)
{
	struct event **events = (struct event **)reader->events->pdata, *best = events[0];
	g_autoptr(GString) others = g_string_new(NULL);

	for (guint i = 1; i < reader->events->len; i++) {
		if (rank(events[i]) > rank(best) ||
		    (rank(events[i]) == rank(best) && events[i]->entries->len > best->entries->len))
			best = events[i];
	}
	for (guint i = 0; i < MIN(reader->events->len, MAX_EVENTS_NAMED); i++) {
		if (events[i] != best)
			g_string_append_printf(others, "%s%s (%u)", others->len ? ", " : "",
					       events[i]->name, events[i]->entries->len);
	}
	if (others->len > 0)
		import_warn(warning, reader->file_name,
			    "only %s is shown, not the samples of %s%s; perf script "
			    "--per-event-dump writes a file for each event",
			    best->name, others->str,
			    reader->events->len > MAX_EVENTS_NAMED ? " and more" : "");
	return best;
}

static void add_entries(const struct reader *reader, char **warning)
{
	const struct event *event = choose_event(reader, warning);
	bool has_periods = !event->lacks_periods && event->total > 0;
	bool timed = has_periods && is_clock(event);
	struct profile_info info = {.counts_only = !timed};

	for (guint i = 0; i < event->entries->len; i++) {
		struct profile_entry entry = g_array_index(event->entries, struct profile_entry, i);

		if (!timed) {
			entry.samples = has_periods ? entry.ns : 1;
			entry.ns = 0;
		}
		profile_add_entry(reader->profile, &entry);
	}
	if (!timed && has_periods && event->total != event->entries->len)
		import_warn(warning, reader->file_name,
			    "the numbers are counts of %s, estimated from %u samples",
			    *event->name ? event->name : "its event", event->entries->len);
	if (reader->n_lost_records > 0)
		import_warn(warning, reader->file_name, "times that perf lost samples: %zu",
			    reader->n_lost_records);
	if (timed)
		info.exported_states = IMPORT_CPU_STATES;
	profile_set_info(reader->profile, &info);
	profile_count_quality(reader->profile);
}

static bool seems_cut(GBytes *content, const GString *last_line)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	return !g_ascii_isspace(bytes[size - 1]) && !g_str_has_suffix(last_line->str, ")");
}

struct profile *perf_import(GBytes *content, const char *file_name,
			    const struct format_options *options G_GNUC_UNUSED, char **warning,
			    GError **error)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func(event_free);
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) threads = text_index_new();
	g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
	g_autoptr(GString) line = g_string_new(NULL);
	struct reader reader = {profile, file_name, events, processes, threads, .calls = calls};

	for (struct lines lines = lines_open(content); lines_next(&lines, line);) {
		if (!read_line(&reader, line, error)) {
			g_prefix_error(error, "line %zu: ", lines.number);
			return NULL;
		}
	}
	end_sample(&reader);
	if (events->len == 0) {
		(void)IMPORT_FAIL(error, "it holds no samples; record for longer");
		return NULL;
	}
	add_entries(&reader, warning);
	if (seems_cut(content, line))
		import_warn(warning, file_name,
			    "it ends within a line, so its last sample may be wrong");
	return g_steal_pointer(&profile);
}
