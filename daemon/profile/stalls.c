#include "daemon/profile/stalls.h"

#include "daemon/profile/duration.h"
#include "daemon/profile/order.h"

/* Each view is dated by its own reading of the clocks, so neighbours can overlap by this much. */
#define DATING_SLACK_NS (2 * (int64_t)NS_PER_MS)
#define LONGEST_NS ((uint64_t)INT64_MAX / 16)

bool stall_is_sound(const struct profile_stall *stall)
{
	uint64_t longest_ns = MAX(MAX(stall->duration_ns, stall->uncertainty_ns),
				  MAX(stall->running_ns, stall->runnable_ns));

	return stall->start_unix_ns > -INT64_MAX / 2 && stall->start_unix_ns < INT64_MAX / 2 &&
	       MAX(longest_ns, stall->usual_ns) < LONGEST_NS;
}

static int stall_compare(const void *first, const void *second)
{
	const struct profile_stall *a = first, *b = second;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	return COMPARE(a->start_unix_ns, b->start_unix_ns);
}

/* @second starts no earlier than @first. A thread without a TID stands for many. */
static bool stalls_are_one(const struct profile *profile, const struct profile_stall *first,
			   const struct profile_stall *second)
{
	int64_t slack_ns = first->ongoing ? -DATING_SLACK_NS : DATING_SLACK_NS;

	return first->thread == second->thread &&
	       profile_threads(profile, NULL)[first->thread].tid &&
	       second->start_unix_ns + slack_ns < stall_end_unix_ns(first);
}

static bool stall_is_fuller(const struct profile_stall *a, const struct profile_stall *b)
{
	int64_t a_end_ns = stall_end_unix_ns(a), b_end_ns = stall_end_unix_ns(b);
	int64_t doubt_ns = (int64_t)MAX(a->uncertainty_ns, b->uncertainty_ns) + DATING_SLACK_NS;

	if (a_end_ns > b_end_ns + doubt_ns || b_end_ns > a_end_ns + doubt_ns)
		return a_end_ns > b_end_ns;
	if (a->ongoing != b->ongoing)
		return b->ongoing;
	return a->samples >= b->samples;
}

/* A late view of a long stall may no longer reach back to its start. */
static void stall_extend(struct profile_stall *stall, const struct profile_stall *earlier)
{
	uint64_t before_ns = (uint64_t)stall->start_unix_ns - earlier->start_unix_ns;
	double share = MIN((double)before_ns / (double)MAX(earlier->duration_ns, 1), 1);

	stall->start_unix_ns = earlier->start_unix_ns;
	stall->duration_ns += before_ns;
	stall->uncertainty_ns = MAX(stall->uncertainty_ns, earlier->uncertainty_ns);
	stall->running_ns += (uint64_t)(share * (double)earlier->running_ns);
	stall->runnable_ns += (uint64_t)(share * (double)earlier->runnable_ns);
	stall->samples += (uint64_t)(share * (double)earlier->samples);
}

static struct profile_stall stalls_join(const struct profile_stall *first,
					const struct profile_stall *second)
{
	const struct profile_stall *other = stall_is_fuller(second, first) ? first : second;
	struct profile_stall stall = other == first ? *second : *first;

	if (other->start_unix_ns + (int64_t)stall.uncertainty_ns + DATING_SLACK_NS <
	    stall.start_unix_ns)
		stall_extend(&stall, other);
	if (!stall.child_command && stall.child_pid == other->child_pid)
		stall.child_command = other->child_command;
	return stall;
}

void profile_join_stalls(struct profile *profile)
{
	g_autoptr(GArray) views = profile_take_stalls(profile);

	g_array_sort(views, stall_compare);

	const struct profile_stall *rows = (const void *)views->data;

	for (uint32_t i = 0; i < views->len;) {
		struct profile_stall stall = rows[i++];

		while (i < views->len && stalls_are_one(profile, &stall, &rows[i]))
			stall = stalls_join(&stall, &rows[i++]);
		profile_add_stall(profile, &stall);
	}
}
