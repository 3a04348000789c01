/* The words that findings are made of. Each result lives as long as the inquiry. */
#pragma once

#include "daemon/summary/findings/suspects.h"

const char *say(struct inquiry *inquiry, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A name that a target chose: shortened, and with nothing in it that does not print. */
const char *say_name(struct inquiry *inquiry, const char *name);

/* "1 thread", "7 processes". */
const char *say_count(struct inquiry *inquiry, uint32_t count, const char *one, const char *many);

const char *say_duration(struct inquiry *inquiry, uint64_t ns);

/* "2.5 s", or "250 samples". */
const char *say_weight(struct inquiry *inquiry, uint64_t weight);

/* How long a presence has waited: "12 s", "at least 3 min". */
const char *say_waited(struct inquiry *inquiry, const struct profile_entry *present);

const char *say_lock(struct inquiry *inquiry, uint32_t lock);

/* "thread 12 (worker)". */
const char *say_thread(struct inquiry *inquiry, uint32_t thread);

/* "nginx (PID 12)", or the name alone where several processes have it. */
const char *say_program(struct inquiry *inquiry, const struct suspect *suspect);

/* Where in its own code a thread is: "flush under serve". */
const char *say_place(struct inquiry *inquiry, const struct profile_entry *entry);

/* The same, with the call that it makes there: "fsync from flush". */
const char *say_call(struct inquiry *inquiry, const struct profile_entry *entry);

/* The next command: a report with @options, on @thread's process or, if @wide, the selection. */
const char *say_report_command(struct inquiry *inquiry, uint32_t thread, bool wide,
			       const char *options);

/* The same for a wait that goes on: "stacks", unless the reader has that, or asks of the past. */
const char *say_stacks_command(struct inquiry *inquiry, uint32_t thread, bool wide,
			       const char *report_options);

/* What shares of running are of. Another tool's counts may be of anything, even bytes. */
const char *say_measure(const struct inquiry *inquiry);

/* The options that give a next command this report's period, each after a space. */
const char *say_period(struct inquiry *inquiry);

/* Starts a sentence: "3 threads". Over many hosts their number is not known. */
const char *say_threads(struct inquiry *inquiry, const struct suspect *suspect);
