#include "daemon/capture/jit/jits.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/jit/sites.h"
#include "daemon/capture/timeline/activity.h"
#include "daemon/capture/user_pools.h"

#include <sys/resource.h>

#define MIB ((size_t)1 << 20)
#define MAX_PROCESSES 2048
#define DESCRIPTORS_PER_PROCESS 4
#define MAX_BYTES_IN_ALL (128 * MIB)

#define THREADS_PER_USER 4

/* Reading is limited to a rate, with this many seconds' worth saved up. */
#define BYTES_PER_S (4 * MIB)
#define BYTES_PER_S_IN_ALL (16 * MIB)
#define SAVED_S 16
#define MIN_ALLOWANCE (64 << 10)

#define MIN_INTERVAL_NS (20 * NS_PER_MS)
#define POLL_NS NS_PER_S
#define HUNG_NS (3 * NS_PER_S)
#define TRIM_NS (5 * NS_PER_S)
#define LINGER_NS (3 * NS_PER_S)

/* Longer than a stack waits for anything. */
#define PAST_NS (25 * NS_PER_S)
/* Longer than a stack takes to come from the kernel. */
#define ARRIVAL_NS (5 * NS_PER_S)

/* How long a perf map that has appeared may still be being written. */
#define EDITION_NS (3 * NS_PER_S)

/* A jitdump that has just grown will soon grow again, and settle what is provisional. */
#define DUMP_IS_BUSY_NS NS_PER_S
#define DUMP_PATIENCE_NS (400 * NS_PER_MS)

/* After a contested frame the perf map's length is noted closely, for a few processes at a time. */
#define WATCH_AFTER_NS (10 * NS_PER_S)
#define WATCH_NS (100 * NS_PER_MS)
#define MAX_WATCHED 2

struct budget {
	int64_t bytes;
	uint64_t filled_ns;
};

struct jits {
	struct jit_site_pool pool;
	struct tracker *tracker;
	GHashTable *followed;	    /* by struct process */
	struct user_pools *workers; /* each followed process holds its user's */
	size_t max_processes;
	size_t bytes;
	unsigned int n_watched;
	struct budget budget;
};

struct followed {
	struct job job;
	struct jits *jits;
	struct process *process;
	uid_t pool_uid;
	struct jit_sites *sites;
	struct jit_listing *listing; /* the job's while @busy; NULL once given up */
	struct jit_update update;    /* the same */
	struct jit_listing *closing;
	struct jit_state state;
	struct budget budget;
	size_t allowed;
	bool busy;
	bool wanted;
	uint64_t started_ns; /* of the latest job */
	uint64_t checked_ns; /* the same, once it has finished */
	uint64_t searched_ns;
	uint64_t edition_ns;
	uint64_t contested_ns;
	uint64_t trimmed_ns;
	uint64_t unawaited_ns; /* when none of its stacks was last seen waiting */
	uint64_t reach_ns;     /* earlier code may have been forgotten */
};

static void followed_free(void *data)
{
	struct followed *followed = data;
	struct jits *jits = followed->jits;

	user_pools_release(jits->workers, followed->pool_uid);
	jit_listing_free(followed->listing);
	jit_listing_free(followed->closing);
	jit_sites_free(followed->sites);
	followed->process->awaits_jit = false;
	process_unref(followed->process);
	g_free(followed->update.jitdump.path);
	g_free(followed);
}

struct jits *jits_new(const struct code_context *context, struct modules *modules,
		      struct tracker *tracker)
{
	struct rlimit descriptors = {0};

	getrlimit(RLIMIT_NOFILE, &descriptors);

	struct jits jits = {
		.pool = {context, modules},
		.tracker = tracker,
		.followed = g_hash_table_new_full(NULL, NULL, NULL, followed_free),
		.workers = user_pools_new(THREADS_PER_USER),
		.max_processes =
			MIN(descriptors.rlim_cur / 8 / DESCRIPTORS_PER_PROCESS, MAX_PROCESSES),
	};

	return g_memdup2(&jits, sizeof(jits));
}

void jits_free(struct jits *jits)
{
	if (!jits)
		return;
	g_hash_table_unref(jits->followed);
	user_pools_free(jits->workers);
	g_free(jits);
}

