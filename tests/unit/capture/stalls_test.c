/*
 * A simulated thread lives through a script, and is sampled and swept as the kernel would. Its
 * sightings go to a detector, whose findings are compared with what the script did.
 */
#include "daemon/capture/stalls/detector.h"
#include "daemon/capture/stalls/sweep_log.h"
#include "daemon/capture/stalls/watchlist.h"

#include <criterion/criterion.h>

#define MS NS_PER_MS
#define SAMPLE_NS (10 * MS)
#define SWEEP_NS (53 * MS)
#define LOOSEST_NS (300 * MS) /* two long intervals between sweeps at each end */
#define MAX_STALLS 128

/* A call path: each hexadecimal digit is a frame, outermost first. */
enum path {
	PATH_POLL = 0x123,
	PATH_OTHER_IDLE = 0x143,
	PATH_REQUEST = 0x1256,
	PATH_SLOW = 0x12578,
	PATH_SLOW_WAIT = 0x12579,
	PATH_OTHER_WAIT = 0x12b9,
	PATH_NESTED_POLL = 0x1257a23,
};

struct found {
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t uncertainty_ns;
	uint64_t running_ns;
	uint64_t blocked_ns;
	bool is_ongoing;
	bool has_child;
	uint32_t dropped;
};

struct sim {
	size_t n_sites;
	struct module *module;
	struct texts *texts;
	struct detector *detector;
	GRand *random;
	uint64_t sweep_ns;
	enum lock_kind idle_kind;
	const char *idle_subject; /* of a poll */
	uint32_t io_calls;	  /* for each request */

	struct sighting now; /* its time, state, accounts and child */
	uint64_t next_sweep_ns;
	uint64_t next_sample_ns; /* of running time */
	uint64_t last_ran_ns;
	uint32_t reported_switches;

	struct found truth[MAX_STALLS];
	size_t n_truth;
	struct found found[MAX_STALLS];
	size_t n_found;
};

static struct sim *sim_new(enum lock_kind idle_kind)
{
	struct sim *sim = g_new0(struct sim, 1);

	sim->module = module_new(MODULE_FILE, "app", NULL, &sim->n_sites);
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

static void sim_free(struct sim *sim)
{
	detector_free(sim->detector);
	module_unref(sim->module);
	texts_free(sim->texts);
	g_rand_free(sim->random);
	cr_assert_eq(sim->n_sites, 0);
	g_free(sim);
}

typedef struct sim sim_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim_t, sim_free)

static uint64_t sim_about(struct sim *sim, uint64_t length_ns)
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

/* @path 0: a record without a stack. */
static void sim_report(struct sim *sim, unsigned int path, enum lock_kind kind)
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

static void sim_run(struct sim *sim, unsigned int path, uint64_t length_ns)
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

static void sim_block(struct sim *sim, unsigned int path, enum lock_kind kind, uint64_t length_ns)
{
	sim->last_ran_ns = sim->now.time_ns;
	sim->now.switches++;
	sim->now.sleeps++;
	sim_stay(sim, SCHED_STATE_BLOCKED, path, kind, length_ns);
}

static void sim_idle(struct sim *sim, uint64_t length_ns)
{
	sim_block(sim, PATH_POLL, sim->idle_kind, length_ns);
}

static void sim_serve_lightly(struct sim *sim, uint64_t length_ns)
{
	for (uint64_t until_ns = sim->now.time_ns + length_ns; sim->now.time_ns < until_ns;) {
		sim_run(sim, PATH_REQUEST, sim_about(sim, MS / 5));
		sim->now.io_calls += sim->io_calls;
		sim_idle(sim, sim_about(sim, 10 * MS));
	}
}

/* It never sleeps, and a sample seldom meets it in its poll. */
static void sim_serve_flat_out(struct sim *sim, uint64_t length_ns)
{
	for (uint64_t until_ns = sim->now.time_ns + length_ns; sim->now.time_ns < until_ns;) {
		sim_run(sim, PATH_REQUEST, sim_about(sim, MS));
		sim->now.io_calls += sim->io_calls;
		sim_run(sim, PATH_POLL, MS / 30);
	}
}

static void stall_running(struct sim *sim, uint64_t length_ns)
{
	sim_run(sim, PATH_SLOW, length_ns);
}

static void stall_blocked(struct sim *sim, uint64_t length_ns)
{
	sim_run(sim, PATH_SLOW, MS / 10);
	sim_block(sim, PATH_SLOW_WAIT, LOCK_SOCKET, length_ns);
}

static void stall_mixed(struct sim *sim, uint64_t length_ns)
{
	stall_blocked(sim, length_ns / 2);
	stall_running(sim, length_ns / 2);
}

