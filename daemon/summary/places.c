/* Where a thread mostly is, in few enough words for its row of the Thread Summary. */
#include "daemon/summary/subject.h"

#define MAX_PLACES 3

/* Lesser places are noise, but the first is always given. */
static const struct cutoff place_cutoff = {2, 100, 1};

/* Time in the kernel is spread over hundreds of functions: the way into it says more. */
static uint64_t running_key(const struct view *view, uint32_t stack)
{
	uint64_t in_kernel = view_function_at(view, stack)->kind == FUNCTION_KERNEL;
	uint32_t user = profile_leaf_stack(view->profile, stack, STATE_BLOCKED);

	if (view_function_at(view, user)->kind == FUNCTION_MARKER)
		user = stack;
	return in_kernel << 32 |
	       (in_kernel ? view_find_call_site(view, user).callee : view->calls[stack].function);
}

static json_t *running_place(const struct view *view, const struct tally_row *row)
{
	json_t *place = json_object();

	view_put_function(view, place, (uint32_t)row->key);
	if (row->key >> 32)
		json_object_set_new_nocheck(place, "in_kernel", json_true());
	return place;
}

/* Mutexes, conditions and joins all end in one futex call: what the program called says more. */
static json_t *blocked_place(const struct view *view, const struct tally_row *row)
{
	struct system_call_site site = view_find_call_site(view, row->heaviest->leaf);
	json_t *place = json_object();

	view_put_function(view, place, site.callee);
	if (site.caller != STACK_EMPTY)
		put_string(place, "caller", view_function_at(view, site.caller)->name);
	view_put_wait(view, place, row->heaviest_blocked);
	return place;
}

static json_t *list_places(const struct view *view, struct tally *tally,
			   json_t *(*describe)(const struct view *, const struct tally_row *))
{
	struct times whole = tally_sum(tally, 0);
	uint32_t n_listed = tally_cut(tally, SORT_TIME, &place_cutoff, &whole);
	json_t *places = json_array();

	for (uint32_t i = 0; i < MIN(n_listed, MAX_PLACES); i++) {
		json_t *place = describe(view, &tally->rows[i]);

		put_percent(place, "percent", times_total(&tally->rows[i].times),
			    times_total(&whole));
		json_array_append_new(places, place);
	}
	return places;
}

void subject_put_places(const struct subject *subject, json_t *object)
{
	const struct view *view = subject->view;
	g_auto(tally_t) running = {0};
	g_auto(tally_t) blocked = {0};

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		if (thread_state_is_on_cpu(sample->entry->state)) {
			tally_add(&running, running_key(view, sample->leaf), view, sample);
		} else if (sample->entry->state != STATE_RUNNABLE) {
			struct system_call_site site = view_find_call_site(view, sample->leaf);
			uint64_t caller = view->calls[site.caller].function;

			tally_add(&blocked, caller << 32 | site.callee, view, sample);
		}
	}
	json_object_set_new_nocheck(object, "running_in",
				    list_places(view, &running, running_place));
	json_object_set_new_nocheck(object, "blocked_in",
				    list_places(view, &blocked, blocked_place));
}
