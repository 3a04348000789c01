#include "tests/unit/capture/simulated_thread.h"

#include <criterion/criterion.h>

struct sim *sim_new(enum lock_kind idle_kind)
{
	struct sim *sim = g_new0(struct sim, 1);

	sim->module = module_new(MODULE_FILE, "app", NULL, &sim->site_pool);
	sim->texts = texts_new();
	sim->detector = detector_new();
	sim->random = g_rand_new_with_seed(1);
	sim->sweep_ns = SWEEP_NS;
	sim->io_calls = 2;
	sim->idle_kind = idle_kind;
	sim->idle_subject = "epoll fd 3";
	sim->now.time_ns = sim->next_sweep_ns = 1000 * NS_PER_S;
	return sim;
}

void sim_free(struct sim *sim)
{
	detector_free(sim->detector);
	module_unref(sim->module);
	texts_free(sim->texts);
	g_rand_free(sim->random);
	cr_assert_eq(sim->site_pool.count, 0);
	g_free(sim);
}

uint64_t sim_about(struct sim *sim, uint64_t length_ns)
{
	return (uint64_t)(length_ns * g_rand_double_range(sim->random, 0.5, 1.5));
}

static void sim_take(void *data, const struct finding *finding)
{
	struct sim *sim = data;
	const struct absence *absence = finding->absence;

	cr_assert_lt(sim->n_found, MAX_STALLS);
	sim->found[sim->n_found++] = (struct found){absence->start.likely_ns,
						    absence_duration_ns(absence),
						    absence_uncertainty_ns(absence),
						    absence->running_ns,
						    absence->blocked_ns,
						    absence->is_ongoing,
						    absence_find_child(absence) != NULL,
						    finding->dropped};
}

void sim_report(struct sim *sim, unsigned int path, enum lock_kind kind)
{
	g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(site_unref);
	g_autoptr(text_t) subject = text_intern(
		sim->texts, path == PATH_NESTED_POLL ? "epoll fd 9" : sim->idle_subject);
	struct sighting sighting = sim->now;

	sighting.off_cpu_ns = sim->now.time_ns - sim->last_ran_ns;
	sighting.scene = (struct scene){path ? sites : NULL, NULL, {.kind = kind}};
	sighting.scene.facts.subject = kind == LOCK_POLL ? subject : NULL;
	for (; path; path >>= 4)
		g_ptr_array_add(sites, module_get_site(sim->module, path & 0xf, false));
	detector_add(sim->detector, &sighting, &(struct finding_sink){sim_take, sim});
}

static void sim_sweep(struct sim *sim, unsigned int path, enum lock_kind kind)
{
	bool moved = sim->now.switches != sim->reported_switches;

	if (moved || sim->now.state != SCHED_STATE_BLOCKED)
		sim_report(sim, moved && sim->now.state != SCHED_STATE_RUNNING ? path : 0, kind);
	sim->reported_switches = sim->now.switches;
	sim->now.still_until_ns = sim->now.time_ns;
	sim->next_sweep_ns = sim->now.time_ns + sim_about(sim, sim->sweep_ns);
}

void sim_run(struct sim *sim, unsigned int path, uint64_t length_ns)
{
	sim->now.state = SCHED_STATE_RUNNING;
	while (length_ns) {
		uint64_t step_ns = MIN(MIN(length_ns, sim->next_sweep_ns - sim->now.time_ns),
				       sim->next_sample_ns - sim->now.running_ns);

		length_ns -= step_ns;
		sim->last_ran_ns = sim->now.time_ns += step_ns;
		sim->now.running_ns += step_ns;
		if (sim->now.running_ns == sim->next_sample_ns) {
			sim_report(sim, path, LOCK_NONE);
			sim->next_sample_ns += SAMPLE_NS;
		}
		if (sim->now.time_ns == sim->next_sweep_ns)
			sim_sweep(sim, path, LOCK_NONE);
	}
}

static void sim_stay(struct sim *sim, enum sched_state state, unsigned int path,
		     enum lock_kind kind, uint64_t length_ns)
{
	uint64_t until_ns = sim->now.time_ns + length_ns;

	sim->now.state = state;
	while (sim->next_sweep_ns <= until_ns) {
		sim->now.time_ns = sim->next_sweep_ns;
		sim_sweep(sim, path, kind);
	}
	sim->now.time_ns = until_ns;
}

void sim_block(struct sim *sim, unsigned int path, enum lock_kind kind, uint64_t length_ns)
{
	sim->last_ran_ns = sim->now.time_ns;
	sim->now.switches++;
	sim->now.sleeps++;
	sim_stay(sim, SCHED_STATE_BLOCKED, path, kind, length_ns);
}

void sim_idle(struct sim *sim, uint64_t length_ns)
{
	sim_block(sim, PATH_POLL, sim->idle_kind, length_ns);
}

