/* Decides which absences are stalls. */
#include "daemon/capture/stalls/detector_parts.h"

#define MAX_HELD 8

/* After an absence, a thread has so long to idle for so long. */
#define AFTERMATH_NS (2 * NS_PER_S)
#define RESPITE_NS (30 * NS_PER_MS)

/* A thread that has not been seen to idle for so long has gone on to something else. */
#define ESTRANGED_NS (3 * NS_PER_S)

/* So much time in a sleep or a read shows it to be a thread's life, and not a phase of a script. */
#define SETTLED_NS (20 * NS_PER_S)

/* An event loop that was away this long when its thread ended was frozen. */
#define FATAL_NS (2 * NS_PER_S)

struct held {
	struct absence absence;
	struct conduct during;
	struct conduct after;
	bool is_one_piece; /* it is a stall however busy the thread is */
	bool may_go_on;	   /* until it has returned */
	bool has_returned; /* the thread has been seen in its idle wait since */
};

/* Scripts and pipelines sleep and read too, where polls and futexes are those of servers. */
static bool detector_doubts_home(const struct detector *detector)
{
	return detector->places.haunts[0].place.rank < RANK_FUTEX;
}

/* An event loop that waits for a child is frozen, however seldom it has anything else to do. */
static bool detector_awaited_child(const struct detector *detector, const struct absence *absence)
{
	const struct haunt *home = places_home(&detector->places);

	return home && home->place.is_epoll && home->visits > 1 &&
	       detector->habits.usual.idle_ns > detector->habits.long_ns &&
	       absence_find_child(absence);
}

static bool detector_finds_long(const struct detector *detector, const struct absence *absence)
{
	uint64_t threshold_ns = habits_threshold_ns(&detector->habits);

	return absence_duration_ns(absence) >= threshold_ns &&
	       (absence->proven_ns >= threshold_ns * 3 / 4 ||
		habits_rule_out_chance(&detector->habits, absence));
}

/* A script polls for a command's output or an answer, and then sleeps for far longer. */
static bool detector_finds_rest(const struct detector *detector, const struct absence *absence)
{
	const struct place *home = &detector->places.haunts[0].place;

	return home->rank == RANK_POLL && !home->is_epoll && absence->idle_like_waits &&
	       detector->habits.usual.idle_ns < (double)MIN(absence->blocked_ns, SETTLED_NS);
}

static bool detector_finds_unusual(const struct detector *detector, const struct absence *absence)
{
	return detector_awaited_child(detector, absence) ||
	       (detector_threshold_ns(detector) && detector_finds_long(detector, absence) &&
		!detector_finds_rest(detector, absence));
}

/* Samples cannot tell one long job from many short ones, but a single wait or a silence can. */
static bool detector_finds_one_piece(const struct detector *detector)
{
	const struct absence *absence = &detector->absence;

	return absence->longest_wait_ns >= habits_threshold_ns(&detector->habits) * 3 / 4 ||
	       (!detector->is_bridged && !detector_doubts_home(detector) &&
		habits_are_chatty(&detector->habits));
}

