/* What a thread waits for, and where it asked for it. */
#pragma once

#include "daemon/summary/tally.h"

/* Whether the thread wants to go on and something else keeps it from doing so. */
static inline bool wait_holds_up(const struct profile_entry *entry)
{
	return entry->state != STATE_SPINNING && (entry->wait.flags & (WAIT_STUCK | WAIT_STOPPED));
}

/* Whether the wait is for a lock that someone else has, and not for work or for a device. */
static inline bool wait_is_contended(const struct view *view, const struct profile_wait *wait)
{
	enum lock_kind kind = view_lock(view, wait->lock)->kind;

	return (wait->flags & WAIT_STUCK) &&
	       (kind == LOCK_NONE || lock_kind_is_primitive(kind) || kind == LOCK_FILE_LOCK);
}

/* "mutex@queue_lock", "mutex@0x5581f0", or the kind alone. */
char *lock_format_label(const struct profile_lock *lock);

/* {kind, name, address, holder_tid, label, ...}, or null for a wait on no lock. */
json_t *wait_describe_lock(const struct view *view, const struct profile_wait *wait);

/* Sets "state", "waited_ns", "lock" and the flags of @present, one of the roster's presences. */
void wait_put_present(const struct view *view, json_t *object, const struct profile_entry *present);

/* The same in a new object, with the "caller" that waits. */
json_t *wait_describe_present(const struct view *view, const struct profile_entry *present);

/* As view_find_call_site(), but for a program's own lock the caller lies beyond its plumbing. */
struct system_call_site wait_find_call_site(const struct view *view,
					    const struct profile_entry *entry);

/* The first of @stack and its callers that has a name and does more than wait, or STACK_EMPTY. */
uint32_t wait_skip_plumbing(const struct view *view, uint32_t stack);
