#include "daemon/capture/stalls/stalls.h"

#include "daemon/capture/stalls/detector.h"
#include "daemon/capture/stalls/watchlist.h"
#include "daemon/capture/timeline/stall_note.h"

#define MAX_WATCHES 8192
#define MAX_QUEUED 512 /* for one thread */
#define MAX_QUEUED_IN_ALL 32768
#define CLOSEST_NS (4 * NS_PER_MS) /* samples closer than this add nothing */
#define RUNNABLE_SHARE 0.9
#define REVIEW_NS (2 * NS_PER_S)
#define DORMANT_NS (60 * NS_PER_S) /* so long unmoved, it gives up its place if that is needed */

struct queued {
	struct sighting sighting;
	bool awaits_scene;
};

struct watch {
	struct stalls *stalls;
	struct thread *thread;
	struct detector *detector;
	GQueue queue;
	struct child *child; /* its newest; may be NULL */
	uint64_t noted_ns;
	uint64_t moved_ns;
	uint32_t switches;
	GPtrArray *notes; /* while not NULL, findings go here instead of the timeline */
};

struct stalls {
	struct timeline *timeline;
	struct tracker *tracker;
	uint32_t own_pid;
	GPtrArray *watches;
	GHashTable *children; /* by PID */
	struct watchlist watchlist;
	size_t n_queued;
	uint64_t now_ns;
	uint64_t reviewed_ns;
};

static void queued_free(void *queued)
{
	sighting_assign(&((struct queued *)queued)->sighting, NULL);
	g_free(queued);
}

static void watch_free(void *data)
{
	struct watch *watch = data;

	watch->stalls->n_queued -= watch->queue.length;
	g_queue_clear_full(&watch->queue, queued_free);
	detector_free(watch->detector);
	child_assign(&watch->child, NULL);
	watch->thread->watch = NULL;
	thread_unref(watch->thread);
	g_free(watch);
}

struct stalls *stalls_new(struct timeline *timeline, struct tracker *tracker, uint32_t own_pid)
{
	struct stalls stalls = {timeline, tracker, own_pid,
				g_ptr_array_new_with_free_func(watch_free),
				g_hash_table_new(NULL, NULL)};

	return g_memdup2(&stalls, sizeof(stalls));
}

void stalls_free(struct stalls *stalls)
{
	if (!stalls)
		return;
	g_ptr_array_unref(stalls->watches);
	g_hash_table_unref(stalls->children);
	g_free(stalls);
}

static struct moment watch_intern(struct watch *watch, struct block *block, struct thread *thread,
				  const struct scene *scene)
{
	struct moment moment = {.kind = MOMENT_STACK, .until_ns = watch->stalls->now_ns};

	block_intern(block, &moment, thread, scene);
	return moment;
}

static void watch_note_stacks(struct watch *watch, const struct finding *finding,
			      struct stall_note *note)
{
	const GArray *glimpses = finding->absence->glimpses;
	const struct child *child = absence_find_child(finding->absence);
	size_t n_sites = finding->idle_sites->len;

	for (size_t i = 0; i < glimpses->len; i++)
		n_sites += g_array_index(glimpses, struct glimpse, i).scene.sites->len;

	struct block *block = timeline_reserve(watch->stalls->timeline, n_sites, MAX_GLIMPSES);

	note->block = block;
	note->idle = watch_intern(watch, block, watch->thread,
				  &(struct scene){finding->idle_sites, watch->thread->title});
	note->child = child ? watch_intern(watch, block, child->thread, NULL).thread + 1 : 0;
	for (size_t i = 0; i < glimpses->len; i++) {
		const struct glimpse *glimpse = &g_array_index(glimpses, struct glimpse, i);
		struct moment moment = watch_intern(watch, block, watch->thread, &glimpse->scene);

		note->parts[note->n_parts++] = (struct stall_part){
			MAX(glimpse->weight_ns, 1), moment.node, moment.facts, glimpse->state};
	}
}

