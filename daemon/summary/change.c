#include "daemon/summary/change.h"

#include <math.h>

/* Chance goes this far in 3 rows of 1,000, and a table has hundreds. */
#define NOISE_DEVIATIONS 3

/* The percent that one sample stands for; 0 if there were no samples to tell by. */
static double find_grain(const struct amount *amount, const struct scale *scale, enum side side)
{
	const struct amount *typical = amount->samples ? amount : &scale->all[side];

	if (!typical->samples)
		return 0;
	return percent_of(typical->weight, scale->whole[side]) / (double)typical->samples;
}

/*
 * If nothing changed, both sides sampled the same figure, whose best estimate weighs each by its
 * precision. Samples of a rate are a Poisson count, and those of a share a binomial one.
 */
static double estimate_noise(const struct change *change, const struct scale *scale)
{
	double grains[N_SIDES];

	for (enum side side = 0; side < N_SIDES; side++)
		grains[side] = find_grain(&change->amounts[side], scale, side);
	/* A side with no time at all in this state would have been sampled like the other. */
	for (enum side side = 0; side < N_SIDES; side++) {
		if (!scale->all[side].weight)
			grains[side] = grains[!side];
	}
	if (grains[SIDE_BASE] <= 0 || grains[SIDE_CURRENT] <= 0)
		return -1;

	double variance = change->percent[SIDE_BASE] * grains[SIDE_CURRENT] +
			  change->percent[SIDE_CURRENT] * grains[SIDE_BASE];
	double pooled = variance / (grains[SIDE_BASE] + grains[SIDE_CURRENT]);

	if (scale->shares)
		variance *= MAX(1 - pooled / 100, 0);
	return NOISE_DEVIATIONS * sqrt(variance);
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

	return order ? order : (first < second) - (first > second);
}

static void put_points(json_t *object, const char *key, double points)
{
	/* Adding 0 turns the -0 that rounding can leave into 0. */
	json_object_set_new_nocheck(object, key, json_real(round(points * 1e4) / 1e4 + 0.0));
}

void change_put(json_t *object, const struct change *change)
{
	static const char *const verdicts[] = {
		[VERDICT_GREW] = "grew",
		[VERDICT_SHRANK] = "shrank",
		[VERDICT_UNKNOWN] = "unknown",
		[VERDICT_NOISE] = "noise",
	};

	put_points(object, "base_percent", change->percent[SIDE_BASE]);
	put_points(object, "percent", change->percent[SIDE_CURRENT]);
	put_points(object, "change", difference(change));
	if (change->noise >= 0)
		put_points(object, "noise", change->noise);
	put_string(object, "verdict", verdicts[change->verdict]);
	put_integer(object, "base_samples", change->amounts[SIDE_BASE].samples);
	put_integer(object, "samples", change->amounts[SIDE_CURRENT].samples);
}
