#include "daemon/capture/query/holders.h"

#include "daemon/capture/clock.h"

#include <math.h>

struct lock_key {
	const struct process *process;
	uint64_t owner_addr;
};

struct period {
	uint64_t since_ns;
	uint64_t until_ns;
};

/* When one thread was named as the holder of one lock. */
struct claim {
	struct lock_key lock;
	GArray *periods;
	bool merged;
};

struct holders {
	GHashTable *claims; /* by TID, an array of struct claim */
	GHashTable *locks;  /* struct lock_key to an index in the profile */
	GArray *moments;
};

/* Bounds the work for each of a holder's moments. */
#define MAX_LOCKS_PER_HOLDER 64

static guint lock_key_hash(const void *data)
{
	const struct lock_key *key = data;

	return g_direct_hash(key->process) ^ g_int64_hash(&key->owner_addr);
}

static gboolean lock_key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct lock_key)) == 0;
}

static void claim_clear(void *claim)
{
	g_array_unref(((struct claim *)claim)->periods);
}

static void claims_free(void *claims)
{
	g_array_unref(claims);
}

struct holders *holders_new(void)
{
	struct holders holders = {
		g_hash_table_new_full(NULL, NULL, NULL, claims_free),
		g_hash_table_new_full(lock_key_hash, lock_key_equal, g_free, NULL),
		g_array_new(false, false, sizeof(struct holder_moment)),
	};

	return g_memdup2(&holders, sizeof(holders));
}

void holders_free(struct holders *holders)
{
	if (!holders)
		return;
	g_hash_table_unref(holders->claims);
	g_hash_table_unref(holders->locks);
	g_array_unref(holders->moments);
	g_free(holders);
}

void holders_add_claim(struct holders *holders, const struct process *process,
		       const struct wait_facts *facts, uint64_t since_ns, uint64_t until_ns)
{
	GArray *claims = g_hash_table_lookup(holders->claims, GUINT_TO_POINTER(facts->holder_tid));
	struct claim wanted = {{process, facts->owner_addr}};
	struct period period = {since_ns, until_ns};
	size_t i = 0;

	if (!claims) {
		claims = g_array_new(false, false, sizeof(struct claim));
		g_array_set_clear_func(claims, claim_clear);
		g_hash_table_insert(holders->claims, GUINT_TO_POINTER(facts->holder_tid), claims);
	}
	while (i < claims->len &&
	       !lock_key_equal(&g_array_index(claims, struct claim, i).lock, &wanted.lock))
		i++;
	if (i == MAX_LOCKS_PER_HOLDER)
		return;
	if (i == claims->len) {
		wanted.periods = g_array_new(false, false, sizeof(struct period));
		g_array_append_val(claims, wanted);
	}
	g_array_append_val(g_array_index(claims, struct claim, i).periods, period);
}

bool holders_have_claim(const struct holders *holders, uint32_t tid)
{
	return g_hash_table_contains(holders->claims, GUINT_TO_POINTER(tid));
}

bool holders_are_empty(const struct holders *holders)
{
	return g_hash_table_size(holders->claims) == 0;
}

static int period_compare(const void *a, const void *b)
{
	const struct period *left = a, *right = b;

	return (left->since_ns > right->since_ns) - (left->since_ns < right->since_ns);
}

/* Several waiters name the holder for the same time, which counts once. */
static void claim_merge(struct claim *claim)
{
	struct period *periods = (struct period *)claim->periods->data;
	size_t kept = 0;

	g_array_sort(claim->periods, period_compare);
	for (size_t i = 0; i < claim->periods->len; i++) {
		if (kept && periods[i].since_ns <= periods[kept - 1].until_ns)
			periods[kept - 1].until_ns =
				MAX(periods[kept - 1].until_ns, periods[i].until_ns);
		else
			periods[kept++] = periods[i];
	}
	g_array_set_size(claim->periods, kept);
	claim->merged = true;
}

/*
 * The threads of one sweep are seen up to this far apart, so a shorter overlap may be that of one
 * sweep's wait with the next one's.
 */
#define SAME_SWEEP_NS NS_PER_MS

static uint64_t claim_overlap_ns(const struct claim *claim, uint64_t since_ns, uint64_t until_ns)
{
	const struct period *periods = (const struct period *)claim->periods->data;
	size_t low = 0, high = claim->periods->len;
	uint64_t total_ns = 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (periods[middle].until_ns <= since_ns)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < claim->periods->len && periods[low].since_ns < until_ns; low++) {
		uint64_t overlap_ns =
			MIN(periods[low].until_ns, until_ns) - MAX(periods[low].since_ns, since_ns);

		total_ns += overlap_ns > SAME_SWEEP_NS ? overlap_ns : 0;
	}
	return total_ns;
}

bool holders_add_moment(struct holders *holders, const struct thread *thread, size_t block,
			const struct moment *moment, const struct wait_facts *facts)
{
	GArray *claims = g_hash_table_lookup(holders->claims, GUINT_TO_POINTER(thread->tid));
	struct holder_moment found = {thread,
				      block,
				      moment->node,
				      moment->state,
				      1,
				      moment->weight_ns,
				      thread->process,
				      facts->owner_addr,
				      sub_or_zero(moment->until_ns, moment->weight_ns),
				      moment->until_ns};
	size_t n_before = holders->moments->len;

	if (moment->state == SCHED_STATE_RUNNING) {
		if (facts->owner_addr)
			g_array_append_val(holders->moments, found);
		return facts->owner_addr != 0;
	}
	for (size_t i = 0; claims && i < claims->len; i++) {
		struct claim *claim = &g_array_index(claims, struct claim, i);

		if (!claim->merged)
			claim_merge(claim);
		found.ns = claim_overlap_ns(claim, sub_or_zero(moment->until_ns, moment->weight_ns),
					    moment->until_ns);
		found.samples = llround((double)moment->samples * found.ns / moment->weight_ns);
		found.process = claim->lock.process;
		found.owner_addr = claim->lock.owner_addr;
		/* A thread that waits for a lock does not hold it, unless it has locked it twice.
		 */
		if (found.ns &&
		    (facts->owner_addr != found.owner_addr || facts->holder_tid == thread->tid))
			g_array_append_val(holders->moments, found);
	}
	return holders->moments->len > n_before;
}

void holders_name_lock(struct holders *holders, const struct process *process, uint64_t owner_addr,
		       uint32_t lock)
{
	struct lock_key key = {process, owner_addr};

	if (!g_hash_table_contains(holders->locks, &key))
		g_hash_table_insert(holders->locks, g_memdup2(&key, sizeof(key)),
				    GUINT_TO_POINTER(lock));
}

uint32_t holders_find_lock(const struct holders *holders, const struct holder_moment *moment)
{
	struct lock_key key = {moment->process, moment->owner_addr};

	return GPOINTER_TO_UINT(g_hash_table_lookup(holders->locks, &key));
}

const GArray *holders_moments(const struct holders *holders)
{
	return holders->moments;
}
