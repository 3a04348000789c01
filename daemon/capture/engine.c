#include "daemon/capture/engine.h"

#include "daemon/priority.h"

#include <sys/epoll.h>

/* Each round begins with cold caches, so they are few unless files or clients call for haste. */
#define ROUND_DOZING_MS 1000
#define ROUND_MS 200
#define ROUND_WITH_WAITERS_MS 10
#define DOZE_AFTER_NS NS_PER_S
#define MAINTENANCE_NS (500 * NS_PER_MS)
#define CENSUS_INTERVAL_NS (10 * NS_PER_S)
#define STOP_GRACE_NS NS_PER_S

static void on_record(void *data, const struct record_header *header, size_t size)
{
	struct capture *capture = data;
	struct record record;

	if (header->type == RECORD_CGROUP) {
		tracker_note_cgroup(capture->tracker, (const struct cgroup_record *)header);
		return;
	}
	record_parse(&record, (const struct thread_status *)header, size);
	governor_note_record(capture->governor, &record);

	struct thread *thread = tracker_note(capture->tracker, &record);

	if (thread)
		stalls_note(capture->stalls, thread, &record);
	if (thread && (header->type == RECORD_SAMPLE || header->type == RECORD_OBSERVATION))
		stacks_add(capture->stacks, thread, &record);
}

static void on_mapped(void *data, const struct mapping_notice *mapping)
{
	struct capture *capture = data;

	capture->stirred_ns = MAX(capture->stirred_ns, mapping->time_ns);
	spaces_map(capture->spaces, mapping);
	interpreters_note_mapping(capture->interpreters, mapping);
}

static void on_forked(void *data, uint32_t parent_pid, uint32_t child_pid)
{
	spaces_fork(((struct capture *)data)->spaces, parent_pid, child_pid);
}

static void on_image_replaced(void *data, uint32_t pid)
{
	spaces_exec(((struct capture *)data)->spaces, pid);
}

static void on_notices_lost(void *data, uint64_t count)
{
	struct capture *capture = data;

	capture->losses.count[LOSS_MAPPINGS] += count;
	spaces_forget_all(capture->spaces);
}

static bool site_is_within(const struct site *site, void *data)
{
	const uint64_t *range = data;

	return site->addr >= range[0] && site->addr < range[1];
}

static void on_kernel_code_changed(void *data, uint64_t start_addr, uint64_t end_addr)
{
	struct capture *capture = data;
	uint64_t range[] = {start_addr, end_addr};

	module_retire_sites(modules_kernel(capture->modules), site_is_within, range);
}

static const struct feed_handlers handlers = {
	on_record, on_mapped, on_forked, on_image_replaced, on_notices_lost, on_kernel_code_changed,
};

static bool describe_if_sampled(void *data, uint32_t pid, struct target *target)
{
	struct capture *capture = data;
	const struct process *process = tracker_find(capture->tracker, pid);
	struct leased_rate rate;

	if (!process ||
	    (!capture->bpf->bss->settings.base_period_ns &&
	     bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.leased_rates), &pid, &rate)))
		return false;
	tracker_describe_target(capture->tracker, process, pid, target);
	return true;
}

static void census_maintain(struct capture *capture, uint64_t now_ns)
{
	uint64_t events_lost = capture->losses.count[LOSS_EVENTS];

	if (capture->census.ticket && capture->sweeps.tickets_served >= capture->census.ticket) {
		tracker_end_unreported(capture->tracker, capture->census.since_ns);
		capture->census.ticket = 0;
	} else if (!capture->census.ticket && events_lost != capture->census.events_lost &&
		   now_ns >= capture->census.since_ns + CENSUS_INTERVAL_NS) {
		capture->census.events_lost = events_lost;
		capture->census.since_ns = now_ns;
		capture->census.ticket = sweeper_request(capture->sweeper, &(uint32_t){0}, 1);
	}
}

static size_t engine_other_bytes(const struct capture *capture)
{
	return modules_site_bytes(capture->modules) + tracker_identity_bytes(capture->tracker) +
	       texts_bytes(capture->code.texts);
}

static bool engine_may_doze(const struct capture *capture, uint64_t now_ns)
{
	return now_ns > capture->stirred_ns + DOZE_AFTER_NS;
}

