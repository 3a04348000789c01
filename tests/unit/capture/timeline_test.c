#include "daemon/capture/query/tally.h"
#include "daemon/capture/timeline/stall_note.h"
#include "daemon/capture/timeline/timeline.h"

#include <criterion/criterion.h>
#include <inttypes.h>

#define START_NS (1000 * NS_PER_S)

struct rig {
	struct site_pool site_pool;
	size_t n_identities;
	GMutex labels;
	struct module *module;
	struct thread *thread;
	struct timeline *timeline;
};

static void rig_open(struct rig *rig, size_t max_bytes)
{
	struct thread_status status = {.process = {1, 42, 1}, .tid = 42};

	*rig = (struct rig){0};

	struct process *process = process_new(&status.process, &rig->n_identities);

	rig->module = module_new(MODULE_OPAQUE, "app", NULL, &rig->site_pool);
	rig->thread = thread_new(process, &status);
	rig->timeline = timeline_new(max_bytes, START_NS);
	process_unref(process);
}

static void rig_close(struct rig *rig)
{
	timeline_free(rig->timeline);
	thread_unref(rig->thread);
	module_unref(rig->module);
	cr_assert_eq(rig->site_pool.count + rig->n_identities, 0);
}

static void rig_sample(struct rig *rig, uint64_t time_ns, uint64_t weight_ns, uint64_t addr)
{
	g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(site_unref);
	struct moment moment = {.until_ns = time_ns, .weight_ns = weight_ns, .samples = 1};

	g_ptr_array_add(sites, module_get_site(rig->module, addr, true));
	timeline_add(rig->timeline, &moment, rig->thread, &(struct scene){sites});
}

static void rig_span(struct rig *rig, uint64_t until_ns, uint64_t running_ns, uint64_t blocked_ns)
{
	struct moment moment = {.kind = MOMENT_SPAN,
				.until_ns = until_ns,
				.span = {until_ns, running_ns, 0, blocked_ns}};

	timeline_add(rig->timeline, &moment, rig->thread, NULL);
}

static struct profile *rig_query(struct rig *rig, struct viewer viewer, uint64_t since_ns,
				 uint64_t until_ns)
{
	struct selection everything = {0};
	struct scope scope = {&everything, viewer};
	g_autoptr(GArray) views = timeline_view(rig->timeline, since_ns);
	g_autoptr(GHashTable) late = g_hash_table_new(NULL, NULL);
	struct wait_rules *rules = wait_rules_new(NULL);
	struct tally *tally = tally_new(&(struct tally_input){views, NULL, &scope, rules, since_ns,
							      until_ns, &rig->labels});
	struct profile *profile = tally_build(tally, late);

	tally_free(tally);
	wait_rules_unref(rules);
	return profile;
}

/* The time of the stacks whose leaf has this name; of all, for NULL. */
static uint64_t time_in(const struct profile *profile, const char *name)
{
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	uint64_t total_ns = 0;

	for (uint32_t i = 0; i < n_entries; i++) {
		uint32_t frame = profile_stacks(profile, NULL)[entries[i].stack].frame;
		uint32_t function = profile_frames(profile, NULL)[frame].function;

		if (!name || strcmp(profile_functions(profile, NULL)[function].name, name) == 0)
			total_ns += entries[i].ns;
	}
	return total_ns;
}

Test(timeline, samples_of_mixed_rates_divide_the_accounts)
{
	struct rig rig;

	rig_open(&rig, 1 << 20);
	for (int i = 0; i < 30; i++)
		rig_sample(&rig, START_NS + (i + 1) * NS_PER_MS, NS_PER_MS, 0x10);
	rig_sample(&rig, START_NS + 500 * NS_PER_MS, 10 * NS_PER_MS, 0x20);
	rig_span(&rig, START_NS + NS_PER_S, 400 * NS_PER_MS, 600 * NS_PER_MS);

	g_autoptr(profile_t) profile =
		rig_query(&rig, (struct viewer){true}, START_NS, START_NS + NS_PER_S);

	cr_assert_eq(time_in(profile, "app+0x10"), 300 * NS_PER_MS);
	cr_assert_eq(time_in(profile, "app+0x20"), 100 * NS_PER_MS);
	cr_assert_eq(time_in(profile, MARKER_UNSAMPLED), 600 * NS_PER_MS);
	cr_assert_eq(profile_get_info(profile)->quality.samples, 31);
	rig_close(&rig);
}

