/* Finds in the timeline what each thread did at one moment of the past. */
#pragma once

#include "daemon/capture/query/tally.h"

/* How long before the moment a sample may have been taken and still testify. */
#define RECALL_REACH_NS (2 * NS_PER_S)

/*
 * For each thread of the scope that was alive at the end of @input's period, adds a struct presence
 * to @input's presences and a struct testimony to @testimonies.
 */
void recall_threads(const struct tally_input *input, GArray *testimonies);