static void stall_in_many_waits(struct sim *sim, uint64_t length_ns)
{
	for (int i = 0; i < 40; i++)
		stall_blocked(sim, length_ns / 40);
}

static void stall_runnable(struct sim *sim, uint64_t length_ns)
{
	sim->reported_switches--;
	sim_stay(sim, SCHED_STATE_RUNNABLE, PATH_POLL, LOCK_NONE, length_ns);
	sim->now.runnable_ns += length_ns;
}

static void stall_for_child(struct sim *sim, uint64_t length_ns)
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
	process->identity_count = &sim->n_sites;
	sim->n_sites += n_identities;
	process_unref(process);
	sim_block(sim, PATH_NESTED_POLL, LOCK_POLL, length_ns);
	child_assign(&sim->now.child, NULL);
}

typedef void stall_fn(struct sim *sim, uint64_t length_ns);

static void sim_inject(struct sim *sim, stall_fn *stall, uint64_t length_ns)
{
	uint64_t start_ns = sim->now.time_ns;

	stall(sim, length_ns);
	sim->truth[sim->n_truth++] = (struct found){start_ns, sim->now.time_ns - start_ns};
}

static void sim_inject_every(struct sim *sim, stall_fn *stall, uint64_t length_ns,
			     uint64_t period_ns, int count)
{
	for (int i = 0; i < count; i++) {
		sim_serve_lightly(sim, period_ns - length_ns);
		sim_inject(sim, stall, length_ns);
	}
	sim_serve_lightly(sim, 3 * NS_PER_S);
}

static void sim_peek(struct sim *sim)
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

static void assert_all_true(const struct sim *sim)
{
	for (size_t i = 0; i < sim->n_found; i++) {
		bool is_true = false;

		for (size_t j = 0; j < sim->n_truth; j++)
			is_true |= found_covers(&sim->found[i], &sim->truth[j]);
		cr_assert(is_true, "stall %zu", i);
	}
}

static void assert_all_found(const struct sim *sim, uint64_t uncertainty_ns)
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

Test(stalls, every_kind_is_found_within_its_uncertainty)
{
	stall_fn *const kinds[] = {stall_running, stall_blocked, stall_mixed, stall_runnable,
				   stall_for_child};

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(kinds); i++) {
		g_autoptr(sim_t) sim = sim_new(i % 2 ? LOCK_POLL : LOCK_FUTEX);

		sim_inject_every(sim, kinds[i / 2], 200 * MS, 2 * NS_PER_S, 50);
		assert_all_found(sim, LOOSEST_NS);
		for (size_t j = 0; j < sim->n_found; j++)
			cr_assert_eq(sim->found[j].has_child, kinds[i / 2] == stall_for_child);
	}
}

Test(stalls, their_time_is_divided_by_state)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim_inject_every(sim, stall_mixed, 600 * MS, 3 * NS_PER_S, 1);
	sim_inject_every(sim, stall_runnable, 600 * MS, 3 * NS_PER_S, 1);
	assert_all_found(sim, LOOSEST_NS);
	cr_assert_float_eq((double)sim->found[0].running_ns / MS, 300, 20);
	cr_assert_float_eq((double)sim->found[0].blocked_ns / MS, 300, 20);
	cr_assert_lt(sim->found[1].running_ns + sim->found[1].blocked_ns, 20 * MS);
}

Test(stalls, recurring_does_not_make_them_usual)
{
	for (int is_blocked = 0; is_blocked < 2; is_blocked++) {
		g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

		sim_inject_every(sim, is_blocked ? stall_blocked : stall_running, 400 * MS,
				 NS_PER_S, 120);
		assert_all_found(sim, LOOSEST_NS);
		cr_assert_eq(detector_threshold_ns(sim->detector), STALL_FLOOR_NS);
	}
}

Test(stalls, a_row_of_short_waits_is_one)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim_inject_every(sim, stall_in_many_waits, 600 * MS, 3 * NS_PER_S, 20);
	assert_all_found(sim, LOOSEST_NS);
}

Test(stalls, one_before_the_habits_are_known_is_reported_later)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim_serve_lightly(sim, 100 * MS);
	cr_assert_eq(detector_threshold_ns(sim->detector), 0);
	sim_inject_every(sim, stall_blocked, 300 * MS, 301 * MS, 1);
	assert_all_found(sim, LOOSEST_NS);
}

