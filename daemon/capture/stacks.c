#include "daemon/capture/stacks.h"

#include "daemon/capture/code/frame_x86_64.h"
#include "daemon/capture/code/unwinder.h"
#include "daemon/capture/python/frames.h"
#include "daemon/capture/stalls/stalls.h"
#include "daemon/capture/timeline/activity.h"
#include "daemon/capture/waits/gather.h"

#define MAX_WAITING_BYTES ((size_t)24 << 20)
#define MAX_WAIT_NS (20 * NS_PER_S)

/* Whole stacks in a row with frame pointers throughout, after which the kernel walks them. */
#define STACKS_TO_TRUST_POINTERS 64

struct stacks {
	struct stacks_parts parts;
	GPtrArray *user_sites;
	GArray *stack_pointers;
	struct python_codes *python_codes;
	GQueue waiting;
	size_t waiting_bytes;
	uint64_t cpu_samples;
	uint64_t walked_samples;
};

/* While it waits it owns a copy of the record, and a reference to all that it points to. */
struct task {
	struct record record;
	struct thread *thread;
	struct wait *wait;	     /* NULL for a sample */
	struct scene scene;	     /* always its own */
	struct address_space *space; /* NULL without a user stack */
	struct target target;
	const bool *busy;
};

struct stacks *stacks_new(const struct stacks_parts *parts)
{
	struct stacks stacks = {
		.parts = *parts,
		.user_sites = g_ptr_array_new_with_free_func(site_unref),
		.stack_pointers = g_array_new(false, true, sizeof(uint64_t)),
		.python_codes = python_codes_new(bpf_map__fd(parts->bpf->maps.python_codes),
						 parts->modules, tracker_texts(parts->tracker)),
	};

	return g_memdup2(&stacks, sizeof(stacks));
}

static void task_free(void *data)
{
	struct task *task = data;

	task->thread->process->n_waiting_stacks--;
	wait_unref(task->wait);
	thread_unref(task->thread);
	scene_assign(&task->scene, NULL);
	address_space_unref(task->space);
	g_free((void *)task->record.status);
	g_free(task);
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	g_queue_clear_full(&stacks->waiting, task_free);
	g_ptr_array_unref(stacks->user_sites);
	g_array_unref(stacks->stack_pointers);
	python_codes_free(stacks->python_codes);
	g_free(stacks);
}

static void process_choose_walker(struct stacks *stacks, struct process *process,
				  enum pointer_evidence evidence)
{
	int map = bpf_map__fd(stacks->parts.bpf->maps.walkable);
	uint8_t present = 1;

	if (evidence == POINTERS_OMITTED) {
		if (process->walker == WALKER_KERNEL)
			bpf_map_delete_elem(map, &process->key);
		process->walker = WALKER_DAEMON;
	} else if (process->walker == WALKER_UNDECIDED) {
		process->stacks_with_pointers =
			evidence == POINTERS_KEPT ? process->stacks_with_pointers + 1 : 0;
		if (evidence != POINTERS_PROMISED &&
		    process->stacks_with_pointers < STACKS_TO_TRUST_POINTERS)
			return;
		process->walker = bpf_map_update_elem(map, &process->key, &present, BPF_ANY)
					  ? WALKER_DAEMON
					  : WALKER_KERNEL;
		stacks->parts.bpf->bss->settings.epoch++;
	}
}

static void sites_add_marker(struct stacks *stacks, GPtrArray *sites, unsigned int marker)
{
	g_ptr_array_add(sites,
			module_get_site(modules_markers(stacks->parts.modules), marker, true));
}

/* Finds the variable that the thread waits on, or spins on. */
static void task_locate_lock(struct stacks *stacks, struct task *task, struct locator *locator,
			     struct site *leaf)
{
	struct wait_facts *facts = &task->scene.facts;

	if (task->record.status->state != SCHED_STATE_BLOCKED && site_may_be_spin_loop(leaf))
		facts->address = frame_first_argument(task->record.context);
	if (facts->address)
		facts->symbol = locator_find_data(locator, facts->address);
	if (facts->symbol)
		namer_add(stacks->parts.namer, facts->symbol);
}

