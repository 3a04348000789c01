/*
 * bare OBJECT SAMPLE_HZ SWEEP_HZ SECONDS: runs the programs of bare.bpf.c, and throws away what
 * they find. Prints the snapshots, their bytes and their nanoseconds, then the sweeps and theirs.
 */
#include "tests/workloads/clock.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/stat.h>
#include <sys/syscall.h>

struct haul {
	uint64_t snapshots;
	uint64_t bytes;
};

static int haul_add(void *data, __attribute__((unused)) void *record, size_t size)
{
	struct haul *haul = data;

	haul->snapshots++;
	haul->bytes += size;
	return 0;
}

static struct bpf_object *load_for_own_namespace(const char *path)
{
	struct bpf_object *object = bpf_object__open(path);
	struct stat status;

	CHECK(object && stat("/proc/self/ns/pid", &status) == 0);

	uint64_t id[] = {status.st_dev, status.st_ino};
	struct bpf_map *map = bpf_object__find_map_by_name(object, ".data.namespace");

	CHECK(map && bpf_map__set_initial_value(map, id, sizeof(id)) == 0);
	CHECK(bpf_object__load(object) == 0);
	return object;
}

static void start_timers(const struct bpf_program *program, uint64_t period_ns)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_ns,
		.exclude_idle = 1,
	};

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);

		CHECK(fd >= 0 && bpf_program__attach_perf_event(program, fd));
	}
}

/* Returns the CPU time of sleeping, waking and sweeping. */
static uint64_t sweep_after(const struct bpf_link *link, uint64_t pause_ns)
{
	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char nothing;

	usleep(pause_ns / 1000);

	int fd = bpf_iter_create(bpf_link__fd(link));

	CHECK(fd >= 0 && read(fd, &nothing, sizeof(nothing)) == 0);
	close(fd);
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
}

int main(int argc, char **argv)
{
	CHECK(argc == 5 && bpf_enable_stats(BPF_STATS_RUN_TIME) >= 0);

	struct bpf_object *object = load_for_own_namespace(argv[1]);
	struct bpf_program *sampler = bpf_object__find_program_by_name(object, "snapshot");
	struct bpf_link *link =
		bpf_program__attach_iter(bpf_object__find_program_by_name(object, "sweep"), NULL);
	struct haul haul = {0};
	struct ring_buffer *ring = ring_buffer__new(bpf_object__find_map_fd_by_name(object, "ring"),
						    haul_add, &haul, NULL);
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + (uint64_t)(strtod(argv[4], NULL) * 1e9);
	uint64_t sweeps = 0, sweeps_ns = 0;
	struct bpf_prog_info info = {0};

	CHECK(link && ring);
	start_timers(sampler, (uint64_t)(1e9 / strtod(argv[2], NULL)));
	for (; clock_ns(CLOCK_MONOTONIC) < end_ns; sweeps++) {
		sweeps_ns += sweep_after(link, (uint64_t)(1e9 / strtod(argv[3], NULL)));
		ring_buffer__consume(ring);
	}
	CHECK(bpf_obj_get_info_by_fd(bpf_program__fd(sampler), &info, &(uint32_t){sizeof(info)}) ==
	      0);
	printf("%lu %lu %llu %lu %lu\n", haul.snapshots, haul.bytes, info.run_time_ns, sweeps,
	       sweeps_ns);
	return 0;
}
