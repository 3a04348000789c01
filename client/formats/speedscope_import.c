#include "client/formats/folded.h"
#include "client/formats/importing.h"
#include "client/formats/json_cursor.h"
#include "client/formats/speedscope.h"
#include "daemon/profile/duration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PROFILES 1000000
#define MAX_EXACT_DIGITS 19

#define REWRITE "; check the tool that wrote the file"
#define SHORTEN "; profile a shorter period"

static const struct unit {
	const char *name;
	uint64_t ns; /* 0 when it is not time */
} units[] = {
	{"none"},
	{"bytes"},
	{"nanoseconds", 1},
	{"microseconds", NS_PER_US},
	{"milliseconds", NS_PER_MS},
	{"seconds", NS_PER_S},
};

/* One of ours, or a state. */
struct frame {
	uint32_t frame;
	bool is_state;
	enum thread_state state;
};

struct sample {
	uint32_t stack;
	enum thread_state state;
};

/* A weight is a long double, whose 64 bits of mantissa hold any count of nanoseconds. */
struct reader {
	json_cursor *cursor;
	struct profile *profile;
	const struct format_options *options;
	const char *default_name;
	GArray *frames;
	GArray *samples, *weights; /* of the current profile */
	GArray *open_frames;	   /* of its events, from the outermost */
	GArray *counted;	   /* entries that are kept only if no profile has times */
	GHashTable *processes;	   /* by "pid name" */
	long double total;
	uint32_t n_profiles, n_untimed;
	bool has_times, has_bytes, has_states;
};

bool speedscope_recognise(GBytes *content)
{
	if (!json_recognise(content))
		return false;

	g_auto(json_cursor) cursor = json_cursor_open(content);

	if (!json_cursor_enter(&cursor, '{'))
		return false;
	for (const char *key; (key = json_cursor_next_key(&cursor)); json_cursor_skip(&cursor)) {
		if (g_str_equal(key, "shared") || g_str_equal(key, "profiles"))
			return true;
		if (g_str_equal(key, "traceEvents") || g_str_equal(key, "nodes"))
			return false;
	}
	return false;
}

static uint32_t intern_function_frame(struct reader *reader, const json_t *row, const char *name,
				      const char *kind)
{
	g_autofree char *in_name = g_strndup(name, folded_unnamed_module_length(name));
	struct profile_module module = {json_string_value(json_object_get(row, "module"))
						?: in_name};
	struct profile_function function = {
		.name = name,
		.file = json_text_or(row, "file", NULL),
		.module = profile_intern_module(reader->profile, &module),
		.unnamed = *in_name,
	};
	double line = json_number_value(json_object_get(row, "line"));

	for (enum function_kind each = FUNCTION_NATIVE; each <= FUNCTION_MARKER; each++) {
		if (g_str_equal(kind, speedscope_kind_name(each)))
			function.kind = each;
	}

	struct profile_frame frame = {profile_intern_function(reader->profile, &function)};

	if (line >= 1 && line <= UINT32_MAX) {
		frame.file = function.file;
		frame.line = line;
	}
	return profile_intern_frame(reader->profile, &frame);
}

static bool read_frame(struct reader *reader)
{
	g_autoptr(json_tree) row = json_cursor_read(reader->cursor);

	if (!json_is_string(json_object_get(row, "name")))
		return json_cursor_fail(reader->cursor, "a frame has no name" REWRITE);
	if (reader->frames->len == IMPORT_MAX_NAMES)
		return json_cursor_fail(reader->cursor, "there are more than %d frames" SHORTEN,
					IMPORT_MAX_NAMES);

	const char *name = json_text_or(row, "name", "[unknown]");
	const char *kind = json_text_or(row, "kind", "");
	struct frame frame = {.is_state = g_str_equal(kind, "state")};

	if (frame.is_state)
		frame.state = folded_find_state(name);
	else
		frame.frame = intern_function_frame(reader, row, name, kind);
	reader->has_states |= frame.is_state;
	g_array_append_val(reader->frames, frame);
	return true;
}

