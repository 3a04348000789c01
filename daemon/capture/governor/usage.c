#include "daemon/capture/governor/usage.h"

#include "daemon/capture/clock.h"

#include <glib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS_PATH "/proc/self/fd"

struct memory_usage usage_read_memory(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/statm", pid);
	g_autofree char *statm = NULL;
	uint64_t page_bytes = sysconf(_SC_PAGESIZE);

	if (!g_file_get_contents(path, &statm, NULL, NULL))
		return (struct memory_usage){0};

	char *field = statm + strcspn(statm, " ");
	uint64_t resident = g_ascii_strtoull(field, &field, 10);
	uint64_t shared = g_ascii_strtoull(field, NULL, 10);

	return (struct memory_usage){resident * page_bytes,
				     sub_or_zero(resident, shared) * page_bytes};
}

uint64_t usage_read_cpu_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}

uint64_t usage_read_workers_cpu_ns(const pid_t *pids, size_t n_pids)
{
	struct rusage ended = {0};

	/* In this order, a worker that ends meanwhile is missed and not counted twice. */
	getrusage(RUSAGE_CHILDREN, &ended);

	uint64_t total_ns = (ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) * NS_PER_S +
			    (ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) * NS_PER_US;

	for (size_t i = 0; i < n_pids; i++)
		total_ns += pids[i] ? usage_read_cpu_ns(pids[i]) : 0;
	return total_ns;
}

bool usage_count_descriptors(uint64_t *count)
{
	struct stat status;

	/* From Linux 6.2, the directory's size is their number. */
	if (stat(DESCRIPTORS_PATH, &status) == 0 && status.st_size > 0) {
		*count = status.st_size;
		return true;
	}

	g_autoptr(GDir) directory = g_dir_open(DESCRIPTORS_PATH, 0, NULL);
	uint64_t listed = 0;

	if (!directory)
		return false;
	while (g_dir_read_name(directory))
		listed++;
	*count = listed - 1; /* the listing's own */
	return true;
}
