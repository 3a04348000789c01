/*
 * The sysctls that reach profd. Others that a profiler might be expected to mind do not:
 * CAP_SYS_ADMIN overrides perf_event_paranoid and unprivileged_bpf_disabled, kernel names come
 * through BPF whatever kptr_restrict is, and sched_info is kept without schedstats or delayacct.
 */
#include "client/doctor/checks.h"

#include <errno.h>

#define DEFAULT_FREQUENCY_HZ 99
#define SLOWEST_TICK_HZ 100
#define DEFAULT_MAX_STACK 127
#define USUAL_KERNEL_FRAMES 64
#define YAMA_ADMIN_ONLY 2
#define YAMA_NEVER 3

/* Says so where it cannot be read. An @optional one that does not exist reads as 0. */
static bool read_sysctl(struct exam *exam, const char *name, bool optional, long *value)
{
	g_autofree char *path = g_strdelimit(g_strconcat("sys.", name, NULL), ".", '/');
	g_autofree char *text = read_under(exam->patient->proc_root, path);
	int cause = errno;
	char *end = text;

	*value = text ? strtol(text, &end, 10) : 0;
	if (end != text || (optional && cause == ENOENT))
		return true;
	exam_add(exam, VERDICT_UNCHECKED, "%s/%s: %s.", exam->patient->proc_root, path,
		 text ? "not a number" : g_strerror(cause));
	return false;
}

/* The kernel turns the limit into a whole number of samples for each tick, rounding up. */
void check_max_sample_rate(struct exam *exam)
{
	const char *configured = kernel_config_find(exam, "HZ");
	long tick_hz =
		CLAMP(configured ? strtol(configured, NULL, 10) : 0, SLOWEST_TICK_HZ, INT_MAX);
	long wanted_hz = get_integer(exam->patient->status, "frequency_hz") ?: DEFAULT_FREQUENCY_HZ;
	long limit;

	if (!read_sysctl(exam, "kernel.perf_event_max_sample_rate", false, &limit))
		return;

	long most_hz = (CLAMP(limit, 1, INT_MAX) + tick_hz - 1) / tick_hz * tick_hz;

	if (most_hz >= wanted_hz)
		exam_add(exam, VERDICT_OK, "perf_event_max_sample_rate %ld", limit);
	else
		row_set_remedy(
			exam_add(
				exam, VERDICT_WARNING,
				"kernel.perf_event_max_sample_rate is %ld, so the kernel throttles "
				"the daemon's %ld Hz to about %ld Hz.",
				limit, wanted_hz, most_hz),
			"Run sudo sysctl kernel.perf_event_max_sample_rate=100000. The kernel "
			"lowers it by itself when perf interrupts are slow.");
}

/* User stacks do not pass through the kernel's callchain buffers, so they are not affected. */
void check_max_stack(struct exam *exam)
{
	long limit;

	if (!read_sysctl(exam, "kernel.perf_event_max_stack", false, &limit))
		return;
	if (limit >= USUAL_KERNEL_FRAMES)
		exam_add(exam, VERDICT_OK, "perf_event_max_stack %ld", limit);
	else
		row_set_remedy(
			exam_add(exam, VERDICT_WARNING,
				 "kernel.perf_event_max_stack is %ld, so deeper kernel stacks lose "
				 "their outer frames.",
				 limit),
			"Stop profd, run sudo sysctl kernel.perf_event_max_stack=%d, and start it "
			"again.",
			DEFAULT_MAX_STACK);
}

/* Yama governs attaching, which only "calls -- COMMAND" does, and to its own child. */
void check_ptrace_scope(struct exam *exam)
{
	long scope;

	if (!read_sysctl(exam, "kernel.yama.ptrace_scope", true, &scope))
		return;
	if (scope < YAMA_ADMIN_ONLY || (scope == YAMA_ADMIN_ONLY && exam->patient->uid == 0))
		exam_add(exam, VERDICT_OK, "ptrace allowed");
	else
		row_set_remedy(
			exam_add(exam, VERDICT_NOTE,
				 "kernel.yama.ptrace_scope is %ld, so profctl calls cannot start a "
				 "command. Sampling is not affected.",
				 scope),
			"Start the command yourself and use calls --pid%s.",
			scope < YAMA_NEVER ? ", or use sudo" : "");
}