static bool read_frames(struct reader *reader, GBytes *content, GError **error)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);

	reader->cursor = &cursor;
	if (json_cursor_require(&cursor, "shared") && json_cursor_require(&cursor, "frames") &&
	    json_cursor_enter(&cursor, '[')) {
		while (json_cursor_next(&cursor))
			read_frame(reader);
	}
	reader->cursor = NULL;
	return json_cursor_finish(&cursor, error);
}

static bool push_frame(struct reader *reader, struct sample *sample, double number)
{
	if (number < 0 || number >= reader->frames->len || number != floor(number))
		return json_cursor_fail(reader->cursor, "there is no frame number %g" REWRITE,
					number);

	const struct frame *frame = &g_array_index(reader->frames, struct frame, (guint)number);

	if (frame->is_state)
		sample->state = frame->state;
	else
		sample->stack = profile_intern_stack(reader->profile, sample->stack, frame->frame);
	return sample->stack <= IMPORT_MAX_STACKS ||
	       json_cursor_fail(reader->cursor, "there are more than %d stacks" SHORTEN,
				IMPORT_MAX_STACKS);
}

static bool has_room(struct reader *reader, const GArray *array)
{
	return array->len < IMPORT_MAX_STACKS ||
	       json_cursor_fail(reader->cursor, "there are more than %d samples" SHORTEN,
				IMPORT_MAX_STACKS);
}

static void read_sample(struct reader *reader)
{
	struct sample sample = {STACK_EMPTY};
	double number;

	if (!has_room(reader, reader->samples) || !json_cursor_enter(reader->cursor, '['))
		return;
	while (json_cursor_next(reader->cursor) && json_cursor_read_number(reader->cursor, &number))
		push_frame(reader, &sample, number);
	g_array_append_val(reader->samples, sample);
}

static void read_weight(struct reader *reader)
{
	json_cursor *cursor = reader->cursor;
	double number;

	if (!has_room(reader, reader->weights) || !json_cursor_read_number(cursor, &number))
		return;

	long double weight = number;

	if (number < 0)
		json_cursor_fail(cursor, "a weight is negative" REWRITE);
	if (number >= 0x1p53 && cursor->at - cursor->value <= MAX_EXACT_DIGITS) {
		g_autofree char *digits = g_strndup(cursor->value, cursor->at - cursor->value);

		weight = strtold(digits, NULL);
	}
	g_array_append_val(reader->weights, weight);
}

struct open_frame {
	double number;
	struct sample sample;
};

/* Gives the time since the event before to the frames that are open. */
static bool advance(struct reader *reader, double *now, double until)
{
	long double weight = (long double)until - *now;
	const GArray *open = reader->open_frames;

	if (weight < 0)
		return json_cursor_fail(reader->cursor,
					"an event is earlier than the one before" REWRITE);
	if (open->len && weight > 0 && has_room(reader, reader->samples)) {
		g_array_append_val(reader->samples,
				   g_array_index(open, struct open_frame, open->len - 1).sample);
		g_array_append_val(reader->weights, weight);
	}
	*now = until;
	return true;
}

