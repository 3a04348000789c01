/* How long the subject of a profile existed: a server that was just restarted is not idle. */
#pragma once

#include "daemon/summary/view.h"

/*
 * The covered part of the period; or, if the profile is of one process and its descendants, the
 * part of that in which the process lived. 0 if the period is unknown.
 */
uint64_t lifetime_measure(const struct view *view);
