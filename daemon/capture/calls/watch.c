#include "daemon/capture/calls/watch.h"

#include "daemon/capture/capture.h"
#include "daemon/capture/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* What the probes may cost beyond their share, so that one burst of calls does not end a trace. */
#define ALLOWANCE_NS (100 * NS_PER_MS)

struct watch {
	pid_t pid;
	int process_fd;
	int maps_fd; /* reads as empty once its address space is gone */
	clockid_t cpu_clock;
	unsigned max_cost_percent;
	uint64_t wall_ns, cpu_ns, cost_ns; /* at the last check */
	/* Since the probes were last within their share. */
	uint64_t recent_ns, recent_cost_ns;
	char *detail;
};

static uint64_t watch_cpu_ns(const struct watch *watch)
{
	struct timespec used;

	return clock_gettime(watch->cpu_clock, &used) ? watch->cpu_ns
						      : used.tv_sec * NS_PER_S + used.tv_nsec;
}

static bool maps_are_empty(int fd)
{
	char byte;

	return fd < 0 || pread(fd, &byte, 1, 0) <= 0;
}

/* Unlike an open descriptor, a new one reads as empty once the main thread is gone. */
static bool main_thread_is_gone(const struct watch *watch)
{
	int fd = openat(watch->process_fd, "maps", O_RDONLY | O_CLOEXEC);
	bool is_gone = maps_are_empty(fd);

	if (fd >= 0)
		close(fd);
	return is_gone;
}

static bool fail_exited(const struct watch *watch, GError **error)
{
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
		    "process %d cannot be traced: it has exited, or its main thread has; "
		    "sample it with 'profctl report --pid %d'",
		    watch->pid, watch->pid);
	return false;
}

bool watch_check_main_thread(const struct watch *watch, GError **error)
{
	return !main_thread_is_gone(watch) || fail_exited(watch, error);
}

struct watch *watch_new(const char *proc_root, pid_t pid, unsigned max_cost_percent, GError **error)
{
	g_autofree char *path = g_strdup_printf("%s/%d", proc_root, pid);
	struct watch *watch = g_new0(struct watch, 1);

	watch->pid = pid;
	watch->process_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	watch->maps_fd = openat(watch->process_fd, "maps", O_RDONLY | O_CLOEXEC);
	if (maps_are_empty(watch->maps_fd) || clock_getcpuclockid(pid, &watch->cpu_clock)) {
		fail_exited(watch, error);
		watch_free(watch);
		return NULL;
	}
	watch->max_cost_percent = max_cost_percent;
	return watch;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	if (watch->maps_fd >= 0)
		close(watch->maps_fd);
	if (watch->process_fd >= 0)
		close(watch->process_fd);
	g_free(watch->detail);
	g_free(watch);
}

static bool watch_is_overdrawn(struct watch *watch, uint64_t cost_ns)
{
	uint64_t wall_ns = clock_now_ns(), cpu_ns = watch_cpu_ns(watch);

	if (watch->wall_ns) {
		watch->recent_ns +=
			MAX(wall_ns - watch->wall_ns, sub_or_zero(cpu_ns, watch->cpu_ns));
		watch->recent_cost_ns += cost_ns - watch->cost_ns;
	}
	watch->wall_ns = wall_ns;
	watch->cpu_ns = cpu_ns;
	watch->cost_ns = cost_ns;

	uint64_t share_ns = watch->recent_ns / 100 * watch->max_cost_percent;

	if (watch->recent_cost_ns <= share_ns)
		watch->recent_ns = watch->recent_cost_ns = 0;
	return watch->recent_cost_ns > share_ns + ALLOWANCE_NS;
}

enum call_ending watch_check(struct watch *watch, uint64_t cost_ns)
{
	if (maps_are_empty(watch->maps_fd))
		return main_thread_is_gone(watch) ? CALLS_END_EXITED : CALLS_END_EXEC;
	if (!watch->max_cost_percent || watch->max_cost_percent >= 100 ||
	    !watch_is_overdrawn(watch, cost_ns))
		return CALLS_END_NONE;

	uint64_t percent = (100 * watch->recent_cost_ns + watch->recent_ns - 1) / watch->recent_ns;

	g_free(watch->detail);
	watch->detail = g_strdup_printf("the probes took %u%% of its time, over the %u%% set",
					(unsigned)MIN(percent, 100), watch->max_cost_percent);
	return CALLS_END_TOO_DEAR;
}

const char *watch_detail(const struct watch *watch)
{
	return watch->detail;
}
