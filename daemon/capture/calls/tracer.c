#include "daemon/capture/calls/tracer.h"

#include "bpf/calls_shared.h"
#include "calls.skel.h"
#include "daemon/capture/calls/calibration.h"
#include "daemon/capture/calls/cells.h"
#include "daemon/capture/calls/watch.h"
#include "daemon/capture/capture.h"
#include "daemon/capture/clock.h"

#include <bpf/bpf.h>
#include <errno.h>

#define CHECK_INTERVAL_US (20 * G_TIME_SPAN_MILLISECOND)
/* A sweep takes the target's memory lock, and holds up the next check. */
#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)
#define MAIN_THREAD_LEFT "its main thread exited, and the kernel ties the probes to that thread"

struct tracer {
	struct calls_bpf *bpf;
	struct tracer_extension extension;
	struct call_table *functions; /* an empty row for each */
	uint64_t start_ns;
	uint64_t cost_at_start_ns;

	/* The guard thread's, once it runs. */
	struct probe_links *links;
	struct watch *watch;
	GThread *guard;

	GMutex lock;
	GCond changed;
	bool should_stop;
	int has_ended; /* atomic; what follows is set before it */
	enum call_ending ending;
	uint64_t end_ns;
	uint64_t cost_at_end_ns;
};

static int program_attach(const struct bpf_program *program, struct bpf_link **link)
{
	*link = bpf_program__attach(program);
	return *link ? 0 : -errno;
}

static struct calls_bpf *programs_try(const struct tracer_options *options, bool batched)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct calls_bpf *bpf = calls_bpf__open();

	if (!bpf)
		return NULL;
	bpf->rodata->per_thread = options->per_thread;
	bpf_map__set_max_entries(bpf->maps.sites,
				 CALIBRATION_SITES +
					 sites_count(options->functions, options->n_functions));
	if (options->extension)
		options->extension->prepare(options->extension->data, bpf);
	probe_links_prepare(bpf->obj, batched);

	int result = calls_bpf__load(bpf);

	if (!result)
		result = bpf_prog_test_run_opts(bpf_program__fd(bpf->progs.identify_daemon), &run);
	if (!result)
		result =
			program_attach(bpf->progs.watch_main_thread, &bpf->links.watch_main_thread);
	if (!result && (batched || options->extension))
		result = program_attach(bpf->progs.count_fork, &bpf->links.count_fork);
	if (!result)
		return bpf;
	calls_bpf__destroy(bpf);
	errno = -result;
	return NULL;
}

static struct calls_bpf *programs_open(const struct tracer_options *options, bool batched,
				       GError **error)
{
	struct calls_bpf *bpf = programs_try(options, batched);

	if (!bpf)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "loading the BPF programs for calls: %s; the kernel needs "
			    "CONFIG_UPROBE_EVENTS=y (G_MESSAGES_DEBUG=libbpf shows the details)",
			    g_strerror(errno));
	return bpf;
}

static uint64_t counter_read(const __u64 *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

/* False once the trace is to stop. */
static bool guard_pause(struct tracer *tracer)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tracer->lock);

	if (!tracer->should_stop)
		g_cond_wait_until(&tracer->changed, &tracer->lock,
				  g_get_monotonic_time() + CHECK_INTERVAL_US);
	return !tracer->should_stop;
}

static enum call_ending guard_watch(struct tracer *tracer)
{
	const struct call_counters *counters = &tracer->bpf->bss->counters;
	uint64_t swept_forks = 0, swept_ns = 0;