static bool read_event(struct reader *reader, double *now)
{
	g_autoptr(json_tree) event = json_cursor_read(reader->cursor);
	const json_t *at = json_object_get(event, "at"), *frame = json_object_get(event, "frame");
	const char *type = json_text_or(event, "type", "");
	GArray *open = reader->open_frames;
	struct open_frame top = {-1};

	if (!json_is_number(at) || !json_is_number(frame) ||
	    !(g_str_equal(type, "O") || g_str_equal(type, "C")))
		return json_cursor_fail(
			reader->cursor,
			"an event needs \"at\", \"frame\", and the type O or C" REWRITE);
	if (!advance(reader, now, json_number_value(at)))
		return false;
	if (open->len)
		top = g_array_index(open, struct open_frame, open->len - 1);
	if (g_str_equal(type, "O")) {
		top.number = json_number_value(frame);
		g_array_append_val(open, top);
		return has_room(reader, open) &&
		       push_frame(reader,
				  &g_array_index(open, struct open_frame, open->len - 1).sample,
				  top.number);
	}
	if (!open->len || top.number != json_number_value(frame))
		return json_cursor_fail(
			reader->cursor,
			"an event closes frame %g, which is not the innermost open one" REWRITE,
			json_number_value(frame));
	g_array_set_size(open, open->len - 1);
	return true;
}

static uint32_t read_id(const json_t *header, const char *key)
{
	double id = json_number_value(json_object_get(header, key));

	return id > 0 && id <= UINT32_MAX ? id : 0;
}

static uint32_t add_thread(struct reader *reader, const json_t *header)
{
	struct profile_process process = {
		.pid = read_id(header, "pid"),
		.comm = json_text_or(header, "process", reader->default_name),
	};
	struct profile_thread thread = {
		.tid = read_id(header, "tid"),
		.name = json_string_value(json_object_get(header, "thread"))
				?: json_text_or(header, "name", "[all]"),
	};
	g_autofree char *key = g_strdup_printf("%u %s", process.pid, process.comm);

	if (!text_index_find(reader->processes, key, &thread.process))
		thread.process = text_index_add(reader->processes, key,
						profile_add_process(reader->profile, &process));
	return profile_add_thread(reader->profile, &thread);
}

/* Each value is a difference of rounded totals, so that fractions add up. */
static bool add_entries(struct reader *reader, uint32_t thread, uint64_t scale_ns)
{
	for (guint i = 0; i < reader->samples->len; i++) {
		const struct sample *sample = &g_array_index(reader->samples, struct sample, i);
		struct profile_entry entry = {thread, sample->stack, sample->state};
		long double before = roundl(reader->total);

		reader->total += g_array_index(reader->weights, long double, i) * (scale_ns ?: 1);
		if (reader->total > INT64_MAX)
			return json_cursor_fail(
				reader->cursor,
				"the weights add up to more than 63 bits hold" REWRITE);
		*(scale_ns ? &entry.ns : &entry.samples) = roundl(reader->total) - before;
		if (entry.ns)
			profile_add_entry(reader->profile, &entry);
		else if (entry.samples && has_room(reader, reader->counted))
			g_array_append_val(reader->counted, entry);
	}
	return true;
}

static bool finish_profile(struct reader *reader, const json_t *header)
{
	const struct unit *unit = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		if (g_str_equal(units[i].name, json_text_or(header, "unit", "")))
			unit = &units[i];
	}
	if (!unit)
		return json_cursor_fail(reader->cursor,
					"a profile has no unit that speedscope knows" REWRITE);
	if (reader->samples->len != reader->weights->len)
		return json_cursor_fail(reader->cursor,
					"a profile has %u samples and %u weights" REWRITE,
					reader->samples->len, reader->weights->len);
	if (++reader->n_profiles > MAX_PROFILES)
		return json_cursor_fail(reader->cursor, "there are more than %d profiles" SHORTEN,
					MAX_PROFILES);

	bool told =
		g_str_equal(unit->name, "none") && reader->options->weight == WEIGHT_MICROSECONDS;
	uint64_t scale_ns = told ? NS_PER_US : unit->ns;

	reader->has_times |= scale_ns > 0;
	reader->has_bytes |= g_str_equal(unit->name, "bytes");
	reader->n_untimed += scale_ns == 0;
	return add_entries(reader, add_thread(reader, header), scale_ns);
}

