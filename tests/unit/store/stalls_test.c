#include "daemon/profile/stalls.h"
#include "tests/unit/store/rig.h"

#include <criterion/criterion.h>

#define WINDOW (10 * SECOND)
#define MILLI ((int64_t)MS)
#define STALL_NS (300 * MILLI + 7)
#define FIRST_NS (1900 * MILLI + 13)
#define PERIOD (4 * SECOND)
#define N_STALLS 15 /* in a minute; every fifth crosses the edge of a window */
#define PATH "main > serve > run@7 > kernel`wait4"
#define COMMAND "convert a.png"

static uint32_t count_stalls(const struct profile *profile)
{
	uint32_t count;

	profile_stalls(profile, &count);
	return count;
}

static const char *leaf_of(const struct profile *profile, uint32_t stack)
{
	const struct profile_frame *frames = profile_frames(profile, NULL);

	cr_assert_neq(stack, STACK_EMPTY);
	return profile_functions(profile,
				 NULL)[frames[profile_stacks(profile, NULL)[stack].frame].function]
		.name;
}

static void thread_end(struct profile *window, uint32_t index, uint32_t owner)
{
	struct profile_thread thread = profile_threads(window, NULL)[index];
	struct profile_process process = profile_processes(window, NULL)[thread.process];

	thread.exited = process.exited = true;
	thread.shortest_stall_ns = 100 * MS;
	process.owner_uid = owner;
	profile_set_thread(window, index, &thread);
	profile_set_process(window, thread.process, &process);
}

/* Each thread is dead and ran little, so that folding would take its numbers. */
static uint32_t window_add_cast(struct profile *window, uint32_t others_owner)
{
	window_process(window, 10, 1, "app");

	uint32_t loop = fixture_thread(window, 11, "loop");

	fixture_add(window, loop, STATE_BLOCKED, 9000, "main > poll");
	thread_end(window, loop, OWNER);
	for (uint32_t pid = 9000; pid <= 9001; pid++) {
		uint32_t other = window_process(window, pid, pid, "other");

		fixture_add(window, other, STATE_BLOCKED, 1, "main");
		thread_end(window, other, others_owner);
	}
	return loop;
}

/* Enough for several parts, and for the dead to lose their PIDs. */
static void window_add_crowd(struct profile *window)
{
	for (uint32_t pid = 100; pid < 2300; pid++) {
		uint32_t thread = window_process(window, pid, pid, "cc");

		fixture_add(window, thread, STATE_RUNNING, 2, "main");
		thread_end(window, thread, OWNER);
	}
}

/* A minute in which a thread stalls every PERIOD. A window sees no further than its own end. */
static void rig_append_minute(struct rig *rig, uint32_t others_owner, bool crowded)
{
	int64_t first_ns = rig->options.unix_ns + FIRST_NS;

	for (int i = 0; i < MINUTE / WINDOW; i++) {
		struct profile *window = profile_new();
		int64_t since_ns = rig->options.unix_ns, until_ns = since_ns + WINDOW;
		uint32_t thread = window_add_cast(window, others_owner);

		for (int j = 0; j < N_STALLS; j++) {
			int64_t start_ns = first_ns + j * PERIOD;
			struct profile_stall stall = {
				thread,
				start_ns,
				CLAMP(until_ns - start_ns, 0, STALL_NS),
				26 * MS,
				2 * MS,
				start_ns + STALL_NS > until_ns,
				STATE_BLOCKED,
				3 * MS,
				MS,
				6,
				fixture_stack(window, "main > serve"),
				fixture_stack(window, PATH),
				fixture_stack(window, "main > poll"),
				fixture_wait(window, LOCK_MUTEX, "ledger", 9000, WAIT_STUCK),
				"other",
				fixture_stack(window, "main > hold"),
				9001,
				COMMAND};

			if (stall_overlaps(&stall, since_ns, until_ns))
				profile_add_stall(window, &stall);
		}
		if (crowded && i == 0)
			window_add_crowd(window);
		rig_append(rig, window, WINDOW);
	}
}

static void assert_is_whole(const struct profile *read, const struct profile_stall *stall)
{
	const struct profile_thread *thread = &profile_threads(read, NULL)[stall->thread];

	cr_assert(stall->duration_ns == STALL_NS && !stall->ongoing);
	cr_assert(stall->uncertainty_ns == 26 * MS && stall->usual_ns == 2 * MS);
	cr_assert(stall->running_ns == 3 * MS && stall->runnable_ns == MS && stall->samples == 6);
	cr_assert_eq(stall->state, STATE_BLOCKED);
	cr_assert_str_eq(leaf_of(read, stall->stack), "serve");
	cr_assert_str_eq(leaf_of(read, stall->heaviest_stack), "wait4");
	cr_assert_str_eq(leaf_of(read, stall->idle_stack), "poll");
	cr_assert_str_eq(leaf_of(read, stall->holder_stack), "hold");
	cr_assert_str_eq(profile_locks(read, NULL)[stall->wait.lock].name, "ledger");
	cr_assert(stall->wait.holder_tid == 9000 && stall->child_pid == 9001);
	cr_assert_str_eq(stall->child_command, COMMAND);
	cr_assert(thread->tid == 11 && profile_processes(read, NULL)[thread->process].pid == 10);
	cr_assert(thread->shortest_stall_ns == 100 * MS && thread->stalls_dropped == 0);
}

