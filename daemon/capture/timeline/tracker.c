#include "daemon/capture/timeline/tracker.h"

#include "daemon/capture/kernel/programs.h"
#include "daemon/capture/timeline/activity.h"
#include "daemon/capture/timeline/labels.h"

/* How long a thread that has exited is followed, for its final accounts. */
#define LINGER_NS (5 * NS_PER_S)

/* The longest that an exec is taken to last, should the event at its end be lost. */
#define EXEC_NS NS_PER_S

struct tracker {
	struct profd_bpf *bpf;
	struct timeline *timeline;
	struct spaces *spaces;
	GMutex *labels;
	struct texts *texts;
	GHashTable *processes; /* by key */
	GHashTable *living;    /* by PID */
	GHashTable *inner;     /* living threads, by namespace and TID there */
	GHashTable *cgroups;
	GQueue exited; /* threads, oldest first */
	size_t n_identities;
	size_t n_living_threads;
};

static guint inner_hash(const void *thread)
{
	return ((const struct thread *)thread)->inner_tid;
}

static gboolean inner_equal(const void *a, const void *b)
{
	const struct thread *left = a, *right = b;

	return left->inner_tid == right->inner_tid && left->pid_ns == right->pid_ns;
}

struct tracker *tracker_new(struct profd_bpf *bpf, struct timeline *timeline, struct spaces *spaces,
			    const struct code_context *context)
{
	struct tracker tracker = {
		.bpf = bpf,
		.timeline = timeline,
		.spaces = spaces,
		.labels = context->labels,
		.texts = context->texts,
		.processes = g_hash_table_new_full(process_key_hash, process_key_equal, NULL,
						   process_unref),
		.living = g_hash_table_new(NULL, NULL),
		.inner = g_hash_table_new(inner_hash, inner_equal),
		.cgroups = cgroups_new(),
	};

	return g_memdup2(&tracker, sizeof(tracker));
}

static void thread_end(struct tracker *tracker, struct thread *thread, uint64_t time_ns)
{
	if (thread->exited_ns)
		return;
	activity_end_wait(thread);
	thread_forget_stacks(thread);
	if (g_hash_table_lookup(tracker->inner, thread) == thread)
		g_hash_table_remove(tracker->inner, thread);
	thread->exited_ns = time_ns;
	tracker->n_living_threads--;
	g_queue_push_tail(&tracker->exited, thread_ref(thread));
}

static void process_end(struct tracker *tracker, struct process *process, uint64_t time_ns,
			bool exited)
{
	GHashTableIter iter;
	void *thread;

	if (process->ended_ns)
		return;
	g_mutex_lock(tracker->labels);
	process->ended_ns = time_ns;
	process->exited = exited;
	if (exited)
		process->tenure->ended_ns = time_ns;
	g_mutex_unlock(tracker->labels);
	g_hash_table_remove(tracker->living, GUINT_TO_POINTER(process->key.pid));
	if (process->walker == WALKER_KERNEL)
		bpf_map_delete_elem(bpf_map__fd(tracker->bpf->maps.walkable), &process->key);
	if (process->python_announced_ns)
		bpf_map_delete_elem(bpf_map__fd(tracker->bpf->maps.python_processes),
				    &process->key);
	process->walker = WALKER_DAEMON;
	g_hash_table_iter_init(&iter, process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread))
		thread_end(tracker, thread, time_ns);
}

static void process_exit(struct tracker *tracker, struct process *process, uint64_t time_ns)
{
	if (process->ended_ns)
		return;
	spaces_exit(tracker->spaces, process->key.pid);
	process_end(tracker, process, time_ns, true);
}

static void process_retire_if_done(struct tracker *tracker, struct process *process)
{
	if (!process->ended_ns || !process->threads || g_hash_table_size(process->threads))
		return;
	g_clear_pointer(&process->threads, g_hash_table_unref);
	g_hash_table_remove(tracker->processes, &process->key);
}

/* Stops following a thread that has ended. */
static void thread_retire(struct tracker *tracker, struct thread *thread)
{
	struct process *process = thread->process;

	if (process_find_thread(process, thread->tid) != thread)
		return;
	activity_flush(tracker->timeline, thread);
	g_hash_table_remove(process->threads, GUINT_TO_POINTER(thread->tid));
}