void sim_serve_lightly(struct sim *sim, uint64_t length_ns)
{
	for (uint64_t until_ns = sim->now.time_ns + length_ns; sim->now.time_ns < until_ns;) {
		sim_run(sim, PATH_REQUEST, sim_about(sim, MS / 5));
		sim->now.io_calls += sim->io_calls;
		sim_idle(sim, sim_about(sim, 10 * MS));
	}
}

void sim_serve_flat_out(struct sim *sim, uint64_t length_ns)
{
	for (uint64_t until_ns = sim->now.time_ns + length_ns; sim->now.time_ns < until_ns;) {
		sim_run(sim, PATH_REQUEST, sim_about(sim, MS));
		sim->now.io_calls += sim->io_calls;
		sim_run(sim, PATH_POLL, MS / 30);
	}
}

void stall_running(struct sim *sim, uint64_t length_ns)
{
	sim_run(sim, PATH_SLOW, length_ns);
}

void stall_blocked(struct sim *sim, uint64_t length_ns)
{
	sim_run(sim, PATH_SLOW, MS / 10);
	sim_block(sim, PATH_SLOW_WAIT, LOCK_SOCKET, length_ns);
}

void stall_mixed(struct sim *sim, uint64_t length_ns)
{
	stall_blocked(sim, length_ns / 2);
	stall_running(sim, length_ns / 2);
}

void stall_in_many_waits(struct sim *sim, uint64_t length_ns)
{
	for (int i = 0; i < 40; i++)
		stall_blocked(sim, length_ns / 40);
}

void stall_runnable(struct sim *sim, uint64_t length_ns)
{
	sim->reported_switches--;
	sim_stay(sim, SCHED_STATE_RUNNABLE, PATH_POLL, LOCK_NONE, length_ns);
	sim->now.runnable_ns += length_ns;
}

void stall_for_child(struct sim *sim, uint64_t length_ns)
{
	size_t n_identities = 0;
	struct thread_status status = {.process = {1, 43, 1}, .tid = 43};
	struct process *process = process_new(&status.process, &n_identities);

	sim_run(sim, PATH_SLOW, MS);
	sim->now.child = g_rc_box_new0(struct child);
	sim->now.child->forked_ns = sim->now.time_ns;
	sim->now.child->thread = thread_new(process, &status);
	/* The child outlives this function, and counts as one of the sites for the check of leaks.
	 */
	process->identity_count = &sim->site_pool.count;
	sim->site_pool.count += n_identities;
	process_unref(process);
	sim_block(sim, PATH_NESTED_POLL, LOCK_POLL, length_ns);
	child_assign(&sim->now.child, NULL);
}

void sim_inject(struct sim *sim, stall_fn *stall, uint64_t length_ns)
{
	uint64_t start_ns = sim->now.time_ns;

	stall(sim, length_ns);
	sim->truth[sim->n_truth++] = (struct found){start_ns, sim->now.time_ns - start_ns};
}

void sim_inject_every(struct sim *sim, stall_fn *stall, uint64_t length_ns, uint64_t period_ns,
		      int count)
{
	for (int i = 0; i < count; i++) {
		sim_serve_lightly(sim, period_ns - length_ns);
		sim_inject(sim, stall, length_ns);
	}
	sim_serve_lightly(sim, 3 * NS_PER_S);
}

void sim_peek(struct sim *sim)
{
	detector_peek(sim->detector, &(struct finding_sink){sim_take, sim});
}

static bool found_covers(const struct found *found, const struct found *truth)
{
	return llabs((int64_t)(found->start_ns - truth->start_ns)) <=
		       (int64_t)found->uncertainty_ns &&
	       llabs((int64_t)(found->duration_ns - truth->duration_ns)) <=
		       (int64_t)found->uncertainty_ns;
}

void assert_all_true(const struct sim *sim)
{
	for (size_t i = 0; i < sim->n_found; i++) {
		bool is_true = false;

		for (size_t j = 0; j < sim->n_truth; j++)
			is_true |= found_covers(&sim->found[i], &sim->truth[j]);
		cr_assert(is_true, "stall %zu", i);
	}
}

void assert_all_found(const struct sim *sim, uint64_t uncertainty_ns)
{
	cr_assert_eq(sim->n_found, sim->n_truth, "%zu of %zu", sim->n_found, sim->n_truth);
	for (size_t i = 0; i < sim->n_found; i++) {
		const struct found *found = &sim->found[i], *truth = &sim->truth[i];

		cr_assert(found_covers(found, truth) && found->uncertainty_ns <= uncertainty_ns,
			  "stall %zu: %.0f ms late, %.0f for %.0f ms, within %.0f", i,
			  (double)(int64_t)(found->start_ns - truth->start_ns) / MS,
			  (double)found->duration_ns / MS, (double)truth->duration_ns / MS,
			  (double)found->uncertainty_ns / MS);
	}
}
