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

static GArray *holders_get_paths(struct holders *holders, uint32_t lock)
{
	GArray *paths = g_hash_table_lookup(holders->by_lock, GUINT_TO_POINTER(lock));

	if (!paths) {
		paths = g_array_new(false, false, sizeof(struct holder_path));
		g_hash_table_insert(holders->by_lock, GUINT_TO_POINTER(lock), paths);
	}
	return paths;
}

/* @positions maps a lock and a path to the path's place among that lock's, plus one. */
static void holders_add(struct holders *holders, GHashTable *positions,
			const struct profile_holding *holding)
{
	const struct view *view = holders->view;
	struct profile_entry entry = {.stack = holding->stack, .state = holding->state};
	void *key =
		(void *)hash_mix(view->path_hashes[view_sample(view, &entry).leaf] + holding->lock);
	GArray *paths = holders_get_paths(holders, holding->lock);
	guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));

	if (!position || position > paths->len) {
		g_array_append_vals(paths, &(struct holder_path){holding, entry}, 1);
		position = paths->len;
		g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
	}

	struct holder_path *path = &g_array_index(paths, struct holder_path, position - 1);

	path->several_threads |= path->heaviest->tid != holding->tid;
	path->entry.samples += holding->samples;
	path->entry.ns += holding->ns;
	path->times.weights[holding->state] += holding->ns;
	if (holding->ns > path->heaviest->ns) {
		path->heaviest = holding;
		path->entry.stack = holding->stack;
		path->entry.state = holding->state;
	}
}

static int compare_paths(const void *left, const void *right)
{
	return compare_descending(((const struct holder_path *)left)->entry.ns,
				  ((const struct holder_path *)right)->entry.ns);
}

static void rank_paths(void *lock G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	GArray *array = value;
	struct holder_path *paths = (struct holder_path *)array->data;
	uint64_t total_ns = 0;

	g_array_sort(array, compare_paths);
	for (guint i = 0; i < array->len; i++)
		total_ns += paths[i].entry.ns;
	for (guint i = 0; i < array->len; i++) {
		const struct profile_entry *entry = &paths[i].entry;

		paths[i].percent = percent_of(entry->ns, total_ns);
		paths[i].several_states = paths[i].times.weights[entry->state] < entry->ns / 10 * 9;
	}
}

void holders_init(struct holders *holders, const struct view *view)
{
	g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
	uint32_t count;
	const struct profile_holding *holdings = profile_holdings(view->profile, &count);

	holders->view = view;
	holders->by_lock = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	for (uint32_t i = 0; i < count; i++)
		holders_add(holders, positions, &holdings[i]);
	g_hash_table_foreach(holders->by_lock, rank_paths, NULL);
}

void holders_clear(struct holders *holders)
{
	g_hash_table_unref(holders->by_lock);
}

const struct holder_path *holders_find(const struct holders *holders, uint32_t lock,
				       uint32_t *count)
{
	const GArray *paths = g_hash_table_lookup(holders->by_lock, GUINT_TO_POINTER(lock));

	*count = paths ? paths->len : 0;
	return paths ? (const struct holder_path *)paths->data : NULL;
}