static struct thread *thread_add(struct tracker *tracker, struct process *process,
				 const struct thread_status *status)
{
	struct thread *thread = thread_new(process, status);

	g_hash_table_insert(process->threads, GUINT_TO_POINTER(thread->tid), thread);
	tracker->n_living_threads++;
	if (thread->tid == process->key.pid)
		process->inner_pid = status->inner_tid;
	if (process->ended_ns)
		thread_end(tracker, thread, status->header.time_ns);
	else
		g_hash_table_add(tracker->inner, thread);
	return thread;
}

/*
 * The accounts of the thread that called exec go on in the new process. The moment between a fork
 * and its exec goes with them, or every command would be listed a second time as its parent.
 */
static void process_inherit_thread(struct tracker *tracker, struct process *process,
				   struct process *old, const struct thread_status *status)
{
	struct thread *before = process_find_thread(old, status->tid);
	struct thread_status at_exec = *status;

	if (!before || before->exited_ns)
		return;
	at_exec.header.type = RECORD_EXEC;
	activity_note(tracker->timeline, before, &at_exec);
	if (!old->just_forked)
		activity_flush(tracker->timeline, before);
	thread_add(tracker, process, status)->account = before->account;
	before->account.since_ns = before->account.until_ns;
}

static void process_inherit(struct tracker *tracker, struct process *process, struct process *old,
			    const struct thread_status *status)
{
	bool is_exec = old && old->key.start_ns == process->key.start_ns;
	struct process *parent = tracker_find(tracker, status->parent_pid);

	process->parent_pid = status->parent_pid;
	process->begun_ns = is_exec ? status->header.time_ns : process->key.start_ns;
	process->tenure = is_exec ? tenure_ref(old->tenure) : tenure_new(process->key.pid);
	if (is_exec) {
		process_set_ancestors(process, old->ancestors, old->n_ancestors);
		process->exec_ends_by_ns = status->header.time_ns + EXEC_NS;
		process_inherit_thread(tracker, process, old, status);
	} else if (parent) {
		labels_set_ancestors(tracker->labels, process, parent);
	}
	if (parent && status->header.type == RECORD_FORK) {
		process->just_forked = true;
		text_assign(&process->exe, parent->exe);
		text_assign(&process->title, parent->title);
	}
	if (old)
		process_end(tracker, old, status->header.time_ns, !is_exec);
}

static struct process *process_add(struct tracker *tracker, const struct thread_status *status)
{
	struct process *old = tracker_find(tracker, status->process.pid);

	if (!status->process.pid || (old && process_key_is_older(&status->process, &old->key)))
		return NULL;

	struct process *process = process_new(&status->process, &tracker->n_identities);

	process->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_unref);
	process_inherit(tracker, process, old, status);
	g_hash_table_insert(tracker->processes, &process->key, process);
	g_hash_table_insert(tracker->living, GUINT_TO_POINTER(process->key.pid), process);
	return process;
}

static void tracker_note_release(struct tracker *tracker, const struct thread_status *status)
{
	struct process *process = g_hash_table_lookup(tracker->processes, &status->process);
	struct thread *thread = process ? process_find_thread(process, status->tid) : NULL;

	if (!thread || thread->start_ns != status->thread_start_ns)
		return;
	/* The leader is released last, so this also makes up for a lost exit. */
	if (!thread->exited_ns && status->tid == process->key.pid)
		process_exit(tracker, process, status->header.time_ns);
	thread_end(tracker, thread, status->header.time_ns);
	account_settle(&thread->account, status);
	thread_retire(tracker, thread);
}

/* It does not linger: should the rules admit it again, it is met as if for the first time. */
static void process_dismiss(struct tracker *tracker, struct process *process, uint64_t time_ns)
{
	g_autoptr(GList) threads = g_hash_table_get_values(process->threads);

	process_end(tracker, process, time_ns, false);
	for (GList *link = threads; link; link = link->next)
		thread_retire(tracker, link->data);
	process_retire_if_done(tracker, process);
}

