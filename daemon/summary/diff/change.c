#include "daemon/summary/diff/change.h"

#include "daemon/profile/order.h"

#include <math.h>

/* Chance goes this far in 3 rows of 1,000, and a table has hundreds. */
#define NOISE_DEVIATIONS 3

/* The edges of a period and of a wait are sampled too, so no figure is quite certain. */
#define LEAST_SPREAD 0.1

/* The percent that one sample stands for. Time too short to be sampled counts as one. */
static double find_grain(const struct amount *amount, const struct scale *scale, enum side side)
{
	const struct amount *typical = amount->samples ? amount : &scale->all[side];

	return percent_of(typical->weight, scale->whole[side]) / (double)MAX(typical->samples, 1);
}

/*
 * Each sample of a thread finds it in a place or not, so counts are binomial: they vary by less
 * than a Poisson count would, by the share of the time for which the thread stays there.
 */
static double find_spread(const struct change *change, const struct scale *scale, double pooled)
{
	double steady = 0, sum = 0;

	if (scale->shares)
		return MAX(1 - pooled / 100, 0);
	for (enum side side = 0; side < N_SIDES; side++) {
		steady += percent_of(change->amounts[side].steady, scale->whole[side]);
		sum += change->percent[side];
	}
	return sum > 0 ? MAX(1 - steady / sum, LEAST_SPREAD) : 1;
}

/* If nothing changed, both sides sampled one figure, best estimated by weighing their precision. */
static double estimate_noise(const struct change *change, const struct scale *scale)
{
	double base_grain = find_grain(&change->amounts[SIDE_BASE], scale, SIDE_BASE);
	double grain = find_grain(&change->amounts[SIDE_CURRENT], scale, SIDE_CURRENT);

	/* A side with no time at all in this state would have been sampled like the other. */
	base_grain = base_grain > 0 ? base_grain : grain;
	grain = grain > 0 ? grain : base_grain;
	if (scale->uncounted || grain <= 0)
		return -1;

	double variance =
		change->percent[SIDE_BASE] * grain + change->percent[SIDE_CURRENT] * base_grain;

	return NOISE_DEVIATIONS *
	       sqrt(variance * find_spread(change, scale, variance / (base_grain + grain)));
}

static double difference(const struct change *change)
{
	return change->percent[SIDE_CURRENT] - change->percent[SIDE_BASE];
}

struct change change_measure(const struct amount amounts[N_SIDES], const struct scale *scale)
{
	struct change change = {.amounts = {amounts[SIDE_BASE], amounts[SIDE_CURRENT]}};

	for (enum side side = 0; side < N_SIDES; side++)
		change.percent[side] = percent_of(amounts[side].weight, scale->whole[side]);
	change.noise = estimate_noise(&change, scale);
	if (fabs(difference(&change)) <= MAX(change.noise, 0))
		change.verdict = VERDICT_NOISE;
	else if (change.noise < 0)
		change.verdict = VERDICT_UNKNOWN;
	else
		change.verdict = difference(&change) > 0 ? VERDICT_GREW : VERDICT_SHRANK;
	return change;
}

int change_compare(const struct change *a, const struct change *b)
{
	double first = fabs(difference(a)), second = fabs(difference(b));
	int order = (a->verdict == VERDICT_NOISE) - (b->verdict == VERDICT_NOISE);

	return order ? order : COMPARE(second, first);
}

static void put_points(json_t *object, const char *key, double points)
{
	/* Adding 0 turns the -0 that rounding can leave into 0. */
	json_object_set_new_nocheck(object, key, json_real(round(points * 1e4) / 1e4 + 0.0));
}

void change_put_figures(json_t *object, const struct change *change)
{
	put_points(object, "base_percent", change->percent[SIDE_BASE]);
	put_points(object, "percent", change->percent[SIDE_CURRENT]);
	put_points(object, "change", difference(change));
	put_integer(object, "base_samples", change->amounts[SIDE_BASE].samples);
	put_integer(object, "samples", change->amounts[SIDE_CURRENT].samples);
}

void change_put(json_t *object, const struct change *change)
{
	static const char *const verdicts[] = {
		[VERDICT_GREW] = "grew",
		[VERDICT_SHRANK] = "shrank",
		[VERDICT_UNKNOWN] = "unknown",
		[VERDICT_NOISE] = "noise",
	};

	change_put_figures(object, change);
	if (change->noise >= 0)
		put_points(object, "noise", change->noise);
	put_string(object, "verdict", verdicts[change->verdict]);
}