Test(timeline, an_owner_sees_only_the_time_since_it_became_theirs)
{
	struct rig rig;

	rig_open(&rig, 1 << 20);
	rig.thread->process->owner_uid = rig.thread->process->owner_gid = 1000;
	rig.thread->process->owner_since_ns = START_NS + NS_PER_S;
	for (uint64_t second = 0; second < 2; second++) {
		rig_sample(&rig, START_NS + second * NS_PER_S + NS_PER_MS, NS_PER_MS,
			   0x10 + second);
		rig_span(&rig, START_NS + (second + 1) * NS_PER_S, NS_PER_S, 0);
	}

	uint64_t until_ns = START_NS + 2 * NS_PER_S;
	g_autoptr(profile_t) own = rig_query(&rig, (struct viewer){false, 1000, 1000}, 0, until_ns);
	g_autoptr(profile_t) other = rig_query(&rig, (struct viewer){false, 1000, 7}, 0, until_ns);

	cr_assert_eq(time_in(own, "app+0x11"), NS_PER_S);
	cr_assert_eq(time_in(own, NULL), NS_PER_S);
	cr_assert_eq(time_in(other, NULL), 0);
	rig_close(&rig);
}

/* Every sample is at a new address, the worst case for memory. Returns the time at the end. */
static uint64_t rig_fill(struct rig *rig, uint64_t seconds, int hz, size_t max_bytes)
{
	uint64_t now_ns = START_NS;

	for (uint64_t second = 0; second < seconds; second++) {
		for (int i = 0; i < hz; i++)
			rig_sample(rig, now_ns + i * NS_PER_US, NS_PER_MS, second * hz + i);
		now_ns += NS_PER_S;
		rig_span(rig, now_ns, NS_PER_S, 0);
		timeline_maintain(rig->timeline, now_ns, rig->site_pool.count * SITE_BYTES);
		cr_assert_leq(timeline_bytes(rig->timeline) + rig->site_pool.count * SITE_BYTES,
			      max_bytes + max_bytes / 8);
	}
	return now_ns;
}

static void assert_complete(struct rig *rig, uint64_t now_ns)
{
	uint64_t since_ns = timeline_since_ns(rig->timeline);
	g_autoptr(profile_t) profile = rig_query(rig, (struct viewer){true}, since_ns, now_ns);

	cr_assert_eq(time_in(profile, NULL), now_ns - since_ns);
}

Test(timeline, keeps_fifteen_minutes)
{
	struct rig rig;

	rig_open(&rig, 64 << 20);

	uint64_t now_ns = rig_fill(&rig, 3600, 5, 64 << 20);
	uint64_t kept_ns = now_ns - timeline_since_ns(rig.timeline);

	cr_assert_geq(kept_ns, TIMELINE_RETENTION_NS);
	cr_assert_leq(kept_ns, TIMELINE_RETENTION_NS + 61 * NS_PER_S);
	assert_complete(&rig, now_ns);
	rig_close(&rig);
}

Test(timeline, gives_up_age_to_stay_within_its_size)
{
	struct rig rig;

	rig_open(&rig, 2 << 20);

	uint64_t now_ns = rig_fill(&rig, 600, 100, 2 << 20);
	uint64_t kept_ns = now_ns - timeline_since_ns(rig.timeline);

	cr_assert_geq(kept_ns, 60 * NS_PER_S);
	cr_assert_leq(kept_ns, 120 * NS_PER_S);
	assert_complete(&rig, now_ns);
	rig_close(&rig);
}

