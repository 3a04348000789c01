#include "client/formats/trace_import.h"

#include "client/formats/importing.h"

#include <string.h>

struct builder {
	struct profile *profile;
	bool is_dart;
	uint64_t total_ns;
	size_t n_replaced; /* calls on threads that have V8's samples */
	size_t n_repeated; /* V8 profiles of a time that another covers */
};

/* Dart writes a sample as Bs and Es of one timestamp, within a pair for the isolate. */
static bool holds_dart_samples(const struct trace *trace)
{
	bool found = false;

	for (guint i = 0; i < trace->threads->len; i++) {
		const struct trace_thread *thread = trace->threads->pdata[i];
		const struct trace_step *steps = (const void *)thread->steps->data;

		if (thread->cpuprofiles->len > 0)
			return false;
		for (guint j = 0, depth = 0; j + 1 < thread->steps->len; j++) {
			bool is_leaf = steps[j].is_entry && !steps[j + 1].is_entry;

			depth += steps[j].is_entry ? 1 : -1;
			if ((depth > 1 || is_leaf) && steps[j + 1].ns != steps[j].ns)
				return false;
			found |= depth > 1;
		}
	}
	return found && trace->n_complete == 0;
}

static uint32_t push_call(struct profile *profile, uint32_t caller, const char *name)
{
	if (g_str_equal(name, "<no frame>"))
		return caller;

	struct profile_function function = {
		.name = name,
		.module = profile_intern_module(profile, &(struct profile_module){""}),
	};
	struct profile_frame frame = {profile_intern_function(profile, &function)};

	return profile_intern_stack(profile, caller, profile_intern_frame(profile, &frame));
}

static bool add_calls(struct builder *builder, const GArray *stream, uint32_t thread,
		      GError **error)
{
	const struct trace_step *steps = (const void *)stream->data;
	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(uint32_t));
	struct profile_entry entry = {.thread = thread};

	for (guint i = 0; i + 1 < stream->len; i++) {
		if (steps[i].is_entry) {
			g_array_append_val(callers, entry.stack);
			if (!builder->is_dart || callers->len > 1)
				entry.stack =
					push_call(builder->profile, entry.stack, steps[i].name);
		} else {
			entry.stack = g_array_index(callers, uint32_t, callers->len - 1);
			g_array_set_size(callers, callers->len - 1);
		}
		if (builder->is_dart)
			entry.samples = steps[i].is_entry && !steps[i + 1].is_entry;
		else
			entry.ns = (uint64_t)steps[i + 1].ns - steps[i].ns;
		if (entry.stack != STACK_EMPTY && (entry.samples || entry.ns)) {
			if (!import_add_to_total(&builder->total_ns, entry.ns, error))
				return false;
			profile_add_entry(builder->profile, &entry);
		}
		if (!import_check_limits(builder->profile, error))
			return false;
	}
	return true;
}

static bool add_thread(struct builder *builder, const struct trace_thread *from, GError **error)
{
	struct profile_thread row = {from->process->index, from->tid, from->name};
	int64_t since_ns, until_ns, covered_ns = INT64_MIN;

	if (from->steps->len == 0 && from->cpuprofiles->len == 0)
		return true;
	if (!row.name)
		row.name = builder->is_dart ? g_array_index(from->steps, struct trace_step, 0).name
					    : "thread";

	uint32_t thread = profile_add_thread(builder->profile, &row);

	for (guint i = 0; i < from->cpuprofiles->len; i++) {
		cpuprofile *v8 = from->cpuprofiles->pdata[i];

		if (!cpuprofile_get_period(v8, &since_ns, &until_ns))
			continue;
		if (since_ns < covered_ns) {
			builder->n_repeated++;
			continue;
		}
		covered_ns = until_ns;
		if (!cpuprofile_build(v8, builder->profile, thread, &builder->total_ns, error))
			return false;
	}
	if (covered_ns == INT64_MIN)
		return add_calls(builder, from->steps, thread, error);
	builder->n_replaced += from->steps->len / 2;
	return true;
}

static void warn_of_losses(const struct builder *builder, const struct trace *trace,
			   const char *file_name, char **warning)
{
	const struct {
		size_t count;
		const char *what;
	} losses[] = {
		{trace->cut, "events cut off by the end of the file, left out"},
		{trace->n_unclosed, "calls that never end, closed with their caller or thread"},
		{trace->n_unopened, "E events without a B, left out"},
		{trace->n_overlapping, "calls that outlast their caller, cut short"},
		{trace->n_async, "asynchronous spans, left out"},
		{builder->n_replaced, "calls on threads that have V8's samples, left out"},
		{builder->n_repeated, "V8 profiles that overlap another, left out"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
		if (losses[i].count > 0)
			import_warn(warning, file_name, "%s: %zu", losses[i].what, losses[i].count);
	}
}

struct profile *trace_import(GBytes *content, const char *file_name,
			     const struct format_options *options G_GNUC_UNUSED, char **warning,
			     GError **error)
{
	g_autoptr(trace_t) trace = trace_read(content, error);
	g_autoptr(profile_t) profile = profile_new();
	uint32_t n_entries;

	if (!trace)
		return NULL;

	struct builder builder = {profile, holds_dart_samples(trace)};

	for (guint i = 0; i < trace->processes->len; i++) {
		const struct trace_process *from = trace->processes->pdata[i];

		profile_add_process(profile,
				    &(struct profile_process){
					    from->pid, .comm = from->name ?: basename(file_name)});
	}
	for (guint i = 0; i < trace->threads->len; i++) {
		if (!add_thread(&builder, trace->threads->pdata[i], error))
			return NULL;
	}
	profile_entries(profile, &n_entries);
	if (n_entries == 0) {
		(void)IMPORT_FAIL(error, "it holds no samples, and no B, E or X event that takes "
					 "time; record more categories, or for longer");
		return NULL;
	}
	if (!import_check_frames(profile, error))
		return NULL;
	warn_of_losses(&builder, trace, file_name, warning);
	profile_set_info(profile, &(struct profile_info){.counts_only = builder.total_ns == 0});
	profile_count_quality(profile);
	return g_steal_pointer(&profile);
}