/* NULL when there is no room. No user but root can take more than a quarter. */
static struct followed *jits_follow(struct jits *jits, struct process *process)
{
	unsigned int theirs = user_pools_count_holds(jits->workers, process->uid);

	if (g_hash_table_size(jits->followed) >= jits->max_processes ||
	    (theirs && process->uid && theirs >= jits->max_processes / 4))
		return NULL;

	struct followed *followed = g_new0(struct followed, 1);

	user_pools_hold(jits->workers, process->uid);
	followed->jits = jits;
	followed->process = process_ref(process);
	followed->pool_uid = process->uid;
	followed->sites = jit_sites_new(&jits->pool);
	followed->listing = jit_listing_new(jits->pool.context->proc_root);
	followed->state = jit_listing_state(followed->listing);
	g_hash_table_insert(jits->followed, process, followed);
	return followed;
}

static void followed_consider_file(void *data, const struct mapped_file *file)
{
	struct followed *followed = data;
	struct jit_update *update = &followed->update;
	const char *name = file->backing == BACKING_FILE ? strrchr(file->clue.path, '/') + 1 : "";
	char dump_name[sizeof("jit-4294967295.dump")];

	if (strcmp(name, "libjvm.so") == 0)
		update->runtime = CODE_RUNTIME_JVM;
	if (update->jitdump.path || !g_str_has_prefix(name, "jit-"))
		return;
	g_snprintf(dump_name, sizeof(dump_name), "jit-%u.dump", followed->process->inner_pid);
	if (strcmp(name, dump_name) != 0)
		return;
	update->jitdump = file->clue;
	update->jitdump.path = g_strdup(file->clue.path);
}

static bool followed_is_hung(const struct followed *followed, uint64_t now_ns)
{
	return followed->busy && now_ns > followed->started_ns + HUNG_NS;
}

static bool followed_is_contested(const struct followed *followed, uint64_t now_ns)
{
	return now_ns < followed->contested_ns + WATCH_AFTER_NS;
}

/* Whether its files are to be read as often as they may be. */
static bool followed_is_urgent(const struct followed *followed, uint64_t now_ns)
{
	return followed->wanted || followed_is_contested(followed, now_ns);
}

static bool followed_must_wait(const struct followed *followed, uint64_t time_ns)
{
	const struct jit_state *state = &followed->state;

	if (followed->busy && followed_is_hung(followed, clock_now_ns()))
		return false;
	if (!followed->checked_ns)
		return true;
	return state->has_names && !state->lagging && followed->listing &&
	       (followed->busy || state->read_ns < time_ns);
}

static struct site *followed_wait(struct followed *followed)
{
	followed->wanted = followed->process->awaits_jit = true;
	return NULL;
}

struct site *jits_locate(struct jits *jits, const struct jit_frame *frame)
{
	struct followed *followed = g_hash_table_lookup(jits->followed, frame->process)
					    ?: jits_follow(jits, frame->process);
	uint64_t time_ns = frame->time_ns, *losses = jits->pool.context->losses->count;
	struct jit_match match = {0};

	if (!followed) {
		losses[LOSS_JIT_LIMITS]++;
		return jit_site_nameless(jits->pool.modules, frame->addr,
					 "too many processes were making code at run time");
	}
	if (!followed->busy && time_ns > followed->searched_ns + POLL_NS) {
		followed->searched_ns = time_ns;
		address_space_for_each_file(frame->space, followed_consider_file, followed);
	}

	const struct jit_state *state = &followed->state;
	bool is_read = followed->listing && !followed->busy && time_ns <= state->read_ns &&
		       time_ns >= followed->reach_ns;

	if (frame->may_wait && followed_must_wait(followed, time_ns))
		return followed_wait(followed);
	if (is_read)
		match = jit_listing_find(followed->listing, frame->addr, time_ns);
	if (match.provisional && frame->may_wait && time_ns < state->dumped_ns + DUMP_IS_BUSY_NS &&
	    followed->checked_ns < time_ns + DUMP_PATIENCE_NS)
		return followed_wait(followed);
	if (match.contested)
		followed->contested_ns = time_ns;
	losses[LOSS_JIT_LIMITS] += !is_read && state->has_names;
	return jit_sites_get(followed->sites, frame->addr, time_ns, &match, state->problem);
}

