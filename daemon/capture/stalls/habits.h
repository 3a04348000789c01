/* What is usual for a thread, and whether an absence stands out from that. */
#pragma once

#include "daemon/capture/stalls/step.h"

/* Some of a thread's time. What it spends waiting for a CPU says nothing of its load. */
struct conduct {
	double idle_ns;
	double busy_ns; /* running, or blocked elsewhere */
	double runnable_ns;
	double rounds;
	double io_calls;
};

/* Stalls are left out, so they never become usual by recurring. */
struct habits {
	struct conduct usual;  /* over about a minute */
	struct conduct recent; /* over about a second */
	double long_absences;  /* beside @usual's rounds */
	double long_ns;
	double idle_waits;   /* seen ones; rounds are only counted, and may be other waits */
	double idle_wait_ns; /* the length of those, as far as it was seen; smoothed */
	bool are_known;
	bool are_napping; /* its idle wait is a plain sleep, in which it is out of reach too */
};

void conduct_add(struct conduct *conduct, const struct conduct *more);
double conduct_length_ns(const struct conduct *conduct);
bool conduct_is_calm(const struct conduct *conduct);

void habits_add(struct habits *habits, const struct conduct *conduct);
void habits_note_idle_wait(struct habits *habits, uint64_t seen_ns);
struct pace habits_pace(const struct habits *habits);
uint64_t habits_usual_ns(const struct habits *habits);
uint64_t habits_threshold_ns(const struct habits *habits);

/* Whether long absences are the exception. */
bool habits_are_brisk(const struct habits *habits);

/* Whether it reads or writes so often when it works that a silence means one long job. */
bool habits_are_chatty(const struct habits *habits);

/* Whether @step has the reads and writes of its ordinary work, as in a burst of requests. */
bool habits_explain_chatter(const struct habits *habits, const struct step *step);

/* Whether @absence cannot be a row of ordinary ones that happened to be met one after another. */
bool habits_rule_out_chance(const struct habits *habits, const struct absence *absence);