Test(timeline, shedding_takes_the_oldest_and_spares_what_must_be_kept)
{
	struct rig rig;

	rig_open(&rig, CAPTURE_DEFAULT_TIMELINE_BYTES);
	for (uint64_t minute = 1; minute <= 5; minute++) {
		rig_sample(&rig, START_NS + minute * 60 * NS_PER_S, NS_PER_MS, minute);
		timeline_maintain(rig.timeline, START_NS + minute * 60 * NS_PER_S, 0);
	}
	cr_assert_eq(timeline_shed(rig.timeline, START_NS + 200 * NS_PER_S, 0), 0);
	cr_assert_eq(timeline_shed(rig.timeline, START_NS + 200 * NS_PER_S, 1), 1);
	cr_assert_eq(timeline_since_ns(rig.timeline), START_NS + 60 * NS_PER_S);
	cr_assert_eq(timeline_shed(rig.timeline, START_NS + 200 * NS_PER_S, SIZE_MAX), 2);
	cr_assert_eq(timeline_since_ns(rig.timeline), START_NS + 180 * NS_PER_S);
	rig_close(&rig);
}

Test(timeline, a_late_period_skips_most_of_a_block_and_loses_nothing)
{
	struct rig rig;
	uint64_t since_ns = START_NS + 40 * NS_PER_S, until_ns = START_NS + 50 * NS_PER_S;

	rig_open(&rig, 64 << 20);
	for (uint64_t ms = 1; ms <= 50000; ms++) {
		uint64_t time_ns = START_NS + ms * NS_PER_MS;

		rig_sample(&rig, time_ns, NS_PER_MS, ms % 2 ? 0x10 : 0x20);
		/* One that waited for its file is logged late. */
		if (ms == 49000)
			rig_sample(&rig, START_NS + NS_PER_S, NS_PER_MS, 0x30);
		if (ms % 1000 == 0)
			rig_span(&rig, time_ns, NS_PER_S, 0);
	}

	g_autoptr(profile_t) profile = rig_query(&rig, (struct viewer){true}, since_ns, until_ns);
	GArray *all = timeline_view(rig.timeline, 0), *late = timeline_view(rig.timeline, since_ns);

	cr_assert_eq(profile_get_info(profile)->quality.samples, 10000);
	cr_assert_eq(time_in(profile, "app+0x10"), 5 * NS_PER_S);
	cr_assert_eq(time_in(profile, NULL), 10 * NS_PER_S);
	cr_assert_lt(g_array_index(late, struct block_view, 0).log_bytes,
		     g_array_index(all, struct block_view, 0).log_bytes / 3);
	g_array_unref(all);
	g_array_unref(late);
	rig_close(&rig);
}

Test(timeline, moments_read_back_as_they_were_logged)
{
	static const struct moment logged[] = {
		{.weight_ns = 10000, .samples = 1, .node = 7, .title = 1},
		{.weight_ns = 10000, .samples = 1, .node = 8, .thread = 300},
		{.state = SCHED_STATE_BLOCKED, .weight_ns = 5000, .earlier_ns = NS_PER_MS},
		{.weight_ns = 10000, .samples = 1, .node = 9},
		{.weight_ns = 10000, .samples = 1, .facts = 2},
		{.state = SCHED_STATE_RUNNABLE, .weight_ns = 10000, .samples = 1},
		{.weight_ns = 5000, .samples = 1},
		{.weight_ns = 5000, .samples = 2},
	};
	struct block *block = block_new(1);
	struct moment read;

	for (size_t i = 0; i < G_N_ELEMENTS(logged); i++)
		block_log(block, &logged[i]);

	struct block_view view = block_view(block, 0);
	struct block_reader reader = block_read(&view);

	for (const struct moment *was = logged; was < logged + G_N_ELEMENTS(logged); was++) {
		cr_assert(block_next(&reader, &read));
		cr_assert(read.thread == was->thread && read.state == was->state);
		cr_assert(read.weight_ns == was->weight_ns && read.samples == was->samples);
		cr_assert(read.node == was->node && read.title == was->title);
		cr_assert(read.facts == was->facts && read.earlier_ns == was->earlier_ns);
	}
	cr_assert_not(block_next(&reader, &read));
	block_unref(view.block);
	block_unref(block);
}

