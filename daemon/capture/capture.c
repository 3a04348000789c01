/* Starts and stops capture. */
#include "daemon/capture/engine.h"
#include "daemon/capture/kernel/requirements.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define FIRST_SWEEP_NS (10 * NS_PER_S)
#define STATUS_STALE_NS (250 * NS_PER_MS)
#define STATUS_PATIENCE_NS (20 * NS_PER_MS)

G_DEFINE_QUARK(profd_capture_error, capture_error)

static bool capture_open_mailbox(struct capture *capture, GError **error)
{
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};

	capture->mailbox = mailbox_new(error);
	if (!capture->mailbox)
		return false;
	capture->code = (struct code_context){&capture->options, capture->options.proc_root,
					      capture->mailbox,	 &capture->losses,
					      &capture->labels,	 texts_new()};
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd >= 0 && epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD,
						mailbox_fd(capture->mailbox), &interest) == 0)
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "epoll: %s", g_strerror(errno));
	return false;
}

static bool capture_open_kernel(struct capture *capture, GError **error)
{
	const struct capture_options *options = &capture->options;

	capture->bpf = programs_load(options, error);
	if (capture->bpf)
		capture->timers = timers_new(capture->bpf, capture->epoll_fd,
					     NS_PER_S / options->frequency_hz, error);
	if (capture->timers)
		capture->feed = feed_new(capture->bpf, capture->timers, capture->epoll_fd, error);
	if (capture->feed)
		capture->sweeper =
			sweeper_new(capture->bpf, capture->mailbox, options->sweep_hz, error);
	return capture->sweeper != NULL;
}

static bool capture_open_parts(struct capture *capture, GError **error)
{
	capture->gate = gate_new(capture->bpf, capture->options.proc_root);
	gate_set_rules(capture->gate, capture->options.filter_rules);
	capture->namer = namer_new(&capture->code, capture->bpf, error);
	if (capture->namer)
		capture->modules = modules_new(&capture->code, capture->namer, error);
	if (!capture->modules)
		return false;
	capture->rules = wait_rules_new(capture->options.wait_rules);
	capture->spaces = spaces_new(&capture->code, capture->modules);
	capture->timeline = timeline_new(capture->options.timeline_bytes, capture->started_ns);
	capture->tracker =
		tracker_new(capture->bpf, capture->timeline, capture->spaces, &capture->code);
	capture->stalls = stalls_new(capture->timeline, capture->tracker, getpid());
	capture->jits = jits_new(&capture->code, capture->modules, capture->tracker);
	capture->interpreters = interpreters_new(
		&(struct interpreters_parts){capture->bpf, capture->sweeper, capture->tracker,
					     capture->spaces, capture->modules});
	capture->stacks = stacks_new(
		&(struct stacks_parts){capture->bpf, capture->tracker, capture->timeline,
				       capture->spaces, capture->modules, capture->namer,
				       &capture->losses, capture->jits, capture->interpreters});
	capture->leases = leases_new(&capture->options, capture->bpf, capture->timers,
				     capture->sweeper, capture->tracker);
	capture->pins = pins_new(capture->sweeper, capture->tracker);
	pins_configure(capture->pins, &capture->options);
	capture->governor = governor_new(capture);
	return true;
}

struct first_sweep {
	struct capture *capture;
	uint64_t ticket;
};

static bool first_sweep_step(void *data, bool time_is_up)
{
	struct first_sweep *sweep = data;
	struct capture *capture = sweep->capture;

	if (capture->sweeps.tickets_served < sweep->ticket && !time_is_up)
		return false;
	tracker_link_ancestors(capture->tracker);
	timeline_set_since(capture->timeline, clock_now_ns());
	return true;
}

static uint64_t boot_salt_read(const char *proc_root)
{
	g_autofree char *path = g_build_filename(proc_root, "sys/kernel/random/boot_id", NULL);
	g_autofree char *boot_id = NULL;

	return g_file_get_contents(path, &boot_id, NULL, NULL) ? (uint64_t)g_str_hash(boot_id) << 32
							       : 0;
}

struct capture *capture_new(const struct capture_options *options, GError **error)
{
	struct capture *capture = g_new0(struct capture, 1);

