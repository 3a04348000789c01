#include "daemon/capture/kernel/shift.h"

#include "daemon/capture/clock.h"
#include "daemon/priority.h"

#include <unistd.h>

#define MAX_STUCK 64
#define MAX_STUCK_PER_USER 8

/* Shares of one core. */
#define BUDGET_WATCHLIST 0.005
#define BUDGET_LEASED 0.05

#define LEASE_SLACK_NS (10 * NS_PER_MS) /* for so long, queries may put off a leased sweep */

static bool shift_is_on_duty(const struct shift *shift)
{
	return shift->sweeper->shift == shift;
}

static bool shift_note_progress(void *data)
{
	struct shift *shift = data;

	g_mutex_lock(&shift->sweeper->lock);

	bool on_duty = shift_is_on_duty(shift);

	shift->copying_since_ns = clock_now_ns();
	g_mutex_unlock(&shift->sweeper->lock);
	return on_duty;
}

/* One user's processes may tie up only so many threads. */
static bool sweeper_may_copy(const struct sweeper *sweeper, uint32_t uid)
{
	unsigned int theirs = 0;

	for (size_t i = 0; i < sweeper->stuck->len; i++)
		theirs += ((struct shift *)sweeper->stuck->pdata[i])->copying.uid == uid;
	return theirs < MAX_STUCK_PER_USER && sweeper->stuck->len < MAX_STUCK;
}

/* Sweeps @pids, with the lock released meanwhile. Returns how many processes were lively. */
static unsigned int shift_sweep(struct shift *shift, const uint32_t *pids, size_t n_pids,
				enum sweep_reach reach)
{
	struct sweeper *sweeper = shift->sweeper;
	unsigned int lively = 0;

	g_array_set_size(shift->targets, 0);
	sweeper->bpf->bss->settings.sweep_reach = reach;
	g_mutex_unlock(&sweeper->lock);
	for (size_t i = 0; i < n_pids; i++)
		sweep_threads(shift->sweep, pids[i], shift->targets);
	g_mutex_lock(&sweeper->lock);

	for (size_t i = 0; i < shift->targets->len && shift_is_on_duty(shift); i++) {
		shift->copying = g_array_index(shift->targets, struct sweep_target, i);
		lively += shift->copying.is_lively;
		if (!sweeper_may_copy(sweeper, shift->copying.uid)) {
			sweeper->stats.put_off++;
			continue;
		}
		shift->copying_since_ns = clock_now_ns();
		g_mutex_unlock(&sweeper->lock);

		bool finished =
			sweep_stacks(shift->sweep, shift->copying.pid, shift_note_progress, shift);

		g_mutex_lock(&sweeper->lock);
		sweeper->stats.put_off += !finished;
		shift->copying_since_ns = 0;
	}
	return lively;
}

/* Adds to @total_ns, and returns, the thread's CPU time since the last call, waking included. */
static uint64_t shift_charge(struct shift *shift, uint64_t *total_ns)
{
	uint64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - shift->charged_ns;

	*total_ns += cost_ns;
	shift->charged_ns += cost_ns;
	return cost_ns;
}

/* For a lease, a pin or the watchlist. */
static void shift_sweep_listed(struct shift *shift, struct schedule *schedule, GArray *list,
			       uint64_t *total_ns)
{
	g_autoptr(GArray) pids = g_array_ref(list);

	shift_sweep(shift, (uint32_t *)pids->data, pids->len, SWEEP_MOVED);
	smooth(&schedule->cost_ns, (double)shift_charge(shift, total_ns));
}

/* Thorough sweeps cover the watchlist too, so it costs nothing while they keep up. */
static void sweeper_schedule_watchlist(struct sweeper *sweeper)
{
	struct schedule *schedule = &sweeper->watchlist_schedule;

	schedule->slowdown = sweeper->host.slowdown;
	schedule_next(schedule, sweeper->max_hz, BUDGET_WATCHLIST, clock_now_ns());
	if (!sweeper->watchlist || schedule->interval_ns >= MAX(sweeper->host.interval_ns,
								sweeper->thoroughness.interval_ns))
		schedule->due_ns = INT64_MAX;
}

