#include "daemon/capture/timeline/labels.h"

static void name_update(GMutex *lock, char *name, const char *comm)
{
	if (strncmp(name, comm, COMM_BYTES) == 0)
		return;
	g_mutex_lock(lock);
	memcpy(name, comm, COMM_BYTES);
	g_mutex_unlock(lock);
}

/* An owner sees a process only from the time when it became theirs. */
static void owner_update(GMutex *lock, struct process *process, const struct thread_status *status)
{
	if (!(status->header.flags & RECORD_OWNER_KNOWN))
		return;
	if (process->owner_uid != status->owner_uid || process->owner_gid != status->owner_gid) {
		g_mutex_lock(lock);
		process->owner_uid = status->owner_uid;
		process->owner_gid = status->owner_gid;
		process->owner_since_ns = process->owner_known ? status->header.time_ns : 0;
		g_mutex_unlock(lock);
	}
	process->owner_known = true;
}

static void cgroup_update(GMutex *lock, struct process *process, uint64_t id, GHashTable *cgroups)
{
	struct cgroup_label *label = id == process->cgroup_id ? NULL : cgroups_find(cgroups, id);

	if (!label)
		return;
	process->cgroup_id = id;
	g_mutex_lock(lock);
	cgroup_label_release(process->cgroup);
	process->cgroup = g_rc_box_acquire(label);
	g_mutex_unlock(lock);
}

static void title_update(GMutex *lock, struct thread *thread, const struct record *record,
			 struct texts *texts)
{
	g_autoptr(text_t) title = record_title(record, texts);

	if (!title)
		return;
	text_assign(&thread->title, title);
	g_mutex_lock(lock);
	text_assign(&thread->process->title, title);
	g_mutex_unlock(lock);
}

static void runtime_name_update(GMutex *lock, struct thread *thread, const struct record *record,
				struct texts *texts)
{
	g_autoptr(text_t) name = record_thread_name(record, texts);

	if (!name)
		return;
	g_mutex_lock(lock);
	text_assign(&thread->runtime_name, name);
	g_mutex_unlock(lock);
}

void labels_update(GMutex *lock, struct thread *thread, const struct record *record,
		   GHashTable *cgroups, struct texts *texts)
{
	const struct thread_status *status = record->status;
	struct process *process = thread->process;

	if (!(status->header.flags & RECORD_IN_EXEC) || !thread->comm[0]) {
		name_update(lock, thread->comm, status->comm);
		name_update(lock, process->comm, status->process_comm);
	}
	owner_update(lock, process, status);
	cgroup_update(lock, process, status->cgroup_id, cgroups);
	title_update(lock, thread, record, texts);
	runtime_name_update(lock, thread, record, texts);
	thread->exit_futex = status->exit_futex;
	process->uid = status->uid;
	process->gid = status->gid;
	if (status->mount_ns)
		process->mount_ns = status->mount_ns;
}

void labels_set_ancestors(GMutex *lock, struct process *process, const struct process *parent)
{
	uint32_t above = MIN(parent->n_ancestors, MAX_ANCESTORS - 1);
	struct tenure *ancestors[MAX_ANCESTORS] = {parent->tenure};

	/* A line too long to keep loses its nearer members: people ask about the service on top. */
	for (uint32_t i = 0; i < above; i++)
		ancestors[1 + i] = parent->ancestors[parent->n_ancestors - above + i];
	g_mutex_lock(lock);
	process_set_ancestors(process, ancestors, above + 1);
	g_mutex_unlock(lock);
}

void labels_forget_titles(GMutex *lock, struct process *process)
{
	GHashTableIter iter;
	void *thread;

	g_hash_table_iter_init(&iter, process->threads);
	while (g_hash_table_iter_next(&iter, NULL, &thread))
		text_assign(&((struct thread *)thread)->title, NULL);
	g_mutex_lock(lock);
	text_assign(&process->title, NULL);
	g_mutex_unlock(lock);
}