static void read_profile(struct reader *reader)
{
	static const char *const header_keys[] = {"name", "unit",   "endValue", "process",
						  "pid",  "thread", "tid",	NULL};
	json_cursor *cursor = reader->cursor;
	g_autoptr(json_tree) header = json_object();
	double now = -G_MAXDOUBLE;

	g_array_set_size(reader->samples, 0);
	g_array_set_size(reader->weights, 0);
	g_array_set_size(reader->open_frames, 0);
	if (!json_cursor_enter(cursor, '{'))
		return;

	const char *start = cursor->value;

	for (const char *key; (key = json_cursor_next_key(cursor));) {
		if (g_str_equal(key, "samples") && json_cursor_enter(cursor, '[')) {
			while (json_cursor_next(cursor))
				read_sample(reader);
		} else if (g_str_equal(key, "weights") && json_cursor_enter(cursor, '[')) {
			while (json_cursor_next(cursor))
				read_weight(reader);
		} else if (g_str_equal(key, "events") && json_cursor_enter(cursor, '[')) {
			while (json_cursor_next(cursor))
				read_event(reader, &now);
		} else if (g_strv_contains(header_keys, key)) {
			json_object_set_new(header, key, json_cursor_read(cursor));
		} else {
			json_cursor_skip(cursor);
		}
	}
	if (cursor->error)
		return;
	cursor->value = start;
	advance(reader, &now, MAX(now, json_number_value(json_object_get(header, "endValue"))));
	finish_profile(reader, header);
}

static bool read_profiles(struct reader *reader, GBytes *content, GError **error)
{
	g_auto(json_cursor) cursor = json_cursor_open(content);

	reader->cursor = &cursor;
	if (json_cursor_require(&cursor, "profiles") && json_cursor_enter(&cursor, '[')) {
		while (json_cursor_next(&cursor))
			read_profile(reader);
	}
	reader->cursor = NULL;
	return json_cursor_finish(&cursor, error);
}

static bool finish(struct reader *reader, GError **error)
{
	if (reader->total < 0.5)
		return IMPORT_FAIL(error, "it holds no samples; check the command that wrote it");
	if (!reader->has_times)
		profile_add_entries(reader->profile,
				    (const struct profile_entry *)reader->counted->data,
				    reader->counted->len);
	profile_set_info(reader->profile,
			 &(struct profile_info){.counts_only = !reader->has_times});
	profile_count_quality(reader->profile);
	return import_check_frames(reader->profile, error) &&
	       export_check_weight(reader->profile, reader->options->weight, error);
}

static char *format_warning(const struct reader *reader, const char *file_name)
{
	if (reader->has_times && reader->n_untimed)
		return g_strdup_printf(
			"%s: %u of its %u profiles are not of time, and are left out", file_name,
			reader->n_untimed, reader->n_profiles);
	if (reader->has_bytes)
		return g_strdup_printf("%s: what is shown as samples is bytes, not time",
				       file_name);
	if (reader->has_times && !reader->has_states)
		return g_strdup_printf(
			"%s: it has no thread states, so all its time is shown as running",
			file_name);
	return NULL;
}

struct profile *speedscope_import(GBytes *content, const char *file_name,
				  const struct format_options *options, char **warning,
				  GError **error)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct frame));
	g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct sample));
	g_autoptr(GArray) weights = g_array_new(false, false, sizeof(long double));
	g_autoptr(GArray) open_frames = g_array_new(false, false, sizeof(struct open_frame));
	g_autoptr(GArray) counted = g_array_new(false, false, sizeof(struct profile_entry));
	g_autoptr(GHashTable) processes = text_index_new();
	struct reader reader = {NULL,	 profile,  options, basename(file_name),
				frames,	 samples,  weights, open_frames,
				counted, processes};

	if (!read_frames(&reader, content, error) || !read_profiles(&reader, content, error) ||
	    !finish(&reader, error))
		return NULL;
	if (warning)
		*warning = format_warning(&reader, file_name);
	return g_steal_pointer(&profile);
}
