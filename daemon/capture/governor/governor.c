#include "daemon/capture/governor/governor.h"

#include "daemon/capture/engine.h"
#include "daemon/capture/governor/cpu_policy.h"
#include "daemon/capture/governor/memory_policy.h"
#include "daemon/capture/governor/usage.h"

#include <malloc.h>
#include <unistd.h>

#define MEMORY_CHECK_NS (2 * NS_PER_S)
#define AMPLE_SHARE 4
/* As parts of the window: by default a cache is idle after 30 s, and the last minute stays. */
#define IDLE_PER_WINDOW 10
#define KEPT_PER_WINDOW 5
#define MIB ((double)(1 << 20))

struct governor {
	struct capture *capture;
	struct governor_status status;

	struct cpu_policy cpu;
	struct meters meters;
	struct meters reviewed;
	uint64_t reviewed_ns;
	double cpus;
	uint64_t workers_ns;
	atomic_uint_fast64_t client_queries;

	struct memory_policy memory;
	uint64_t checked_ns;
	uint64_t map_bytes;
	GThreadPool *trimmer;
	struct job trim;
	bool is_trimming;

	/* For the history thread to write. */
	atomic_uint_fast64_t stored_ns;
	atomic_uint_fast64_t history_cpu_ns;
};

static double count_cpus(void)
{
	return (double)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

struct governor *governor_new(struct capture *capture)
{
	struct governor *governor = g_new0(struct governor, 1);

	governor->capture = capture;
	governor->cpus = count_cpus();
	governor->reviewed_ns = capture->started_ns;
	governor->stored_ns = UINT64_MAX;
	/* With more than one thread allowed, the pool keeps none while it is idle. */
	governor->trimmer = job_pool_new(2);
	return governor;
}

void governor_free(struct governor *governor)
{
	if (!governor)
		return;
	g_thread_pool_free(governor->trimmer, true, true);
	g_free(governor);
}

void governor_note_record(struct governor *governor, const struct record *record)
{
	struct meters *meters = &governor->meters;
	enum record_type type = record->status->header.type;

	meters->observations += type == RECORD_OBSERVATION;
	if (type != RECORD_SAMPLE)
		return;
	meters->samples++;
	meters->base_samples +=
		leases_count(governor->capture->leases)
			? (double)record->weight_ns * governor->status.base_hz / NS_PER_S
			: 1;
}

void governor_note_answering(struct governor *governor, uint64_t cpu_ns)
{
	governor->meters.answering_ns += cpu_ns;
}

void governor_note_client_query(struct governor *governor)
{
	governor->client_queries++;
}

void capture_note_history(struct capture *capture, uint64_t stored_ns, uint64_t cpu_ns)
{
	capture->governor->stored_ns = stored_ns;
	capture->governor->history_cpu_ns = cpu_ns;
}

static void governor_read_meters(struct governor *governor)
{
	struct capture *capture = governor->capture;
	struct meters *meters = &governor->meters;
	const pid_t *workers = capture->status.worker_pids;
	uint64_t workers_ns =
		usage_read_workers_cpu_ns(workers, G_N_ELEMENTS(capture->status.worker_pids));

	/* A worker is in neither count for a moment as it ends. */
	governor->workers_ns = MAX(governor->workers_ns, workers_ns);
	meters->sampler_ns = programs_timed_ns(capture->bpf, BPF_COST_SAMPLER);
	meters->lifecycle_ns = programs_timed_ns(capture->bpf, BPF_COST_LIFECYCLE);
	meters->capture_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - meters->answering_ns;
	meters->host_sweep_ns = capture->sweeps.host_cpu_ns;
	meters->leased_sweep_ns = capture->sweeps.leased_cpu_ns + capture->sweeps.pinned_cpu_ns;
	meters->requested_sweep_ns = capture->sweeps.requested_cpu_ns;
	meters->naming_ns = governor->workers_ns + mailbox_jobs_cpu_ns(capture->mailbox);
	meters->history_ns = governor->history_cpu_ns;
	meters->sweep_requests = capture->sweeps.tickets_served;
	meters->client_queries = governor->client_queries;
}

/* Also follows a change of the configured rate. */
static void governor_apply_rates(struct governor *governor)
{
	struct capture *capture = governor->capture;
	struct governor_status *status = &governor->status;

	status->configured_hz = capture->options.frequency_hz;
	status->base_hz = cpu_policy_halve_hz(status->configured_hz, governor->cpu.sample_halvings);
	status->sweep_slowdown = 1U << governor->cpu.sweep_halvings;
	leases_limit_base_hz(capture->leases, governor->cpu.sample_halvings ? status->base_hz : 0);
	sweeper_set_slowdown(capture->sweeper, status->sweep_slowdown);
}

static void governor_announce_cpu(struct governor *governor, uint64_t now_ns)
{
	struct governor_status *status = &governor->status;
	bool is_limiting = cpu_policy_is_limiting(&governor->cpu);

	if (is_limiting == (status->cpu_limited_since_ns != 0))
		return;
	status->cpu_limited_since_ns = is_limiting ? now_ns : 0;
	status->cpu_limited_percent = status->cpu_charged_percent;
	if (is_limiting)
		g_message("over the CPU budget, at %.3g%% of the machine for cpu_budget = %g%%: "
			  "lowering the rates where that helps; see profctl status",
			  status->cpu_charged_percent, status->budgets.cpu_percent);
	else
		g_message("sampling at the full rates again");
}

static void governor_review_cpu(struct governor *governor, uint64_t now_ns)
{
	struct governor_status *status = &governor->status;
	double cpus = count_cpus();

	governor->cpus = cpus;
	governor_read_meters(governor);

	struct cpu_review review = {
		.costs = costs_between(&governor->reviewed, &governor->meters),
		.elapsed_ns = now_ns - governor->reviewed_ns,
		.budget_cores = cpus * status->budgets.cpu_percent / 100,
		.window_ns = status->budgets.window_ns,
		.configured_hz = status->configured_hz,
		.sweep_hz = governor->capture->sweeps.sweep_hz,
	};
	double spent_ns = costs_total_ns(&review.costs);

	cpu_policy_review(&governor->cpu, &review);
	governor->reviewed = governor->meters;
	governor->reviewed_ns = now_ns;
	status->cpu_charged_ns += (uint64_t)spent_ns;
	status->cpu_charged_percent = 100 * spent_ns / (cpus * (double)review.elapsed_ns);
}

static void trim_run(G_GNUC_UNUSED struct job *job)
{
	malloc_trim(0);
}

static void trim_finish(struct job *job)
{
	struct governor *governor = (void *)((char *)job - offsetof(struct governor, trim));

	governor->is_trimming = false;
}

/* It walks every arena, which is too long a pause for this thread. */
static void governor_return_freed(struct governor *governor)
{
	if (governor->is_trimming)
		return;
	governor->is_trimming = true;
	governor->trim = (struct job){trim_run, trim_finish};
	job_start(&governor->trim, governor->trimmer, governor->capture->mailbox);
}

static void governor_shed(struct governor *governor, enum shedding step, uint64_t now_ns)
{
	struct capture *capture = governor->capture;
	const struct budgets *budgets = &governor->status.budgets;
	uint64_t idle_ns = budgets->window_ns / IDLE_PER_WINDOW;

	if (step >= SHED_CACHES) {
		capture->losses.count[LOSS_SHED_TABLES] += modules_shed(capture->modules, idle_ns);
		namer_shed(capture->namer, idle_ns);
	}
	if (step >= SHED_TIMELINE) {
		/* What is not on disk yet stays, and so does the period of every lease. */
		uint64_t keep_ns = sub_or_zero(now_ns, budgets->window_ns / KEPT_PER_WINDOW);
		uint64_t stored_ns = governor->stored_ns;
		uint64_t needed_ns = MIN(stored_ns, leases_oldest_ns(capture->leases));

		capture->losses.count[LOSS_SHED_TIMELINE] += timeline_shed(
			capture->timeline, MIN(keep_ns, needed_ns),
			memory_policy_excess_bytes(budgets, governor->status.memory_charged_bytes));
	}
	if (step >= SHED_FREED)
		governor_return_freed(governor);
}

static void governor_announce_memory(struct governor *governor, uint64_t now_ns)
{
	struct governor_status *status = &governor->status;
	bool is_limiting = memory_policy_is_limiting(&governor->memory);

	if (is_limiting == (status->memory_limited_since_ns != 0))
		return;
	status->memory_limited_since_ns = is_limiting ? now_ns : 0;
	status->memory_limited_bytes = status->memory_charged_bytes;
	if (is_limiting)
		g_message("over the memory budget, at %.1f MiB for memory_budget = %.0fM: dropping "
			  "idle caches and the oldest samples in memory; see profctl status",
			  (double)status->memory_charged_bytes / MIB,
			  (double)status->budgets.memory_bytes / MIB);
	else
		g_message("within the memory budget again");
}

static void governor_check_memory(struct governor *governor, uint64_t now_ns)
{
	const struct capture_status *published = &governor->capture->status;
	uint64_t used_bytes = governor->map_bytes + usage_read_memory(getpid()).anonymous_bytes;

	for (size_t i = 0; i < G_N_ELEMENTS(published->worker_pids); i++)
		if (published->worker_pids[i])
			used_bytes += usage_read_memory(published->worker_pids[i]).anonymous_bytes;
	governor->status.memory_charged_bytes = used_bytes;
	governor->checked_ns = now_ns;
	governor_shed(governor,
		      memory_policy_check(&governor->memory, &governor->status.budgets, used_bytes,
					  now_ns),
		      now_ns);
}

/* What was decided under one budget says nothing of another. */
static void governor_take_budgets(struct governor *governor)
{
	const struct capture_options *options = &governor->capture->options;
	struct budgets *current = &governor->status.budgets;
	struct budgets wanted = options->budgets;

	/* A private daemon does only what its one client asked for. */
	if (options->on_demand || !wanted.window_ns)
		wanted = (struct budgets){.window_ns = BUDGETS_DEFAULT_WINDOW_NS};
	if (wanted.cpu_percent != current->cpu_percent ||
	    options->frequency_hz != governor->status.configured_hz)
		cpu_policy_forgive(&governor->cpu);
	if (wanted.memory_bytes != current->memory_bytes)
		governor->memory = (struct memory_policy){0};
	*current = wanted;
}

/* Far below its budget, and with no new files to read, memory needs less watching. */
static bool governor_memory_is_due(const struct governor *governor, uint64_t review_ns,
				   uint64_t now_ns)
{
	const struct governor_status *status = &governor->status;
	bool is_ample = status->memory_charged_bytes < status->budgets.memory_bytes / AMPLE_SHARE &&
			governor->checked_ns > governor->capture->stirred_ns;

	return now_ns >=
	       governor->checked_ns + (is_ample ? review_ns : MIN(review_ns, MEMORY_CHECK_NS));
}

void governor_maintain(struct governor *governor, uint64_t now_ns)
{
	struct capture *capture = governor->capture;

	governor_take_budgets(governor);

	uint64_t review_ns = governor->status.budgets.window_ns / CPU_POLICY_REVIEWS_PER_WINDOW;
	bool is_due = now_ns >= governor->reviewed_ns + review_ns;

	if (is_due || !governor->map_bytes)
		governor->map_bytes = programs_map_bytes(capture->bpf, capture->options.proc_root) +
				      timers_buffer_bytes(capture->timers);
	if (is_due)
		governor_review_cpu(governor, now_ns);
	if (governor_memory_is_due(governor, review_ns, now_ns))
		governor_check_memory(governor, now_ns);
	governor_apply_rates(governor);
	governor_announce_cpu(governor, now_ns);
	governor_announce_memory(governor, now_ns);
}

void governor_describe(const struct governor *governor, struct capture_status *status)
{
	const struct budgets *budgets = &governor->status.budgets;
	double bucket_ns = governor->cpus * budgets->cpu_percent / 100 * (double)budgets->window_ns;

	status->governor = governor->status;
	status->governor.cpu_credit_ns = (uint64_t)MAX(bucket_ns - governor->cpu.drawn_ns, 0);
	status->governor.cpu_at_floor = governor->cpu.at_floor;
	status->governor.rate_reductions = governor->cpu.reductions;
}
