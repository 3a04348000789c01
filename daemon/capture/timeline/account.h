/*
 * Turns readings of the kernel's accounts for one thread into spans: stretches of its life, each
 * divided into running, runnable and blocked time. The spans abut, and add up to the accounts.
 */
#pragma once

#include "bpf/shared.h"

#include <stdbool.h>
#include <stdint.h>

struct span {
	uint64_t until_ns;
	uint64_t running_ns; /* the three add up to its length */
	uint64_t runnable_ns;
	uint64_t blocked_ns;
	uint32_t sweeps;
	uint32_t lost;
};

struct span_sink {
	void (*add)(void *data, const struct span *span);
	void *data;
};

struct account_totals {
	uint64_t running_ns;
	uint64_t runnable_ns;
	uint32_t sweeps;
	uint32_t lost;
};

struct account {
	uint64_t since_ns; /* the open span */
	uint64_t until_ns;
	uint64_t awake_ns; /* the part of it in which the thread is known not to have slept */
	struct account_totals read;
	struct account_totals credited;
	uint32_t sleeps;
	enum sched_state state;
};

/* Time before @status is not counted. */
void account_begin(struct account *account, const struct thread_status *status);
void account_advance(struct account *account, const struct thread_status *status,
		     const struct span_sink *sink);

/* Takes the last reading, made some time after the thread's exit. */
void account_settle(struct account *account, const struct thread_status *status);

/* Ends the open span at the latest reading. */
void account_flush(struct account *account, const struct span_sink *sink);
