#include "symbolizer/worker/sandbox.h"

#include "symbolizer/error.h"
#include "symbolizer/privileges.h"
#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/grants.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/oom.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__)
#define HAS_SANITIZER 1
#elif defined(__has_feature)
#define HAS_SANITIZER __has_feature(address_sanitizer)
#else
#define HAS_SANITIZER 0
#endif

enum {
	MAX_DESCRIPTORS = 64,
	MAX_STACK_BYTES = 8 << 20,
};

static const struct filter_rule {
	uint32_t action;
	int syscall;
	unsigned int n_conditions;
	struct scmp_arg_cmp conditions[2];
} filter_rules[] = {
	{SCMP_ACT_ALLOW, SCMP_SYS(recvmsg), 1, {{0, SCMP_CMP_EQ, WIRE_WORKER_FD}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(sendmsg), 1, {{0, SCMP_CMP_EQ, WIRE_WORKER_FD}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(poll)},
	{SCMP_ACT_ALLOW, SCMP_SYS(ppoll)},
	{SCMP_ACT_ALLOW, SCMP_SYS(close)},
	{SCMP_ACT_ALLOW, SCMP_SYS(fstat)},
	{SCMP_ACT_ALLOW, SCMP_SYS(pread64)},
	{SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_GETFD}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, {{1, SCMP_CMP_EQ, F_GETFL}}},
	/* No new code, and none of the kinds of mapping that RLIMIT_DATA overlooks. */
	{SCMP_ACT_ALLOW,
	 SCMP_SYS(mmap),
	 2,
	 {{2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0},
	  {3, SCMP_CMP_MASKED_EQ, MAP_TYPE | MAP_GROWSDOWN, MAP_PRIVATE}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(munmap)},
	{SCMP_ACT_ALLOW, SCMP_SYS(mremap)},
	{SCMP_ACT_ALLOW, SCMP_SYS(brk)},
	{SCMP_ACT_ALLOW, SCMP_SYS(madvise), 1, {{2, SCMP_CMP_EQ, MADV_DONTNEED}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(futex), 1, {{1, SCMP_CMP_EQ, FUTEX_WAKE_PRIVATE}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(clock_gettime)},
	{SCMP_ACT_ALLOW, SCMP_SYS(setitimer)},
	{SCMP_ACT_ALLOW, SCMP_SYS(restart_syscall)},
	{SCMP_ACT_ALLOW, SCMP_SYS(rt_sigreturn)},
	{SCMP_ACT_ALLOW, SCMP_SYS(exit_group)},
	/* See emulate_syscall(). */
	{SCMP_ACT_TRAP, SCMP_SYS(openat)},
	{SCMP_ACT_TRAP, SCMP_SYS(newfstatat)},
	/* "Not a link": see open_split_unit(). */
	{SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlink)},
	{SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(readlinkat)},
#if HAS_SANITIZER
	{SCMP_ACT_ALLOW, SCMP_SYS(write), 1, {{0, SCMP_CMP_EQ, STDERR_FILENO}}},
	{SCMP_ACT_ALLOW, SCMP_SYS(sigaltstack)},
	{SCMP_ACT_ALLOW, SCMP_SYS(getpid)},
	{SCMP_ACT_ALLOW, SCMP_SYS(gettid)},
#endif
};

#if HAS_SANITIZER
/* Looking for leaks takes ptrace. Running out of memory or into a cut file is no bug of ours. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_leaks=0:symbolize=0:handle_sigbus=0:allocator_may_return_null=1:"
	       "quarantine_size_mb=8";
}
#endif

/*
 * libdw resolves a relative name against the directory that /proc/self/fd/N leads to. Since nothing
 * is a link in here, it takes that to be /proc/self/fd, which is left for the library to replace.
 */
static long open_split_unit(const char *path)
{
	static const char own_directory[] = "/proc/self/fd/";

	if (!g_str_has_suffix(path, ".dwo"))
		return -EPERM;
	if (g_str_has_prefix(path, own_directory))
		path += strlen(own_directory);

	int fd = grants_open(WIRE_PLACE_SPLIT_UNIT, path);

	return fd < 0 ? -ENOENT : fd;
}

/*
 * libdw opens .dwo files by itself, and glibc's fstat() uses a call that could also probe paths.
 * The signal is synchronous, and from neither call does it interrupt the allocator.
 */
static void emulate_syscall(int signal_number G_GNUC_UNUSED, siginfo_t *info, void *context)
{
	const char *path = (const char *)arch_syscall_argument(context, 1);
	int saved_errno = errno;
	long result = -EPERM;

	if (info->si_syscall == SYS_openat)
		result = open_split_unit(path);
	else if (!path || !*path)
		result = syscall(SYS_fstat, arch_syscall_argument(context, 0),
				 arch_syscall_argument(context, 2)) < 0
				 ? -errno
				 : 0;
	arch_set_syscall_result(context, result);
	errno = saved_errno;
}

static bool install_filter(void)
{
	struct sigaction action = {.sa_sigaction = emulate_syscall, .sa_flags = SA_SIGINFO};
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int status = filter ? 0 : -ENOMEM;

	sigaction(SIGSYS, &action, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(filter_rules) && status == 0; i++) {
		const struct filter_rule *rule = &filter_rules[i];

		status = seccomp_rule_add_array(filter, rule->action, rule->syscall,
						rule->n_conditions, rule->conditions);
	}
	if (status == 0)
		status = seccomp_load(filter);
	seccomp_release(filter);
	/* It may be a terminal, or a log open for reading too. */
	if (status == 0 && !HAS_SANITIZER)
		close(STDERR_FILENO);
	errno = -status;
	return status == 0;
}

/* The sanitizer's shadow memory counts as data, by the terabyte. */
static size_t sanitizer_bytes(void)
{
	g_autofree char *status = NULL;

	if (!HAS_SANITIZER || !g_file_get_contents("/proc/self/status", &status, NULL, NULL))
		return 0;

	const char *field = strstr(status, "VmData:");

	return field ? g_ascii_strtoull(field + strlen("VmData:"), NULL, 10) * 1024 : 0;
}

static bool lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return false;
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
	return setrlimit(resource, &limit) == 0;
}

/* RLIMIT_DATA rather than RLIMIT_AS: a mapped file of any size costs only reclaimable pages. */
static bool set_limits(size_t memory_limit_bytes)
{
	return lower_limit(RLIMIT_DATA, memory_limit_bytes + sanitizer_bytes()) &&
	       lower_limit(RLIMIT_STACK, MAX_STACK_BYTES) && lower_limit(RLIMIT_CORE, 0) &&
	       lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
}

/* Where memory runs out, a worker is cheaper to lose than the daemon. */
static void volunteer_for_oom_killer(void)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, "%d", OOM_SCORE_ADJ_MAX);
		close(fd);
	}
}

bool sandbox_enter(size_t memory_limit_bytes, GError **error)
{
	volunteer_for_oom_killer();
	if (set_limits(memory_limit_bytes) && privileges_drop() && install_filter())
		return true;
	return symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM, "cannot enter the sandbox: %s",
			       g_strerror(errno));
}