static bool detector_is_estranged(const struct detector *detector)
{
	return detector->absence.start.likely_ns > detector->idled_ns + ESTRANGED_NS;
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
	return held->has_returned && (held->is_one_piece || (held->after.idle_ns >= RESPITE_NS &&
							     conduct_is_calm(&held->after)));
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

void detector_learn(struct detector *detector, const struct conduct *conduct)
{
	habits_add(&detector->habits, conduct);
	detector_follow_held(detector, conduct);
}

void detector_judge(struct detector *detector, bool may_go_on)
{
	struct held held = {detector->absence, detector->during,
			    .is_one_piece = detector_finds_one_piece(detector),
			    .may_go_on = may_go_on};

	if (!detector_finds_long(detector, &held.absence) || detector_is_estranged(detector) ||
	    !(held.is_one_piece || held.absence.was_calm)) {
		detector_learn(detector, &detector->during);
		return;
	}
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
	detector->habits.long_ns += absence_duration_ns(&held.absence);
}

/* Returns whether its fate is decided. */
static bool detector_review(struct detector *detector, struct held *held,
			    const struct finding_sink *sink)
{
	if (held->may_go_on && !held->has_returned)
		held->absence.end.latest_ns =
			MAX(held->absence.end.latest_ns, sighting_since_ns(&detector->last));
	held->has_returned |= detector->where == WHERE_IDLE || detector->where == WHERE_WOKEN;

	bool is_vindicated = held_is_vindicated(held);

	if (is_vindicated && detector_finds_unusual(detector, &held->absence)) {
		detector_give(detector, &held->absence, sink);
		return true;
	}
	if (is_vindicated ? !detector->habits.are_known
			  : conduct_length_ns(&held->after) < AFTERMATH_NS)
		return false;
	habits_add(&detector->habits, &held->during);
	return true;
}

void detector_review_held(struct detector *detector, const struct finding_sink *sink)
{
	for (size_t i = 0; detector->held && i < detector->held->len;) {
		if (!detector_review(detector, &g_array_index(detector->held, struct held, i),
				     sink)) {
			i++;
			continue;
		}
		g_array_remove_index(detector->held, i);
		detector->dropped = 0;
	}
}

static void detector_peek_held(const struct detector *detector, const struct finding_sink *sink)
{
	bool is_asleep =
		detector->where == WHERE_IDLE && detector->last.state == SCHED_STATE_BLOCKED;

	for (size_t i = 0; detector->held && i < detector->held->len; i++) {
		const struct held *held = &g_array_index(detector->held, struct held, i);
		bool is_fresh = conduct_length_ns(&held->after) < STALL_FLOOR_NS;

		if ((held_is_vindicated(held) || (is_asleep && is_fresh)) &&
		    detector_finds_unusual(detector, &held->absence))
			detector_give(detector, &held->absence, sink);
	}
}

/* Whether the open absence, whose aftermath is not known, can be told from a change of life. */
static bool detector_trusts_open(const struct detector *detector, const struct absence *absence)
{
	const struct wait_facts *facts = &detector->last.scene.facts;
	bool is_stuck = detector->last.state == SCHED_STATE_BLOCKED &&
			detector->place.rank == RANK_NEVER && facts->kind != LOCK_CHILD &&
			facts->kind != LOCK_JOIN;

	if (detector_is_estranged(detector) ||
	    (absence->idle_like_waits >= LOOP_WAITS && !absence_find_child(absence)))
		return false;
	if (detector_doubts_home(detector) && !is_stuck &&
	    detector->habits.usual.idle_ns < (double)SETTLED_NS)
		return false;
	return detector_finds_one_piece(detector) ||
	       (absence->was_calm && absence->proven_ns * 2 >= absence_duration_ns(absence));
}

static void detector_peek_open(const struct detector *detector, uint64_t at_least_ns,
			       const struct finding_sink *sink)
{
	struct absence absence = detector->absence;

	absence.end = (struct estimate){detector->until_ns, detector->until_ns, detector->until_ns};
	absence.is_ongoing = true;
	if (where_is_absent(detector->where) && absence_duration_ns(&absence) >= at_least_ns &&
	    detector_trusts_open(detector, &absence) && detector_finds_unusual(detector, &absence))
		detector_give(detector, &absence, sink);
}

void detector_peek(const struct detector *detector, const struct finding_sink *sink)
{
	detector_peek_held(detector, sink);
	detector_peek_open(detector, STALL_FLOOR_NS, sink);
}

void detector_finish(const struct detector *detector, const struct finding_sink *sink)
{
	detector_peek_held(detector, sink);
	if (detector->places.haunts[0].place.rank == RANK_POLL)
		detector_peek_open(detector, FATAL_NS, sink);
}

uint64_t detector_threshold_ns(const struct detector *detector)
{
	const struct habits *habits = &detector->habits;

	if (!habits->are_known || !habits_are_brisk(habits) ||
	    (detector_doubts_home(detector) && habits->long_ns > habits->usual.idle_ns))
		return 0;
	return habits_threshold_ns(habits);
}
