/* How it is known what a thread did at a moment of the past. */
#pragma once

#include <stdint.h>

enum basis {
	BASIS_NONE,
	BASIS_WAIT,
	BASIS_SAMPLE,
	BASIS_STALL,
	BASIS_PERIOD, /* only its commonest stack, over a period around the moment */
};

struct testimony {
	uint32_t tid;
	enum basis basis;
	int64_t offset_ns; /* from the moment to the nearest at which it was seen so */
	double percent;	   /* with BASIS_PERIOD: that stack's share of the thread's time */
};
