#include "daemon/capture/leases.h"

#include "daemon/capture/query/lookup.h"

#define REVIEW_NS (50 * NS_PER_MS)

/* A sweep takes the target's memory lock and a CPU, so it stays well below the timer's limit. */
#define MAX_SWEEP_HZ 199

struct leases {
	const struct capture_options *options;
	struct profd_bpf *bpf;
	struct timers *timers;
	struct sweeper *sweeper;
	struct tracker *tracker;
	GPtrArray *all;
	GHashTable *rates;  /* PID to struct leased_rate, as in the kernel's map */
	GHashTable *strays; /* PIDs in that map which the last review did not want */
	uint64_t reviewed_ns;
	unsigned int base_limit_hz; /* 0: none */
};

struct review {
	struct leases *leases;
	GHashTable *rates;
	GHashTable *strays;
	uint32_t base_period_ns;
	unsigned int timer_hz;
	unsigned int sweep_hz;
	bool sweep_all;
};

static uint32_t period_ns(unsigned int hz)
{
	return NS_PER_S / hz;
}

static unsigned int leases_base_hz(const struct leases *leases)
{
	return MIN(leases->options->frequency_hz, leases->base_limit_hz ?: UINT_MAX);
}

/* Of two periods, where 0 stands for none. */
static uint32_t period_shorter(uint32_t a, uint32_t b)
{
	return a && b ? MIN(a, b) : a | b;
}

static bool lease_takes(const struct capture_lease *lease, const struct process *process)
{
	const struct selection *selection = &lease->selection;
	struct scope scope = {selection, lease->scope.viewer, .since_ns = lease->scope.since_ns};
	GHashTableIter iter;
	void *value;

	/* An excluded image is leased all the same: its PID is about to run the real target. */
	if (process->ended_ns || !scope_includes(&scope, process) ||
	    !selection_matches_cmdline(selection, process->title))
		return false;
	g_hash_table_iter_init(&iter, process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		const struct thread *thread = value;

		if (!thread->exited_ns &&
		    selection_matches_thread(selection, thread->tid, thread_name(thread)))
			return true;
	}
	return false;
}

static void review_add_process(struct review *review, const struct capture_lease *lease,
			       uint32_t pid, bool inherited)
{
	struct leased_rate *rate = g_hash_table_lookup(review->rates, GUINT_TO_POINTER(pid));
	uint32_t wanted_ns = period_ns(lease->frequency_hz);

	if (!rate) {
		rate = g_new0(struct leased_rate, 1);
		g_hash_table_insert(review->rates, GUINT_TO_POINTER(pid), rate);
	}
	rate->period_ns = period_shorter(rate->period_ns, wanted_ns);
	if (inherited)
		rate->inherited_period_ns = period_shorter(rate->inherited_period_ns, wanted_ns);
}

static void review_add_lease(struct review *review, struct capture_lease *lease)
{
	const struct selection *selection = &lease->selection;
	bool by_number = selection->pid || selection->tid;
	bool by_cgroup = selection->unit || selection->cgroup || selection->container;
	bool by_name = selection->comm || selection->cmdline || selection->thread;
	bool inherited = selection->pid ? selection->children : !by_number && !by_name;
	bool any = false;
	GHashTableIter iter;
	void *value;

	review->timer_hz = MAX(review->timer_hz, lease->frequency_hz);
	review->sweep_hz = MAX(review->sweep_hz, MIN(lease->frequency_hz, MAX_SWEEP_HZ));
	if (!by_number && !by_cgroup && !by_name && lease->scope.viewer.privileged) {
		review->base_period_ns =
			period_shorter(review->base_period_ns, period_ns(lease->frequency_hz));
		review->sweep_all = true;
		return;
	}
	/* Any process may take a name, and be gone before the next review. */
	if (!by_number && !by_cgroup)
		review->base_period_ns = period_shorter(review->base_period_ns,
							period_ns(leases_base_hz(review->leases)));
	g_hash_table_iter_init(&iter, tracker_processes(review->leases->tracker));
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		if (!lease_takes(lease, value))
			continue;
		review_add_process(review, lease, ((struct process *)value)->key.pid, inherited);
		any = true;
	}
	/* A process is between images for a moment while it execs, and may change its name. */
	lease->alive = any || !by_number ||
		       (!selection->tid && tracker_find(review->leases->tracker, selection->pid));
}

/* The kernel adds forked children, so a stray may be one that the tracker has yet to meet. */
static bool review_keeps(const void *key, void *data)
{
	struct review *review = data;
	void *pid = GUINT_TO_POINTER(*(const uint32_t *)key);

	if (g_hash_table_contains(review->rates, pid))
		return true;
	if (!review->leases->all->len || g_hash_table_contains(review->leases->strays, pid))
		return false;
	g_hash_table_add(review->strays, pid);
	return true;
}