static void engine_maintain(struct capture *capture, uint64_t now_ns)
{
	GArray *watchlist;

	if (stalls_take_watchlist(capture->stalls, &watchlist))
		sweeper_set_watchlist(capture->sweeper, watchlist);
	timers_maintain(capture->timers, capture->status.cpu_samples,
			engine_may_doze(capture, now_ns), now_ns);
	sweeper_watch(capture->sweeper, now_ns);
	leases_maintain(capture->leases, now_ns);
	pins_maintain(capture->pins, now_ns);
	governor_maintain(capture->governor, now_ns);
	if (now_ns < capture->maintained_ns + MAINTENANCE_NS)
		return;
	capture->maintained_ns = now_ns;
	programs_read_losses(capture->bpf, &capture->losses);
	census_maintain(capture, now_ns);
	tracker_maintain(capture->tracker, now_ns);
	sweep_log_note(&capture->sweep_log, now_ns, capture->sweeps.sweeps);
	stalls_maintain(capture->stalls, now_ns);
	namer_maintain(capture->namer, now_ns);
	modules_maintain(capture->modules, now_ns);
	capture->losses.count[LOSS_HISTORY] +=
		timeline_maintain(capture->timeline, now_ns, engine_other_bytes(capture));
}

static void engine_publish_status(struct capture *capture, uint64_t now_ns)
{
	struct capture_status *status = &capture->status;
	struct symbolizer_stats workers[] = {modules_get_stats(capture->modules),
					     namer_get_stats(capture->namer)};

	capture->losses.count[LOSS_HUNG_COPIES] = capture->sweeps.hung_copies;
	capture->losses.count[LOSS_PUT_OFF] = capture->sweeps.put_off;
	capture->losses.count[LOSS_WORKERS] =
		workers[0].worker_restarts + workers[1].worker_restarts;
	g_mutex_lock(&capture->status_lock);
	capture->published_ns = now_ns;
	capture->rounds++;
	status->history_ns = sub_or_zero(now_ns, timeline_since_ns(capture->timeline));
	status->frequency_hz = (NS_PER_S + 1000) / capture->bpf->bss->settings.timer_period_ns;
	status->sweep_hz = capture->sweeps.sweep_hz;
	status->sweeps = capture->sweeps.sweeps;
	status->leases = leases_count(capture->leases);
	status->timeline_bytes = timeline_bytes(capture->timeline) + engine_other_bytes(capture);
	status->worker_pids[0] = workers[0].worker_pid;
	status->worker_pids[1] = workers[1].worker_pid;
	tracker_describe(capture->tracker, status);
	modules_describe(capture->modules, status);
	stacks_describe(capture->stacks, status);
	pins_describe(capture->pins, &capture->sweeps, &status->pins);
	governor_describe(capture->governor, status);
	losses_describe(&capture->losses, status);
	g_cond_broadcast(&capture->published);
	g_mutex_unlock(&capture->status_lock);
}

static bool engine_answer(struct capture *capture)
{
	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	bool some_wait = mailbox_serve_waiters(capture->mailbox);

	governor_note_answering(capture->governor,
				clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
	return some_wait;
}

/* Returns the time until the next. */
static int engine_round(struct capture *capture)
{
	mailbox_collect(capture->mailbox);
	capture->sweeps = sweeper_get_stats(capture->sweeper);

	uint64_t now_ns = clock_now_ns();
	bool is_drowsy = engine_may_doze(capture, now_ns);

	/* Before the drain, so that new code which that misses wakes this thread. */
	capture->bpf->bss->settings.is_dozing = is_drowsy;
	feed_drain(capture->feed, now_ns, &handlers, capture);
	mailbox_deliver(capture->mailbox);
	spaces_open_new_files(capture->spaces, describe_if_sampled, capture);
	spaces_review_loaders(capture->spaces, now_ns, describe_if_sampled, capture);
	stacks_resume(capture->stacks, now_ns);
	jits_maintain(capture->jits, clock_now_ns());
	interpreters_resume(capture->interpreters, describe_if_sampled, capture);
	engine_maintain(capture, now_ns);
	engine_publish_status(capture, now_ns);
	if (engine_answer(capture))
		return ROUND_WITH_WAITERS_MS;
	if (stacks_are_waiting(capture->stacks) || jits_are_changing(capture->jits, now_ns) ||
	    capture->status.leases || capture->status.pins.count)
		capture->stirred_ns = now_ns;
	return is_drowsy && engine_may_doze(capture, now_ns) ? ROUND_DOZING_MS : ROUND_MS;
}

static void engine_sleep(struct capture *capture, int timeout_ms)
{
	struct epoll_event ready[64];

	epoll_wait(capture->epoll_fd, ready, G_N_ELEMENTS(ready), timeout_ms);
}

void *engine_run(void *data)
{
	struct capture *capture = data;

	priority_set_raised(true);
	while (!capture->stopping)
		engine_sleep(capture, engine_round(capture));

	uint64_t deadline_ns = clock_now_ns() + STOP_GRACE_NS;

	for (;;) {
		mailbox_collect(capture->mailbox);
		mailbox_deliver(capture->mailbox);
		if (!mailbox_unfinished_jobs(capture->mailbox) || clock_now_ns() >= deadline_ns)
			return NULL;
		engine_sleep(capture, ROUND_WITH_WAITERS_MS);
	}
}