static void assert_has_minute(const struct rig *rig, int64_t since_ns)
{
	g_autoptr(profile_t) read =
		rig_read(rig, (struct store_request){&(struct selection){.pid = 10},
						     .since_unix_ns = since_ns, since_ns + MINUTE});

	cr_assert_eq(count_stalls(read), N_STALLS);
	for (int i = 0; i < N_STALLS; i++) {
		const struct profile_stall *stall = &profile_stalls(read, NULL)[i];

		cr_assert_eq(stall->start_unix_ns, since_ns + FIRST_NS + i * PERIOD);
		assert_is_whole(read, stall);
	}
}

/* Restarts, and has all that was written merged into @tier. */
static void rig_age(struct rig *rig, int64_t tier)
{
	rig_reboot(rig, tier == 1 ? "second" : "third", (tier == 1 ? HOUR : DAY) + MINUTE);
	rig_open(rig);
	for (int i = 0; i < 4; i++)
		cr_assert(store_maintain(rig->store, rig->options.monotonic_ns, NULL));
	cr_assert_eq(rig_sql(rig, "SELECT min(tier) FROM windows"), tier);
}

Test(stalls, they_are_the_same_an_hour_and_a_day_later)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_append_minute(rig, OWNER, true);
	assert_has_minute(rig, EPOCH);
	for (int64_t tier = 1; tier <= 2; tier++) {
		rig_age(rig, tier);
		assert_has_minute(rig, EPOCH);
	}
}

/* The file has rig_append_minute() three times: two days, two hours and no time before its end. */
Test(stalls, the_first_store_with_stalls_still_opens)
{
	g_autoptr(rig_t) rig = rig_new();
	g_autofree char *path = g_build_filename(rig->directory, STORE_FILE, NULL);
	g_autofree char *bytes = NULL;
	size_t size;

	cr_assert(g_file_get_contents(FIXTURES "/format-1-stalls.db", &bytes, &size, NULL));
	cr_assert(g_file_set_contents(path, bytes, (gssize)size, NULL));
	rig_reboot(rig, "later", 2 * DAY + HOUR);
	rig_open(rig);
	for (size_t i = 0; i < 3; i++)
		assert_has_minute(rig, EPOCH + (int64_t[]){0, 46 * HOUR, 2 * DAY}[i]);
}

Test(stalls, a_query_gets_those_of_its_windows_and_states)
{
	g_autoptr(rig_t) rig = rig_new();
	struct selection totals = {.totals_only = true}, running = {.states = 1 << STATE_RUNNING};

	rig_open(rig);
	rig_append_minute(rig, OWNER, true);

	g_autoptr(profile_t) second =
		rig_read(rig, (struct store_request){&totals, .since_unix_ns = EPOCH + 12 * SECOND,
						     EPOCH + 13 * SECOND});
	g_autoptr(profile_t) none = rig_read(rig, (struct store_request){&running});

	cr_assert_eq(count_stalls(second), 3);
	cr_assert_eq(profile_stalls(second, NULL)->start_unix_ns, EPOCH + FIRST_NS + 2 * PERIOD);
	cr_assert_eq(profile_stalls(second, NULL)->duration_ns, STALL_NS);
	cr_assert_eq(count_stalls(none), 0);
}

Test(stalls, they_move_with_their_windows_when_the_clock_steps)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	rig_append_minute(rig, OWNER, false);
	rig->options.unix_ns -= MINUTE;
	rig_append_minute(rig, OWNER, false);

	g_autoptr(profile_t) read = rig_read(rig, (struct store_request){0});

	cr_assert_eq(count_stalls(read), 2 * N_STALLS);
	cr_assert_eq(profile_stalls(read, NULL)->start_unix_ns, EPOCH - MINUTE + FIRST_NS);
}

