#include "daemon/capture/timeline/activity.h"

/* Off the CPU for less than this, a runnable thread has most likely just made way for profd. */
#define DISPLACED_NS (5 * NS_PER_MS)
#define SAMPLE_IS_RECENT_NS NS_PER_S

/* A thread that woke only this much, and sleeps in the same place, may be in the same wait. */
#define STIR_SLEEPS 2
#define STIR_NS (10 * NS_PER_MS)

struct wait {
	unsigned int refs;
	struct timeline *timeline;
	struct thread *thread;
	enum sched_state state;
	uint32_t switches;
	bool observed;
	uint64_t scene_ns; /* when the scene was observed */
	uint64_t since_ns;
	uint64_t until_ns;
	uint64_t seen_ns; /* the last sweep that found the thread in it */
	bool older_than_daemon;
	uint32_t first_sweep;
	uint32_t last_sweep;
	uint64_t began_ns; /* at the latest; @since_ns moves on as the wait is written */
	uint64_t last_ran_ns;
	uint32_t sleeps; /* this and the next are the thread's, at its start */
	uint64_t running_ns;
	uint64_t resumed_since_ns; /* like @began_ns, but through stirs */
	struct scene scene;
};

struct span_target {
	struct timeline *timeline;
	struct thread *thread;
};

static void span_write(void *data, const struct span *span)
{
	struct span_target *target = data;
	struct moment moment = {.kind = MOMENT_SPAN, .until_ns = span->until_ns, .span = *span};

	timeline_add(target->timeline, &moment, target->thread, NULL);
}

static void wait_write(struct wait *wait)
{
	struct moment moment = {
		.kind = MOMENT_STACK,
		.until_ns = wait->until_ns,
		.state = wait->state,
		.weight_ns = sub_or_zero(wait->until_ns, wait->since_ns),
		.samples = wait->scene.sites ? sub_or_zero(wait->last_sweep, wait->first_sweep) : 0,
		.earlier_ns = sub_or_zero(wait->since_ns, wait->began_ns),
		.unseen_ns = sub_or_zero(wait->until_ns, wait->seen_ns),
		.older_than_daemon = wait->older_than_daemon,
	};

	if (!moment.weight_ns)
		return;
	timeline_add(wait->timeline, &moment, wait->thread, &wait->scene);
	wait->since_ns = wait->until_ns;
	wait->first_sweep = wait->last_sweep;
}

struct wait *wait_ref(struct wait *wait)
{
	wait->refs++;
	return wait;
}

void wait_unref(struct wait *wait)
{
	if (!wait || --wait->refs > 0)
		return;
	wait_write(wait);
	scene_assign(&wait->scene, NULL);
	thread_unref(wait->thread);
	g_free(wait);
}

uint32_t activity_holder_tid(const struct thread *thread)
{
	return thread->wait ? thread->wait->scene.facts.holder_tid : 0;
}

const GPtrArray *activity_waiting_sites(const struct thread *thread)
{
	return thread->wait ? thread->wait->scene.sites : NULL;
}

static bool sites_equal(const GPtrArray *a, const GPtrArray *b)
{
	return a->len == b->len && memcmp(a->pdata, b->pdata, a->len * sizeof(void *)) == 0;
}

static void wait_resume(struct wait *wait, GPtrArray *sites)
{
	struct sleep *last = &wait->thread->last_sleep;

	if (last->sites && wait->sleeps - last->sleeps <= STIR_SLEEPS &&
	    wait->running_ns - last->running_ns < STIR_NS && sites_equal(last->sites, sites))
		wait->resumed_since_ns = last->since_ns;
	g_clear_pointer(&last->sites, g_ptr_array_unref);
	*last = (struct sleep){g_ptr_array_ref(sites), wait->resumed_since_ns, wait->running_ns,
			       wait->sleeps};
}

void wait_set_scene(struct wait *wait, const struct scene *scene, uint64_t observed_ns)
{
	/* An earlier observation may have waited longer for a file. */
	if (observed_ns < wait->scene_ns)
		return;
	wait->scene_ns = observed_ns;
	if (wait->state == SCHED_STATE_BLOCKED && wait == wait->thread->wait)
		wait_resume(wait, scene->sites);
	if (wait->scene.facts.holder_tid && wait->scene.facts.holder_tid != scene->facts.holder_tid)
		wait_write(wait);
	scene_assign(&wait->scene, scene);
}

void activity_add_sample(struct timeline *timeline, struct thread *thread,
			 const struct scene *scene, uint64_t time_ns, uint64_t weight_ns)
{
	struct moment moment = {.kind = MOMENT_STACK,
				.until_ns = time_ns,
				.state = SCHED_STATE_RUNNING,
				.weight_ns = weight_ns,
				.samples = 1};

	timeline_add(timeline, &moment, thread, scene);
	if (thread->exited_ns || time_ns < thread->last_sample_ns)
		return;
	scene_assign(&thread->last_sample, scene);
	thread->last_sample_ns = time_ns;
}

