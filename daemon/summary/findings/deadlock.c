/*
 * deadlock: waits that can never end. A thread waits for at most one other, so following the
 * holders from any thread either stops or runs into a cycle.
 */
#include "daemon/summary/findings/phrases.h"

#define MAX_MEMBERS_NAMED 4
#define MAX_MEMBERS_SHOWN 6

/* A cycle, or a lock whose holder is gone. */
struct knot {
	GPtrArray
		*members;  /* presences, each waiting for the next; for a lost holder, one waiter */
	uint32_t n_queued; /* other threads that wait for those, directly or not */
};

struct node {
	uint32_t walk; /* the one that reached it first; 0 for none */
	struct knot *knot;
};

struct search {
	struct inquiry *inquiry;
	const struct roster *roster;
	struct node *nodes; /* by presence */
	GPtrArray *knots;
	GHashTable *knots_by_lock; /* those of lost holders */
};

static void knot_free(void *knot)
{
	g_ptr_array_unref(((struct knot *)knot)->members);
	g_free(knot);
}

static struct knot *knot_new(struct search *search)
{
	struct knot *knot = g_new0(struct knot, 1);

	knot->members = g_ptr_array_new();
	g_ptr_array_add(search->knots, knot);
	return knot;
}

static enum lock_kind kind_awaited(const struct inquiry *inquiry,
				   const struct profile_entry *present)
{
	return view_lock(inquiry->view, present->wait.lock)->kind;
}

static const struct profile_entry *find_awaited(const struct search *search,
						const struct profile_entry *present)
{
	enum lock_kind kind = kind_awaited(search->inquiry, present);

	if (!entry_is_asleep(present) || (present->wait.flags & WAIT_HOLDER_GONE) ||
	    (kind != LOCK_MUTEX && kind != LOCK_RWLOCK && kind != LOCK_JOIN && kind != LOCK_GIL))
		return NULL;
	return roster_find_present(search->roster, present->wait.holder_tid);
}

static bool is_for_good(const struct profile_entry *present)
{
	return entry_is_asleep(present) && present->ns >= WAIT_SETTLED_NS &&
	       !(present->wait.flags & (WAIT_TIMED | WAIT_STOPPED));
}

/* A wait for the GIL starts anew every 5 ms, so it is as lasting as its holder's wait. */
static const struct profile_entry *find_lasting(const struct search *search,
						const struct profile_entry *member)
{
	return kind_awaited(search->inquiry, member) == LOCK_GIL ? find_awaited(search, member)
								 : member;
}

static struct node *node_of(const struct search *search, const struct profile_entry *present)
{
	return &search->nodes[present - search->roster->present];
}

/* NULL if one of its waits may yet end. */
static struct knot *tie_cycle(struct search *search, const struct profile_entry *first)
{
	const struct profile_entry *member = first;

	do {
		if (!is_for_good(find_lasting(search, member)))
			return NULL;
		member = find_awaited(search, member);
	} while (member != first);

	struct knot *knot = knot_new(search);

	do {
		g_ptr_array_add(knot->members, (void *)member);
		node_of(search, member)->knot = knot;
		member = find_awaited(search, member);
	} while (member != first);
	return knot;
}

static void tie_lost_holders(struct search *search)
{
	for (uint32_t i = 0; i < search->roster->n_present; i++) {
		struct profile_entry *present = &search->roster->present[i];
		void *lock = GUINT_TO_POINTER(present->wait.lock);

		if (!(present->wait.flags & WAIT_HOLDER_GONE) || !is_for_good(present) ||
		    g_hash_table_contains(search->knots_by_lock, lock))
			continue;

		struct knot *knot = knot_new(search);

		g_ptr_array_add(knot->members, present);
		g_hash_table_insert(search->knots_by_lock, lock, knot);
		search->nodes[i].knot = knot;
	}
}

static void follow(struct search *search, const struct profile_entry *start, uint32_t walk)
{
	const struct profile_entry *at = start, *last = start;
	struct knot *knot;

	for (; at && !node_of(search, at)->walk; at = find_awaited(search, at)) {
		node_of(search, at)->walk = walk;
		last = at;
	}
	if (!at)
		knot = g_hash_table_lookup(search->knots_by_lock,
					   GUINT_TO_POINTER(last->wait.lock));
	else
		knot = node_of(search, at)->walk == walk ? tie_cycle(search, at)
							 : node_of(search, at)->knot;
	for (at = start; knot && at && !node_of(search, at)->knot; at = find_awaited(search, at)) {
		node_of(search, at)->knot = knot;
		knot->n_queued++;
	}
}