static void tracker_note_exclusion(struct tracker *tracker, const struct thread_status *status)
{
	struct process *process = tracker_find(tracker, status->process.pid);
	struct thread *thread = process ? process_find_thread(process, status->tid) : NULL;

	if (status->header.flags & RECORD_LAST_THREAD) {
		if (process)
			process_exit(tracker, process, status->header.time_ns);
		else
			spaces_exit(tracker->spaces, status->process.pid);
		return;
	}
	if (!thread || thread->exited_ns)
		return;
	/* A service manager's child is left out whole, with the moment before it was moved. */
	if (!process->just_forked)
		activity_note(tracker->timeline, thread, status);
	thread_end(tracker, thread, status->header.time_ns);
	thread_retire(tracker, thread);
	if (!process_has_living_threads(process))
		process_dismiss(tracker, process, status->header.time_ns);
}

static struct thread *tracker_find_thread(struct tracker *tracker,
					  const struct thread_status *status)
{
	struct process *process = g_hash_table_lookup(tracker->processes, &status->process);
	/* Pass one has reported every thread that is observed, so an unknown one is long gone. */
	bool may_add = status->header.type != RECORD_OBSERVATION;

	if (!process && may_add)
		process = process_add(tracker, status);
	if (!process || !status->tid)
		return NULL;

	struct thread *thread = process_find_thread(process, status->tid);

	if (thread && thread->start_ns == status->thread_start_ns)
		return thread;
	if (!may_add)
		return NULL;
	if (thread) {
		thread_end(tracker, thread, status->header.time_ns);
		thread_retire(tracker, thread);
	}
	return thread_add(tracker, process, status);
}

struct thread *tracker_note(struct tracker *tracker, const struct record *record)
{
	const struct thread_status *status = record->status;
	enum record_type type = status->header.type;

	if (type == RECORD_RELEASE) {
		tracker_note_release(tracker, status);
		return NULL;
	}
	if (type == RECORD_EXCLUDED) {
		tracker_note_exclusion(tracker, status);
		return NULL;
	}

	struct thread *thread = tracker_find_thread(tracker, status);

	if (!thread)
		return NULL;

	struct process *process = thread->process;

	/* A copy that was stuck delivers what was true when it began. */
	if (status->header.time_ns < thread->account.until_ns && type == RECORD_OBSERVATION)
		return NULL;
	labels_update(tracker->labels, thread, record, tracker->cgroups, tracker->texts);
	if (thread->exited_ns)
		return thread;
	process->just_forked &= type == RECORD_FORK;
	if (type != RECORD_SAMPLE)
		activity_note(tracker->timeline, thread, status);
	if (type == RECORD_EXEC) {
		process->exec_ends_by_ns = 0;
		tracker_note_program(tracker, process,
				     spaces_program_path(tracker->spaces, process->key.pid));
	}
	if (type == RECORD_EXIT)
		thread_end(tracker, thread, status->header.time_ns);
	if (status->header.flags & RECORD_LAST_THREAD)
		process_exit(tracker, process, status->header.time_ns);
	return thread;
}

void tracker_note_cgroup(struct tracker *tracker, const struct cgroup_record *record)
{
	/* Processes keep the labels that they have, and the kernel announces the rest again. */
	if (g_hash_table_size(tracker->cgroups) >= KNOWN_CGROUPS_MAX / 2) {
		map_prune(tracker->bpf->maps.known_cgroups, NULL, NULL);
		g_hash_table_remove_all(tracker->cgroups);
		tracker->bpf->bss->settings.epoch++;
	}
	cgroups_add(tracker->cgroups, record);
}

void tracker_note_program(struct tracker *tracker, struct process *process, const char *path)
{
	if (process->exe || !path)
		return;
	g_mutex_lock(tracker->labels);
	process->exe = text_intern(tracker->texts, path);
	g_mutex_unlock(tracker->labels);
}

void tracker_forget_titles(struct tracker *tracker)
{
	GHashTableIter iter;
	void *process;

	g_hash_table_iter_init(&iter, tracker->processes);
	while (g_hash_table_iter_next(&iter, NULL, &process))
		labels_forget_titles(tracker->labels, process);
}

