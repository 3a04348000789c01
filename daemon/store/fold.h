/*
 * Makes a merged window small enough to keep. Detail goes from the lightest entries first, and in
 * steps; no thread name, state, title or lock loses a nanosecond or a sample, and stalls stay as
 * they are.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Takes @window, and gives what is to be kept of it. */
struct profile *window_fold(struct profile *window);
