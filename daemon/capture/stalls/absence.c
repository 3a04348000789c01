#include "daemon/capture/stalls/absence.h"

/* Sweeps date a wait by the scheduler's clock, and a loop takes a moment to get to its poll. */
#define DATING_ERROR_NS (5 * NS_PER_MS)

static void glimpse_clear(void *data)
{
	struct glimpse *glimpse = data;

	scene_assign(&glimpse->scene, NULL);
	child_assign(&glimpse->child, NULL);
}

void absence_reset(struct absence *absence)
{
	GArray *glimpses = absence->glimpses;

	*absence = (struct absence){.glimpses = glimpses ? g_array_set_size(glimpses, 0) : NULL};
}

void absence_clear(struct absence *absence)
{
	g_clear_pointer(&absence->glimpses, g_array_unref);
	absence_reset(absence);
}

/* The lightest two neighbours become one. Between equals, the one nearer the middle stays. */
static void glimpses_thin(GArray *array)
{
	struct glimpse *glimpses = (struct glimpse *)array->data;
	size_t first = 0;

	for (size_t i = 1; i + 1 < array->len; i++)
		if (glimpses[i].weight_ns + glimpses[i + 1].weight_ns <
		    glimpses[first].weight_ns + glimpses[first + 1].weight_ns)
			first = i;

	uint64_t early_ns = glimpses[first].weight_ns, late_ns = glimpses[first + 1].weight_ns;
	bool keeps_late = first < array->len / 2 ? late_ns * 2 > early_ns : late_ns > early_ns * 2;

	glimpses[first + keeps_late].weight_ns = early_ns + late_ns;
	g_array_remove_index(array, first + !keeps_late);
}

void absence_add_glimpse(struct absence *absence, const struct sighting *sighting,
			 uint64_t weight_ns)
{
	struct glimpse glimpse = {.state = sighting->state, .weight_ns = weight_ns};

	if (!absence->glimpses) {
		absence->glimpses = g_array_new(false, false, sizeof(struct glimpse));
		g_array_set_clear_func(absence->glimpses, glimpse_clear);
	}
	if (absence->glimpses->len == MAX_GLIMPSES)
		glimpses_thin(absence->glimpses);
	scene_assign(&glimpse.scene, &sighting->scene);
	child_assign(&glimpse.child, sighting->child);
	g_array_append_val(absence->glimpses, glimpse);
	absence->samples++;
}

void absence_prolong_glimpse(struct absence *absence, uint64_t weight_ns)
{
	GArray *glimpses = absence->glimpses;

	if (glimpses && glimpses->len)
		g_array_index(glimpses, struct glimpse, glimpses->len - 1).weight_ns += weight_ns;
}

/* Its output and its end are often awaited in a read or a poll, rather than in wait(). */
static bool glimpse_awaits_child(const struct glimpse *glimpse, uint64_t since_ns)
{
	enum lock_kind kind = glimpse->scene.facts.kind;

	return glimpse->child && glimpse->child->forked_ns >= since_ns &&
	       glimpse->state == SCHED_STATE_BLOCKED &&
	       (kind == LOCK_CHILD || kind == LOCK_POLL || kind == LOCK_PIPE ||
		kind == LOCK_SOCKET);
}

const struct child *absence_find_child(const struct absence *absence)
{
	const struct glimpse *heaviest = NULL;
	uint64_t total_ns = 0, awaiting_ns = 0;

	for (size_t i = 0; absence->glimpses && i < absence->glimpses->len; i++) {
		const struct glimpse *glimpse =
			&g_array_index(absence->glimpses, struct glimpse, i);

		/* A busy host keeps it waiting for a CPU as well. */
		total_ns += glimpse->state == SCHED_STATE_RUNNABLE ? 0 : glimpse->weight_ns;
		if (!glimpse_awaits_child(glimpse, absence->start.earliest_ns))
			continue;
		awaiting_ns += glimpse->weight_ns;
		if (!heaviest || glimpse->weight_ns > heaviest->weight_ns)
			heaviest = glimpse;
	}
	return heaviest && awaiting_ns * 2 >= total_ns ? heaviest->child : NULL;
}

uint64_t absence_uncertainty_ns(const struct absence *absence)
{
	const struct estimate *start = &absence->start, *end = &absence->end;
	uint64_t longer_ns =
		start->likely_ns - start->earliest_ns + end->latest_ns - end->likely_ns;
	uint64_t shorter_ns =
		start->latest_ns - start->likely_ns + end->likely_ns - end->earliest_ns;

	return MAX(longer_ns, shorter_ns) + DATING_ERROR_NS;
}
