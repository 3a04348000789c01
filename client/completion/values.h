/* What an option's value may be: one of a few words, or something that runs on this host. */
#pragma once

#include "client/completion/offer.h"

/* @pid is what --pid was given, or NULL; it narrows the threads. */
void values_offer(struct offer *offer, const char *command, const char *option, const char *pid);
