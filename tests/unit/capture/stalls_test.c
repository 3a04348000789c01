/* What the detector takes for a stall, and what it does not. */
#include "tests/unit/capture/simulated_thread.h"

#include <criterion/criterion.h>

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

Test(stalls, waiting_for_children_is_not_idling)
{
	g_autoptr(sim_t) sim = sim_new(LOCK_CHILD);

	sim_inject_every(sim, stall_running, 300 * MS, 2 * NS_PER_S, 5);
	cr_assert_eq(sim->n_found, 0);
	cr_assert_eq(detector_threshold_ns(sim->detector), 0);
}
