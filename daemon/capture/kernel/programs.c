#include "daemon/capture/kernel/programs.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define SAMPLE_RING_MIN_BYTES (4U << 20)
#define SAMPLE_RING_MAX_BYTES (32U << 20)
#define SAMPLE_RING_BYTES_PER_CPU (256U << 10)

static int libbpf_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	if (level == LIBBPF_WARN)
		g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
	return 0;
}

static void size_maps(struct profd_bpf *bpf)
{
	unsigned int cpus = MAX(libbpf_num_possible_cpus(), 1);
	unsigned int ring_bytes = SAMPLE_RING_MIN_BYTES;

	while (ring_bytes < SAMPLE_RING_MAX_BYTES && ring_bytes < cpus * SAMPLE_RING_BYTES_PER_CPU)
		ring_bytes *= 2;
	bpf_map__set_max_entries(bpf->maps.samples, ring_bytes);
	bpf_map__set_max_entries(bpf->maps.cpu_scratch, cpus);
	bpf_map__set_max_entries(bpf->maps.events, ring_bytes / 4);
}

static int run_once(const struct bpf_program *program)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	return bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

static int programs_start(struct profd_bpf *bpf, const struct capture_options *options)
{
	size_maps(bpf);
	bpf->bss->settings.own_pid = getpid();
	bpf->bss->settings.record_titles = options->record_command_lines;
	/* The first rules hold from the first event on. */
	if (options->filter_rules && filter_rules_count(options->filter_rules)) {
		bpf->bss->filters[1] = *filter_rules_compiled(options->filter_rules);
		bpf->bss->settings.filter_generation = 1;
	}
	bpf->rodata->hash_key = (uint64_t)g_random_int() << 32 | g_random_int();
	bpf_program__set_autoattach(bpf->progs.sweep_threads, false);
	bpf_program__set_autoattach(bpf->progs.sweep_stacks, false);
	bpf_program__set_autoattach(bpf->progs.list_excluded, false);

	int result = profd_bpf__load(bpf);

	if (!result)
		result = run_once(bpf->progs.identify_daemon);
	return result ? result : profd_bpf__attach(bpf);
}

struct profd_bpf *programs_load(const struct capture_options *options, GError **error)
{
	libbpf_set_print(libbpf_log);

	struct profd_bpf *bpf = profd_bpf__open();
	int result = bpf ? programs_start(bpf, options) : -errno;

	if (!result)
		return bpf;
	profd_bpf__destroy(bpf);
	if (result == -EPERM)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_DENIED,
			    "missing privileges: the kernel refuses BPF programs; run profd as the "
			    "host's root, outside user namespaces, seccomp filters and lockdown "
			    "(see profctl doctor)");
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "loading the BPF programs: %s; the kernel needs BTF and "
			    "CONFIG_BPF_EVENTS=y (see profctl doctor; G_MESSAGES_DEBUG=libbpf "
			    "shows the details)",
			    g_strerror(-result));
	return NULL;
}

static struct bpf_prog_info program_info(const struct bpf_program *program)
{
	struct bpf_prog_info info;
	uint32_t size = sizeof(info);

	memset(&info, 0, sizeof(info));
	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info;
}

void programs_read_losses(const struct profd_bpf *bpf, struct losses *losses)
{
	const __u64 *counts = bpf->bss->losses;

	losses->count[LOSS_SAMPLES] = counts[BPF_LOSS_SAMPLES];
	losses->count[LOSS_CUT_SNAPSHOTS] = counts[BPF_LOSS_CUT_SNAPSHOTS];
	losses->count[LOSS_THREADS] = counts[BPF_LOSS_THREADS];
	/* The kernel skips a tracing program that is already active on the same CPU. */
	losses->count[LOSS_EVENTS] = counts[BPF_LOSS_EVENTS] +
				     program_info(bpf->progs.follow_fork).recursion_misses +
				     program_info(bpf->progs.follow_exec).recursion_misses +
				     program_info(bpf->progs.follow_exit).recursion_misses +
				     program_info(bpf->progs.follow_release).recursion_misses;
}

uint64_t programs_run_ns(const struct profd_bpf *bpf)
{
	struct bpf_program *program = NULL;
	uint64_t total = 0;

	while ((program = bpf_object__next_program(bpf->obj, program)))
		total += program_info(program).run_time_ns;
	return total;
}

uint64_t programs_timed_ns(const struct profd_bpf *bpf, enum bpf_cost kind)
{
	unsigned int cpus = bpf_map__max_entries(bpf->maps.cpu_scratch);
	g_autofree uint64_t *by_cpu = g_new0(uint64_t, cpus);
	uint32_t key = kind;
	uint64_t total = 0;

	bpf_map_lookup_elem(bpf_map__fd(bpf->maps.costs), &key, by_cpu);
	for (unsigned int cpu = 0; cpu < cpus; cpu++)
		total += by_cpu[cpu];
	return total;
}

static uint64_t map_bytes(const struct bpf_map *map, const char *proc_root)
{
	g_autofree char *path = g_strdup_printf("%s/self/fdinfo/%d", proc_root, bpf_map__fd(map));
	g_autofree char *text = NULL;
	const char *field = NULL;

	/* Kernels before 6.4 report no memory for a ring. */
	if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF)
		return bpf_map__max_entries(map);
	if (g_file_get_contents(path, &text, NULL, NULL))
		field = strstr(text, "memlock:");
	return field ? strtoull(field + strlen("memlock:"), NULL, 10) : 0;
}

uint64_t programs_map_bytes(const struct profd_bpf *bpf, const char *proc_root)
{
	/* The sweeper's scratch area is a map of its own. */
	uint64_t total = sizeof(struct scratch);
	struct bpf_map *map = NULL;

	while ((map = bpf_object__next_map(bpf->obj, map)))
		total += map_bytes(map, proc_root);
	return total;
}

const char *programs_name_kernel_address(struct profd_bpf *bpf, uint64_t addr)
{
	bpf->bss->kernel_name.addr = addr;
	return run_once(bpf->progs.name_kernel_address) ? "" : bpf->bss->kernel_name.text;
}

void map_prune(const struct bpf_map *map, bool (*keep)(const void *key, void *data), void *data)
{
	size_t key_size = bpf_map__key_size(map);
	g_autofree char *key = g_malloc(key_size);
	g_autofree char *next = g_malloc(key_size);
	int fd = bpf_map__fd(map);
	bool more = bpf_map_get_next_key(fd, NULL, next) == 0;

	/* A key deleted by someone else restarts the listing, so it is bounded. */
	for (size_t left = 2 * (size_t)bpf_map__max_entries(map); more && left > 0; left--) {
		memcpy(key, next, key_size);
		more = bpf_map_get_next_key(fd, key, next) == 0;
		if (!keep || !keep(key, data))
			bpf_map_delete_elem(fd, key);
	}
}
