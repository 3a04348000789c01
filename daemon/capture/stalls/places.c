#include "daemon/capture/stalls/places.h"

#include "daemon/capture/clock.h"
#include "daemon/profile/hash.h"

#define TIP_FRAMES 3
#define BRIEF_NS (100 * NS_PER_MS)
#define HALF_LIFE_S 30
#define LONGEST_VISIT_S 10

/* A wait is a regular one by its number of brief visits, or by its share of the time. */
#define REGULAR_BRIEF_VISITS 3
#define REGULAR_VISIT_SHARE 0.1
#define REGULAR_TIME_SHARE 0.45

/* How many more frames it takes to outweigh a rank, or to be inside a job rather than beside it. */
#define NESTING_FRAMES 4

static enum place_rank rank_of(const struct wait_facts *facts)
{
	if (facts->holder_tid ||
	    (facts->flags & (WAIT_UNINTERRUPTIBLE | WAIT_STOPPED | WAIT_HOLDER_GONE)))
		return RANK_NEVER;
	switch (facts->kind) {
	case LOCK_NONE:
		return RANK_SLEEP;
	case LOCK_SOCKET:
	case LOCK_PIPE:
	case LOCK_FILE:
		return RANK_DESCRIPTOR;
	case LOCK_FUTEX:
		return facts->shape == FUTEX_SHAPE_MUTEX ? RANK_NEVER : RANK_FUTEX;
	case LOCK_POLL:
		/* That is how a read is given a time limit. */
		return g_strcmp0(facts->subject, SUBJECT_ONE_DESCRIPTOR) ? RANK_POLL
									 : RANK_DESCRIPTOR;
	default:
		return RANK_NEVER;
	}
}

/* Compiled code moves and is inlined differently from tier to tier, so it gives 0. */
static uint64_t site_identify(const struct site *site)
{
	const struct module *module = site->module;

	if (module->kind == MODULE_FILE)
		return site->addr + module->key.inode * HASH_MULTIPLIER;
	if (!site->is_bytecode || !site->name->frames[0].function)
		return 0;
	return (uint64_t)g_str_hash(site->name->frames[0].function) << 32 |
	       site->name->frames[0].line;
}

static void place_trace(struct place *place, const GPtrArray *sites)
{
	for (size_t i = 0; i < sites->len; i++) {
		const struct site *site = sites->pdata[i];

		if (site->module->kind == MODULE_KERNEL)
			continue;
		if (site->module->kind == MODULE_MARKERS) {
			place->is_truncated = true;
			continue;
		}

		uint64_t id = site_identify(site);

		if (id || !place->path)
			place->path =
				((place->path ^ place->path >> 29) + id) * HASH_MULTIPLIER | 1;
		if (++place->depth <= TIP_FRAMES)
			place->tip = place->path >> 32;
	}
}

struct place place_of(const struct scene *scene, enum sched_state state)
{
	const struct wait_facts *facts = &scene->facts;
	struct place place = {0};

	if (scene->sites)
		place_trace(&place, scene->sites);
	if (state != SCHED_STATE_BLOCKED)
		return place;
	place.rank = rank_of(facts);
	place.is_epoll = facts->kind == LOCK_POLL && facts->subject &&
			 g_str_has_prefix(facts->subject, SUBJECT_EPOLL);
	/* A condition has two futexes side by side. */
	if (place.rank == RANK_FUTEX)
		place.object = facts->address & ~UINT64_C(7);
	else if (place.is_epoll ||
		 (place.rank == RANK_DESCRIPTOR && facts->kind != LOCK_POLL && facts->subject))
		place.object = g_str_hash(facts->subject);
	return place;
}

static bool place_equal(const struct place *a, const struct place *b)
{
	if (a->is_truncated || b->is_truncated)
		return a->path && a->tip == b->tip;
	return a->path == b->path;
}

static void haunt_clear(struct haunt *haunt)
{
	g_clear_pointer(&haunt->sites, g_ptr_array_unref);
	*haunt = (struct haunt){0};
}

void places_clear(struct places *places)
{
	for (size_t i = 0; i < MAX_HAUNTS; i++)
		haunt_clear(&places->haunts[i]);
	places->seconds = 0;
}

/* Its index, or MAX_HAUNTS. */
static size_t places_find(const struct places *places, const struct place *place)
{
	size_t i = 0;

	while (i < MAX_HAUNTS &&
	       !(places->haunts[i].sites && place_equal(&places->haunts[i].place, place)))
		i++;
	return i;
}

static size_t places_make_room(struct places *places)
{
	size_t least = places_home(places) ? 1 : 0;

	for (size_t i = 1; least && i < MAX_HAUNTS; i++)
		if (places->haunts[i].visits + places->haunts[i].seconds <
		    places->haunts[least].visits + places->haunts[least].seconds)
			least = i;
	haunt_clear(&places->haunts[least]);
	return least;
}