static void task_add_python(struct stacks *stacks, struct task *task, struct unwinding *unwinding)
{
	if (interpreters_note_stack(stacks->parts.interpreters, task->thread->process,
				    &task->record, unwinding->locator, unwinding->sites))
		unwinding->evidence = POINTERS_OMITTED;
	if (task->record.python &&
	    !python_frames_merge(stacks->python_codes, &task->record, unwinding))
		stacks->parts.losses->count[LOSS_PYTHON_FRAMES]++;
}

/* Leaves the user stack in stacks->user_sites. False if the task has to wait. */
static bool task_unwind(struct stacks *stacks, struct task *task, bool may_wait)
{
	struct stacks_parts *parts = &stacks->parts;
	struct locator locator = {
		parts->spaces, parts->modules,	      task->space,
		&task->target, task->record.context,  may_wait,
		parts->jits,   task->thread->process, task->record.status->header.time_ns};
	struct unwind_memory memory = {record_read_word, &task->record};
	struct unwinding unwinding = {&locator, &memory, stacks->user_sites,
				      .stack_pointers =
					      g_array_set_size(stacks->stack_pointers, 0)};
	struct mapped_file *program = task->space->image->program;

	if (task->record.go)
		unwinding.go = *task->record.go;
	if (task->record.user_stack)
		unwind_chain(&unwinding, segment_addrs(task->record.user_stack),
			     segment_count_addrs(task->record.user_stack));
	else
		unwind_snapshot(&unwinding);
	if (!locator.busy && stacks->user_sites->len)
		task_locate_lock(stacks, task, &locator, stacks->user_sites->pdata[0]);
	task->busy = locator.busy;
	if (task->busy) {
		g_ptr_array_set_size(stacks->user_sites, 0);
		return false;
	}
	task_add_python(stacks, task, &unwinding);
	if (!unwinding.whole) {
		sites_add_marker(stacks, stacks->user_sites, unwinding.truncation);
		parts->losses->count[LOSS_TRUNCATED + unwinding.truncation]++;
	}
	parts->losses->count[LOSS_HURRIED] += locator.hurried;
	process_choose_walker(stacks, task->thread->process, unwinding.evidence);
	tracker_note_program(parts->tracker, task->thread->process,
			     program ? program->clue.path : NULL);
	return true;
}

/* The whole stack, leaf first: the kernel's part, then what is in stacks->user_sites. */
static GPtrArray *task_take_sites(struct stacks *stacks, const struct task *task)
{
	struct module *kernel = modules_kernel(stacks->parts.modules);
	const struct segment *stack = task->record.kernel_stack;
	size_t n_addrs = segment_count_addrs(stack);
	GPtrArray *sites = g_ptr_array_new_full(n_addrs + stacks->user_sites->len + 1, site_unref);

	for (size_t i = 0; i < n_addrs; i++) {
		bool interrupted = i == 0 && !task->wait;

		g_ptr_array_add(sites,
				module_get_site(kernel, segment_addrs(stack)[i] - !interrupted,
						interrupted));
	}
	for (size_t i = 0; i < stacks->user_sites->len; i++)
		g_ptr_array_add(sites, site_ref(stacks->user_sites->pdata[i]));
	g_ptr_array_set_size(stacks->user_sites, 0);
	if (!sites->len || (task->record.status->header.flags & RECORD_UNAVAILABLE))
		sites_add_marker(stacks, sites, MARK_UNAVAILABLE);
	return sites;
}

static bool task_run(struct stacks *stacks, struct task *task, bool may_wait)
{
	if (task->space && !task_unwind(stacks, task, may_wait))
		return false;

	task->scene.sites = task_take_sites(stacks, task);
	for (size_t i = 0; i < task->scene.sites->len; i++)
		namer_add(stacks->parts.namer, task->scene.sites->pdata[i]);
	if (task->wait)
		wait_set_scene(task->wait, &task->scene, task->record.status->header.time_ns);
	else
		activity_add_sample(stacks->parts.timeline, task->thread, &task->scene,
				    task->record.status->header.time_ns, task->record.weight_ns);
	stalls_note_scene(task->thread, &task->scene, task->record.status->header.time_ns);
	scene_assign(&task->scene, NULL);
	return true;
}

