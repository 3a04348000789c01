#include "daemon/capture/stalls/habits.h"

#include "daemon/capture/stalls/detector.h"

#include <math.h>

#define TIMES_USUAL 8
#define TIMES_NAP 4
#define KNOWN_ROUNDS 16
#define KNOWN_IDLE_WAITS 4
#define KNOWN_NS (500 * NS_PER_MS)
#define USUAL_NS (60 * NS_PER_S)
#define USUAL_ROUNDS 64
#define RECENT_NS NS_PER_S
#define ROUNDS_PER_LONG_ABSENCE 3
#define IDLE_WAITS_PER_LONG_ABSENCE 1.5
#define CHATTY_NS (2 * NS_PER_MS)

/* Sightings this far apart count as independent trials, which chance passes once in 10^7. */
#define TRIAL_NS (40 * NS_PER_MS)
#define CHANCE 1e-7
#define LEAST_BUSY_SHARE 0.01

void conduct_add(struct conduct *conduct, const struct conduct *more)
{
	conduct->idle_ns += more->idle_ns;
	conduct->busy_ns += more->busy_ns;
	conduct->runnable_ns += more->runnable_ns;
	conduct->rounds += more->rounds;
	conduct->io_calls += more->io_calls;
}

static void conduct_scale(struct conduct *conduct, double factor)
{
	*conduct = (struct conduct){conduct->idle_ns * factor, conduct->busy_ns * factor,
				    conduct->runnable_ns * factor, conduct->rounds * factor,
				    conduct->io_calls * factor};
}

double conduct_length_ns(const struct conduct *conduct)
{
	return conduct->idle_ns + conduct->busy_ns + conduct->runnable_ns;
}

bool conduct_is_calm(const struct conduct *conduct)
{
	return conduct->idle_ns > conduct->busy_ns;
}

void habits_add(struct habits *habits, const struct conduct *conduct)
{
	conduct_add(&habits->usual, conduct);
	conduct_add(&habits->recent, conduct);

	double usual_ns = conduct_length_ns(&habits->usual);
	double recent_ns = conduct_length_ns(&habits->recent);

	habits->are_known |= habits->usual.rounds >= KNOWN_ROUNDS && usual_ns >= KNOWN_NS &&
			     habits->idle_waits >= KNOWN_IDLE_WAITS;
	if (recent_ns > RECENT_NS)
		conduct_scale(&habits->recent, RECENT_NS / recent_ns);
	if (usual_ns > USUAL_NS && habits->usual.rounds > USUAL_ROUNDS) {
		conduct_scale(&habits->usual, 0.5);
		habits->long_absences /= 2;
		habits->long_ns /= 2;
		habits->idle_waits /= 2;
	}
}

void habits_note_idle_wait(struct habits *habits, uint64_t seen_ns)
{
	habits->idle_waits++;
	habits->idle_wait_ns +=
		((double)seen_ns - habits->idle_wait_ns) / MIN(habits->idle_waits, KNOWN_ROUNDS);
}

struct pace habits_pace(const struct habits *habits)
{
	const struct conduct *recent = &habits->recent;

	if (recent->rounds < 1)
		return (struct pace){0};
	return (struct pace){conduct_length_ns(recent) / recent->rounds,
			     (recent->busy_ns + recent->runnable_ns) / recent->rounds};
}

uint64_t habits_usual_ns(const struct habits *habits)
{
	const struct conduct *usual = &habits->usual;

	return habits->are_known ? (usual->busy_ns + usual->runnable_ns) / usual->rounds : 0;
}

uint64_t habits_threshold_ns(const struct habits *habits)
{
	uint64_t threshold_ns = MAX(STALL_FLOOR_NS, TIMES_USUAL * habits_usual_ns(habits));
	double nap_ns = habits->are_napping ? habits->idle_wait_ns : 0;

	return MAX(threshold_ns, (uint64_t)(TIMES_NAP * nap_ns));
}

bool habits_are_brisk(const struct habits *habits)
{
	return habits->long_absences * ROUNDS_PER_LONG_ABSENCE <= habits->usual.rounds &&
	       habits->long_absences * IDLE_WAITS_PER_LONG_ABSENCE < habits->idle_waits;
}

bool habits_are_chatty(const struct habits *habits)
{
	return habits->usual.io_calls * CHATTY_NS > habits->usual.busy_ns &&
	       habits->recent.io_calls * CHATTY_NS > habits->recent.busy_ns;
}

bool habits_explain_chatter(const struct habits *habits, const struct step *step)
{
	return step->is_chatty && step->io_calls * CHATTY_NS > step->running_ns &&
	       habits_are_chatty(habits);
}

static double conduct_away_share(const struct conduct *conduct)
{
	return 1 - conduct->idle_ns / MAX(conduct_length_ns(conduct), 1);
}

bool habits_rule_out_chance(const struct habits *habits, const struct absence *absence)
{
	uint64_t duration_ns = absence_duration_ns(absence);
	double share = MAX(conduct_away_share(&habits->usual), conduct_away_share(&habits->recent));
	double trials = MIN(absence->waits + (double)absence->running_ns / TRIAL_NS,
			    (double)duration_ns / TRIAL_NS);

	return pow(MAX(share, LEAST_BUSY_SHARE), trials) < CHANCE;
}
