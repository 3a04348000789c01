#include "daemon/capture/pins.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/query/scope.h"

#define REVIEW_NS (200 * NS_PER_MS)
#define NO_PIN MAX_PINS

struct pins {
	struct sweeper *sweeper;
	struct tracker *tracker;
	size_t count;
	struct pin all[MAX_PINS];
	unsigned int n_processes[MAX_PINS];
	uint64_t reviewed_ns;
};

bool pin_parse(const char *text, struct pin *pin)
{
	size_t length = strcspn(text, " \t");
	const char *rate = text + length + strspn(text + length, " \t");
	uint64_t hz;

	if (!length || length >= sizeof(pin->unit) || memchr(text, '/', length) ||
	    !g_utf8_validate_len(text, length, NULL) ||
	    !g_ascii_string_to_unsigned(rate, 10, 1, PIN_MAX_HZ, &hz, NULL))
		return false;
	g_strlcpy(pin->unit, text, length + 1);
	pin->hz = hz;
	return true;
}

struct pins *pins_new(struct sweeper *sweeper, struct tracker *tracker)
{
	return g_memdup2(&(struct pins){sweeper, tracker}, sizeof(struct pins));
}

void pins_free(struct pins *pins)
{
	g_free(pins);
}

/* The fastest that matches. */
static size_t pins_find(struct pins *pins, const struct process *process)
{
	struct profile_process labels = process_describe(process);
	size_t found = NO_PIN;

	for (size_t i = 0; labels.unit && i < pins->count; i++) {
		if ((found == NO_PIN || pins->all[i].hz > pins->all[found].hz) &&
		    selection_matches_labels(&(struct selection){.unit = pins->all[i].unit},
					     &labels))
			found = i;
	}
	return found;
}

static void pins_review(struct pins *pins)
{
	g_autoptr(GHashTable) by_cgroup = g_hash_table_new(NULL, NULL);
	GArray *pids[MAX_PINS] = {0};
	GHashTableIter iter;
	void *value, *known;

	g_hash_table_iter_init(&iter, tracker_processes(pins->tracker));
	while (pins->count && g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct process *process = value;

		if (process->ended_ns)
			continue;
		if (!g_hash_table_lookup_extended(by_cgroup, process->cgroup, NULL, &known)) {
			known = GSIZE_TO_POINTER(pins_find(pins, process));
			g_hash_table_insert(by_cgroup, (void *)process->cgroup, known);
		}

		size_t pin = GPOINTER_TO_SIZE(known);

		if (pin == NO_PIN)
			continue;
		pids[pin] = pids[pin] ?: g_array_new(false, true, sizeof(uint32_t));
		g_array_append_vals(pids[pin], &process->key.pid, 1);
	}
	for (size_t i = 0; i < MAX_PINS; i++) {
		pins->n_processes[i] = pids[i] ? pids[i]->len : 0;
		if (pids[i])
			sweeper_widen_list(pids[i], false);
		sweeper_set_pinned(pins->sweeper, i, pids[i], pins->all[i].hz);
	}
}

void pins_configure(struct pins *pins, const struct capture_options *options)
{
	const char *const *texts = options->on_demand ? NULL : options->pins;

	for (pins->count = 0; texts && *texts && pins->count < MAX_PINS; texts++)
		pins->count += pin_parse(*texts, &pins->all[pins->count]);
	pins_review(pins);
}

void pins_maintain(struct pins *pins, uint64_t now_ns)
{
	if (!pins->count || now_ns < pins->reviewed_ns + REVIEW_NS)
		return;
	pins->reviewed_ns = now_ns;
	pins_review(pins);
}

void pins_describe(const struct pins *pins, const struct sweeper_stats *sweeps,
		   struct pins_status *status)
{
	status->count = pins->count;
	status->sweeps = sweeps->pinned_sweeps;
	status->cpu_ns = sweeps->pinned_cpu_ns;
	status->at_ceiling = sweeps->pins_at_ceiling;
	for (size_t i = 0; i < pins->count; i++)
		status->pins[i] = (struct pin_status){pins->all[i], pins->n_processes[i],
						      sweeps->pinned_hz[i]};
}
