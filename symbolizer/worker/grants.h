/* The worker's only way to a file: asking the library, in the middle of a request. */
#pragma once

#include "symbolizer/channel.h"

/* The worker's end of the socket. */
struct channel grants_channel(void);

/* A descriptor that the caller closes, or -1. */
int grants_open(enum wire_place place, const char *name);