	for (bool goes_on = true;; goes_on = guard_pause(tracer)) {
		enum call_ending ending =
			watch_check(tracer->watch, counter_read(&counters->cost_ns));
		uint64_t forks = counter_read(&counters->forks);

		if (__atomic_load_n(&tracer->bpf->bss->main_thread_has_left, __ATOMIC_SEQ_CST))
			return CALLS_END_OTHER;
		if (ending != CALLS_END_NONE || !goes_on)
			return ending;
		if (forks != swept_forks && clock_now_ns() - swept_ns >= SWEEP_INTERVAL_NS) {
			probe_links_sweep(tracer->links, tracer->bpf->progs.ignore_hit);
			swept_forks = forks;
			swept_ns = clock_now_ns();
		}
	}
}

static void *guard_run(void *data)
{
	struct tracer *tracer = data;

	tracer->ending = guard_watch(tracer);
	__atomic_store_n(&tracer->bpf->bss->is_counting, false, __ATOMIC_SEQ_CST);
	tracer->end_ns = clock_now_ns();
	tracer->cost_at_end_ns = counter_read(&tracer->bpf->bss->counters.cost_ns);
	sites_rank(tracer->bpf, tracer->links);
	/* The kernel's wait for one probe outlasts all programs that were still counting. */
	probe_links_remove_one(tracer->links);

	g_mutex_lock(&tracer->lock);
	g_atomic_int_set(&tracer->has_ended, true);
	g_cond_broadcast(&tracer->changed);
	g_mutex_unlock(&tracer->lock);
	g_clear_pointer(&tracer->links, probe_links_free);
	return NULL;
}

static struct call_table *functions_copy(const struct tracer_options *options)
{
	struct call_table *table = call_table_new(CALLS_BUCKETED);

	table->pid = options->pid;
	table->per_thread = options->per_thread;
	for (size_t i = 0; i < options->n_functions; i++)
		call_table_add(table, &(struct call_row){.name = options->functions[i].probes->name,
							 .module = options->functions[i].module,
							 .kind = "native",
							 .id = i,
							 .pid = options->pid});
	return table;
}

static bool tracer_calibrate(struct tracer *tracer, const struct tracer_options *options,
			     bool batched, GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(options->calibration_lock);

	return calibration_run(tracer->bpf, options->proc_root, batched, error);
}

static bool tracer_attach(struct tracer *tracer, const struct tracer_options *options,
			  GError **error)
{
	const struct site_request request = {options->functions, options->n_functions, 0,
					     CALIBRATION_SITES};
	const struct tracer_extension *extension = options->extension;
	bool batched = probe_links_are_batched();

	tracer->bpf = programs_open(options, batched, error);
	if (!tracer->bpf || !tracer_calibrate(tracer, options, batched, error))
		return false;
	tracer->bpf->bss->target_pid = options->pid;
	/* From here on its exit is noticed. */
	if (!watch_check_main_thread(tracer->watch, error))
		return false;
	tracer->links = probe_links_new(options->proc_root, options->pid, batched);
	return sites_attach(&request, tracer->bpf, tracer->links, error) &&
	       (!extension ||
		extension->attach(extension->data, tracer->bpf, tracer->links, error));
}

struct tracer *tracer_new(const struct tracer_options *options, GError **error)
{
	g_autoptr(tracer_t) tracer = g_new0(struct tracer, 1);

	g_mutex_init(&tracer->lock);
	g_cond_init(&tracer->changed);
	if (options->extension)
		tracer->extension = *options->extension;
	tracer->functions = functions_copy(options);
	tracer->watch =
		watch_new(options->proc_root, options->pid, options->max_cost_percent, error);
	if (!tracer->watch || !tracer_attach(tracer, options, error))
		return NULL;
	tracer->start_ns = clock_now_ns();
	tracer->functions->since_unix_ns = (int64_t)tracer->start_ns + clock_unix_offset_ns();
	tracer->cost_at_start_ns = counter_read(&tracer->bpf->bss->counters.cost_ns);
	__atomic_store_n(&tracer->bpf->bss->is_counting, true, __ATOMIC_SEQ_CST);
	tracer->guard = g_thread_try_new("calls-guard", guard_run, tracer, error);
	return tracer->guard ? g_steal_pointer(&tracer) : NULL;
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer->guard) {
		tracer_stop(tracer);
		g_thread_join(tracer->guard);
	}
	probe_links_free(tracer->links);
	watch_free(tracer->watch);
	calls_bpf__destroy(tracer->bpf);
	call_table_free(tracer->functions);
	g_cond_clear(&tracer->changed);
	g_mutex_clear(&tracer->lock);
	g_free(tracer);
}