Test(stalls, those_of_a_long_row_that_find_no_room_are_counted_once)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);
	size_t dropped = 0;

	sim_serve_lightly(sim, 5 * NS_PER_S);
	for (int i = 0; i < 10; i++) {
		sim_idle(sim, 1);
		sim_run(sim, PATH_REQUEST, MS / 10);
		sim_block(sim, i % 2 ? PATH_SLOW_WAIT : PATH_OTHER_WAIT, LOCK_CHILD, 200 * MS);
	}
	sim_serve_lightly(sim, 5 * NS_PER_S);
	for (size_t i = 0; i < sim->n_found; i++)
		dropped += sim->found[i].dropped;
	cr_assert_gt(dropped, 0);
	cr_assert_eq(sim->n_found + dropped, 10);
}

Test(stalls, slow_sweeps_miss_some_but_tell_no_lies)
{
	for (int is_blocked = 0; is_blocked < 2; is_blocked++) {
		g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

		sim->sweep_ns = NS_PER_S;
		sim_serve_lightly(sim, 10 * NS_PER_S);
		sim_inject_every(sim, is_blocked ? stall_blocked : stall_running, 300 * MS,
				 4 * NS_PER_S, 50);
		cr_assert_geq(sim->n_found, is_blocked ? 5 : 50, "%zu", sim->n_found);
		assert_all_true(sim);
	}
}

Test(stalls, a_frozen_loop_is_ongoing_until_it_thaws)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim_serve_lightly(sim, 2 * NS_PER_S);
	sim_inject(sim, stall_blocked, 600 * NS_PER_S);
	sim_report(sim, 0, LOCK_NONE);
	cr_assert_eq(sim->n_found, 0);
	sim_peek(sim);
	assert_all_found(sim, 90 * MS);
	cr_assert(sim->found[0].is_ongoing);

	sim->n_found = 0;
	sim_serve_lightly(sim, NS_PER_S);
	sim_peek(sim);
	assert_all_found(sim, LOOSEST_NS);
	cr_assert_not(sim->found[0].is_ongoing);
}

Test(stalls, an_event_loop_with_nothing_else_to_do_still_stalls_on_a_child)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	for (int i = 0; i < 30; i++) {
		sim_idle(sim, 3700 * MS);
		sim_inject(sim, stall_for_child, 300 * MS);
	}
	sim_idle(sim, NS_PER_S);
	assert_all_found(sim, 30 * MS);
}

Test(stalls, a_saturated_loop_has_none)
{
	for (uint32_t io_calls = 0; io_calls <= 2; io_calls += 2) {
		g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

		sim->io_calls = io_calls;
		/* Without reads and writes to go by, only what follows tells an onset from a stall.
		 */
		for (int i = 0; i < 20; i++) {
			sim_serve_lightly(sim, 3 * NS_PER_S);
			for (int j = 0; j < 100; j++) {
				sim_serve_flat_out(sim, 100 * MS);
				if (io_calls)
					sim_peek(sim);
			}
		}
		cr_assert_eq(sim->n_found, 0, "%zu with %u", sim->n_found, io_calls);
	}
}

Test(stalls, a_saturated_loop_that_falls_silent_has_one)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim_serve_lightly(sim, 20 * NS_PER_S);
	for (int i = 0; i < 5; i++) {
		sim_serve_flat_out(sim, 2 * NS_PER_S);
		sim_inject(sim, stall_running, 300 * MS);
	}
	sim_serve_flat_out(sim, 2 * NS_PER_S);
	assert_all_found(sim, 50 * MS);
}

Test(stalls, jobs_that_are_usually_long_are_none)
{
	stall_fn *const kinds[] = {stall_running, stall_blocked, stall_in_many_waits};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		g_autoptr(sim_t) sim = sim_new(LOCK_FUTEX);

		for (int job = 0; job < 300; job++) {
			sim_idle(sim, sim_about(sim, 500 * MS));
			kinds[i](sim, sim_about(sim, 300 * MS));
			sim_peek(sim);
		}
		cr_assert_eq(sim->n_found, 0, "%zu of kind %zu", sim->n_found, i);
	}
}

Test(stalls, short_jobs_met_one_after_another_are_none)
{
	for (uint64_t idle_ms = 1; idle_ms <= 64; idle_ms *= 4) {
		g_autoptr(sim_t) sim = sim_new(LOCK_FUTEX);

		for (int job = 0; job < 20000; job++) {
			sim_idle(sim, sim_about(sim, idle_ms * MS));
			stall_mixed(sim, sim_about(sim, 8 * MS));
		}
		sim_idle(sim, 60 * NS_PER_S);
		sim_serve_lightly(sim, NS_PER_S);
		cr_assert_eq(sim->n_found, 0, "%zu at %d ms", sim->n_found, (int)idle_ms);
	}
}

Test(stalls, a_long_idle_wait_is_none_even_by_another_call)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	for (int i = 0; i < 5; i++) {
		sim_serve_lightly(sim, 2 * NS_PER_S);
		sim_block(sim, i % 2 ? PATH_POLL : PATH_OTHER_IDLE, LOCK_POLL, 60 * NS_PER_S);
		sim_report(sim, 0, LOCK_NONE);
		sim_peek(sim);
	}
	cr_assert_eq(sim->n_found, 0);
}