/* The stack of a sleeping thread keeps, so those are put off first. */
static void stacks_regulate(struct stacks *stacks)
{
	stacks->parts.bpf->bss->settings.copies_paused =
		stacks->waiting_bytes > MAX_WAITING_BYTES / 4;
}

static void stacks_enqueue(struct stacks *stacks, const struct task *borrowed)
{
	struct task *task = g_memdup2(borrowed, sizeof(*borrowed));
	size_t size = borrowed->record.size;

	record_parse(&task->record, g_memdup2(borrowed->record.status, size), size);
	thread_ref(task->thread);
	task->thread->process->n_waiting_stacks++;
	address_space_ref(task->space);
	if (task->wait)
		wait_ref(task->wait);
	g_queue_push_tail(&stacks->waiting, task);
	stacks->waiting_bytes += size;
	stacks_regulate(stacks);
}

void stacks_add(struct stacks *stacks, struct thread *thread, const struct record *record)
{
	const struct record_header *header = &record->status->header;
	bool is_sample = header->type == RECORD_SAMPLE;
	struct task task = {*record, thread, is_sample ? NULL : thread->wait};
	uint64_t *losses = stacks->parts.losses->count;

	stacks->cpu_samples += is_sample;
	stacks->walked_samples += is_sample && record->user_stack;
	losses[LOSS_RACED] += !!(header->flags & RECORD_RACED);
	if (!is_sample && (!task.wait || (header->flags & RECORD_RACED)))
		return;
	losses[LOSS_UNAVAILABLE] += !!(header->flags & RECORD_UNAVAILABLE);
	python_frames_learn(stacks->python_codes, record);
	text_assign(&task.scene.title, thread->title);
	task.scene.facts = wait_facts_gather(stacks->parts.tracker, thread, record);
	/* In the midst of exec or exit, there is no user stack to speak of. */
	if (record->context && !thread->process->ended_ns &&
	    header->time_ns > thread->process->exec_ends_by_ns) {
		task.space = spaces_get(stacks->parts.spaces, thread->process->key.pid);
		tracker_describe_target(stacks->parts.tracker, thread->process, thread->tid,
					&task.target);
	}
	if (!task_run(stacks, &task, stacks->waiting_bytes + record->size <= MAX_WAITING_BYTES))
		stacks_enqueue(stacks, &task);
}

void stacks_resume(struct stacks *stacks, uint64_t now_ns)
{
	for (GList *link = stacks->waiting.head, *next; link; link = next) {
		struct task *task = link->data;
		bool may_wait = now_ns < task->record.status->header.time_ns + MAX_WAIT_NS;

		next = link->next;
		if ((may_wait && *task->busy) || !task_run(stacks, task, may_wait))
			continue;
		stacks->waiting_bytes -= task->record.size;
		g_queue_delete_link(&stacks->waiting, link);
		task_free(task);
	}
	stacks_regulate(stacks);
	python_codes_maintain(stacks->python_codes, now_ns);
}

bool stacks_are_waiting(const struct stacks *stacks)
{
	return stacks->waiting.length > 0;
}

size_t stacks_count_waiting(const struct stacks *stacks, uint64_t until_ns,
			    bool (*matters)(const void *data, const struct process *process),
			    const void *data)
{
	size_t count = 0;

	for (GList *link = stacks->waiting.head; link; link = link->next) {
		const struct task *task = link->data;

		count += task->record.status->header.time_ns <= until_ns &&
			 matters(data, task->thread->process);
	}
	return count;
}

void stacks_describe(const struct stacks *stacks, struct capture_status *status)
{
	status->cpu_samples = stacks->cpu_samples;
	status->walked_samples = stacks->walked_samples;
}
