/* The state directory, which one daemon at a time may write history to. */
#pragma once

#include "daemon/store/store.h"

/* Makes @directory if need be, and holds it until the descriptor is closed. -1 on failure. */
int directory_lock(const char *directory, GError **error);