static void watch_write(void *data, const struct finding *finding)
{
	struct watch *watch = data;
	const struct absence *absence = finding->absence;
	struct stall_note *note = g_malloc(stall_note_bytes(absence->glimpses->len));
	uint64_t duration_ns = absence_duration_ns(absence);
	uint64_t running_ns = MIN(absence->running_ns, duration_ns);

	*note = (struct stall_note){
		.found_ns = watch->stalls->now_ns,
		.start_ns = absence->start.likely_ns,
		.duration_ns = duration_ns,
		.uncertainty_ns = absence_uncertainty_ns(absence),
		.usual_ns = finding->usual_ns,
		.running_ns = running_ns,
		.runnable_ns = sub_or_zero(duration_ns - running_ns, absence->blocked_ns),
		.samples = absence->samples,
		.dropped = watch->notes ? 0 : finding->dropped,
		.is_ongoing = absence->is_ongoing,
	};
	watch_note_stacks(watch, finding, note);
	if (watch->notes) {
		g_ptr_array_add(watch->notes, note);
		return;
	}
	block_add_stall(note->block, note);
	/* On a host that is short of CPUs everything stalls, and more sweeps would add to that. */
	if (note->runnable_ns < RUNNABLE_SHARE * duration_ns)
		watchlist_add(&watch->stalls->watchlist, watch->thread->process->key.pid,
			      note->found_ns);
}

static void watch_drain(struct watch *watch)
{
	struct stalls *stalls = watch->stalls;
	struct queued *first;

	while ((first = g_queue_peek_head(&watch->queue)) &&
	       (!first->awaits_scene || watch->queue.length > MAX_QUEUED ||
		stalls->n_queued > MAX_QUEUED_IN_ALL)) {
		detector_add(watch->detector, &first->sighting,
			     &(struct finding_sink){watch_write, watch});
		queued_free(g_queue_pop_head(&watch->queue));
		stalls->n_queued--;
	}
	atomic_store_explicit(&watch->thread->has_known_habits,
			      detector_threshold_ns(watch->detector) != 0, memory_order_relaxed);
}

static bool stalls_should_watch(const struct stalls *stalls, const struct thread *thread,
				const struct record *record)
{
	const struct thread_status *status = record->status;
	const struct process *process = thread->process;
	bool slept_before = thread->last_sleep.sites && status->sleeps != thread->last_sleep.sleeps;
	bool is_event_loop = record->wait && record->wait->call == WAIT_CALL_EPOLL;

	return status->header.type == RECORD_OBSERVATION && (slept_before || is_event_loop) &&
	       !(status->header.flags & RECORD_KERNEL_ONLY) && !thread->runs_goroutines &&
	       process->key.pid != stalls->own_pid && stalls->watches->len < MAX_WATCHES &&
	       !(process->parent_pid == stalls->own_pid &&
		 g_str_has_prefix(process->comm, "profd"));
}

static void stalls_watch(struct stalls *stalls, struct thread *thread)
{
	thread->watch = g_new(struct watch, 1);
	*thread->watch = (struct watch){stalls, thread_ref(thread), detector_new()};
	g_ptr_array_add(stalls->watches, thread->watch);
}

static void stalls_note_fork(struct stalls *stalls, struct thread *thread,
			     const struct thread_status *status)
{
	const struct process *parent = tracker_find(stalls->tracker, status->parent_pid);
	const struct thread *forker =
		parent ? process_find_thread(parent, status->forker_tid) : NULL;

	if (!forker || !forker->watch)
		return;

	struct child *child = g_rc_box_new(struct child);

	*child = (struct child){status->header.time_ns, thread_ref(thread), stalls->children};
	child_assign(&forker->watch->child, NULL);
	forker->watch->child = child;
	g_hash_table_insert(stalls->children, GUINT_TO_POINTER(thread->tid), child);
}

static void stalls_note_exec(struct stalls *stalls, struct thread *thread)
{
	struct child *child = g_hash_table_lookup(stalls->children, GUINT_TO_POINTER(thread->tid));

	if (!child || child->thread->process->tenure != thread->process->tenure)
		return;
	thread_ref(thread);
	thread_unref(child->thread);
	child->thread = thread;
}