static void assert_user_sees(const struct rig *rig, bool sees_others)
{
	g_autoptr(profile_t) read = rig_read(
		rig, (struct store_request){&(struct selection){.pid = 10}, false, OWNER, OWNER});
	g_autoptr(profile_t) strangers = rig_read(rig, (struct store_request){.uid = 5, 5});

	cr_assert_eq(count_stalls(strangers), 0);
	cr_assert_eq(count_stalls(read), N_STALLS);
	for (int i = 0; i < N_STALLS; i++) {
		const struct profile_stall *stall = &profile_stalls(read, NULL)[i];

		cr_assert_str_eq(leaf_of(read, stall->heaviest_stack), "run");
		cr_assert_eq(stall->child_command != NULL, sees_others);
		cr_assert_eq(stall->holder_name != NULL, sees_others);
		cr_assert_eq(stall->holder_stack != STACK_EMPTY, sees_others);
		cr_assert_eq(stall->wait.holder_tid != 0, sees_others);
	}
}

Test(stalls, a_user_sees_no_kernel_frames_and_only_their_own_holders_and_children)
{
	for (uint32_t owner = OWNER; owner <= OWNER + 1; owner++) {
		g_autoptr(rig_t) rig = rig_new();

		rig_open(rig);
		rig_append_minute(rig, owner, true);
		assert_user_sees(rig, owner == OWNER);
		rig_age(rig, 1);
		assert_user_sees(rig, owner == OWNER);
	}
}

#define NOISE 400 /* stalls in a window */
#define NOISE_PERIOD (WINDOW / NOISE)

static void window_add_stalls(struct profile *window, uint32_t thread, const char *stack,
			      int64_t since_ns, int64_t count, uint64_t duration_ns)
{
	fixture_add(window, thread, STATE_RUNNING, 1, stack);
	for (int64_t i = 0; i < count; i++)
		profile_add_stall(window,
				  &(struct profile_stall){thread, since_ns + i * WINDOW / count,
							  duration_ns + i * 7919 % count,
							  .stack = fixture_stack(window, stack)});
}

static struct profile *window_noisy(int64_t since_ns)
{
	struct profile *window = profile_new();
	uint32_t noisy = window_process(window, 10, 1, "noisy");

	window_add_stalls(window, noisy, "main > often", since_ns, NOISE, 10 * MS);
	window_add_stalls(window, noisy, "main > seldom", since_ns + 15 * MILLI, 2, MS);
	window_add_stalls(window, fixture_thread(window, 11, "calm"), "calm", since_ns, 5, MS);
	window_process(window, 20, 2, "pool");
	for (uint32_t tid = 21; tid < 321; tid++)
		window_add_stalls(window, fixture_thread(window, tid, "worker"), "work", since_ns,
				  1, 50 * MS);
	window_add_stalls(window, window_process(window, 400, 3, "quiet"), "quiet", since_ns, 5,
			  MS);
	return window;
}

static GArray *stalls_in(const struct profile *read, const char *function)
{
	GArray *found = g_array_new(false, false, sizeof(struct profile_stall));

	for (uint32_t i = 0; i < count_stalls(read); i++) {
		if (g_str_equal(leaf_of(read, profile_stalls(read, NULL)[i].stack), function))
			g_array_append_vals(found, &profile_stalls(read, NULL)[i], 1);
	}
	return found;
}

static void assert_noise_is_rationed(const struct profile *read, uint32_t limit)
{
	g_autoptr(GArray) often = stalls_in(read, "often");
	const struct profile_stall *kept = (const void *)often->data;
	uint32_t n_periods = 0, n_longest = 0;

	for (size_t i = 0; i < 3; i++) {
		g_autoptr(GArray) few = stalls_in(read, (char *[]){"seldom", "calm", "quiet"}[i]);

		cr_assert_eq(few->len, i ? 30 : 12);
	}
	for (uint32_t i = 0; i < often->len; i++) {
		n_periods += i && kept[i].start_unix_ns - kept[i - 1].start_unix_ns == NOISE_PERIOD;
		n_longest += kept[i].duration_ns == 10 * MS + NOISE - 1;
	}
	cr_assert_eq(count_stalls(read), limit);
	cr_assert_eq(often->len + profile_threads(read, NULL)[kept->thread].stalls_dropped,
		     6 * NOISE);
	cr_assert_eq(kept[0].start_unix_ns, EPOCH);
	cr_assert_eq(kept[often->len - 1].start_unix_ns, EPOCH + MINUTE - NOISE_PERIOD);
	cr_assert_gt(n_periods, often->len / 2);
	cr_assert_eq(n_longest, 6);
}

Test(stalls, only_the_noisy_lose_any_and_keep_their_beginning_period_and_worst)
{
	g_autoptr(rig_t) rig = rig_new();

	rig_open(rig);
	for (int i = 0; i < 6; i++)
		rig_append(rig, window_noisy(rig->options.unix_ns), WINDOW);

	g_autoptr(profile_t) fresh = rig_read(rig, (struct store_request){0});

	rig_age(rig, 1);

	g_autoptr(profile_t) merged = rig_read(rig, (struct store_request){0});

	assert_noise_is_rationed(fresh, 6 * 286);
	assert_noise_is_rationed(merged, 436);
}
