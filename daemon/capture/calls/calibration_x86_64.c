#include "daemon/capture/calls/calibration.h"

#include "bpf/calls_shared.h"
#include "calls.skel.h"
#include "daemon/capture/capture.h"
#include "daemon/capture/clock.h"
#include "daemon/profile/order.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#define ROUNDS 9
#define CALLS_IN_ROUND 64

/* The kernel emulates a push, and has to single-step a move. */
__asm__(".pushsection .text\n"
	"calibration_pushes: push %rbp; pop %rbp; ret\n"
	"calibration_moves: mov %edi, %eax; ret\n"
	".popsection");
__attribute__((visibility("hidden"))) void calibration_pushes(void);
__attribute__((visibility("hidden"))) void calibration_moves(void);
#define RETURN_OFFSET 2

/* Turns an address in the program, which is the first object, into an offset in its file. */
static int find_file_offset(struct dl_phdr_info *program, size_t size G_GNUC_UNUSED, void *data)
{
	uint64_t *place = data;

	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uint64_t within = *place - program->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
			*place = segment->p_offset + within;
			break;
		}
	}
	return 1;
}

static struct probe_function own_function(void (*code)(void), struct probe_site *exit)
{
	uint64_t place = (uintptr_t)code;

	dl_iterate_phdr(find_file_offset, &place);
	*exit = (struct probe_site){.file_offset = place + RETURN_OFFSET, .kind = PROBE_RETURN};
	return (struct probe_function){
		.entry = {.file_offset = place, .is_emulated = code == calibration_pushes},
		.exits = exit,
		.n_exits = 1,
	};
}

static int duration_compare(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* By the median round: the target will not have the luck of the best one. */
static uint64_t call_cost_ns(void (*code)(void))
{
	uint64_t took_ns[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < CALLS_IN_ROUND; i++)
			code();
		took_ns[round] = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	}
	qsort(took_ns, ROUNDS, sizeof(*took_ns), duration_compare);
	return took_ns[ROUNDS / 2] / CALLS_IN_ROUND;
}

static struct hit_costs costs_measure(void)
{
	uint64_t pushes_ns = call_cost_ns(calibration_pushes);
	uint64_t moves_ns = call_cost_ns(calibration_moves);
	uint64_t return_ns = moves_ns / 2;
	uint64_t emulated_ns = MAX(sub_or_zero(pushes_ns, return_ns), pushes_ns / 16);

	return (struct hit_costs){emulated_ns, MAX(sub_or_zero(moves_ns, return_ns), emulated_ns)};
}

static bool calibrate_in_file(struct calls_bpf *bpf, struct probe_links *links, int fd,
			      GError **error)
{
	struct probe_site exits[2];
	const struct probe_function probes[] = {own_function(calibration_pushes, &exits[0]),
						own_function(calibration_moves, &exits[1])};
	const struct tracer_function functions[] = {{fd, NULL, &probes[0]}, {fd, NULL, &probes[1]}};
	const struct site_request request = {functions, 2, CALLS_OWN_FUNCTION, 0};

	bpf->bss->target_pid = getpid();
	if (!sites_attach(&request, bpf, links, error))
		return false;
	bpf->bss->is_counting = true;
	bpf->bss->costs = costs_measure();
	bpf->bss->is_counting = false;
	if (bpf->bss->counters.entered)
		return true;
	g_set_error(
		error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		"a trial probe in profd itself did not fire; this kernel's uprobes do not work");
	return false;
}

bool calibration_run(struct calls_bpf *bpf, const char *proc_root, bool batched, GError **error)
{
	g_autofree char *path = g_build_filename(proc_root, "self", "exe", NULL);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "measuring the cost of a probe: %s: %s", path, g_strerror(errno));
		return false;
	}
	struct probe_links *links = probe_links_new(proc_root, getpid(), batched);
	bool done = calibrate_in_file(bpf, links, fd, error);

	probe_links_free(links);
	close(fd);
	memset(&bpf->bss->counters, 0, sizeof(bpf->bss->counters));
	bpf->bss->target_pid = 0;
	bpf->bss->target_tgid = 0;
	return done;
}
