/*
 * What the interpreter does to carry out a line of Python: calls, lookups, arithmetic, allocation.
 * Below a Python frame that is left out, so that the time is the Python function's own.
 */
#pragma once

#include "daemon/capture/code/module.h"

/* It stands for all the frames from there on. */
#define PLUMBING_LAST_BIT 31

/* A bit for each such frame of @site, outermost first. Hold the labels lock. */
uint32_t python_find_plumbing(const struct site *site);
