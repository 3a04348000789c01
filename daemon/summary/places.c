/* Where a thread mostly is, in few enough words for its row of the Thread Summary. */
#include "daemon/summary/subject.h"

#define MAX_PLACES 3

/* Lesser places are noise, but the first is always given. */
static const struct cutoff place_cutoff = {2, 100, 1};

/* Time in the kernel is spread over hundreds of functions: the way into it says more. */
static uint64_t running_key(const struct view *view, uint32_t stack)
{
	if (view_function_at(view, stack)->kind != FUNCTION_KERNEL)
		return view->calls[stack].function;

	uint32_t user = profile_leaf_stack(view->profile, stack, STATE_BLOCKED);

	if (view_function_at(view, user)->kind == FUNCTION_MARKER)
		user = stack;
	return UINT64_C(1) << 32 | view_find_call_site(view, user).callee;
}

static json_t *running_place(const struct subject *subject, const struct tally_row *row)
{
	json_t *place = json_object();

	view_put_function(subject->view, place, (uint32_t)row->key);
	if (row->key >> 32)
		json_object_set_new_nocheck(place, "in_kernel", json_true());
	return place;
}

/* Each lock that holds a thread up is a place; the many sockets of one read are not. */
static uint64_t blocked_key(const struct view *view, const struct sample *sample)
{
	const struct profile_wait *wait = &sample->entry->wait;
	struct system_call_site site = wait_find_call_site(view, sample->entry);
	uint64_t caller = view->calls[site.caller].function;

	return hash_mix(caller << 32 | site.callee) + (wait->flags & WAIT_STUCK ? wait->lock : 0);
}

/* Names the lock of the place's longest wait, if most of its time went to that lock. */
static void put_main_lock(const struct subject *subject, json_t *place, const struct tally_row *row)
{
	struct profile_wait wait = row->heaviest->entry->wait;
	uint64_t on_lock = 0, under_holder = 0;

	for (uint32_t i = 0; wait.lock != NO_LOCK && i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		if (sample->entry->wait.lock != wait.lock || !entry_is_asleep(sample->entry) ||
		    blocked_key(subject->view, sample) != row->key)
			continue;
		on_lock += sample->weight;
		if (sample->entry->wait.holder_tid == wait.holder_tid)
			under_holder += sample->weight;
	}
	if (on_lock * 2 <= times_total(&row->times))
		return;

	json_t *lock = wait_describe_lock(subject->view, &wait);

	put_flag(lock, "holder_varies", under_holder * 2 <= on_lock);
	json_object_set_new_nocheck(place, "lock", lock);
}

/* Mutexes, conditions and joins all end in one futex call: what the program called says more. */
static json_t *blocked_place(const struct subject *subject, const struct tally_row *row)
{
	const struct view *view = subject->view;
	struct system_call_site site = wait_find_call_site(view, row->heaviest->entry);
	json_t *place = json_object();

	view_put_function(view, place, site.callee);
	if (site.caller != STACK_EMPTY)
		put_string(place, "caller", view_function_at(view, site.caller)->name);
	view_put_wait(view, place, row->heaviest_blocked);
	put_main_lock(subject, place, row);
	return place;
}

static json_t *list_places(const struct subject *subject, struct tally *tally,
			   json_t *(*describe)(const struct subject *, const struct tally_row *))
{
	struct times whole = tally_sum(tally, 0);
	uint32_t n_listed = tally_cut(tally, SORT_TIME, &place_cutoff, &whole);
	json_t *places = json_array();

	for (uint32_t i = 0; i < MIN(n_listed, MAX_PLACES); i++) {
		json_t *place = describe(subject, &tally->rows[i]);

		put_percent(place, "percent", times_total(&tally->rows[i].times),
			    times_total(&whole));
		json_array_append_new(places, place);
	}
	return places;
}

json_t *subject_list_running_places(const struct subject *subject)
{
	const struct view *view = subject->view;
	g_auto(tally_t) running = {0};

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		if (thread_state_is_on_cpu(sample->state))
			tally_add(&running, running_key(view, sample->leaf), view, sample);
	}
	return list_places(subject, &running, running_place);
}

void subject_put_places(const struct subject *subject, json_t *object)
{
	const struct view *view = subject->view;
	g_auto(tally_t) blocked = {0};

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		if (entry_is_asleep(sample->entry))
			tally_add(&blocked, blocked_key(view, sample), view, sample);
	}
	json_object_set_new_nocheck(object, "running_in", subject_list_running_places(subject));
	json_object_set_new_nocheck(object, "blocked_in",
				    list_places(subject, &blocked, blocked_place));
}
