/* What a sum of windows says about itself: the period that it covers, and how well. */
#pragma once

#include "daemon/store/reader.h"

/*
 * After a step of the wall clock, two stretches can share their dates, and would be added up over
 * the length of one. If so, this dates the earlier by how long before the later it was. @windows
 * are in the store's order, and @shift_ns leads from its clock to the dates of @recent, if any.
 */
void coverage_separate(GArray *windows, const struct profile *recent, int64_t shift_ns);

/* Gives an empty profile its period, gaps and sweep rate. @windows holds struct window. */
void coverage_describe(struct profile *profile, const GArray *windows,
		       const struct store_request *request);

/* Works out the rest of the quality, once the entries are in. */
void coverage_count_quality(struct profile *profile);