static const char *say_wait(struct inquiry *inquiry, const struct profile_entry *member,
			    const char *holder)
{
	if (kind_awaited(inquiry, member) == LOCK_JOIN)
		return say(inquiry, "waits to join %s", holder);
	return say(inquiry, "waits for %s, held by %s", say_lock(inquiry, member->wait.lock),
		   holder);
}

static const char *say_cycle(struct inquiry *inquiry, const GPtrArray *members)
{
	const struct profile_entry *youngest = members->pdata[0];
	const char *chain = say_thread(inquiry, youngest->thread);

	for (guint i = 0; i < members->len; i++) {
		const struct profile_entry *member = members->pdata[i];
		const struct profile_entry *next = members->pdata[(i + 1) % members->len];

		if (kind_awaited(inquiry, youngest) == LOCK_GIL ||
		    (kind_awaited(inquiry, member) != LOCK_GIL && member->ns < youngest->ns))
			youngest = member;
		if (i < MAX_MEMBERS_NAMED)
			chain = say(inquiry, "%s%s %s", chain, i ? ", which" : "",
				    say_wait(inquiry, member,
					     next == member ? "itself"
							    : say_thread(inquiry, next->thread)));
	}
	return say(inquiry, "%s been deadlocked for %s: %s%s.",
		   say_count(inquiry, members->len, "thread has", "threads have"),
		   say_waited(inquiry, youngest), chain,
		   members->len > MAX_MEMBERS_NAMED ? ", and so on round the cycle" : "");
}

static const char *say_lost_holder(struct inquiry *inquiry, const struct profile_entry *waiter)
{
	uint32_t tid = waiter->wait.holder_tid;

	return say(inquiry,
		   "The holder of %s%s is gone and never unlocked it, so %s has waited for %s and "
		   "will wait forever.",
		   say_lock(inquiry, waiter->wait.lock),
		   tid ? say(inquiry, ", thread %u,", tid) : "",
		   say_thread(inquiry, waiter->thread), say_waited(inquiry, waiter));
}

static void report_knot(struct inquiry *inquiry, const struct knot *knot)
{
	const struct profile_entry *first = knot->members->pdata[0];
	const char *text = first->wait.flags & WAIT_HOLDER_GONE ? say_lost_holder(inquiry, first)
								: say_cycle(inquiry, knot->members);

	if (knot->n_queued)
		text = say(
			inquiry, "%s %s queued behind.", text,
			say_count(inquiry, knot->n_queued, "more thread is", "more threads are"));

	json_t *finding =
		finding_add(inquiry, SEVERITY_CRITICAL, first->thread, text,
			    say_stacks_command(inquiry, first->thread, false, "--section locks"));

	for (guint i = 0; i < MIN(knot->members->len, MAX_MEMBERS_SHOWN); i++) {
		const struct profile_entry *member = knot->members->pdata[i];

		finding_add_evidence(inquiry, finding,
				     say(inquiry, "%s, at %s", say_thread(inquiry, member->thread),
					 say_lock(inquiry, member->wait.lock)),
				     view_thread(inquiry->view, member->thread)->tid, member);
	}
}

void find_deadlocks(struct inquiry *inquiry)
{
	const struct roster *roster = &inquiry->view->roster;
	g_autofree struct node *nodes = g_new0(struct node, roster->n_present);
	g_autoptr(GPtrArray) knots = g_ptr_array_new_with_free_func(knot_free);
	g_autoptr(GHashTable) knots_by_lock = g_hash_table_new(NULL, NULL);
	struct search search = {inquiry, roster, nodes, knots, knots_by_lock};

	tie_lost_holders(&search);
	for (uint32_t i = 0; i < roster->n_present; i++)
		follow(&search, &roster->present[i], i + 1);
	for (uint32_t i = 0; i < roster->n_present; i++) {
		if (nodes[i].knot)
			g_hash_table_add(inquiry->explained_locks,
					 GUINT_TO_POINTER(roster->present[i].wait.lock));
	}
	for (guint i = 0; i < knots->len; i++)
		report_knot(inquiry, knots->pdata[i]);
}
