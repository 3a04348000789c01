/* What the two halves of a detector share: one chains sightings, the other judges the absences. */
#pragma once

#include "daemon/capture/stalls/detector.h"
#include "daemon/capture/stalls/habits.h"
#include "daemon/capture/stalls/places.h"

/* An absence with so many waits that could be for work looks like another loop. */
#define LOOP_WAITS 8

enum whereabouts {
	WHERE_UNKNOWN,
	WHERE_IDLE,
	WHERE_WOKEN, /* still in its idle wait, but waiting for a CPU */
	WHERE_AWAY,
};

struct detector {
	struct places places;
	struct habits habits;

	struct sighting last; /* its time is 0 before the first */
	struct place place;
	enum whereabouts where;
	uint64_t until_ns; /* it was still there then */
	uint64_t idled_ns; /* when it was last seen in its idle wait */
	bool has_moved;
	bool slept_away; /* the last time that it was seen blocked */

	struct absence absence; /* open while it is woken or away */
	struct conduct during;
	bool is_bridged;
	uint64_t bridge_since_ns; /* the latest of its steps in which the thread may have idled */
	uint64_t bridge_until_ns;
	GArray *held; /* long absences in doubt; may be NULL */
	uint32_t dropped;
};

static inline bool where_is_absent(enum whereabouts where)
{
	return where == WHERE_WOKEN || where == WHERE_AWAY;
}

/* Takes in time that is no part of a stall. */
void detector_learn(struct detector *detector, const struct conduct *conduct);

/* Holds back the absence that has just ended, or else learns from it. Its end may be in doubt. */
void detector_judge(struct detector *detector, bool may_go_on);

/* Gives @sink the held absences that have turned out to be stalls. */
void detector_review_held(struct detector *detector, const struct finding_sink *sink);