	capture->options = *options;
	capture->options.proc_root = options->proc_root ? options->proc_root : "/proc";
	capture->epoll_fd = -1;
	capture->started_ns = clock_now_ns();
	capture->boot_salt = boot_salt_read(capture->options.proc_root);
	g_mutex_init(&capture->labels);
	g_mutex_init(&capture->status_lock);
	g_cond_init(&capture->published);
	if (!requirements_check(capture->options.proc_root, error) ||
	    !capture_open_mailbox(capture, error) || !capture_open_kernel(capture, error) ||
	    !capture_open_parts(capture, error)) {
		capture_free(capture);
		return NULL;
	}

	struct first_sweep sweep = {capture, sweeper_request(capture->sweeper, &(uint32_t){0}, 1)};

	capture->thread = g_thread_new("profd-capture", engine_run, capture);
	mailbox_await(capture->mailbox, first_sweep_step, &sweep, clock_now_ns() + FIRST_SWEEP_NS);
	return capture;
}

void capture_interrupt(struct capture *capture)
{
	mailbox_hurry(capture->mailbox);
	modules_interrupt(capture->modules);
	namer_interrupt(capture->namer);
}

/* False if a thread is stuck in some target's memory or file system. */
static bool capture_stop(struct capture *capture)
{
	bool sweeper_stopped = !capture->sweeper || sweeper_stop(capture->sweeper);

	if (!capture->thread)
		return sweeper_stopped;
	capture->stopping = true;
	capture_interrupt(capture);
	g_thread_join(capture->thread);
	return sweeper_stopped && !mailbox_unfinished_jobs(capture->mailbox);
}

void capture_free(struct capture *capture)
{
	/* A stuck thread may yet wake and use any of this, so then it lasts until the process ends.
	 */
	if (!capture || !capture_stop(capture))
		return;
	wait_rules_unref(capture->rules);
	governor_free(capture->governor);
	pins_free(capture->pins);
	leases_free(capture->leases);
	stacks_free(capture->stacks);
	stalls_free(capture->stalls);
	jits_free(capture->jits);
	interpreters_free(capture->interpreters);
	tracker_clear(capture->tracker);
	timeline_free(capture->timeline);
	tracker_free(capture->tracker);
	spaces_free(capture->spaces);
	namer_free(capture->namer);
	modules_free(capture->modules);
	sweeper_free(capture->sweeper);
	feed_free(capture->feed);
	timers_free(capture->timers);
	gate_free(capture->gate);
	profd_bpf__destroy(capture->bpf);
	mailbox_free(capture->mailbox);
	texts_free(capture->code.texts);
	if (capture->epoll_fd >= 0)
		close(capture->epoll_fd);
	g_mutex_clear(&capture->labels);
	g_mutex_clear(&capture->status_lock);
	g_cond_clear(&capture->published);
	g_free(capture);
}

uint64_t capture_prod(struct capture *capture)
{
	uint64_t rounds = capture->rounds;

	mailbox_wake(capture->mailbox);
	return rounds;
}

void capture_get_status(struct capture *capture, struct capture_status *status)
{
	uint64_t now_ns = clock_now_ns();

	g_mutex_lock(&capture->status_lock);
	if (now_ns > capture->published_ns + STATUS_STALE_NS) {
		mailbox_wake(capture->mailbox);
		g_cond_wait_until(&capture->published, &capture->status_lock,
				  (int64_t)((now_ns + STATUS_PATIENCE_NS) / NS_PER_US));
	}
	*status = capture->status;
	g_mutex_unlock(&capture->status_lock);
	status->uptime_ns = clock_now_ns() - capture->started_ns;
	status->bpf_run_ns = programs_run_ns(capture->bpf);
	status->bpf_timed_ns = programs_timed_ns(capture->bpf, BPF_COST_SAMPLER) +
			       programs_timed_ns(capture->bpf, BPF_COST_LIFECYCLE);
	status->bpf_map_bytes = programs_map_bytes(capture->bpf, capture->options.proc_root) +
				timers_buffer_bytes(capture->timers);
}

bool capture_find_exclusion(struct capture *capture, const struct selection *selection,
			    const struct viewer *viewer, GError **error)
{
	return gate_find(capture->gate, selection, viewer, error);
}

void capture_get_exclusions(struct capture *capture, const struct viewer *viewer,
			    struct capture_exclusions *exclusions)
{
	gate_describe(capture->gate, viewer, exclusions);
}
