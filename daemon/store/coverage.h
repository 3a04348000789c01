/* What a sum of windows says about itself: the period that it covers, and how well. */
#pragma once

#include "daemon/store/reader.h"

/* Gives an empty profile its period, gaps and sweep rate. @windows holds struct window. */
void coverage_describe(struct profile *profile, const GArray *windows,
		       const struct store_request *request);

/* Works out the rest of the quality, once the entries are in. */
void coverage_count_quality(struct profile *profile);
