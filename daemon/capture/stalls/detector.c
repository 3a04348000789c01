#include "daemon/capture/stalls/detector.h"

#include "daemon/capture/stalls/habits.h"
#include "daemon/capture/stalls/places.h"

#define MAX_HELD 8

/* The longest unseen stretch, with sleeps in it, that an absence is taken to go on through. */
#define BRIDGE_NS (90 * NS_PER_MS)

/* After an absence, a thread has so long to idle for so long. */
#define AFTERMATH_NS NS_PER_S
#define RESPITE_NS (30 * NS_PER_MS)

/* An absence with so many waits looks like another loop, and after so long it is taken for one. */
#define LOOP_WAITS 8
#define MOVED_HOUSE_NS (10 * NS_PER_S)

/* An event loop that was away this long when its thread ended was frozen. */
#define FATAL_NS (2 * NS_PER_S)

enum whereabouts {
	WHERE_UNKNOWN,
	WHERE_IDLE,
	WHERE_WOKEN, /* still in its idle wait, but waiting for a CPU */
	WHERE_AWAY,
};

struct held {
	struct absence absence;
	struct conduct during;
	struct conduct after;
	bool is_one_piece; /* it is a stall however busy the thread is */
};

struct detector {
	struct places places;
	struct habits habits;

	struct sighting last; /* its time is 0 before the first */
	struct place place;
	enum whereabouts where;
	uint64_t until_ns; /* it was still there then */
	bool has_moved;
	bool slept_away; /* the last time that it was seen blocked */

	struct absence absence; /* open while it is woken or away */
	struct conduct during;
	bool is_bridged;
	GArray *held; /* may be NULL */
	uint32_t dropped;
};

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

