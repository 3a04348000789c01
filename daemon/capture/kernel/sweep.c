#include "daemon/capture/kernel/sweep.h"

#include "daemon/capture/clock.h"

#include <errno.h>
#include <unistd.h>

#define MAX_CACHED_LINKS 256
#define RETRY_US 500
#define MAX_RETRIES 4000

struct sweep {
	struct profd_bpf *bpf;
	struct mailbox *mailbox;
	uint32_t tid;
	/* By PID. A link holds just the number, so it serves whichever process has it. */
	GHashTable *thread_links;
	GHashTable *stack_links;
};

static void link_close(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

struct sweep *sweep_new(struct profd_bpf *bpf, struct mailbox *mailbox, GError **error)
{
	uint32_t tid = gettid();
	int area = bpf_map_create(BPF_MAP_TYPE_ARRAY, "sweep_scratch", sizeof(uint32_t),
				  sizeof(struct scratch), 1, NULL);
	int result = area;

	if (area >= 0) {
		result =
			bpf_map_update_elem(bpf_map__fd(bpf->maps.sweeper_scratch), &tid, &area, 0);
		close(area);
	}
	if (result < 0) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "creating the sweep's BPF map: %s; allow profd more memory",
			    g_strerror(-result));
		return NULL;
	}

	struct sweep sweep = {bpf, mailbox, tid,
			      g_hash_table_new_full(NULL, NULL, NULL, link_close),
			      g_hash_table_new_full(NULL, NULL, NULL, link_close)};

	return g_memdup2(&sweep, sizeof(sweep));
}

void sweep_free(struct sweep *sweep)
{
	if (!sweep)
		return;
	bpf_map_delete_elem(bpf_map__fd(sweep->bpf->maps.sweeper_scratch), &sweep->tid);
	g_hash_table_unref(sweep->thread_links);
	g_hash_table_unref(sweep->stack_links);
	g_free(sweep);
}

static int iterator_open(GHashTable *links, const struct bpf_program *program, uint32_t pid)
{
	void *link;

	if (!g_hash_table_lookup_extended(links, GUINT_TO_POINTER(pid), NULL, &link)) {
		union bpf_iter_link_info info;

		memset(&info, 0, sizeof(info));
		info.task.pid = pid;

		LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &info,
			    .iter_info_len = sizeof(info));
		int fd = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, &options);

		if (fd < 0)
			return -1;
		if (g_hash_table_size(links) >= MAX_CACHED_LINKS)
			g_hash_table_remove_all(links);
		link = GINT_TO_POINTER(fd);
		g_hash_table_insert(links, GUINT_TO_POINTER(pid), link);
	}
	return bpf_iter_create(GPOINTER_TO_INT(link));
}

/* After a failed read(): whether to try again, having let the capture thread make room. */
static bool sweep_should_retry(struct sweep *sweep, unsigned int *retries)
{
	if ((errno != EAGAIN && errno != EINTR) || ++*retries > MAX_RETRIES)
		return false;
	mailbox_wake(sweep->mailbox);
	g_usleep(RETRY_US);
	return true;
}

static int target_compare(const void *a, const void *b)
{
	const struct sweep_target *left = a, *right = b;

	return (left->pid > right->pid) - (left->pid < right->pid);
}

static void targets_deduplicate(GArray *targets)
{
	struct sweep_target *all = (struct sweep_target *)targets->data;
	size_t kept = 0;

	g_array_sort(targets, target_compare);
	for (size_t i = 0; i < targets->len; i++) {
		if (!kept || all[kept - 1].pid != all[i].pid)
			all[kept++] = all[i];
		all[kept - 1].is_lively |= all[i].is_lively;
	}
	g_array_set_size(targets, kept);
}

void sweep_threads(struct sweep *sweep, uint32_t pid, GArray *targets)
{
	int fd = iterator_open(sweep->thread_links, sweep->bpf->progs.sweep_threads, pid);
	struct sweep_target found[512];
	unsigned int retries = 0;
	ssize_t size;

	if (fd < 0)
		return;
	sweep->bpf->bss->settings.sweep_began_ns = clock_now_ns();
	while ((size = read(fd, found, sizeof(found))) != 0) {
		if (size > 0)
			g_array_append_vals(targets, found, size / sizeof(*found));
		else if (!sweep_should_retry(sweep, &retries))
			break;
	}
	close(fd);
	if (targets->len > 1)
		targets_deduplicate(targets);
}

bool sweep_stacks(struct sweep *sweep, uint32_t pid, bool (*progress)(void *data), void *data)
{
	int fd = iterator_open(sweep->stack_links, sweep->bpf->progs.sweep_stacks, pid);
	unsigned int retries = 0;
	ssize_t result;
	char nothing;

	if (fd < 0)
		return false;
	/* Threads that are left out stay marked, and a later sweep takes them. */
	while ((result = read(fd, &nothing, sizeof(nothing))) < 0 &&
	       sweep_should_retry(sweep, &retries) && progress(data) &&
	       !sweep->bpf->bss->settings.copies_paused)
		continue;
	close(fd);
	return result == 0;
}