bool tracer_is_running(const struct tracer *tracer)
{
	return !g_atomic_int_get(&tracer->has_ended);
}

void tracer_stop(struct tracer *tracer)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tracer->lock);

	tracer->should_stop = true;
	g_cond_broadcast(&tracer->changed);
	while (tracer_is_running(tracer))
		g_cond_wait(&tracer->changed, &tracer->lock);
}

struct reading {
	struct tracer *tracer;
	bool *was_called;
};

static void row_describe(struct call_row *row, void *data)
{
	struct reading *reading = data;
	struct tracer *tracer = reading->tracer;

	row->pid = tracer->functions->pid;
	if (row->id >= tracer->functions->rows->len) {
		tracer->extension.describe(tracer->extension.data, row);
		return;
	}

	const struct call_row *function = call_table_row(tracer->functions, row->id);

	row->name = function->name;
	row->module = function->module;
	row->kind = function->kind;
	reading->was_called[row->id] = true;
}

/* Stacks come and go while the trace runs, and that restarts the listing, so it is bounded. */
static uint64_t open_calls_count(const struct calls_bpf *bpf)
{
	int fd = bpf_map__fd(bpf->maps.stacks);
	uint64_t owner = 0, open = 0;
	struct call_stack stack;

	for (size_t i = 0;
	     i < CALLS_MAX_STACKS && !bpf_map_get_next_key(fd, i ? &owner : NULL, &owner); i++)
		if (!bpf_map_lookup_elem(fd, &owner, &stack))
			open += stack.depth;
	return open;
}

static void counters_read(const struct tracer *tracer, bool has_ended, struct call_table *table)
{
	const struct call_counters *counters = &tracer->bpf->bss->counters;
	uint64_t cost_ns = has_ended ? tracer->cost_at_end_ns : counter_read(&counters->cost_ns);
	uint64_t entered = counter_read(&counters->entered);

	table->unclosed = open_calls_count(tracer->bpf);
	table->abandoned = counter_read(&counters->abandoned);
	table->unmatched = counter_read(&counters->unmatched);
	table->too_deep = counter_read(&counters->too_deep);
	table->lost = counter_read(&counters->lost);
	table->cost_per_call_ns = entered ? (cost_ns - tracer->cost_at_start_ns) / entered : 0;
}

struct call_table *tracer_read(struct tracer *tracer)
{
	const struct call_table *functions = tracer->functions;
	struct call_table *table = call_table_new(CALLS_BUCKETED);
	g_autofree bool *was_called = g_new0(bool, functions->rows->len);
	struct reading reading = {tracer, was_called};
	bool has_ended = !tracer_is_running(tracer);

	table->pid = functions->pid;
	table->per_thread = functions->per_thread;
	table->since_unix_ns = functions->since_unix_ns;
	table->duration_ns = (has_ended ? tracer->end_ns : clock_now_ns()) - tracer->start_ns;
	if (has_ended) {
		table->ending = tracer->ending;
		table->ending_detail = call_table_intern(
			table, tracer->ending == CALLS_END_OTHER ? MAIN_THREAD_LEFT
								 : watch_detail(tracer->watch));
	}
	cells_read(bpf_map__fd(tracer->bpf->maps.cells), table, row_describe, &reading);
	for (size_t i = 0; i < functions->rows->len; i++)
		if (!was_called[i])
			call_table_add(table, call_table_row(functions, i));
	counters_read(tracer, has_ended, table);
	return table;
}
