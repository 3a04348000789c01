/*
 * A busy host is when profd is needed. Sampling's own work is small and bounded, so it runs ahead
 * of ordinary processes: a sweep that is preempted holds a target's memory lock meanwhile, and a
 * capture thread that falls behind loses samples.
 */
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#define PRIORITY_STEPS 10

/* Puts the calling thread that far ahead of the main one. Without CAP_SYS_NICE it does nothing. */
static inline void priority_raise(void)
{
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, getpid()) - PRIORITY_STEPS);
}
