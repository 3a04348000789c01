#include "daemon/capture/calls/traces.h"

#include "daemon/capture/calls/probing.h"
#include "daemon/capture/capture.h"

#define START_TIMEOUT_S 50 /* less than a call on the socket may take */
#define POLL_INTERVAL_MS 50

enum trace_state {
	TRACE_STARTING,
	TRACE_FAILED,
	TRACE_RUNNING,
	TRACE_ENDED, /* the probes are out */
};

struct traces {
	struct traces_options options;

	/* It also guards each trace's state and wishes, and is never held across slow work. */
	GMutex lock;
	GCond changed;
	unsigned int n_active; /* starting or running */
	unsigned int n_threads;

	GMutex calibration_lock;
};

struct trace {
	struct traces *traces;
	struct traces_options options; /* as of its start */
	struct trace_request request;
	_Atomic enum trace_state state;
	bool stop_wanted;
	bool is_released;

	/* Fixed once it has left TRACE_STARTING. */
	GError *error;
	unsigned int n_functions;
	bool covers_python;

	GMutex probing_lock;
	struct probing *probing;
};

struct traces *traces_new(const struct traces_options *options)
{
	struct traces *traces = g_new0(struct traces, 1);

	traces->options = *options;
	g_mutex_init(&traces->lock);
	g_mutex_init(&traces->calibration_lock);
	g_cond_init(&traces->changed);
	return traces;
}

void traces_reconfigure(struct traces *traces, const struct traces_options *options)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);

	traces->options = *options;
}

void traces_free(struct traces *traces)
{
	if (!traces)
		return;
	g_mutex_lock(&traces->lock);
	while (traces->n_threads)
		g_cond_wait(&traces->changed, &traces->lock);
	g_mutex_unlock(&traces->lock);
	g_mutex_clear(&traces->lock);
	g_mutex_clear(&traces->calibration_lock);
	g_cond_clear(&traces->changed);
	g_free(traces);
}

static void trace_enter(struct trace *trace, enum trace_state state)
{
	struct traces *traces = trace->traces;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);

	trace->state = state;
	traces->n_active -= state != TRACE_RUNNING;
	g_cond_broadcast(&traces->changed);
}

/* Waits up to @timeout_ms for @wish, a field of the trace, and returns it. */
static bool trace_await(struct trace *trace, const bool *wish, int64_t timeout_ms)
{
	struct traces *traces = trace->traces;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);
	int64_t deadline_us = g_get_monotonic_time() + timeout_ms * 1000;

	while (!*wish && g_cond_wait_until(&traces->changed, &traces->lock, deadline_us))
		continue;
	return *wish;
}

static bool trace_is_excluded(const struct trace *trace, GError **error)
{
	return trace->options.capture &&
	       capture_find_exclusion(trace->options.capture,
				      &(struct selection){.pid = trace->request.pid},
				      &(struct viewer){.privileged = true}, error);
}

/* Why the settings no longer allow it, or NULL. */
static const char *trace_find_objection(struct trace *trace)
{
	g_mutex_lock(&trace->traces->lock);

	bool enabled = trace->traces->options.enabled;

	g_mutex_unlock(&trace->traces->lock);
	if (!enabled)
		return "tracing was turned off in profd.conf";
	return trace_is_excluded(trace, NULL) ? "a rule in profd.conf now excludes the process"
					      : NULL;
}

static void trace_watch(struct trace *trace)
{
	for (bool goes_on = true; goes_on;) {
		bool stop_wanted = trace_await(trace, &trace->stop_wanted, POLL_INTERVAL_MS);
		const char *objection = trace_find_objection(trace);
		g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->probing_lock);

		goes_on = probing_poll(trace->probing) && !stop_wanted && !objection;
		if (!goes_on)
			probing_stop(trace->probing, objection);
	}
}

