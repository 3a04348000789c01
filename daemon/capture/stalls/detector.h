/*
 * Finds the stalls of one thread in its sightings, which must come in order of time. No I/O.
 *
 * Sightings away from the idle wait are chained into an absence for as long as the accounts show
 * that the thread cannot have idled between them, or make that very unlikely. A long absence is
 * held back until the thread's habits are known, and what follows shows that it was no mere onset
 * of load.
 */
#pragma once

#include "daemon/capture/stalls/absence.h"

#define STALL_FLOOR_NS (100 * NS_PER_MS)

struct detector;

/* Its pointers are borrowed. */
struct finding {
	const struct absence *absence;
	GPtrArray *idle_sites;
	uint64_t usual_ns;
	uint32_t dropped; /* long absences before it for which there was no room */
};

struct finding_sink {
	void (*add)(void *data, const struct finding *finding);
	void *data;
};

struct detector *detector_new(void);
void detector_free(struct detector *detector);

/* Gives @sink the stalls that are now certain. */
void detector_add(struct detector *detector, const struct sighting *sighting,
		  const struct finding_sink *sink);

/* Gives @sink those that have not been given yet: any that has only just ended, or goes on. */
void detector_peek(const struct detector *detector, const struct finding_sink *sink);

/* The same for a thread that has exited, whose last absence is most likely just its way out. */
void detector_finish(const struct detector *detector, const struct finding_sink *sink);

/* How long an absence must be to count; 0 while the thread's habits are not known. */
uint64_t detector_threshold_ns(const struct detector *detector);