/* Code that a sleeping thread has on its stack cannot have been replaced. */
static void followed_touch_sleepers(struct followed *followed, uint64_t now_ns)
{
	g_autoptr(GHashTable) in_use = g_hash_table_new(NULL, NULL);
	GHashTableIter iter;
	void *thread;

	if (!followed->process->threads)
		return;
	g_hash_table_iter_init(&iter, followed->process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread)) {
		const GPtrArray *sites = activity_waiting_sites(thread);

		for (size_t i = 0; sites && i < sites->len; i++) {
			struct site *site = sites->pdata[i];

			if (site->module->kind == MODULE_OPAQUE)
				g_hash_table_add(in_use, site);
		}
	}
	jit_sites_touch(followed->sites, in_use, now_ns);
}

/* Replaced code is most of a busy map, so it is kept only while a stack may still ask for it. */
static void followed_expire(struct followed *followed, uint64_t now_ns)
{
	uint64_t past_ns = sub_or_zero(now_ns, PAST_NS);

	/* While a new map names earlier stacks, its past says which addresses had rivals. */
	if (now_ns >= followed->edition_ns + EDITION_NS)
		followed->reach_ns = sub_or_zero(followed->unawaited_ns, ARRIVAL_NS);
	followed->reach_ns = MAX(followed->reach_ns, past_ns);
	jit_listing_expire_mapped(followed->listing, followed->reach_ns);
	/* A jitdump's past also tells which addresses are being reused, and corrects names. */
	jit_listing_expire_dumped(followed->listing, past_ns);
}

static void update_run(struct job *job)
{
	struct followed *followed = (struct followed *)job;

	jit_listing_update(followed->listing, &followed->update);
}

static void update_finish(struct job *job)
{
	struct followed *followed = (struct followed *)job;
	struct jits *jits = followed->jits;
	struct jit_state before = followed->state, *state = &followed->state;
	int64_t spent = (int64_t)(followed->allowed - followed->update.allowance);
	uint64_t now_ns = clock_now_ns();

	followed->busy = followed->process->awaits_jit = false;
	followed->checked_ns = followed->started_ns;
	followed->budget.bytes -= spent;
	jits->budget.bytes -= spent;
	jits->n_watched -= followed->update.watch_ns > 0;
	*state = jit_listing_state(followed->listing);
	if (state->dumped_ns != before.dumped_ns)
		jit_sites_review(followed->sites, followed->listing,
				 MIN(before.dumped_ns, state->dumped_ns));
	if (state->editions != before.editions) {
		followed->edition_ns = now_ns;
		followed_touch_sleepers(followed, now_ns);
		jit_sites_admit_edition(followed->sites, now_ns);
	}
	if (now_ns < followed->edition_ns + EDITION_NS)
		jit_sites_name_admitted(followed->sites, followed->listing);
	followed_expire(followed, now_ns);
	jits->bytes += state->bytes - before.bytes;
}

static int64_t budget_fill(struct budget *budget, size_t bytes_per_s, uint64_t now_ns)
{
	uint64_t elapsed_ns = budget->filled_ns ? now_ns - budget->filled_ns : UINT64_MAX;
	int64_t earned = (int64_t)(MIN(elapsed_ns, SAVED_S * NS_PER_S) * bytes_per_s / NS_PER_S);

	budget->bytes = MIN(budget->bytes + earned, (int64_t)(SAVED_S * bytes_per_s));
	budget->filled_ns = now_ns;
	return budget->bytes;
}

static void followed_start(struct followed *followed, struct job job)
{
	struct jits *jits = followed->jits;

	followed->job = job;
	followed->busy = true;
	job_start(&followed->job, user_pools_get(jits->workers, followed->pool_uid),
		  jits->pool.context->mailbox);
}

static void followed_start_update(struct followed *followed, uint64_t now_ns)
{
	struct jits *jits = followed->jits;
	const struct process *process = followed->process;
	struct jit_update *update = &followed->update;
	int64_t own = budget_fill(&followed->budget, BYTES_PER_S, now_ns);
	int64_t shared = budget_fill(&jits->budget, BYTES_PER_S_IN_ALL, now_ns);
	bool watch = followed_is_contested(followed, now_ns) && !process->ended_ns &&
		     jits->n_watched < MAX_WATCHED;

	update->writer = (struct map_writer){.inner_pid = process->inner_pid,
					     .begun_ns = process->begun_ns,
					     .ended_ns = process->ended_ns};
	tracker_describe_target(jits->tracker, process, process->key.pid, &update->writer.target);
	/* However much others read, a process that writes little keeps its names. */
	update->allowance = followed->allowed = MAX(MIN(own, shared), MIN_ALLOWANCE);
	update->watch_ns = watch ? WATCH_NS : 0;
	jits->n_watched += watch;
	followed->wanted = false;
	followed->started_ns = now_ns;
	followed_start(followed, (struct job){update_run, update_finish});
}