static void shift_sweep_watchlist(struct shift *shift)
{
	struct sweeper *sweeper = shift->sweeper;

	shift_sweep_listed(shift, &sweeper->watchlist_schedule, sweeper->watchlist,
			   &sweeper->stats.host_cpu_ns);
	sweeper_schedule_watchlist(sweeper);
}

static void shift_sweep_host(struct shift *shift, uint64_t began_ns)
{
	struct sweeper *sweeper = shift->sweeper;
	uint32_t all = 0;
	bool is_thorough = began_ns >= sweeper->thoroughness.due_ns;
	unsigned int lively = shift_sweep(shift, &all, 1, is_thorough ? SWEEP_MOVED : SWEEP_CALM);
	uint64_t cost_ns = shift_charge(shift, &sweeper->stats.host_cpu_ns);

	schedule_note_lively(&sweeper->host, lively, is_thorough);
	smooth(&sweeper->host.cost_ns, (double)cost_ns);
	schedule_next(&sweeper->host, sweeper->max_hz, schedule_host_budget(&sweeper->host),
		      clock_now_ns());
	if (is_thorough) {
		thoroughness_next(&sweeper->thoroughness, began_ns, cost_ns, sweeper->cpus);
		sweeper_schedule_watchlist(sweeper);
	}
	sweeper->stats.sweeps++;
	sweeper->stats.sweep_hz = NS_PER_S / sweeper->host.interval_ns;
}

static void shift_sweep_leased(struct shift *shift)
{
	struct sweeper *sweeper = shift->sweeper;
	unsigned int hz = sweeper->leased_hz;

	shift_sweep_listed(shift, &sweeper->lease, sweeper->leased, &sweeper->stats.leased_cpu_ns);
	schedule_next(&sweeper->lease, hz, BUDGET_LEASED, clock_now_ns());
}

double sweeper_pins_load(const struct sweeper *sweeper)
{
	double cost_ns = 0;

	for (size_t i = 0; i < MAX_PINS; i++)
		cost_ns += sweeper->pins[i].schedule.cost_ns * sweeper->pins[i].hz;
	return cost_ns / NS_PER_S * 100 / PINS_CEILING_PERCENT;
}

/* The next is due from when this one began, so that the time it takes does not lower the rate. */
static void shift_sweep_pinned(struct shift *shift, struct pinned *pin)
{
	struct sweeper *sweeper = shift->sweeper;
	uint64_t began_ns = clock_now_ns();
	double wanted_ns = (double)NS_PER_S / pin->hz;

	pin->gap_ns = pin->swept_ns ? pin->gap_ns : wanted_ns;
	if (pin->swept_ns)
		smooth(&pin->gap_ns, (double)(began_ns - pin->swept_ns));
	pin->swept_ns = began_ns;
	shift_sweep_listed(shift, &pin->schedule, pin->pids, &sweeper->stats.pinned_cpu_ns);

	double interval_ns = wanted_ns * MAX(sweeper_pins_load(sweeper), 1);

	pin->schedule.due_ns = began_ns + (uint64_t)(interval_ns * g_random_double_range(0.5, 1.5));
	sweeper->stats.pinned_sweeps++;
}

/* NULL if no pin has a process. */
static struct pinned *sweeper_next_pin(struct sweeper *sweeper)
{
	struct pinned *next = NULL;

	for (struct pinned *pin = sweeper->pins; pin < sweeper->pins + MAX_PINS; pin++) {
		if (pin->pids && (!next || pin->schedule.due_ns < next->schedule.due_ns))
			next = pin;
	}
	return next;
}

