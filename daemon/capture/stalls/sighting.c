#include "daemon/capture/stalls/sighting.h"

static void child_clear(void *data)
{
	struct child *child = data;
	void *pid = GUINT_TO_POINTER(child->thread->process->key.pid);

	if (child->index && g_hash_table_lookup(child->index, pid) == child)
		g_hash_table_remove(child->index, pid);
	thread_unref(child->thread);
}

void child_assign(struct child **slot, struct child *child)
{
	struct child *old = *slot;

	*slot = child ? g_rc_box_acquire(child) : NULL;
	if (old)
		g_rc_box_release_full(old, child_clear);
}

void sighting_assign(struct sighting *to, const struct sighting *from)
{
	struct sighting copy = from ? *from : (struct sighting){0};

	scene_assign(&to->scene, &copy.scene);
	child_assign(&to->child, copy.child);
	copy.scene = to->scene;
	*to = copy;
}