static void closing_run(struct job *job)
{
	struct followed *followed = (struct followed *)job;

	jit_listing_free(followed->closing);
	followed->closing = NULL;
}

static void closing_finish(struct job *job)
{
	((struct followed *)job)->busy = false;
}

/* Even closing a file may block. */
static void followed_close(struct followed *followed)
{
	followed->jits->bytes -= followed->state.bytes;
	followed->state.bytes = 0;
	followed->closing = g_steal_pointer(&followed->listing);
	followed->process->awaits_jit = false;
	followed_start(followed, (struct job){closing_run, closing_finish});
}

static bool followed_is_due(const struct followed *followed, uint64_t now_ns)
{
	uint64_t ended_ns = followed->process->ended_ns, idle_ns = now_ns - followed->started_ns;

	if (followed_is_urgent(followed, now_ns))
		return idle_ns >= MIN_INTERVAL_NS;
	return idle_ns >= POLL_NS || (ended_ns && followed->started_ns < ended_ns);
}

static gboolean followed_maintain(G_GNUC_UNUSED void *key, void *value, void *data)
{
	struct followed *followed = value;
	const struct process *process = followed->process;
	uint64_t now_ns = *(uint64_t *)data;
	/* Its last stacks may be waiting for a file. */
	bool is_over = process->ended_ns && now_ns > process->ended_ns + LINGER_NS &&
		       process->n_waiting_stacks == 0;

	if (process->n_waiting_stacks == 0)
		followed->unawaited_ns = now_ns;
	if (now_ns > followed->trimmed_ns + TRIM_NS) {
		followed->trimmed_ns = now_ns;
		followed_touch_sleepers(followed, now_ns);
		jit_sites_trim(followed->sites);
	}
	if (followed_is_hung(followed, now_ns))
		followed->process->awaits_jit = false;
	if (followed->busy)
		return false;
	if (!followed->listing)
		return is_over;
	if (is_over)
		followed_close(followed);
	else if (followed_is_due(followed, now_ns))
		followed_start_update(followed, now_ns);
	return false;
}

static void jits_give_up_largest(struct jits *jits)
{
	struct followed *largest = NULL;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, jits->followed);
	while (g_hash_table_iter_next(&iter, NULL, &value))
		if (!largest || ((struct followed *)value)->state.bytes > largest->state.bytes)
			largest = value;
	if (!largest || largest->busy)
		return;
	g_strlcpy(largest->state.problem,
		  "its perf map was refused: it was the largest when all together passed 128 MiB",
		  sizeof(largest->state.problem));
	followed_close(largest);
}

void jits_maintain(struct jits *jits, uint64_t now_ns)
{
	if (jits->bytes > MAX_BYTES_IN_ALL)
		jits_give_up_largest(jits);
	g_hash_table_foreach_remove(jits->followed, followed_maintain, &now_ns);
}

static gboolean followed_is_changing(G_GNUC_UNUSED void *key, void *value, void *now_ns)
{
	const struct followed *followed = value;

	return followed->listing && followed_is_urgent(followed, *(uint64_t *)now_ns);
}

bool jits_are_changing(struct jits *jits, uint64_t now_ns)
{
	return g_hash_table_find(jits->followed, followed_is_changing, &now_ns) != NULL;
}

bool jits_catch_up(struct jits *jits, uint64_t since_ns,
		   bool (*matters)(const void *data, const struct process *process),
		   const void *data)
{
	uint64_t now_ns = clock_now_ns();
	bool is_done = true;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, jits->followed);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct followed *followed = value;

		if (!followed->listing || followed->checked_ns >= since_ns ||
		    followed_is_hung(followed, now_ns) || !matters(data, followed->process))
			continue;
		followed->wanted |= followed->started_ns < since_ns;
		is_done = false;
	}
	return is_done;
}
