#include "daemon/capture/timeline/identity.h"

struct tenure *tenure_new(uint32_t pid)
{
	return g_memdup2(&(struct tenure){1, pid}, sizeof(struct tenure));
}

struct tenure *tenure_ref(struct tenure *tenure)
{
	tenure->refs++;
	return tenure;
}

static void tenure_unref(struct tenure *tenure)
{
	if (tenure && --tenure->refs == 0)
		g_free(tenure);
}

void process_set_ancestors(struct process *process, struct tenure *const *ancestors, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		tenure_ref(ancestors[i]);
	for (uint32_t i = 0; i < process->n_ancestors; i++)
		tenure_unref(process->ancestors[i]);
	g_free(process->ancestors);
	process->ancestors = g_memdup2(ancestors, count * sizeof(*ancestors));
	process->n_ancestors = count;
}

struct process *process_new(const struct process_key *key, size_t *identity_count)
{
	struct process *process = g_new0(struct process, 1);

	process->refs = 1;
	process->key = *key;
	process->identity_count = identity_count;
	process->owner_uid = process->owner_gid = OWNER_NOBODY;
	++*identity_count;
	return process;
}

struct process *process_ref(struct process *process)
{
	process->refs++;
	return process;
}

void process_unref(void *data)
{
	struct process *process = data;

	if (!process || --process->refs > 0)
		return;
	--*process->identity_count;
	text_assign(&process->exe, NULL);
	text_assign(&process->title, NULL);
	cgroup_label_release(process->cgroup);
	process_set_ancestors(process, NULL, 0);
	tenure_unref(process->tenure);
	g_free(process);
}

bool process_descends_from(const struct process *process, uint32_t pid, uint64_t since_ns)
{
	for (uint32_t i = 0; i < process->n_ancestors; i++) {
		const struct tenure *ancestor = process->ancestors[i];

		if (ancestor->pid == pid && (!ancestor->ended_ns || ancestor->ended_ns >= since_ns))
			return true;
	}
	return false;
}

guint process_key_hash(const void *data)
{
	const struct process_key *key = data;

	return key->pid * 31 + key->exec_id;
}

gboolean process_key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct process_key)) == 0;
}

bool process_key_is_older(const struct process_key *a, const struct process_key *b)
{
	return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->exec_id < b->exec_id;
}

bool process_has_living_threads(const struct process *process)
{
	GHashTableIter iter;
	void *thread;

	g_hash_table_iter_init(&iter, process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread))
		if (!((struct thread *)thread)->exited_ns)
			return true;
	return false;
}

struct thread *thread_new(struct process *process, const struct thread_status *status)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->refs = 1;
	thread->tid = status->tid;
	thread->process = process_ref(process);
	thread->start_ns = status->thread_start_ns;
	thread->pid_ns = status->pid_ns;
	thread->inner_tid = status->inner_tid;
	thread->older_than_daemon = status->header.type == RECORD_SWEPT;
	text_assign(&thread->title, process->title);
	account_begin(&thread->account, status);
	++*process->identity_count;
	return thread;
}

struct thread *thread_ref(struct thread *thread)
{
	thread->refs++;
	return thread;
}

void thread_forget_stacks(struct thread *thread)
{
	scene_assign(&thread->last_sample, NULL);
	g_clear_pointer(&thread->last_sleep.sites, g_ptr_array_unref);
}

void thread_unref(void *data)
{
	struct thread *thread = data;

	if (!thread || --thread->refs > 0)
		return;
	--*thread->process->identity_count;
	text_assign(&thread->title, NULL);
	text_assign(&thread->runtime_name, NULL);
	thread_forget_stacks(thread);
	process_unref(thread->process);
	g_free(thread);
}

void scene_assign(struct scene *to, const struct scene *from)
{
	GPtrArray *old = to->sites;

	to->sites = from && from->sites ? g_ptr_array_ref(from->sites) : NULL;
	text_assign(&to->title, from ? from->title : NULL);
	wait_facts_assign(&to->facts, from ? &from->facts : NULL);
	if (old)
		g_ptr_array_unref(old);
}