static void process_link(struct tracker *tracker, struct process *process, unsigned int depth)
{
	struct process *parent = tracker_find(tracker, process->parent_pid);

	if (!parent || depth >= MAX_ANCESTORS)
		return;
	process_link(tracker, parent, depth + 1);
	if (process->n_ancestors <= parent->n_ancestors)
		labels_set_ancestors(tracker->labels, process, parent);
}

void tracker_link_ancestors(struct tracker *tracker)
{
	GHashTableIter iter;
	void *process;

	g_hash_table_iter_init(&iter, tracker->living);
	while (g_hash_table_iter_next(&iter, NULL, &process))
		process_link(tracker, process, 0);
}

static void process_end_unreported(struct tracker *tracker, struct process *process,
				   uint64_t since_ns)
{
	bool any_left = false;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct thread *thread = value;

		if (thread->account.until_ns < since_ns)
			thread_end(tracker, thread, since_ns);
		any_left |= !thread->exited_ns;
	}
	if (!any_left)
		process_exit(tracker, process, since_ns);
}

void tracker_end_unreported(struct tracker *tracker, uint64_t since_ns)
{
	g_autoptr(GList) processes = g_hash_table_get_values(tracker->processes);

	for (GList *link = processes; link; link = link->next) {
		process_end_unreported(tracker, link->data, since_ns);
		process_retire_if_done(tracker, link->data);
	}
}

void tracker_maintain(struct tracker *tracker, uint64_t now_ns)
{
	struct thread *thread;

	while ((thread = g_queue_peek_head(&tracker->exited)) &&
	       now_ns > thread->exited_ns + LINGER_NS) {
		g_queue_pop_head(&tracker->exited);
		thread_retire(tracker, thread);
		process_retire_if_done(tracker, thread->process);
		thread_unref(thread);
	}
}

void tracker_clear(struct tracker *tracker)
{
	if (!tracker)
		return;
	tracker_end_unreported(tracker, UINT64_MAX / 2);
	tracker_maintain(tracker, UINT64_MAX);
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	g_hash_table_unref(tracker->processes);
	g_hash_table_unref(tracker->living);
	g_hash_table_unref(tracker->inner);
	g_hash_table_unref(tracker->cgroups);
	g_free(tracker);
}

struct process *tracker_find(const struct tracker *tracker, uint32_t pid)
{
	return g_hash_table_lookup(tracker->living, GUINT_TO_POINTER(pid));
}

const struct thread *tracker_find_inner(const struct tracker *tracker, uint64_t pid_ns,
					uint32_t inner_tid)
{
	return g_hash_table_lookup(tracker->inner,
				   &(struct thread){.pid_ns = pid_ns, .inner_tid = inner_tid});
}

void tracker_describe_target(const struct tracker *tracker, const struct process *process,
			     uint32_t tid, struct target *target)
{
	size_t n = 0;

	*target = (struct target){process->key.pid, tid, process->uid, process->gid};
	/* The nearest ones and the farthest, which tends to outlive them all. */
	for (uint32_t i = 0; i < process->n_ancestors; i++) {
		const struct process *ancestor = tracker_find(tracker, process->ancestors[i]->pid);

		if (!ancestor || ancestor->tenure != process->ancestors[i] ||
		    ancestor->mount_ns != process->mount_ns)
			continue;
		target->relatives[n] = ancestor->key.pid;
		n = MIN(n + 1, TARGET_MAX_RELATIVES - 1);
	}
}

GHashTable *tracker_processes(const struct tracker *tracker)
{
	return tracker->processes;
}

struct texts *tracker_texts(const struct tracker *tracker)
{
	return tracker->texts;
}

size_t tracker_identity_bytes(const struct tracker *tracker)
{
	return tracker->n_identities * IDENTITY_BYTES;
}

void tracker_describe(const struct tracker *tracker, struct capture_status *status)
{
	status->processes = g_hash_table_size(tracker->living);
	status->threads = tracker->n_living_threads;
}
