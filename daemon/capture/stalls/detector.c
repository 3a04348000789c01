/* Chains sightings into absences. */
#include "daemon/capture/stalls/detector_parts.h"

/* The longest unseen stretch, with sleeps in it, that an absence is taken to go on through. */
#define BRIDGE_NS (90 * NS_PER_MS)
/* Between two CPU samples, it may have slept for one part in so many. */
#define BRIDGED_SLEEP_SHARE 4
/* So little before the first such stretch, or after the last, may be an ordinary job next to it. */
#define STRAY_NS (25 * NS_PER_MS)

/* An absence that looks like another loop is taken for one after so long. */
#define MOVED_HOUSE_NS (10 * NS_PER_S)

/* A child that has lived longer is a helper rather than a command. */
#define COMMAND_NS (60 * NS_PER_S)

struct detector *detector_new(void)
{
	return g_new0(struct detector, 1);
}

void detector_free(struct detector *detector)
{
	if (!detector)
		return;
	places_clear(&detector->places);
	sighting_assign(&detector->last, NULL);
	absence_clear(&detector->absence);
	g_clear_pointer(&detector->held, g_array_unref);
	g_free(detector);
}

static enum whereabouts detector_locate(const struct detector *detector,
					const struct sighting *sighting, const struct place *place)
{
	if (!places_home(&detector->places))
		return WHERE_UNKNOWN;
	if (sighting->state == SCHED_STATE_BLOCKED && place->rank == RANK_NEVER)
		return WHERE_AWAY;
	if (!places_is_idle(&detector->places, place))
		return WHERE_AWAY;
	return sighting->state == SCHED_STATE_RUNNABLE ? WHERE_WOKEN : WHERE_IDLE;
}

static void detector_close(struct detector *detector, const struct step *step, bool may_go_on)
{
	struct absence *absence = &detector->absence;
	struct pace pace = habits_pace(&detector->habits);

	absence->end = step_estimate_end(step, &pace);
	if (step->since_ns < detector->bridge_until_ns + STRAY_NS)
		absence->end.earliest_ns = MAX(detector->bridge_since_ns, absence->start.likely_ns);

	uint64_t tail_ns = absence->end.likely_ns - step->since_ns;
	uint64_t awake_ns = MIN(tail_ns, step->awake_ns);

	if (step->from->state == SCHED_STATE_BLOCKED)
		absence->blocked_ns += tail_ns - (step->unseen_sleeps ? 0 : awake_ns);
	else
		absence->running_ns += MIN(tail_ns, step->running_ns);
	if (step_is_proof(step) || (step->from->state == SCHED_STATE_RUNNABLE &&
				    step->unseen_sleeps * pace.awake_ns < STRAY_NS))
		absence->proven_ns += tail_ns;

	detector_judge(detector, may_go_on);
	absence_reset(absence);
	detector->during = (struct conduct){0};
}

/* Takes in the part of @sighting's own wait that had passed when it was seen. */
static void detector_arrive(struct detector *detector, const struct step *step, uint64_t lead_ns)
{
	const struct sighting *sighting = step->to;
	struct absence *absence = &detector->absence;
	uint64_t waited_ns = sighting->time_ns - step->until_ns;
	bool is_blocked = sighting->state == SCHED_STATE_BLOCKED;

	absence_add_glimpse(absence, sighting, waited_ns + (is_blocked ? 0 : lead_ns));
	absence->waits += is_blocked;
	absence->idle_like_waits += is_blocked && detector->place.rank != RANK_NEVER;
}

static void detector_open(struct detector *detector, const struct step *step, bool from_idle)
{
	struct absence *absence = &detector->absence;
	struct pace pace = habits_pace(&detector->habits);

	absence->start = step_estimate_start(step, &pace, from_idle);
	/* The kernel books the wait for a CPU only when it ends. */
	if (detector->where == WHERE_WOKEN) {
		absence->start.earliest_ns = MAX(step->since_ns, sighting_since_ns(step->to));
		absence->start.latest_ns = step->until_ns;
		absence->start.likely_ns = (absence->start.earliest_ns + step->until_ns) / 2;
	}

	uint64_t lead_ns = step->until_ns - absence->start.likely_ns;

	absence->running_ns = detector->where == WHERE_WOKEN ? 0 : MIN(lead_ns, step->running_ns);
	absence->was_calm = conduct_is_calm(&detector->habits.recent);
	detector->is_bridged = false;
	detector->bridge_until_ns = 0;
	detector_arrive(detector, step, lead_ns);
}

/* Whether a thread that may have idled during @step has most likely not. */
static bool detector_may_bridge(const struct detector *detector, const struct step *step)
{
	const struct sighting *from = step->from, *to = step->to;
	uint64_t length_ns = step->until_ns - step->since_ns;
	bool was_seen_asleep =
		from->state == SCHED_STATE_BLOCKED || to->state == SCHED_STATE_BLOCKED;
	bool has_child = to->child && to->child->forked_ns >= detector->absence.start.earliest_ns;

	if (has_child && was_seen_asleep && from->child == to->child)
		return true;
	if (has_child || was_seen_asleep)
		return step->blocked_ns < BRIDGE_NS;
	return step->blocked_ns * BRIDGED_SLEEP_SHARE < length_ns &&
	       !habits_explain_chatter(&detector->habits, step);
}

