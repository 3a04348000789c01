#include "daemon/capture/calls/probing.h"

#include "daemon/capture/calls/python.h"
#include "daemon/capture/calls/tracer.h"

struct probing {
	/* These go when the probes do, and leave the final table. */
	struct targets *targets;
	GArray *functions; /* of struct tracer_function */
	struct python_calls *python;
	struct tracer_extension extension;
	struct tracer *tracer;

	struct call_table *final;
};

static GArray *functions_list(const struct targets *targets)
{
	GArray *functions = g_array_new(false, false, sizeof(struct tracer_function));

	for (guint i = 0; i < targets->modules->len; i++) {
		const struct target_module *module =
			&g_array_index(targets->modules, struct target_module, i);

		for (size_t j = 0; j < module->functions->n_functions; j++) {
			struct tracer_function function = {module->file->file.fd,
							   module->file->name,
							   &module->functions->functions[j]};

			if (!function.probes->refusal)
				g_array_append_val(functions, function);
		}
	}
	return functions;
}

static void probing_clear(struct probing *probing)
{
	g_clear_pointer(&probing->tracer, tracer_free);
	g_clear_pointer(&probing->python, python_calls_free);
	g_clear_pointer(&probing->functions, g_array_unref);
	g_clear_pointer(&probing->targets, targets_free);
}

void probing_free(struct probing *probing)
{
	if (!probing)
		return;
	probing_clear(probing);
	g_clear_pointer(&probing->final, call_table_free);
	g_free(probing);
}

static bool probing_attach(struct probing *probing, const struct traces_options *options,
			   bool per_thread, GMutex *calibration_lock, GError **error)
{
	struct tracer_options wanted = {
		.pid = (pid_t)probing->targets->files->pid,
		.proc_root = options->proc_root,
		.calibration_lock = calibration_lock,
		.functions = (const struct tracer_function *)probing->functions->data,
		.n_functions = probing->functions->len,
		.per_thread = per_thread,
		.max_cost_percent =
			probing->targets->is_clients_command ? 0 : options->max_cost_percent,
	};

	if (probing->targets->interpreter) {
		probing->python = python_calls_new(probing->targets, options, error);
		if (!probing->python)
			return false;
		probing->extension = python_calls_extension(probing->python);
		wanted.extension = &probing->extension;
	}
	probing->tracer = tracer_new(&wanted, error);
	/* If it is alive now, its PID was not another's when the probes went in. */
	return probing->tracer && target_files_check_alive(probing->targets->files, error);
}

struct probing *probing_start(struct targets *targets, const struct traces_options *options,
			      bool per_thread, GMutex *calibration_lock, GError **error)
{
	struct probing *probing = g_new0(struct probing, 1);

	probing->targets = targets;
	probing->functions = functions_list(targets);
	if (probing_attach(probing, options, per_thread, calibration_lock, error))
		return probing;
	probing_free(probing);
	return NULL;
}

bool probing_poll(struct probing *probing)
{
	bool is_running = tracer_is_running(probing->tracer);

	if (is_running && probing->python)
		python_calls_charge(probing->python);
	return is_running;
}

static struct call_table *probing_read_tracer(struct probing *probing)
{
	struct call_table *table = tracer_read(probing->tracer);

	if (probing->python)
		python_calls_annotate(probing->python, table);
	targets_annotate(probing->targets, table);
	return table;
}

void probing_stop(struct probing *probing, const char *reason)
{
	tracer_stop(probing->tracer);
	probing->final = probing_read_tracer(probing);
	if (reason && probing->final->ending == CALLS_END_NONE) {
		probing->final->ending = CALLS_END_OTHER;
		probing->final->ending_detail = call_table_intern(probing->final, reason);
	}
	probing_clear(probing);
}

json_t *probing_read(struct probing *probing)
{
	g_autoptr(call_table) so_far = probing->final ? NULL : probing_read_tracer(probing);

	return call_table_to_json(so_far ? so_far : probing->final);
}
