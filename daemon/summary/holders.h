/* Where the holders of each lock were while others waited for it. */
#pragma once

#include "daemon/summary/view.h"

/* One call path in which a lock was held. */
struct holder_path {
	const struct profile_holding *heaviest; /* says which thread, in which state */
	struct profile_entry entry;		/* its stack and state, with the path's sums */
	struct times times;
	bool several_threads;
	bool several_states; /* the state of @entry has less than nine tenths of the time */
	double percent;	     /* of the time that the lock was seen held */
};

struct holders {
	const struct view *view;
	GHashTable *by_lock;
};

void holders_init(struct holders *holders, const struct view *view);
void holders_clear(struct holders *holders);

/* The paths in which @lock was held while others waited, longest first. */
const struct holder_path *holders_find(const struct holders *holders, uint32_t lock,
				       uint32_t *count);
