#include "client/formats/calls_import.h"

#include "client/formats/importing.h"
#include "client/formats/trace_events.h"
#include "client/formats/unpack.h"
#include "client/formats/xray.h"
#include "daemon/profile/duration.h"

/* A trace's names, numbered from 1 as they are met. */
struct numbering {
	GHashTable *ids;
	GPtrArray *names;
};

static struct call_account *open_account(const struct calls_import_options *options,
					 void (*describe)(struct call_row *row, void *data),
					 void *data)
{
	return call_account_new(&(struct call_account_options){
		.keep_going = options->keep_going,
		.deduce_sibling_calls = options->deduce_sibling_calls,
		.recursive_calls_only = options->recursive_calls_only,
		.per_thread = options->per_thread,
		.describe = describe,
		.data = data,
	});
}

static void add_log_notes(const struct xray_log *log, struct call_table *table)
{
	if (log->cut)
		call_table_note(table, "The log is cut short, and what followed is missing.");
	if (log->ticks_per_second == 0)
		call_table_note(table,
				"The log's cycle frequency is 0, so each second shown is one "
				"tick of unknown length.");
	if (log->clock_varies)
		call_table_note(table,
				"The log says that its clock does not tick at a steady rate, "
				"so the times may be wrong.");
	xray_map_add_notes(log->map, table);
}

static struct call_table *import_xray(GBytes *content, struct xray_map *map,
				      const struct calls_import_options *options, GError **error)
{
	g_autoptr(call_account) account = open_account(options, xray_map_describe, map);
	struct xray_log log = {.account = account, .map = map, .keep_going = options->keep_going};

	if (!(xray_binary_recognise(content) ? xray_binary_read : xray_yaml_read)(content, &log,
										  error))
		return NULL;

	struct call_table *table = call_account_finish(account, log.ticks_per_second ?: 1, error);

	if (!table)
		return NULL;
	add_log_notes(&log, table);
	if (table->rows->len == 0 && !table->unmatched && !options->recursive_calls_only)
		call_table_note(
			table,
			"The log holds no calls. XRay leaves out small functions and short "
			"calls: see -fxray-instruction-threshold and func_duration_threshold_us.");
	return table;
}

static uint32_t number_name(struct numbering *numbering, const char *name)
{
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(numbering->ids, name));

	if (id == 0) {
		g_ptr_array_add(numbering->names, (void *)name);
		id = numbering->names->len;
		g_hash_table_insert(numbering->ids, (void *)name, GUINT_TO_POINTER(id));
	}
	return id;
}

static void describe_event(struct call_row *row, void *data)
{
	const struct numbering *numbering = data;

	row->name = numbering->names->pdata[row->id - 1];
}

static bool add_steps(struct call_account *account, struct numbering *numbering,
		      const struct trace_thread *thread, uint64_t key, GError **error)
{
	struct call_thread identity = {key, thread->process->pid, thread->tid, thread->name};

	for (guint i = 0; i < thread->steps->len; i++) {
		const struct trace_step *step = &g_array_index(thread->steps, struct trace_step, i);
		struct call_event event = {
			.kind = step->unclosed ? CALL_UNCLOSED : CALL_EXIT,
			.function = number_name(numbering, step->name),
			.ticks = (uint64_t)step->ns - (uint64_t)INT64_MIN, /* it may be negative */
		};

		if (step->is_entry)
			event.kind = CALL_ENTRY;
		if (!call_account_add(account, &identity, &event, error))
			return false;
	}
	return true;
}

static void add_trace_notes(const struct trace *trace, const struct calls_import_options *options,
			    struct call_table *table)
{
	if (trace->cut)
		call_table_note(table, "The trace is cut short, and what followed is missing.");
	if (trace->n_overlapping)
		call_table_note(table,
				"Calls that outlast their caller, and are cut at its exit: %zu.",
				trace->n_overlapping);
	if (trace->n_async)
		call_table_note(table,
				"Asynchronous events, which are on no stack and are left out: %zu.",
				trace->n_async);
	if (options->instr_map || options->deduce_sibling_calls)
		call_table_note(
			table,
			"--instr-map and --deduce-sibling-calls have no effect on a Chrome trace.");
}

static struct call_table *import_trace(GBytes *content, const struct calls_import_options *options,
				       GError **error)
{
	g_autoptr(trace_t) trace = trace_read(content, error);
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	struct numbering numbering = {ids, names};
	g_autoptr(call_account) account = open_account(options, describe_event, &numbering);

	if (!trace)
		return NULL;
	for (guint i = 0; i < trace->threads->len; i++) {
		if (!add_steps(account, &numbering, trace->threads->pdata[i], i, error))
			return NULL;
	}
	if (names->len == 0) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "it has no B or X events, so no calls; for samples, use profctl report "
			    "--input");
		return NULL;
	}

	struct call_table *table = call_account_finish(account, NS_PER_S, error);

	if (table) {
		table->unmatched += trace->n_unopened;
		add_trace_notes(trace, options, table);
	}
	return table;
}

static struct call_table *import_plain(GBytes *content, struct xray_map *map,
				       const struct calls_import_options *options, GError **error)
{
	if (xray_binary_recognise(content) || xray_yaml_recognise(content))
		return import_xray(content, map, options, error);
	if (trace_recognise(content))
		return import_trace(content, options, error);
	g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
		    "it is %s; calls reads XRay logs (basic, flight recorder or YAML) and Chrome "
		    "traces, and profctl report --input reads profiles",
		    g_bytes_get_size(content) ? "damaged, or no log of calls" : "empty");
	return NULL;
}

struct call_table *calls_import(GBytes *content, const char *file_name,
				const struct calls_import_options *options, GError **error)
{
	g_autoptr(xray_map) map = xray_map_open(options->instr_map, error);

	if (!map)
		return NULL;

	g_autoptr(GBytes) plain = import_unpack(content, error);
	struct call_table *table = plain ? import_plain(plain, map, options, error) : NULL;

	if (!table)
		g_prefix_error(error, "%s: ", file_name);
	return table;
}