static void detector_note_bridge(struct detector *detector, const struct step *step)
{
	struct estimate *start = &detector->absence.start;

	if (step->since_ns < start->likely_ns + STRAY_NS)
		start->latest_ns = step->until_ns;
	if (step->since_ns > detector->bridge_until_ns + STRAY_NS ||
	    step->since_ns > detector->bridge_since_ns + BRIDGE_NS)
		detector->bridge_since_ns = step->since_ns;
	detector->bridge_until_ns = step->until_ns;
}

static void detector_continue(struct detector *detector, const struct step *step, bool was_woken)
{
	struct absence *absence = &detector->absence;
	uint64_t length_ns = step->until_ns - step->since_ns;
	bool from_wait = step->from->state == SCHED_STATE_BLOCKED;

	absence->running_ns += step->running_ns;
	absence->blocked_ns += step->blocked_ns;
	if (step_is_proof(step) && !(from_wait && step->to->state == SCHED_STATE_BLOCKED))
		absence->proven_ns += length_ns;
	else
		detector->is_bridged = true;
	if (step->unseen_sleeps)
		detector_note_bridge(detector, step);
	/* A short wait for the CPU before it need not count as part of it. */
	if (was_woken && step->until_ns < absence->start.latest_ns + STALL_FLOOR_NS)
		absence->start.latest_ns = step->until_ns;
	if (from_wait)
		absence_prolong_glimpse(absence, step->blocked_ns);
	detector_arrive(detector, step, step->awake_ns);
}

/* The thread is known to have stayed where it was last seen until @until_ns. */
static void detector_stay(struct detector *detector, uint64_t since_ns, uint64_t until_ns)
{
	struct absence *absence = &detector->absence;
	uint64_t length_ns = sub_or_zero(until_ns, since_ns);
	bool is_blocked = detector->last.state == SCHED_STATE_BLOCKED;

	detector->until_ns = MAX(detector->until_ns, until_ns);
	if (detector->where == WHERE_IDLE || detector->where == WHERE_WOKEN)
		detector->idled_ns = detector->until_ns;
	if (detector->where == WHERE_IDLE && length_ns)
		detector_learn(detector, &(struct conduct){.idle_ns = length_ns});
	if (!where_is_absent(detector->where))
		return;

	uint64_t began_ns = MAX(sighting_since_ns(&detector->last), absence->start.likely_ns);

	*(is_blocked ? &detector->during.busy_ns : &detector->during.runnable_ns) += length_ns;
	absence->blocked_ns += is_blocked ? length_ns : 0;
	absence->proven_ns += length_ns;
	absence->longest_wait_ns = MAX(absence->longest_wait_ns, sub_or_zero(until_ns, began_ns));
	if (since_ns >= detector->last.time_ns)
		absence_prolong_glimpse(absence, length_ns);
}

static void detector_forget(struct detector *detector)
{
	detector->habits = (struct habits){0};
	detector->during = (struct conduct){0};
	detector->where = WHERE_UNKNOWN;
	detector->slept_away = false;
	detector->dropped = 0;
	absence_reset(&detector->absence);
	g_clear_pointer(&detector->held, g_array_unref);
}

/* A script collects its commands' output in reads and polls, which are no idle waits. */
static bool sighting_may_collect_output(const struct sighting *sighting, const struct place *place)
{
	enum lock_kind kind = sighting->scene.facts.kind;

	return sighting->child && sighting->time_ns < sighting->child->forked_ns + COMMAND_NS &&
	       (kind == LOCK_PIPE || (kind == LOCK_POLL && !place->is_epoll));
}

static void detector_learn_places(struct detector *detector, const struct sighting *sighting,
				  const struct place *place)
{
	const struct sighting *last = &detector->last;
	const struct absence *absence = &detector->absence;
	uint64_t length_ns = sub_or_zero(sighting_since_ns(sighting), sighting_since_ns(last));

	if (absence->idle_like_waits >= LOOP_WAITS &&
	    sighting->time_ns > absence->start.likely_ns + MOVED_HOUSE_NS && !sighting->child) {
		places_clear(&detector->places);
		detector_forget(detector);
	}
	if (last->time_ns && last->state == SCHED_STATE_BLOCKED &&
	    !sighting_may_collect_output(last, &detector->place)) {
		places_leave(&detector->places, &detector->place, length_ns);
		if (places_elect(&detector->places, detector->habits.are_known)) {
			detector_forget(detector);
			if (detector_locate(detector, last, &detector->place) == WHERE_IDLE) {
				detector->where = WHERE_IDLE;
				detector_stay(detector, sighting_since_ns(last),
					      detector->until_ns);
			}
		}
	}
	if (!sighting_may_collect_output(sighting, place))
		places_enter(&detector->places, place, sighting->scene.sites);
	detector->habits.are_napping = detector->places.haunts[0].place.rank == RANK_SLEEP;
}