void places_enter(struct places *places, const struct place *place, GPtrArray *sites)
{
	if (place->rank == RANK_NEVER || !place->path)
		return;

	size_t index = places_find(places, place);
	struct haunt *haunt =
		&places->haunts[index < MAX_HAUNTS ? index : places_make_room(places)];

	if (!haunt->sites || (haunt->place.is_truncated && !place->is_truncated)) {
		g_clear_pointer(&haunt->sites, g_ptr_array_unref);
		haunt->sites = g_ptr_array_ref(sites);
		haunt->place = *place;
	}
	haunt->place.object = place->object;
	haunt->visits++;
}

void places_leave(struct places *places, const struct place *place, uint64_t length_ns)
{
	size_t index = places_find(places, place);
	float seconds = MIN((float)length_ns / NS_PER_S, LONGEST_VISIT_S);

	if (place->rank == RANK_NEVER || index == MAX_HAUNTS)
		return;
	places->haunts[index].brief_visits += length_ns < BRIEF_NS;
	places->haunts[index].seconds += seconds;
	places->seconds += seconds;
	if (places->seconds < HALF_LIFE_S)
		return;
	places->seconds = 0;
	for (size_t i = 0; i < MAX_HAUNTS; i++) {
		places->haunts[i].visits /= 2;
		places->haunts[i].brief_visits /= 2;
		places->haunts[i].seconds /= 2;
	}
}

static bool haunt_is_frequent(const struct places *places, const struct haunt *haunt)
{
	float most_visits = 0;

	for (size_t i = 0; i < MAX_HAUNTS; i++)
		most_visits = MAX(most_visits, places->haunts[i].visits);
	return haunt->brief_visits >= REGULAR_BRIEF_VISITS &&
	       haunt->visits >= REGULAR_VISIT_SHARE * most_visits;
}

static int place_nesting(const struct place *place)
{
	return place->depth - NESTING_FRAMES * place->rank;
}

static bool haunt_is_regular(const struct places *places, const struct haunt *haunt,
			     bool is_settled)
{
	bool is_better_guess = !is_settled && place_nesting(&haunt->place) <=
						      place_nesting(&places->haunts[0].place);
	float seconds = 0;

	for (size_t i = 0; i < MAX_HAUNTS; i++)
		seconds += places->haunts[i].seconds;
	return haunt_is_frequent(places, haunt) || (haunt->seconds > REGULAR_TIME_SHARE * seconds &&
						    (is_better_guess || haunt == places->haunts ||
						     haunt->visits >= REGULAR_BRIEF_VISITS));
}

bool places_elect(struct places *places, bool is_settled)
{
	struct haunt *home = &places->haunts[0], *best = NULL;

	for (struct haunt *haunt = home; haunt < home + MAX_HAUNTS; haunt++)
		if (haunt->sites && haunt_is_regular(places, haunt, is_settled) &&
		    (!best || place_nesting(&haunt->place) < place_nesting(&best->place)))
			best = haunt;
	if (!best || best == home)
		return false;

	bool is_news =
		!places_is_idle(places, &best->place) || best->place.rank != home->place.rank;
	struct haunt former = *home;

	*home = *best;
	*best = former;
	return is_news;
}

/* The wait of an outer loop: a thread that has served a connection goes back to its pool. */
static bool place_encloses(const struct place *place, const struct place *home)
{
	/* A queue is built on more frames than a lock, so among futexes depth says nothing. */
	return !place->is_truncated && place->depth < home->depth && place->rank > RANK_SLEEP &&
	       (place->rank > home->rank ||
		(place->rank == home->rank && place->rank != RANK_FUTEX));
}

/* Threads that take turns at polling have two idle waits. */
static bool haunt_is_second_home(const struct places *places, const struct haunt *haunt)
{
	const struct place *home = &places->haunts[0].place;

	if (!haunt_is_frequent(places, haunt))
		return false;
	if (haunt->place.rank >= RANK_FUTEX)
		return haunt->place.depth < home->depth + NESTING_FRAMES;
	/* A client's loop naps and reads by turns, and either may be taken for its home. */
	if (home->rank < RANK_FUTEX && haunt->visits > places->haunts[0].visits)
		return true;
	return haunt->place.depth < home->depth + (haunt->place.rank >= home->rank);
}

bool places_is_idle(const struct places *places, const struct place *place)
{
	const struct haunt *home = places_home(places);
	size_t index = places_find(places, place);

	if (!home)
		return false;
	return index == 0 || (place->object && place->object == home->place.object) ||
	       (place->path && place_encloses(place, &home->place)) ||
	       (index < MAX_HAUNTS && haunt_is_second_home(places, &places->haunts[index]));
}

static size_t sites_count_common(const GPtrArray *a, const GPtrArray *b)
{
	size_t count = 0;

	while (count < MIN(a->len, b->len) &&
	       a->pdata[a->len - 1 - count] == b->pdata[b->len - 1 - count])
		count++;
	return count;
}

bool places_share_branch(const struct places *places, const GPtrArray *a, const GPtrArray *b)
{
	const struct haunt *home = places_home(places);

	return home && a && b && sites_count_common(a, b) > sites_count_common(a, home->sites);
}
