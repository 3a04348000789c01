/*
 * A busy host is when profd is needed. Its work is small, so some of it runs ahead of ordinary
 * processes: a sweep that is preempted holds a target's memory lock meanwhile, a capture thread
 * that falls behind loses samples, and a report would take five times as long.
 */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

#define PRIORITY_STEPS 10

/* Puts the calling thread ahead of the main one, or level with it. RLIMIT_NICE must allow it. */
static inline void priority_set_raised(bool raised)
{
	setpriority(PRIO_PROCESS, 0,
		    getpriority(PRIO_PROCESS, getpid()) - (raised ? PRIORITY_STEPS : 0));
}