static void watch_note(struct watch *watch, const struct thread_status *status)
{
	enum record_type type = status->header.type;

	if (type == RECORD_SAMPLE && status->header.time_ns < watch->noted_ns + CLOSEST_NS)
		return;

	struct queued *queued = g_new(struct queued, 1);

	*queued = (struct queued){
		{status->header.time_ns, status->still_until_ns, status->off_cpu_ns,
		 status->running_ns, status->runnable_ns, status->switches, status->sleeps,
		 status->io_calls, status->state},
		type == RECORD_SAMPLE || (type == RECORD_OBSERVATION && watch->thread->wait &&
					  !(status->header.flags & RECORD_RACED)),
	};
	if (watch->child && watch->child->thread->process->tenure->ended_ns)
		child_assign(&watch->child, NULL);
	child_assign(&queued->sighting.child, watch->child);
	if (type == RECORD_SAMPLE)
		watch->noted_ns = status->header.time_ns;
	if (type == RECORD_SAMPLE || status->switches != watch->switches)
		watch->moved_ns = status->header.time_ns;
	watch->switches = status->switches;
	g_queue_push_tail(&watch->queue, queued);
	watch->stalls->n_queued++;
	watch_drain(watch);
}

void stalls_note(struct stalls *stalls, struct thread *thread, const struct record *record)
{
	const struct thread_status *status = record->status;
	enum record_type type = status->header.type;

	stalls->now_ns = MAX(stalls->now_ns, status->header.time_ns);
	thread->runs_goroutines |= record->go != NULL;
	if (type == RECORD_FORK && status->tid == status->process.pid)
		stalls_note_fork(stalls, thread, status);
	if (type == RECORD_EXEC)
		stalls_note_exec(stalls, thread);
	if (thread->exited_ns || thread->runs_goroutines || type == RECORD_FORK)
		return;
	if (!thread->watch && stalls_should_watch(stalls, thread, record))
		stalls_watch(stalls, thread);
	if (thread->watch)
		watch_note(thread->watch, status);
}

void stalls_note_scene(struct thread *thread, const struct scene *scene, uint64_t time_ns)
{
	for (GList *link = thread->watch ? thread->watch->queue.head : NULL; link;
	     link = link->next) {
		struct queued *queued = link->data;

		if (!queued->awaits_scene || queued->sighting.time_ns != time_ns)
			continue;
		scene_assign(&queued->sighting.scene,
			     &(struct scene){scene->sites, NULL, scene->facts});
		queued->awaits_scene = false;
		watch_drain(thread->watch);
		return;
	}
}

static void count_finding(void *count, G_GNUC_UNUSED const struct finding *finding)
{
	++*(unsigned int *)count;
}

static bool watch_is_dormant(const struct watch *watch, uint64_t now_ns)
{
	unsigned int n_findings = 0;

	if (now_ns < watch->moved_ns + DORMANT_NS)
		return false;
	detector_peek(watch->detector, &(struct finding_sink){count_finding, &n_findings});
	return !n_findings;
}

static bool process_is_alive(void *tracker, uint32_t pid)
{
	return tracker_find(tracker, pid) != NULL;
}

bool stalls_take_watchlist(struct stalls *stalls, GArray **pids)
{
	return watchlist_take_changes(&stalls->watchlist, pids);
}

void stalls_maintain(struct stalls *stalls, uint64_t now_ns)
{
	bool is_full = stalls->watches->len == MAX_WATCHES;

	if (now_ns < stalls->reviewed_ns + REVIEW_NS)
		return;
	stalls->reviewed_ns = now_ns;
	watchlist_review(&stalls->watchlist, now_ns, process_is_alive, stalls->tracker);
	for (size_t i = stalls->watches->len; i-- > 0;) {
		struct watch *watch = stalls->watches->pdata[i];

		if (watch->thread->exited_ns && !watch->queue.length)
			detector_finish(watch->detector,
					&(struct finding_sink){watch_write, watch});
		else if (watch->thread->runs_goroutines ||
			 (is_full && watch_is_dormant(watch, now_ns)))
			watch->thread->has_known_habits = false;
		else
			continue;
		g_ptr_array_remove_index_fast(stalls->watches, i);
	}
}

void stalls_peek(struct thread *thread, GPtrArray *notes)
{
	struct watch *watch = thread->watch;
	struct finding_sink sink = {watch_write, watch};

	if (!watch)
		return;
	watch->notes = notes;
	if (thread->exited_ns)
		detector_finish(watch->detector, &sink);
	else
		detector_peek(watch->detector, &sink);
	watch->notes = NULL;
}