Test(stalls, a_script_that_moves_on_from_its_naps_has_none)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_NONE);

	sim_serve_lightly(sim, 3 * NS_PER_S);
	cr_assert_neq(detector_threshold_ns(sim->detector), 0);
	for (int i = 0; i < 5; i++) {
		sim_run(sim, PATH_REQUEST, MS);
		sim_block(sim, PATH_SLOW_WAIT, LOCK_NONE, 30 * NS_PER_S);
		sim_report(sim, 0, LOCK_NONE);
		sim_peek(sim);
	}
	cr_assert_eq(sim->n_found, 0);
}

Test(stalls, a_script_that_polls_briefly_between_long_naps_has_none)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim->idle_subject = "2 descriptors";
	for (int i = 0; i < 40; i++) {
		sim_serve_lightly(sim, NS_PER_S);
		sim_block(sim, PATH_OTHER_WAIT, LOCK_NONE, 60 * NS_PER_S);
		sim_report(sim, 0, LOCK_NONE);
		sim_peek(sim);
	}
	cr_assert_eq(sim->n_found, 0);
}

Test(stalls, a_server_that_lives_in_poll_has_them)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_POLL);

	sim->idle_subject = "2 descriptors";
	sim_serve_lightly(sim, 3 * NS_PER_S);
	stall_blocked(sim, NS_PER_S);
	sim_serve_lightly(sim, 25 * NS_PER_S);
	stall_blocked(sim, 60 * NS_PER_S);
	sim_serve_lightly(sim, NS_PER_S);
	cr_assert_eq(sim->n_found, 2);
}

Test(stalls, a_script_that_works_between_long_naps_has_none)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_NONE);

	for (int i = 0; i < 200; i++) {
		sim_idle(sim, 2 * NS_PER_S);
		stall_in_many_waits(sim, 20 * MS);
		stall_blocked(sim, i % 10 ? MS : NS_PER_S);
	}
	cr_assert_eq(sim->n_found, 0);
}

Test(stalls, the_slowest_sweeps_of_a_period_limit_what_it_shows)
{
	struct sweep_log log = {0};
	uint64_t sweeps = 0;

	cr_assert_eq(sweep_log_interval_ns(&log, 0, UINT64_MAX), 0);
	for (uint64_t s = 0; s < 2000; s++) {
		sweep_log_note(&log, s * NS_PER_S, sweeps);
		sweeps += s >= 1500 && s < 1520 ? 2 : 20;
	}
	cr_assert_eq(sweep_log_interval_ns(&log, 1200 * NS_PER_S, 1510 * NS_PER_S), 500 * MS);
	cr_assert_eq(sweep_log_interval_ns(&log, 1200 * NS_PER_S, 1500 * NS_PER_S), 50 * MS);
	cr_assert_eq(sweep_log_interval_ns(&log, 1998 * NS_PER_S, 2000 * NS_PER_S), 50 * MS);
}

Test(stalls, waiting_for_children_is_not_idling)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_CHILD);

	sim_inject_every(sim, stall_running, 300 * MS, 2 * NS_PER_S, 5);
	cr_assert_eq(sim->n_found, 0);
	cr_assert_eq(detector_threshold_ns(sim->detector), 0);
}

static bool is_not_three(G_GNUC_UNUSED void *unused, uint32_t pid)
{
	return pid != 3;
}

Test(stalls, the_latest_few_processes_are_on_the_watchlist_for_a_while)
{
	struct watchlist watchlist = {0};
	g_autoptr(GArray) pids = NULL;
	uint32_t seen = 0;

	for (uint32_t pid = 1; pid <= WATCHLIST_SIZE + 1; pid++)
		watchlist_add(&watchlist, pid, pid * NS_PER_S);
	watchlist_review(&watchlist, 10 * NS_PER_S, is_not_three, NULL);
	cr_assert(watchlist_take_changes(&watchlist, &pids));
	for (size_t i = 0; i < pids->len; i++)
		seen |= 1U << g_array_index(pids, uint32_t, i);
	cr_assert_eq(seen, 1U << 2 | 1U << 4 | 1U << 5);
	g_clear_pointer(&pids, g_array_unref);

	watchlist_add(&watchlist, 4, 11 * NS_PER_S);
	cr_assert_not(watchlist_take_changes(&watchlist, &pids));
	watchlist_review(&watchlist, 400 * NS_PER_S, is_not_three, NULL);
	cr_assert(watchlist_take_changes(&watchlist, &pids));
	cr_assert_null(pids);
}