static void review_write_rates(struct review *review, GArray *pids)
{
	struct leases *leases = review->leases;
	const struct bpf_map *map = leases->bpf->maps.leased_rates;
	GHashTableIter iter;
	void *key, *rate;

	g_hash_table_iter_init(&iter, review->rates);
	while (g_hash_table_iter_next(&iter, &key, &rate)) {
		const struct leased_rate *written = g_hash_table_lookup(leases->rates, key);
		uint32_t pid = GPOINTER_TO_UINT(key);

		if (!written || memcmp(written, rate, sizeof(*written)) != 0)
			bpf_map_update_elem(bpf_map__fd(map), &pid, rate, BPF_ANY);
		g_array_append_val(pids, pid);
	}
	map_prune(map, review_keeps, review);
}

void leases_review(struct leases *leases)
{
	const struct capture_options *options = leases->options;
	struct settings *settings = &leases->bpf->bss->settings;
	g_autoptr(GArray) pids = g_array_new(false, true, sizeof(uint32_t));
	struct review review = {
		.leases = leases,
		.rates = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.strays = g_hash_table_new(NULL, NULL),
		.base_period_ns = options->on_demand ? 0 : period_ns(leases_base_hz(leases)),
		.timer_hz = options->on_demand ? 1 : leases_base_hz(leases),
	};

	for (size_t i = 0; i < leases->all->len; i++)
		review_add_lease(&review, leases->all->pdata[i]);
	review_write_rates(&review, pids);
	settings->base_period_ns = review.base_period_ns;
	settings->leases = leases->all->len;
	timers_set_period(leases->timers,
			  period_shorter(period_ns(review.timer_hz), review.base_period_ns));
	sweeper_widen_list(pids, review.sweep_all);
	sweeper_set_leased(leases->sweeper, pids->len ? g_steal_pointer(&pids) : NULL,
			   review.sweep_hz);
	g_clear_pointer(&leases->rates, g_hash_table_unref);
	g_clear_pointer(&leases->strays, g_hash_table_unref);
	leases->rates = review.rates;
	leases->strays = review.strays;
}

struct leases *leases_new(const struct capture_options *options, struct profd_bpf *bpf,
			  struct timers *timers, struct sweeper *sweeper, struct tracker *tracker)
{
	struct leases *leases = g_new0(struct leases, 1);

	*leases = (struct leases){options, bpf, timers, sweeper, tracker, g_ptr_array_new()};
	leases->rates = g_hash_table_new(NULL, NULL);
	leases->strays = g_hash_table_new(NULL, NULL);
	leases_review(leases);
	return leases;
}

void leases_free(struct leases *leases)
{
	if (!leases)
		return;
	g_ptr_array_unref(leases->all);
	g_hash_table_unref(leases->rates);
	g_hash_table_unref(leases->strays);
	g_free(leases);
}

bool leases_add(struct leases *leases, struct capture_lease *lease, GError **error)
{
	const struct selection *selection = &lease->selection;
	const struct process *process = lookup_process(leases->tracker, selection);

	if (lookup_explain(leases->tracker, &lease->scope, error))
		return false;
	if (!process && (selection->pid || selection->tid)) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "%s %u: no such %s; check the number with ps",
			    selection->pid ? "PID" : "TID",
			    selection->pid ? selection->pid : selection->tid,
			    selection->pid ? "process" : "thread");
		return false;
	}
	if (process && selection->after_exec)
		lease->scope.excluded = process->key;
	lease->alive = true;
	g_ptr_array_add(leases->all, lease);
	leases_review(leases);
	return true;
}

void leases_remove(struct leases *leases, struct capture_lease *lease)
{
	if (g_ptr_array_remove_fast(leases->all, lease))
		leases_review(leases);
}

void leases_maintain(struct leases *leases, uint64_t now_ns)
{
	if (!leases->all->len || now_ns < leases->reviewed_ns + REVIEW_NS)
		return;
	leases->reviewed_ns = now_ns;
	leases_review(leases);
}

void leases_limit_base_hz(struct leases *leases, unsigned int hz)
{
	if (hz == leases->base_limit_hz)
		return;
	leases->base_limit_hz = hz;
	leases_review(leases);
}

uint64_t leases_oldest_ns(const struct leases *leases)
{
	uint64_t oldest_ns = UINT64_MAX;

	for (size_t i = 0; i < leases->all->len; i++) {
		const struct capture_lease *lease = leases->all->pdata[i];

		oldest_ns = MIN(oldest_ns, lease->since_ns);
	}
	return oldest_ns;
}

size_t leases_count(const struct leases *leases)
{
	return leases->all->len;
}
