#include "daemon/capture/stalls/step.h"

/* The accounts lag by up to a tick, and leave out what interrupts and a hypervisor take. */
#define TICK_NS (10 * NS_PER_MS)
#define UNACCOUNTED_SHARE 4

/* The scheduler's time slices are longer than this; a peer that it wakes preempts it sooner. */
#define DIALOGUE_TURN_NS (500 * NS_PER_US)
#define DIALOGUE_TURNS 4
#define DIALOGUE_IO_CALLS 2

#define NOISE 3

struct step step_between(const struct sighting *from, uint64_t since_ns, uint64_t waited_ns,
			 const struct sighting *to)
{
	struct step step = {from, to, since_ns, MAX(sighting_since_ns(to), since_ns)};
	uint64_t length_ns = step.until_ns - since_ns;
	uint32_t sleeps = to->sleeps - from->sleeps;

	step.unseen_sleeps = sleeps - (sleeps && to->state == SCHED_STATE_BLOCKED);
	step.running_ns = MIN(sub_or_zero(to->running_ns, from->running_ns), length_ns);
	step.awake_ns =
		step.running_ns + sub_or_zero(to->runnable_ns, from->runnable_ns + waited_ns);
	if (step.awake_ns > length_ns ||
	    (!step.unseen_sleeps && from->state != SCHED_STATE_BLOCKED))
		step.awake_ns = length_ns;
	step.blocked_ns = length_ns - step.awake_ns;
	step.io_calls = to->io_calls - from->io_calls;
	step.is_chatty =
		step.io_calls >= DIALOGUE_IO_CALLS ||
		to->switches - from->switches > DIALOGUE_TURNS + step.running_ns / DIALOGUE_TURN_NS;
	return step;
}

/* The time awake that the ordinary rounds within @step do not explain. */
static uint64_t step_surplus_ns(const struct step *step, const struct pace *pace)
{
	uint64_t ordinary_ns = step->unseen_sleeps * pace->awake_ns;

	/* Beside much ordinary work, a surplus is mostly the noise in that. */
	return sub_or_zero(step->awake_ns, ordinary_ns + NOISE * sub_or_zero(ordinary_ns, TICK_NS));
}

struct estimate step_estimate_start(const struct step *step, const struct pace *pace,
				    bool from_idle)
{
	struct estimate start = {step->since_ns, step->until_ns - step_surplus_ns(step, pace),
				 step->until_ns};
	uint64_t most_awake_ns = step->awake_ns + step->awake_ns / UNACCOUNTED_SHARE + TICK_NS;

	/* It woke once, and has been awake ever since. */
	if (from_idle && !step->unseen_sleeps)
		start.earliest_ns = MAX(step->since_ns, sub_or_zero(step->until_ns, most_awake_ns));
	return start;
}

struct estimate step_estimate_end(const struct step *step, const struct pace *pace)
{
	struct estimate end = {step->since_ns, step->since_ns + step_surplus_ns(step, pace),
			       step->until_ns};
	uint64_t length_ns = step->until_ns - step->since_ns;
	uint64_t rounds_ns = step->unseen_sleeps * pace->round_ns;

	if (step->from->state != SCHED_STATE_BLOCKED)
		return end;
	end.likely_ns = step->until_ns - (rounds_ns < length_ns ? rounds_ns : length_ns / 2);
	/* It woke once, and went straight to the sleep in which it was found. */
	if (!step->unseen_sleeps && step->to->state != SCHED_STATE_RUNNABLE)
		end.earliest_ns =
			MAX(step->since_ns, sub_or_zero(step->until_ns, step->awake_ns + TICK_NS));
	return end;
}
