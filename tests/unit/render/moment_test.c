#include "daemon/summary/snapshot/recollection.h"
#include "tests/unit/render/rendering.h"

#define SINCE_NS (INT64_C(1800000000) * 1000 * MS)
#define AT_MS(ms) (SINCE_NS + (int64_t)(ms)*MS)

static void add_time(struct profile *profile, uint32_t thread, enum thread_state state, uint64_t ms,
		     const char *path)
{
	profile_add_entry(profile,
			  &(struct profile_entry){thread, fixture_stack(profile, path), state,
						  .samples = ms / 10, .ns = ms * MS});
}

/* 10 s with a gap from 8 to 9. Thread 10 stalls from 2.0 to 2.3; 11 mostly sleeps, and now works.
 */
static struct profile *server_new(void)
{
	struct profile *profile = profile_new();
	uint32_t loop = fixture_process(profile, 10, "app");
	uint32_t helper = fixture_thread(profile, 11, "helper");

	add_time(profile, loop, STATE_BLOCKED, 8700, "main > poll");
	add_time(profile, loop, STATE_RUNNING, 300, "main > keys > match");
	add_time(profile, helper, STATE_BLOCKED, 6000, "helper > doze");
	add_time(profile, helper, STATE_RUNNING, 2000, "helper > tidy");
	profile_add_presence(
		profile,
		&(struct profile_presence){helper, fixture_stack(profile, "helper > at_the_end")});
	profile_add_stall(profile,
			  &(struct profile_stall){
				  loop, AT_MS(2000), 300 * MS, 10 * MS,
				  .stack = fixture_stack(profile, "main > keys"),
				  .heaviest_stack = fixture_stack(profile, "main > keys > match")});
	profile_add_gap(profile, &(struct profile_gap){AT_MS(8000), AT_MS(9000)});
	profile_set_info(profile, &(struct profile_info){SINCE_NS, AT_MS(10000)});
	return profile;
}

static char *render_at(const struct profile *profile, int ms, const GArray *testimonies,
		       const char *format_name)
{
	const struct render_format *format = render_format_find(format_name, NULL);
	json_t *snapshot =
		recollection_build(profile, AT_MS(ms), testimonies,
				   &(struct snapshot_options){.abridged = format->abridged}, NULL);

	cr_assert(snapshot);
	return render_document(format->render_stacks, snapshot, (struct render_options){0});
}

Test(moment, a_stall_gives_its_common_path_and_others_are_unknown)
{
	g_autoptr(profile_t) profile = server_new();
	g_autofree char *text = render_at(profile, 2150, NULL, "text");
	g_autofree char *csv = render_at(profile, 2150, NULL, "csv");

	expect_in(text, "1 running, 1 unknown");
	expect_in(text, "for 300 ms (+/- 10 ms), running");
	expect_in(text, "1 thread in a stall, running");
	expect_in(text, "keys");
	expect_not_in(text, "match");
	expect_in(text, "unknown at that moment; commonest stack of the period (blocked, 75.0%");
	expect_in(text, "doze");
	expect_not_in(text, "at_the_end");
	expect_in(csv, "11,helper,unknown");
	expect_not_in(csv, "doze");
}

Test(moment, a_stall_says_nothing_of_other_moments)
{
	g_autoptr(profile_t) profile = server_new();
	g_autofree char *text = render_at(profile, 2400, NULL, "text");

	expect_in(text, ": 2 unknown");
	expect_not_in(text, "keys");
}

Test(moment, a_sample_says_how_far_off_it_is)
{
	g_autoptr(profile_t) profile = server_new();
	g_autoptr(GArray) testimonies = g_array_new(false, false, sizeof(struct testimony));

	g_array_append_vals(testimonies, &(struct testimony){11, BASIS_SAMPLE, -4 * (int64_t)MS},
			    1);

	g_autofree char *near = render_at(profile, 5000, testimonies, "text");

	g_array_index(testimonies, struct testimony, 0) = (struct testimony){11, BASIS_NONE};

	g_autofree char *far = render_at(profile, 5000, testimonies, "text");

	expect_in(near, "running, as sampled 4 ms earlier");
	expect_in(near, "at_the_end");
	expect_in(far, "unknown: no sample or sweep is near");
	expect_not_in(far, "at_the_end");
}

Test(moment, what_was_not_recorded_is_refused)
{
	static const struct {
		int ms;
		const char *reason;
	} cases[] = {{-1, "only reaches"}, {8500, "nothing was recorded"}, {10001, "only reaches"}};
	g_autoptr(profile_t) profile = server_new();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GError) error = NULL;

		cr_assert_null(recollection_build(profile, AT_MS(cases[i].ms), NULL,
						  &(struct snapshot_options){0}, &error));
		expect_in(error->message, cases[i].reason);
	}
}
