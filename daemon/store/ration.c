#include "daemon/store/ration.h"

#include "daemon/profile/hash.h"
#include "daemon/profile/order.h"
#include "daemon/profile/stalls.h"
#include "daemon/store/store.h"

#define BASE_STALLS 256
#define STALLS_PER_SECOND 3
/* Of so many turns of a kind, one goes to its next longest stall and the rest to its earliest. */
#define TURNS_PER_LONGEST 4

/* A stall's claim to stay: those of a group take their turns in order. */
struct claim {
	const struct profile_stall *stall;
	uint64_t group;
	uint32_t turn;
};

size_t ration_of_window(const struct profile *window)
{
	return BASE_STALLS + STALLS_PER_SECOND * (profile_covered_ns(window) / STORE_SECOND_NS);
}

/* Lines are left out, as they vary among stalls that a reader would call the same. */
static uint64_t stall_hash_kind(const struct profile *profile, const struct profile_stall *stall)
{
	const struct profile_stack *stacks = profile_stacks(profile, NULL);
	const struct profile_frame *frames = profile_frames(profile, NULL);
	uint64_t hash =
		((uint64_t)stall->thread * N_THREAD_STATES + stall->state) * HASH_MULTIPLIER;

	for (uint32_t at = stall->stack; at != STACK_EMPTY; at = stacks[at].caller)
		hash = (hash ^ (hash >> 32) ^ frames[stacks[at].frame].function) * HASH_MULTIPLIER;
	return hash;
}

static int claim_compare_turns(const void *first, const void *second)
{
	const struct claim *a = first, *b = second;

	if (a->group != b->group)
		return COMPARE(a->group, b->group);
	if (a->turn != b->turn)
		return COMPARE(a->turn, b->turn);
	return COMPARE(b->stall->duration_ns, a->stall->duration_ns);
}

static int claim_compare_starts(const void *first, const void *second)
{
	const struct claim *a = first, *b = second;

	return a->group != b->group ? COMPARE(a->group, b->group)
				    : COMPARE(a->stall->start_unix_ns, b->stall->start_unix_ns);
}

/* Sorts @claims, and gives each its place in its group as its turn. */
static void claims_number(GArray *claims, GCompareFunc compare)
{
	g_array_sort(claims, compare);

	struct claim *all = (void *)claims->data;

	for (uint32_t i = 0; i < claims->len; i++)
		all[i].turn = i && all[i].group == all[i - 1].group ? all[i - 1].turn + 1 : 0;
}

/*
 * The longest comes first, then the first and the last. After that most turns go to the earliest,
 * since the gaps in an unbroken run give the period.
 */
static void claims_order_kinds(GArray *claims, const struct profile_stall *stalls)
{
	g_autofree uint32_t *by_length = g_new0(uint32_t, claims->len);
	struct claim *all = (void *)claims->data;

	claims_number(claims, claim_compare_turns);
	for (uint32_t i = 0; i < claims->len; i++)
		by_length[all[i].stall - stalls] = all[i].turn;
	claims_number(claims, claim_compare_starts);
	for (uint32_t i = 0; i < claims->len; i++) {
		bool is_last = i + 1 == claims->len || all[i + 1].group != all[i].group;
		uint32_t by_time = !all[i].turn ? 1 : is_last ? 2 : all[i].turn + 2;

		all[i].turn = MIN(by_time, by_length[all[i].stall - stalls] * TURNS_PER_LONGEST);
	}
	claims_number(claims, claim_compare_turns);
}

/* The strongest first. */
static GArray *claims_rank(const struct profile *profile, const GArray *stalls)
{
	const struct profile_stall *rows = (const void *)stalls->data;
	const struct profile_thread *threads = profile_threads(profile, NULL);
	GArray *claims =
		g_array_set_size(g_array_new(false, true, sizeof(struct claim)), stalls->len);
	struct claim *all = (void *)claims->data;

	for (uint32_t i = 0; i < claims->len; i++)
		all[i] = (struct claim){&rows[i], stall_hash_kind(profile, &rows[i])};
	claims_order_kinds(claims, rows);
	for (uint32_t i = 0; i < claims->len; i++)
		all[i].group = all[i].stall->thread;
	claims_number(claims, claim_compare_turns);
	for (uint32_t i = 0; i < claims->len; i++)
		all[i].group = threads[all[i].stall->thread].process;
	claims_number(claims, claim_compare_turns);
	for (uint32_t i = 0; i < claims->len; i++)
		all[i].group = 0;
	claims_number(claims, claim_compare_turns);
	return claims;
}

void ration_stalls(struct profile *profile, size_t limit)
{
	uint32_t count;

	profile_join_stalls(profile);
	profile_stalls(profile, &count);
	if (count <= limit)
		return;

	g_autoptr(GArray) stalls = profile_take_stalls(profile);
	g_autoptr(GArray) claims = claims_rank(profile, stalls);

	for (uint32_t i = 0; i < count; i++) {
		const struct profile_stall *stall = g_array_index(claims, struct claim, i).stall;
		struct profile_thread thread = profile_threads(profile, NULL)[stall->thread];

		if (i < limit) {
			profile_add_stall(profile, stall);
			continue;
		}
		thread.stalls_dropped++;
		profile_set_thread(profile, stall->thread, &thread);
	}
	profile_join_stalls(profile); /* for its order */
}