static void trace_run(struct trace *trace)
{
	const struct traces_options *options = &trace->options;
	struct targets *targets = trace_is_excluded(trace, &trace->error)
					  ? NULL
					  : targets_find(options, &trace->request, &trace->error);

	/* If whoever asked has given up meanwhile, the process is left alone. */
	if (targets && !trace_await(trace, &trace->is_released, 0)) {
		trace->n_functions = targets->n_functions;
		trace->covers_python = targets->interpreter != NULL;
		trace->probing =
			probing_start(g_steal_pointer(&targets), options, trace->request.per_thread,
				      &trace->traces->calibration_lock, &trace->error);
	}
	targets_free(targets);
	trace_enter(trace, trace->probing ? TRACE_RUNNING : TRACE_FAILED);
	if (!trace->probing)
		return;
	trace_watch(trace);
	trace_enter(trace, TRACE_ENDED);
}

static void trace_free(struct trace *trace)
{
	probing_free(trace->probing);
	g_mutex_clear(&trace->probing_lock);
	g_clear_error(&trace->error);
	g_strfreev(trace->request.globs);
	g_free(trace);
}

static void *trace_live(void *data)
{
	struct trace *trace = data;
	struct traces *traces = trace->traces;

	trace_run(trace);
	while (!trace_await(trace, &trace->is_released, G_MAXINT))
		continue;
	trace_free(trace);

	g_mutex_lock(&traces->lock);
	traces->n_threads--;
	g_cond_broadcast(&traces->changed);
	g_mutex_unlock(&traces->lock);
	return NULL;
}

static bool traces_admit(const struct traces *traces, GError **error)
{
	if (!traces->options.enabled)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_DENIED,
			    "tracing is turned off on this host; set \"tracing = yes\" in "
			    "profd.conf and reload profd");
	else if (traces->n_active >= traces->options.max_traces)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_LIMIT,
			    "as many traces run as may, %u; wait for one to end, or raise "
			    "max_traces in profd.conf",
			    traces->n_active);
	else
		return true;
	return false;
}

/* With the lock held. */
static struct trace *trace_spawn(struct traces *traces, const struct trace_request *request,
				 GError **error)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->traces = traces;
	trace->options = traces->options;
	trace->request = *request;
	trace->request.globs = g_strdupv(request->globs);
	g_mutex_init(&trace->probing_lock);

	GThread *thread = g_thread_try_new("trace", trace_live, trace, NULL);

	if (!thread) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "cannot start a thread for the trace; raise the daemon's limits");
		trace_free(trace);
		return NULL;
	}
	g_thread_unref(thread);
	traces->n_active++;
	traces->n_threads++;
	return trace;
}

struct trace *trace_start(struct traces *traces, const struct trace_request *request,
			  GError **error)
{
	int64_t deadline_us = g_get_monotonic_time() + (int64_t)START_TIMEOUT_S * G_USEC_PER_SEC;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);
	struct trace *trace =
		traces_admit(traces, error) ? trace_spawn(traces, request, error) : NULL;

	if (!trace)
		return NULL;
	while (trace->state == TRACE_STARTING &&
	       g_cond_wait_until(&traces->changed, &traces->lock, deadline_us))
		continue;
	if (trace->state == TRACE_FAILED)
		g_propagate_error(error, g_steal_pointer(&trace->error));
	else if (trace->state == TRACE_STARTING)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "process %u was not probed within %d s; name a module, as in "
			    "'MODULE::GLOB', or check that its file systems answer",
			    request->pid, START_TIMEOUT_S);
	else
		return trace;
	g_clear_pointer(&locker, g_mutex_locker_free);
	trace_release(trace);
	return NULL;
}

unsigned int trace_count_functions(const struct trace *trace)
{
	return trace->n_functions;
}

bool trace_covers_python(const struct trace *trace)
{
	return trace->covers_python;
}

bool trace_is_running(const struct trace *trace)
{
	return trace->state == TRACE_RUNNING;
}

void trace_release(struct trace *trace)
{
	if (!trace)
		return;

	struct traces *traces = trace->traces;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);

	trace->stop_wanted = trace->is_released = true;
	g_cond_broadcast(&traces->changed);
}

void trace_stop(struct trace *trace)
{
	struct traces *traces = trace->traces;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);

	trace->stop_wanted = true;
	g_cond_broadcast(&traces->changed);
	while (trace->state == TRACE_RUNNING)
		g_cond_wait(&traces->changed, &traces->lock);
}

json_t *trace_read_table(struct trace *trace)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->probing_lock);

	return probing_read(trace->probing);
}