static struct conduct detector_conduct_of(const struct detector *detector, const struct step *step,
					  enum whereabouts is, bool within_absence)
{
	/* The sleeps around a wait within a job are most likely more of the same. */
	bool is_by_job =
		(detector->where == WHERE_AWAY && step->from->state == SCHED_STATE_BLOCKED) ||
		(is == WHERE_AWAY && step->to->state == SCHED_STATE_BLOCKED);
	uint32_t sleeps = step->to->sleeps - step->from->sleeps;
	uint32_t rounds = is_by_job ? sleeps && is == WHERE_IDLE : sleeps;
	bool slept_away = within_absence && detector->slept_away;

	return (struct conduct){
		.idle_ns = slept_away ? 0 : step->blocked_ns,
		.busy_ns = step->running_ns + (slept_away ? step->blocked_ns : 0),
		.runnable_ns = step->awake_ns - step->running_ns,
		.rounds = within_absence ? 0 : rounds,
		.io_calls = step->io_calls,
	};
}

/* How long it had been waiting for a CPU where it was last seen. */
static uint64_t detector_queued_ns(const struct detector *detector)
{
	const struct sighting *last = &detector->last;

	if (last->state != SCHED_STATE_RUNNABLE)
		return 0;
	return sub_or_zero(detector->until_ns,
			   MAX(sighting_since_ns(last), detector->absence.start.likely_ns));
}

static void detector_move(struct detector *detector, const struct sighting *sighting,
			  const struct place *place)
{
	enum whereabouts was = detector->where, is = detector_locate(detector, sighting, place);
	struct step step = step_between(&detector->last, detector->until_ns,
					detector_queued_ns(detector), sighting);

	/* Runnable, it may have slept in its idle wait for most of its time off the CPU. */
	if (is == WHERE_WOKEN) {
		step.blocked_ns += sighting->time_ns - step.until_ns;
		step.until_ns = sighting->time_ns;
	}

	bool stays_away = where_is_absent(was) && is == WHERE_AWAY;
	bool may_go_on = stays_away && detector->absence.was_calm &&
			 places_share_branch(&detector->places, detector->last.scene.sites,
					     sighting->scene.sites);
	bool goes_on = (stays_away && step_is_proof(&step)) ||
		       (may_go_on && detector_may_bridge(detector, &step));
	uint64_t earliest_ns = detector->absence.start.earliest_ns;
	struct conduct conduct = detector_conduct_of(detector, &step, is, goes_on);

	if (was == WHERE_IDLE && detector->last.state == SCHED_STATE_BLOCKED)
		habits_note_idle_wait(
			&detector->habits,
			sub_or_zero(step.since_ns, sighting_since_ns(&detector->last)));
	if (goes_on)
		conduct_add(&detector->during, &conduct);
	else if (was != WHERE_UNKNOWN)
		detector_learn(detector, &conduct);
	if (where_is_absent(was) && !goes_on)
		detector_close(detector, &step, may_go_on);
	detector->where = is;
	detector->place = *place;
	if (goes_on)
		detector_continue(detector, &step, was == WHERE_WOKEN);
	else if (where_is_absent(is))
		detector_open(detector, &step,
			      was == WHERE_IDLE && detector->last.state == SCHED_STATE_BLOCKED);
	/* Where the chain is broken in doubt, the two parts may yet be one. */
	if (may_go_on)
		detector->absence.start.earliest_ns = earliest_ns;
	if (sighting->state == SCHED_STATE_BLOCKED)
		detector->slept_away = is == WHERE_AWAY;
	sighting_assign(&detector->last, sighting);
	detector->has_moved = sighting->state == SCHED_STATE_RUNNING;
	detector_stay(detector, step.until_ns, sighting->time_ns);
}

/* False if @sighting shows that the thread has left the wait in which it was last seen. */
static bool detector_note_stillness(struct detector *detector, const struct sighting *sighting)
{
	const struct sighting *last = &detector->last;

	if (!last->time_ns || detector->has_moved)
		return false;
	detector->has_moved =
		sighting->switches != last->switches || sighting->state != last->state;
	detector_stay(detector, detector->until_ns,
		      detector->has_moved ? MIN(sighting->still_until_ns, sighting->time_ns)
					  : sighting->time_ns);
	return !detector->has_moved;
}

void detector_add(struct detector *detector, const struct sighting *sighting,
		  const struct finding_sink *sink)
{
	if (sighting->time_ns < detector->until_ns)
		return;
	if (!detector_note_stillness(detector, sighting)) {
		struct place place = place_of(&sighting->scene, sighting->state);
		/* A wait on a disk or a lock is no idle one, even with an unreadable stack. */
		bool is_stuck = sighting->scene.sites && sighting->state == SCHED_STATE_BLOCKED &&
				place.rank == RANK_NEVER;

		if (!place.path && !is_stuck)
			return;
		if (!detector->last.time_ns) {
			sighting_assign(&detector->last, sighting);
			detector->until_ns = sighting->time_ns;
		}
		detector_learn_places(detector, sighting, &place);
		detector_move(detector, sighting, &place);
	}
	detector_review_held(detector, sink);
}