static bool where_is_absent(enum whereabouts where)
{
	return where == WHERE_WOKEN || where == WHERE_AWAY;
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

/* An event loop that waits for a child is frozen, however seldom it has anything else to do. */
static bool detector_awaited_child(const struct detector *detector, const struct absence *absence)
{
	const struct haunt *home = places_home(&detector->places);

	return home && home->place.is_epoll && home->visits > 1 &&
	       detector->habits.usual.idle_ns > (double)STALL_FLOOR_NS &&
	       absence_find_child(absence);
}

static bool detector_finds_long(const struct detector *detector, const struct absence *absence)
{
	uint64_t threshold_ns = habits_threshold_ns(&detector->habits);

	return absence_duration_ns(absence) >= threshold_ns &&
	       (absence->proven_ns >= threshold_ns * 3 / 4 ||
		habits_rule_out_chance(&detector->habits, absence));
}

static bool detector_finds_unusual(const struct detector *detector, const struct absence *absence)
{
	return detector_awaited_child(detector, absence) ||
	       (detector_threshold_ns(detector) && detector_finds_long(detector, absence));
}

/* Samples cannot tell one long job from many short ones, but a single wait or a silence can. */
static bool detector_finds_one_piece(const struct detector *detector)
{
	const struct absence *absence = &detector->absence;

	return absence->longest_wait_ns >= habits_threshold_ns(&detector->habits) * 3 / 4 ||
	       (!detector->is_bridged && habits_are_chatty(&detector->habits));
}

static void detector_give(const struct detector *detector, const struct absence *absence,
			  const struct finding_sink *sink)
{
	struct finding finding = {absence, places_home(&detector->places)->sites,
				  habits_usual_ns(&detector->habits), detector->dropped};

	sink->add(sink->data, &finding);
}

static void held_clear(void *held)
{
	absence_clear(&((struct held *)held)->absence);
}

static bool held_is_vindicated(const struct held *held)
{
	return held->is_one_piece ||
	       (held->after.idle_ns >= RESPITE_NS && conduct_is_calm(&held->after));
}

static void detector_review_held(struct detector *detector, const struct finding_sink *sink)
{
	for (size_t i = 0; detector->held && i < detector->held->len;) {
		struct held *held = &g_array_index(detector->held, struct held, i);
		bool is_vindicated = held_is_vindicated(held);

		if (is_vindicated && detector_finds_unusual(detector, &held->absence)) {
			detector_give(detector, &held->absence, sink);
			detector->dropped = 0;
		} else if (is_vindicated ? !detector->habits.are_known
					 : conduct_length_ns(&held->after) < AFTERMATH_NS) {
			i++;
			continue;
		} else {
			habits_add(&detector->habits, &held->during);
			detector->dropped = 0;
		}
		g_array_remove_index(detector->held, i);
	}
}

/* Adds to the aftermath of the absences that are still in doubt. */
static void detector_follow_held(struct detector *detector, const struct conduct *conduct)
{
	for (size_t i = 0; detector->held && i < detector->held->len; i++) {
		struct held *held = &g_array_index(detector->held, struct held, i);

		if (!held_is_vindicated(held))
			conduct_add(&held->after, conduct);
	}
}

static void detector_learn(struct detector *detector, const struct conduct *conduct)
{
	habits_add(&detector->habits, conduct);
	detector_follow_held(detector, conduct);
}

static void detector_hold(struct detector *detector, bool is_one_piece)
{
	struct held held = {detector->absence, detector->during, .is_one_piece = is_one_piece};

	if (!detector->held) {
		detector->held = g_array_new(false, false, sizeof(struct held));
		g_array_set_clear_func(detector->held, held_clear);
	}
	if (detector->held->len == MAX_HELD) {
		g_array_remove_index(detector->held, 0);
		detector->dropped++;
	}
	detector_follow_held(detector, &detector->during);
	g_array_append_val(detector->held, held);
	detector->absence.glimpses = NULL;
	detector->habits.long_absences++;
}

static void detector_close(struct detector *detector, const struct step *step)
{
	struct absence *absence = &detector->absence;
	struct pace pace = habits_pace(&detector->habits);

	absence->end = step_estimate_end(step, &pace);

	uint64_t tail_ns = absence->end.likely_ns - step->since_ns;
	uint64_t awake_ns = MIN(tail_ns, step->awake_ns);

	if (step->from->state == SCHED_STATE_BLOCKED)
		absence->blocked_ns += tail_ns - (step->unseen_sleeps ? 0 : awake_ns);
	else
		absence->running_ns += MIN(tail_ns, step->running_ns);
	if (!step->unseen_sleeps && !step->is_chatty)
		absence->proven_ns += tail_ns;

	bool is_one_piece = detector_finds_one_piece(detector);

	if (detector_finds_long(detector, absence) && (is_one_piece || absence->was_calm))
		detector_hold(detector, is_one_piece);
	else
		detector_learn(detector, &detector->during);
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
	detector_arrive(detector, step, lead_ns);
}

static bool step_is_proof(const struct step *step)
{
	return !step->unseen_sleeps && !step->is_chatty;
}

/* Whether a thread that may have idled during @step has most likely not. */
static bool detector_may_bridge(const struct detector *detector, const struct step *step)
{
	const struct sighting *from = step->from, *to = step->to;
	uint64_t length_ns = step->until_ns - step->since_ns;
	bool was_seen_asleep =
		from->state == SCHED_STATE_BLOCKED || to->state == SCHED_STATE_BLOCKED;

	if (!detector->absence.was_calm ||
	    !places_share_branch(&detector->places, from->scene.sites, to->scene.sites))
		return false;
	if (from->child && from->child == to->child &&
	    from->child->forked_ns >= detector->absence.start.earliest_ns)
		return true;
	return was_seen_asleep ? step->blocked_ns < BRIDGE_NS : step->blocked_ns * 4 < length_ns;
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
	if (last->time_ns && last->state == SCHED_STATE_BLOCKED) {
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
	places_enter(&detector->places, place, sighting->scene.sites);
	detector->habits.are_napping = detector->places.haunts[0].place.rank == RANK_SLEEP;
}

static struct conduct detector_conduct_of(const struct detector *detector, const struct step *step,
					  bool within_absence)
{
	bool slept_away = within_absence ? detector->slept_away : false;

	return (struct conduct){
		.idle_ns = slept_away ? 0 : step->blocked_ns,
		.busy_ns = step->running_ns + (slept_away ? step->blocked_ns : 0),
		.runnable_ns = step->awake_ns - step->running_ns,
		.rounds = within_absence ? 0 : step->to->sleeps - step->from->sleeps,
		.io_calls = step->io_calls,
	};
}

static void detector_move(struct detector *detector, const struct sighting *sighting,
			  const struct place *place)
{
	enum whereabouts was = detector->where, is = detector_locate(detector, sighting, place);
	struct step step = step_between(&detector->last, detector->until_ns, sighting);

	/* Runnable, it may have slept in its idle wait for most of its time off the CPU. */
	if (is == WHERE_WOKEN) {
		step.blocked_ns += sighting->time_ns - step.until_ns;
		step.until_ns = sighting->time_ns;
	}

	bool goes_on = where_is_absent(was) && is == WHERE_AWAY &&
		       (step_is_proof(&step) || detector_may_bridge(detector, &step));
	struct conduct conduct = detector_conduct_of(detector, &step, goes_on);

	if (goes_on)
		conduct_add(&detector->during, &conduct);
	else if (was != WHERE_UNKNOWN)
		detector_learn(detector, &conduct);
	if (where_is_absent(was) && !goes_on)
		detector_close(detector, &step);
	detector->where = is;
	detector->place = *place;
	if (goes_on)
		detector_continue(detector, &step, was == WHERE_WOKEN);
	else if (where_is_absent(is))
		detector_open(detector, &step,
			      was == WHERE_IDLE && detector->last.state == SCHED_STATE_BLOCKED);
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
		/* A wait on a disk or a lock is no idle one, even if its stack could not be read.
		 */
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

static void detector_peek_held(const struct detector *detector, const struct finding_sink *sink)
{
	for (size_t i = 0; detector->held && i < detector->held->len; i++) {
		const struct held *held = &g_array_index(detector->held, struct held, i);

		if ((held_is_vindicated(held) || detector->where == WHERE_IDLE) &&
		    detector_finds_unusual(detector, &held->absence))
			detector_give(detector, &held->absence, sink);
	}
}

static void detector_peek_open(const struct detector *detector, uint64_t at_least_ns,
			       const struct finding_sink *sink)
{
	struct absence absence = detector->absence;

	absence.end = (struct estimate){detector->until_ns, detector->until_ns, detector->until_ns};
	absence.is_ongoing = true;

	bool is_steady = absence.was_calm && absence.idle_like_waits < LOOP_WAITS &&
			 absence.proven_ns * 2 >= absence_duration_ns(&absence);
	bool is_loop = absence.idle_like_waits >= LOOP_WAITS && !absence_find_child(&absence);

	if (where_is_absent(detector->where) && absence_duration_ns(&absence) >= at_least_ns &&
	    !is_loop && (is_steady || detector_finds_one_piece(detector)) &&
	    detector_finds_unusual(detector, &absence))
		detector_give(detector, &absence, sink);
}

void detector_peek(const struct detector *detector, const struct finding_sink *sink)
{
	detector_peek_held(detector, sink);
	detector_peek_open(detector, STALL_FLOOR_NS, sink);
}

void detector_finish(const struct detector *detector, const struct finding_sink *sink)
{
	const struct haunt *home = places_home(&detector->places);

	detector_peek_held(detector, sink);
	if (home && home->place.rank == RANK_POLL)
		detector_peek_open(detector, FATAL_NS, sink);
}

uint64_t detector_threshold_ns(const struct detector *detector)
{
	const struct habits *habits = &detector->habits;

	return habits->are_known && habits_are_brisk(habits) ? habits_threshold_ns(habits) : 0;
}