Test(timeline, more_stacks_than_a_block_can_number_keep_their_sites)
{
	struct rig rig;
	uint64_t n_stacks = 70000, until_ns = START_NS + n_stacks * NS_PER_MS;

	rig_open(&rig, 1 << 30);
	for (uint64_t i = 1; i <= n_stacks; i++)
		rig_sample(&rig, START_NS + i * NS_PER_MS, NS_PER_MS, i);
	rig_span(&rig, until_ns, until_ns - START_NS, 0);

	g_autoptr(profile_t) profile = rig_query(&rig, (struct viewer){true}, START_NS, until_ns);

	for (uint64_t addr = UINT16_MAX - 1; addr <= UINT16_MAX + 2; addr++) {
		g_autofree char *name = g_strdup_printf("app+0x%" PRIx64, addr);

		cr_assert_eq(time_in(profile, name), NS_PER_MS, "%s", name);
	}
	cr_assert_eq(time_in(profile, "app+0x1"), NS_PER_MS);
	rig_close(&rig);
}

/* A stall's stacks all go in one block, however deep they are. */
Test(timeline, a_stack_without_room_in_its_block_is_left_out)
{
	struct rig rig;
	struct moment moments[3] = {0};

	rig_open(&rig, 1 << 30);

	struct block *block = timeline_reserve(rig.timeline, 0, G_N_ELEMENTS(moments));

	for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
		g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(site_unref);

		while (sites->len < 30000)
			g_ptr_array_add(sites, module_get_site(rig.module, i, false));
		block_intern(block, &moments[i], rig.thread, &(struct scene){sites});
	}
	cr_assert_eq(moments[1].node, 60000);
	cr_assert_eq(moments[2].node, 0);
	rig_close(&rig);
}

static bool site_is_any(G_GNUC_UNUSED const struct site *site, G_GNUC_UNUSED void *unused)
{
	return true;
}

Test(timeline, a_retired_site_is_not_found_again)
{
	struct rig rig;

	rig_open(&rig, 1 << 20);

	struct site *old = module_get_site(rig.module, 0x10, true);

	module_retire_sites(rig.module, site_is_any, NULL);

	struct site *fresh = module_get_site(rig.module, 0x10, true);
	struct site *caller = module_get_site(rig.module, 0x10, false);

	cr_assert(fresh != old && caller != fresh);
	site_unref(old);
	site_unref(fresh);
	site_unref(caller);
	rig_close(&rig);
}

Test(timeline, a_stall_does_not_change_a_query_of_totals_alone)
{
	struct rig rig;

	rig_open(&rig, 1 << 20);
	rig_sample(&rig, START_NS + 500 * NS_PER_MS, 10 * NS_PER_MS, 0x20);
	rig_span(&rig, START_NS + NS_PER_S, 400 * NS_PER_MS, 600 * NS_PER_MS);

	struct scope scope = {&(struct selection){.totals_only = true}, {.privileged = true}};
	GArray *views = timeline_view(rig.timeline, START_NS);
	g_autofree struct stall_note *note = g_malloc(stall_note_bytes(1));
	g_autoptr(GPtrArray) stalls = g_ptr_array_new();
	g_autoptr(GHashTable) late = g_hash_table_new(NULL, NULL);
	struct wait_rules *rules = wait_rules_new(NULL);

	*note = (struct stall_note){g_array_index(views, struct block_view, 0).block,
				    .start_ns = START_NS, .duration_ns = NS_PER_S, .n_parts = 1};
	note->parts[0] = (struct stall_part){.weight_ns = NS_PER_S};
	g_ptr_array_add(stalls, note);

	struct tally *tally = tally_new(&(struct tally_input){views, NULL, &scope, rules, START_NS,
							      START_NS + NS_PER_S, &rig.labels,
							      .stalls = stalls});
	g_autoptr(profile_t) profile = tally_build(tally, late);
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);

	cr_assert_eq(n_entries, 2);
	cr_assert_eq(entries[0].ns, 400 * NS_PER_MS);
	cr_assert_eq(entries[1].ns, 600 * NS_PER_MS);
	tally_free(tally);
	wait_rules_unref(rules);
	g_array_unref(views);
	rig_close(&rig);
}
