#include "daemon/capture/calls/links.h"

#include "daemon/capture/capture.h"
#include "daemon/profile/order.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UPROBE_EVENT_TYPE "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_SEMAPHORE_SHIFT 32
#define MAX_PERF_EVENTS 512

/* Of Linux 6.6's interface, which libbpf 1.1 and its headers do not have. */
#define ATTACH_UPROBE_MULTI 48
#define KERNEL_ENOTSUPP 524

struct uprobe_multi_attr {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, semaphore_offsets, cookies;
	uint32_t count, flags, pid, unused;
};

struct link {
	int fd;
	int file_fd; /* -1 unless it has to be swept */
	const struct bpf_program *program;
	struct probe_point *points;
	size_t n_points;
	uint64_t hits;
};

struct probe_links {
	char *proc_root;
	pid_t pid;
	bool batched;
	GArray *links; /* struct link; the last is removed first */
};

static int batch_create(int program_fd, const char *path, pid_t pid,
			const struct probe_point *points, size_t n)
{
	g_autofree uint64_t *columns = g_new(uint64_t, 3 * n);
	struct uprobe_multi_attr attr = {
		.program_fd = program_fd,
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)columns,
		.semaphore_offsets = (uintptr_t)(columns + n),
		.cookies = (uintptr_t)(columns + 2 * n),
		.count = n,
		.pid = pid,
	};

	for (size_t i = 0; i < n; i++) {
		columns[i] = points[i].file_offset;
		columns[n + i] = points[i].semaphore_offset;
		columns[2 * n + i] = points[i].cookie;
	}

	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));

	return fd < 0 ? -errno : fd;
}

/*
 * A kernel with these links refuses a directory with EBADF. The first ones saw only one thread of a
 * process; the change that mended this also made a negative PID fail earlier, with EINVAL.
 */
bool probe_links_are_batched(void)
{
	const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
					   {.code = BPF_JMP | BPF_EXIT}};
	const struct probe_point point = {0};
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", nothing,
			       G_N_ELEMENTS(nothing), &options);

	if (fd < 0)
		return false;

	bool batched = batch_create(fd, "/", 0, &point, 1) == -EBADF &&
		       batch_create(fd, "/", -1, &point, 1) == -EINVAL;

	close(fd);
	return batched;
}

void probe_links_prepare(struct bpf_object *object, bool batched)
{
	struct bpf_program *program = NULL;

	while (batched && (program = bpf_object__next_program(object, program)))
		if (bpf_program__type(program) == BPF_PROG_TYPE_KPROBE)
			bpf_program__set_expected_attach_type(
				program, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
}

static int event_create(int program_fd, const char *path, pid_t pid,
			const struct probe_point *point)
{
	g_autofree char *type = NULL;

	if (!g_file_get_contents(UPROBE_EVENT_TYPE, &type, NULL, NULL))
		return -ENODEV;

	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = strtoul(type, NULL, 10),
		.config = point->semaphore_offset << UPROBE_SEMAPHORE_SHIFT,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = point->file_offset,
	};
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = point->cookie);
	int event = (int)syscall(SYS_perf_event_open, &attr, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		return -errno;

	int fd = bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);

	close(event);
	return fd;
}

static int link_create(const struct probe_links *links, const struct bpf_program *program,
		       int file_fd, const struct probe_point *points, size_t n)
{
	g_autofree char *path = g_strdup_printf("%s/self/fd/%d", links->proc_root, file_fd);

	return links->batched ? batch_create(bpf_program__fd(program), path, links->pid, points, n)
			      : event_create(bpf_program__fd(program), path, links->pid, points);
}

struct probe_links *probe_links_new(const char *proc_root, pid_t pid, bool batched)
{
	struct probe_links *links = g_new(struct probe_links, 1);

	*links = (struct probe_links){g_strdup(proc_root), pid, batched,
				      g_array_new(false, false, sizeof(struct link))};
	return links;
}

void probe_links_free(struct probe_links *links)
{
	if (!links)
		return;
	while (probe_links_remove_one(links))
		continue;
	g_array_unref(links->links);
	g_free(links->proc_root);
	g_free(links);
}

static bool fail_to_place(const struct probe_links *links, int number, GError **error)
{
	if (number == ESRCH)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH, "process %d has exited",
			    links->pid);
	else if (number == KERNEL_ENOTSUPP || number == ENOEXEC)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "probing process %d: the kernel cannot probe an instruction of one of "
			    "the functions; name fewer of them",
			    links->pid);
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "probing process %d: %s; the kernel needs CONFIG_UPROBE_EVENTS=y, and "
			    "the files a file system that supports uprobes",
			    links->pid, g_strerror(number));
	return false;
}

bool probe_links_add(struct probe_links *links, const struct bpf_program *program, int fd,
		     const struct probe_point *points, size_t n_points, GError **error)
{
	size_t step = links->batched ? n_points : 1;

	if (!links->batched && links->links->len + n_points > MAX_PERF_EVENTS) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "the functions have over %d entries and exits, and this kernel removes "
			    "probes slowly; name fewer of them, or use Linux 6.10 or later",
			    MAX_PERF_EVENTS);
		return false;
	}
	for (size_t i = 0; i < n_points; i += step) {
		struct link link = {.fd = link_create(links, program, fd, points + i, step),
				    .program = program,
				    .n_points = step};

		if (link.fd < 0)
			return fail_to_place(links, -link.fd, error);
		link.file_fd = links->batched || points[i].is_never_hit
				       ? fcntl(fd, F_DUPFD_CLOEXEC, 0)
				       : -1;
		link.points = g_memdup2(points + i, step * sizeof(*points));
		g_array_append_val(links->links, link);
	}
	return true;
}

/*
 * A child inherits its parent's breakpoints and semaphores. A perf event's go at their first hit,
 * if one comes, but a batch's would slow the child until the trace ends. Whenever a probe is
 * removed, though, the kernel clears its address in every process for which no other probe is
 * meant.
 */
void probe_links_sweep(struct probe_links *links, const struct bpf_program *idle)
{
	for (size_t i = 0; i < links->links->len; i++) {
		const struct link *link = &g_array_index(links->links, struct link, i);
		int fd = link->file_fd < 0 ? -1
					   : link_create(links, idle, link->file_fd, link->points,
							 link->n_points);

		if (fd >= 0)
			close(fd);
	}
}

static int link_compare(const void *a, const void *b)
{
	const struct link *first = a, *second = b;

	return COMPARE(first->hits, second->hits);
}

void probe_links_rank(struct probe_links *links, const struct bpf_program *program,
		      uint64_t (*hits)(uint64_t cookie, void *data), void *data)
{
	for (size_t i = 0; i < links->links->len; i++) {
		struct link *link = &g_array_index(links->links, struct link, i);

		link->hits = link->program == program ? 0 : UINT64_MAX;
		for (size_t j = 0; link->program == program && j < link->n_points; j++)
			link->hits += hits(link->points[j].cookie, data);
	}
	g_array_sort(links->links, link_compare);
}

bool probe_links_remove_one(struct probe_links *links)
{
	if (!links->links->len)
		return false;

	struct link *link = &g_array_index(links->links, struct link, links->links->len - 1);

	close(link->fd);
	if (link->file_fd >= 0)
		close(link->file_fd);
	g_free(link->points);
	g_array_set_size(links->links, links->links->len - 1);
	return true;
}
