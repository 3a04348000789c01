#include "daemon/capture/kernel/sweeper.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/kernel/shift.h"

#include <unistd.h>

#define COPY_DEADLINE_NS (400 * NS_PER_MS)

/* Past this many processes, one pass over the whole host is cheaper than one over each. */
#define MAX_SWEPT_SINGLY 32

struct sweeper *sweeper_new(struct profd_bpf *bpf, struct mailbox *mailbox, unsigned int max_hz,
			    GError **error)
{
	struct sweeper *sweeper = g_new0(struct sweeper, 1);

	sweeper->bpf = bpf;
	sweeper->mailbox = mailbox;
	sweeper->max_hz = max_hz;
	sweeper->cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
	sweeper->stuck = g_ptr_array_new();
	sweeper->requested = g_array_new(false, false, sizeof(uint32_t));
	g_mutex_init(&sweeper->lock);
	g_cond_init(&sweeper->changed);

	g_mutex_lock(&sweeper->lock);
	sweeper_start_shift(sweeper);
	while (!sweeper->started)
		g_cond_wait(&sweeper->changed, &sweeper->lock);
	g_mutex_unlock(&sweeper->lock);
	if (!sweeper->start_error)
		return sweeper;
	g_propagate_error(error, sweeper->start_error);
	if (sweeper_stop(sweeper))
		sweeper_free(sweeper);
	return NULL;
}

bool sweeper_stop(struct sweeper *sweeper)
{
	int64_t deadline_us = (clock_now_ns() + COPY_DEADLINE_NS) / NS_PER_US;

	g_mutex_lock(&sweeper->lock);
	sweeper->shift = NULL;
	g_cond_broadcast(&sweeper->changed);
	while (sweeper->n_threads &&
	       g_cond_wait_until(&sweeper->changed, &sweeper->lock, deadline_us))
		continue;

	bool stopped = sweeper->n_threads == 0;

	g_mutex_unlock(&sweeper->lock);
	return stopped;
}

void sweeper_free(struct sweeper *sweeper)
{
	if (!sweeper)
		return;
	g_clear_pointer(&sweeper->leased, g_array_unref);
	g_clear_pointer(&sweeper->watchlist, g_array_unref);
	for (size_t i = 0; i < MAX_PINS; i++)
		g_clear_pointer(&sweeper->pins[i].pids, g_array_unref);
	g_array_unref(sweeper->requested);
	g_ptr_array_unref(sweeper->stuck);
	g_cond_clear(&sweeper->changed);
	g_mutex_clear(&sweeper->lock);
	g_free(sweeper);
}

void sweeper_set_max_hz(struct sweeper *sweeper, unsigned int max_hz)
{
	g_mutex_lock(&sweeper->lock);
	sweeper->max_hz = max_hz;
	g_mutex_unlock(&sweeper->lock);
}

void sweeper_set_slowdown(struct sweeper *sweeper, unsigned int slowdown)
{
	g_mutex_lock(&sweeper->lock);
	sweeper->host.slowdown = slowdown;
	g_mutex_unlock(&sweeper->lock);
}

void sweeper_widen_list(GArray *pids, bool wants_all)
{
	uint32_t all = 0;

	if (wants_all || pids->len > MAX_SWEPT_SINGLY)
		g_array_append_val(g_array_set_size(pids, 0), all);
}

void sweeper_set_leased(struct sweeper *sweeper, GArray *pids, unsigned int hz)
{
	g_mutex_lock(&sweeper->lock);
	if (pids && !sweeper->leased) {
		sweeper->lease = (struct schedule){0};
		g_cond_broadcast(&sweeper->changed);
	}
	g_clear_pointer(&sweeper->leased, g_array_unref);
	sweeper->leased = pids;
	sweeper->leased_hz = hz;
	g_mutex_unlock(&sweeper->lock);
}

void sweeper_set_watchlist(struct sweeper *sweeper, GArray *pids)
{
	g_mutex_lock(&sweeper->lock);
	g_clear_pointer(&sweeper->watchlist, g_array_unref);
	sweeper->watchlist = pids;
	sweeper->watchlist_schedule = (struct schedule){0};
	g_cond_broadcast(&sweeper->changed);
	g_mutex_unlock(&sweeper->lock);
}

void sweeper_set_pinned(struct sweeper *sweeper, size_t index, GArray *pids, unsigned int hz)
{
	struct pinned *pin = &sweeper->pins[index];

	hz = pids ? hz : 0;
	g_mutex_lock(&sweeper->lock);
	g_clear_pointer(&pin->pids, g_array_unref);
	if (hz != pin->hz) {
		*pin = (struct pinned){.hz = hz};
		g_cond_broadcast(&sweeper->changed);
	}
	pin->pids = pids;
	g_mutex_unlock(&sweeper->lock);
}

uint64_t sweeper_request(struct sweeper *sweeper, const uint32_t *pids, size_t n_pids)
{
	g_mutex_lock(&sweeper->lock);

	uint64_t ticket = ++sweeper->tickets_issued;

	if (sweeper->shift)
		g_array_append_vals(sweeper->requested, pids, n_pids);
	g_cond_broadcast(&sweeper->changed);
	g_mutex_unlock(&sweeper->lock);
	return ticket;
}

void sweeper_watch(struct sweeper *sweeper, uint64_t now_ns)
{
	uint8_t present = 1;

	g_mutex_lock(&sweeper->lock);

	struct shift *shift = sweeper->shift;

	if (shift && shift->copying_since_ns &&
	    now_ns > shift->copying_since_ns + COPY_DEADLINE_NS) {
		bpf_map_update_elem(bpf_map__fd(sweeper->bpf->maps.hung), &shift->copying.pid,
				    &present, BPF_ANY);
		g_ptr_array_add(sweeper->stuck, shift);
		sweeper->stats.hung_copies++;
		sweeper_start_shift(sweeper);
	}
	g_mutex_unlock(&sweeper->lock);
}

struct sweeper_stats sweeper_get_stats(struct sweeper *sweeper)
{
	g_mutex_lock(&sweeper->lock);

	struct sweeper_stats stats = sweeper->stats;

	for (size_t i = 0; i < MAX_PINS; i++)
		stats.pinned_hz[i] =
			sweeper->pins[i].gap_ns > 0 ? NS_PER_S / sweeper->pins[i].gap_ns : 0;
	stats.pins_at_ceiling = sweeper_pins_load(sweeper) > 1;
	g_mutex_unlock(&sweeper->lock);
	return stats;
}
