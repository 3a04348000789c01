#include "tests/fuzz/support/profiles.h"

#define PERIOD_MS 10000

static void add_busy_thread(struct profile *profile)
{
	struct profile_process process = {10,
					  1000000 * MS,
					  "app",
					  "/bin/app",
					  "app -v",
					  "/a.service",
					  "a.service",
					  "c0ffee",
					  .n_children = 1,
					  .children_running_ns = MS,
					  .id = 1,
					  .ancestors = "7@1500 1",
					  .has_owner = true,
					  .owner_uid = 1000,
					  .owner_gid = 1000};
	uint32_t thread = profile_add_thread(
		profile,
		&(struct profile_thread){profile_add_process(profile, &process), 10, "app"});
	uint32_t module = profile_intern_module(
		profile, &(struct profile_module){"libz.so", "/lib/libz.so", "ab12"});
	uint32_t function =
		profile_intern_function(profile, &(struct profile_function){"crc", "z.h", module});
	uint32_t frame = profile_intern_frame(
		profile, &(struct profile_frame){function, true, "z.h", 42, 0x1234, 4, "nop"});
	uint32_t leaf = profile_intern_stack(profile, fixture_stack(profile, "main > a"), frame);

	profile_add_entry(profile, &(struct profile_entry){thread, leaf, STATE_RUNNING,
							   "app: SELECT", 99, 6000 * MS});
	fixture_add(profile, thread, STATE_RUNNABLE, 3000, "[truncated] > app+0x10");
	fixture_add_now(profile, thread, STATE_BLOCKED, 1000, "main > read > kernel`schedule",
			fixture_wait(profile, LOCK_PIPE, "pipe", 0, WAIT_UNINTERRUPTIBLE));
	profile_add_point(profile, &(struct profile_point){SERIES_PERIOD, thread, STATE_RUNNING, 0,
							   1, SERIES_WHOLE / 2, SERIES_WHOLE, 350});
}

static void add_deadlock(struct profile *profile)
{
	fixture_process(profile, 20, "stuck");
	for (uint32_t i = 0; i < 2; i++) {
		uint32_t thread = fixture_thread(profile, 21 + i, "worker");
		struct profile_wait wait =
			fixture_wait(profile, LOCK_MUTEX, i ? "left" : "right", 22 - i, WAIT_STUCK);

		fixture_add_now(profile, thread, STATE_WAITING, PERIOD_MS, "work > lock", wait);
		profile_add_holding(profile,
				    &(struct profile_holding){wait.lock, 22 - i, "worker",
							      fixture_stack(profile, "work"),
							      STATE_WAITING, 9, 9000 * MS});
	}
}

/* One stall, seen while it went on and again after its end. */
static void add_stall(struct profile *profile, int64_t since_unix_ns)
{
	struct profile_thread thread = profile_threads(profile, NULL)[0];
	struct profile_stall stall = {
		.start_unix_ns = since_unix_ns + 20 * MS,
		.duration_ns = 400 * MS,
		.uncertainty_ns = 50 * MS,
		.usual_ns = MS,
		.ongoing = true,
		.state = STATE_WAITING,
		.running_ns = 30 * MS,
		.runnable_ns = 10 * MS,
		.samples = 8,
		.stack = fixture_stack(profile, "main"),
		.heaviest_stack = fixture_stack(profile, "main > lock"),
		.idle_stack = fixture_stack(profile, "main > epoll_wait"),
		.wait = fixture_wait(profile, LOCK_MUTEX, "left", 21, 0),
		.holder_name = "worker",
		.holder_stack = fixture_stack(profile, "work"),
		.child_pid = 20,
		.child_command = "stuck",
	};

	thread.shortest_stall_ns = 100 * MS;
	thread.stalls_dropped = 1;
	profile_set_thread(profile, 0, &thread);
	profile_add_stall(profile, &stall);
	stall.start_unix_ns += 200 * MS;
	stall.ongoing = false;
	profile_add_stall(profile, &stall);
}

struct profile *sample_profile(void)
{
	struct profile *profile = profile_new();

	add_busy_thread(profile);
	add_deadlock(profile);
	fixture_set_period(profile, PERIOD_MS);

	struct profile_info info = *profile_get_info(profile);

	info.n_cpus = 2;
	info.quality.lost = 1;
	info.quality.cpu_hz = info.quality.sweep_hz = 19;
	for (enum series_id id = 0; id < N_SERIES; id++)
		info.axes[id] = (struct profile_axis){info.since_unix_ns, info.until_unix_ns, 4};
	profile_set_info(profile, &info);
	add_stall(profile, info.since_unix_ns);
	profile_add_gap(profile, &(struct profile_gap){info.since_unix_ns + MS,
						       info.since_unix_ns + 9 * MS});
	return profile;
}
