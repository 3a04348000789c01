/*
 * Holds a child at its program's entry point: the loader has mapped its libraries and run their
 * constructors, and none of the program's own code has run. Probes set now see every call.
 */
#pragma once

#include "client/process/child.h"

/* Releases @child as far as that point. On failure it has ended. @name is for messages. */
bool hold_at_entry(struct child *child, const char *name, GError **error);

/* One of these must follow a hold. */
void hold_resume(const struct child *child);
void hold_abandon(const struct child *child);
