#include "daemon/summary/waits.h"

#include <inttypes.h>
#include <string.h>

char *lock_format_label(const struct profile_lock *lock)
{
	const char *kind = lock_kind_name(lock->kind);

	if (lock->name)
		return g_strdup_printf("%s@%s", kind, lock->name);
	return lock->address && lock->kind != LOCK_GIL
		       ? g_strdup_printf("%s@0x%" PRIx64, kind, lock->address)
		       : g_strdup(kind);
}

json_t *wait_describe_lock(const struct view *view, const struct profile_wait *wait)
{
	if (wait->lock == NO_LOCK)
		return json_null();

	const struct profile_lock *lock = view_lock(view, wait->lock);
	const struct profile_entry *holder = roster_find_present(&view->roster, wait->holder_tid);
	g_autofree char *label = lock_format_label(lock);
	json_t *address = lock->address ? json_sprintf("0x%" PRIx64, lock->address) : NULL;
	json_t *json =
		json_pack("{ss ss? so? so? ss}", "kind", lock_kind_name(lock->kind), "name",
			  lock->name, "address", address, "holder_tid",
			  wait->holder_tid ? json_integer(wait->holder_tid) : NULL, "label", label);

	put_string(json, "holder_name", holder ? view_thread(view, holder->thread)->name : NULL);
	put_flag(json, "holder_gone", wait->flags & WAIT_HOLDER_GONE);
	put_flag(json, "contended", wait_is_contended(view, wait));
	return json;
}

void wait_put_present(const struct view *view, json_t *object, const struct profile_entry *present)
{
	uint32_t flags = present->wait.flags;

	put_string(object, "state", thread_state_name(present->state));
	put_integer(object, "waited_ns", present->ns);
	json_object_set_new_nocheck(object, "lock", wait_describe_lock(view, &present->wait));
	put_flag(object, "at_least", flags & WAIT_AT_LEAST);
	put_flag(object, "stuck", flags & WAIT_STUCK);
	put_flag(object, "uninterruptible", flags & WAIT_UNINTERRUPTIBLE);
	put_flag(object, "stopped", flags & WAIT_STOPPED);
	put_flag(object, "throttled", flags & WAIT_THROTTLED);
	put_flag(object, "timed", flags & WAIT_TIMED);
}

json_t *wait_describe_present(const struct view *view, const struct profile_entry *present)
{
	struct system_call_site site = wait_find_call_site(view, present);
	uint32_t caller =
		site.caller != STACK_EMPTY ? view->calls[site.caller].function : site.callee;
	json_t *json = json_object();

	wait_put_present(view, json, present);
	put_string(json, "caller", view->functions[caller].name);
	return json;
}

uint32_t wait_skip_plumbing(const struct view *view, uint32_t stack)
{
	for (; stack != STACK_EMPTY; stack = view->calls[stack].caller) {
		const struct view_function *function = view_function_at(view, stack);

		if (function->kind == FUNCTION_MARKER)
			break;
		if (!function->system && !function->unnamed &&
		    !strcasestr(function->name, "wait") && !strcasestr(function->name, "semaphore"))
			return stack;
	}
	return STACK_EMPTY;
}

struct system_call_site wait_find_call_site(const struct view *view,
					    const struct profile_entry *entry)
{
	struct system_call_site site = view_find_call_site(view, view_sample(view, entry).leaf);

	if (view_lock(view, entry->wait.lock)->kind == LOCK_OTHER)
		site.caller = wait_skip_plumbing(view, site.caller) ?: site.caller;
	return site;
}