/* Requests stay listed until they are served, so that a successor finds them. */
static void shift_serve_requests(struct shift *shift)
{
	struct sweeper *sweeper = shift->sweeper;
	g_autoptr(GArray) pids = g_array_copy(sweeper->requested);
	uint64_t ticket = sweeper->tickets_issued;
	uint32_t all = 0;
	bool wants_all = false;

	for (size_t i = 0; i < pids->len; i++)
		wants_all |= g_array_index(pids, uint32_t, i) == all;
	shift_sweep(shift, wants_all ? &all : (uint32_t *)pids->data, wants_all ? 1 : pids->len,
		    SWEEP_ALL);
	shift_charge(shift, &sweeper->stats.requested_cpu_ns);
	if (!shift_is_on_duty(shift))
		return;
	g_array_remove_range(sweeper->requested, 0, pids->len);
	sweeper->stats.tickets_served = ticket;
	mailbox_wake(sweeper->mailbox);
}

static void shift_step(struct shift *shift)
{
	struct sweeper *sweeper = shift->sweeper;
	uint64_t lease_due_ns = sweeper->leased ? sweeper->lease.due_ns : INT64_MAX;
	struct pinned *pin = sweeper_next_pin(sweeper);
	uint64_t fast_due_ns = MIN(lease_due_ns, pin ? pin->schedule.due_ns : INT64_MAX);
	uint64_t slow_due_ns =
		MIN(sweeper->host.due_ns,
		    sweeper->watchlist ? sweeper->watchlist_schedule.due_ns : INT64_MAX);
	uint64_t now_ns = clock_now_ns();

	if (now_ns >= sweeper->host.due_ns)
		shift_sweep_host(shift, now_ns);
	else if (sweeper->stats.tickets_served < sweeper->tickets_issued &&
		 now_ns < fast_due_ns + LEASE_SLACK_NS)
		shift_serve_requests(shift);
	else if (pin && now_ns >= fast_due_ns && fast_due_ns < lease_due_ns)
		shift_sweep_pinned(shift, pin);
	else if (now_ns >= lease_due_ns)
		shift_sweep_leased(shift);
	else if (now_ns >= slow_due_ns)
		shift_sweep_watchlist(shift);
	else
		g_cond_wait_until(&sweeper->changed, &sweeper->lock,
				  MIN(slow_due_ns, fast_due_ns) / NS_PER_US + 1);
}

static void *shift_run(void *data)
{
	struct shift *shift = data;
	struct sweeper *sweeper = shift->sweeper;
	g_autoptr(GError) error = NULL;

	priority_set_raised(true);
	shift->sweep = sweep_new(sweeper->bpf, sweeper->mailbox, &error);
	g_mutex_lock(&sweeper->lock);
	if (error && sweeper->started)
		g_warning("blocked threads are no longer sampled: %s", error->message);
	else if (error)
		sweeper->start_error = g_steal_pointer(&error);
	sweeper->started = true;
	shift->charged_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	g_cond_broadcast(&sweeper->changed);
	while (shift->sweep && shift_is_on_duty(shift))
		shift_step(shift);
	if (shift_is_on_duty(shift))
		sweeper->shift = NULL;
	if (g_ptr_array_remove_fast(sweeper->stuck, shift))
		bpf_map_delete_elem(bpf_map__fd(sweeper->bpf->maps.hung), &shift->copying.pid);
	g_mutex_unlock(&sweeper->lock);

	sweep_free(shift->sweep);
	g_array_unref(shift->targets);
	g_free(shift);
	g_mutex_lock(&sweeper->lock);
	sweeper->n_threads--;
	g_cond_broadcast(&sweeper->changed);
	g_mutex_unlock(&sweeper->lock);
	return NULL;
}

void sweeper_start_shift(struct sweeper *sweeper)
{
	sweeper->shift = g_new0(struct shift, 1);
	sweeper->shift->sweeper = sweeper;
	sweeper->shift->targets = g_array_new(false, false, sizeof(struct sweep_target));
	sweeper->n_threads++;
	g_thread_unref(g_thread_new("profd-sweep", shift_run, sweeper->shift));
}