void activity_end_wait(struct thread *thread)
{
	wait_unref(g_steal_pointer(&thread->wait));
}

static struct wait *wait_new(struct timeline *timeline, struct thread *thread,
			     const struct thread_status *status)
{
	struct wait *wait = g_new0(struct wait, 1);

	wait->refs = 1;
	wait->timeline = timeline;
	wait->thread = thread_ref(thread);
	wait->state = status->state;
	wait->switches = status->switches;
	wait->since_ns = wait->until_ns = wait->seen_ns = status->header.time_ns;
	/* By the time of an observation, the sweep that makes it has been counted. */
	wait->first_sweep = sub_or_zero(status->sweeps, status->header.type == RECORD_OBSERVATION);
	wait->last_sweep = status->sweeps;
	wait->last_ran_ns = sub_or_zero(wait->since_ns, status->off_cpu_ns);
	/* A runnable thread may have slept for most of its time off the CPU. */
	wait->began_ns = status->state == SCHED_STATE_BLOCKED ? wait->last_ran_ns : wait->since_ns;
	wait->began_ns = MAX(wait->began_ns, thread->start_ns);
	wait->running_ns = status->running_ns;
	wait->sleeps = status->sleeps;
	wait->resumed_since_ns = wait->began_ns;
	text_assign(&wait->scene.title, thread->title);
	return wait;
}

static void activity_note_wait(struct timeline *timeline, struct thread *thread,
			       const struct thread_status *status)
{
	struct wait *wait = thread->wait;
	bool is_observation = status->header.type == RECORD_OBSERVATION;
	bool is_sweep = is_observation || status->header.type == RECORD_SWEPT;
	bool moved = wait && (wait->switches != status->switches || wait->state != status->state);
	/* If the thread moves between a sweep's two passes, the second stands for the sweep. */
	bool superseded = moved && is_observation && !wait->observed &&
			  status->sweeps == wait->first_sweep + 1;

	if (wait && !superseded) {
		wait->until_ns = MAX(wait->until_ns, status->header.time_ns);
		wait->last_sweep = status->sweeps;
		wait->seen_ns = MAX(wait->seen_ns, moved ? status->still_until_ns : wait->until_ns);
	}
	if (!wait || moved || !is_sweep) {
		bool waits = is_sweep && status->state != SCHED_STATE_RUNNING;

		thread->wait = waits ? wait_new(timeline, thread, status) : NULL;
		wait_unref(wait);
	}
	if (moved || status->state == SCHED_STATE_RUNNING)
		thread->older_than_daemon = false;
	if (thread->wait)
		thread->wait->older_than_daemon = thread->older_than_daemon;
	if (thread->wait && is_observation)
		thread->wait->observed = true;
}

void activity_note(struct timeline *timeline, struct thread *thread,
		   const struct thread_status *status)
{
	struct span_target target = {timeline, thread};
	struct span_sink sink = {span_write, &target};

	account_advance(&thread->account, status, &sink);
	activity_note_wait(timeline, thread, status);
}

void activity_flush(struct timeline *timeline, struct thread *thread)
{
	struct span_target target = {timeline, thread};
	struct span_sink sink = {span_write, &target};

	account_flush(&thread->account, &sink);
	/* A wait whose stack is still being worked out would be written as unsampled for good. */
	if (thread->wait && thread->wait->refs == 1)
		wait_write(thread->wait);
}

struct presence activity_describe(struct timeline *timeline, struct thread *thread, uint64_t now_ns)
{
	const struct wait *wait = thread->wait;
	struct presence presence = {.moment = {.kind = MOMENT_STACK, .until_ns = now_ns}};
	struct scene unsampled = {.title = thread->title};
	const struct scene *scene = &unsampled;
	bool displaced = wait && wait->state == SCHED_STATE_RUNNABLE &&
			 wait->until_ns - wait->last_ran_ns < DISPLACED_NS &&
			 !(wait->scene.facts.flags & WAIT_THROTTLED);

	if (wait && !displaced) {
		scene = &wait->scene;
		presence.moment.state = wait->state;
		presence.waited_ns = wait->until_ns - wait->began_ns;
		presence.resumed_ns = wait->until_ns - wait->resumed_since_ns;
		presence.at_least = thread->older_than_daemon;
	} else if (displaced && wait->scene.sites) {
		scene = &wait->scene;
	} else if (now_ns < thread->last_sample_ns + SAMPLE_IS_RECENT_NS) {
		scene = &thread->last_sample;
	}
	presence.block = timeline_intern(timeline, &presence.moment, thread, scene);
	return presence;
}
