#include "daemon/capture/kernel/timers.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/kernel/notices.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAPPED_BYTES (PAGE_BYTES + NOTICE_BUFFER_BYTES)
#define CPU_CHECK_NS NS_PER_S
/* Reading an event interrupts its CPU and waits for it, so without cause that is seldom done. */
#define CHECKS_PER_READING 30

/*
 * Work on a timer of the same period would be met at one phase only. At least 4% off, the phase
 * drifts through a whole cycle within the 25 periods between changes.
 */
#define JITTER_MIN 0.04
#define JITTER_MAX 0.12
#define JITTER_MIN_PERIODS 25
#define JITTER_MIN_NS (250 * NS_PER_MS)
/* A change interrupts every CPU, so on an idle host it waits for that many samples, or this long.
 */
#define JITTER_MAX_NS (10 * NS_PER_S)

struct timer {
	int fd; /* -1 while the CPU is offline */
	struct perf_event_mmap_page *page;
	uint64_t count_ns;
};

struct timers {
	struct profd_bpf *bpf;
	int epoll_fd;
	GRand *random;
	double owed_shift;
	uint64_t jittered_ns;
	uint64_t jittered_samples;
	uint64_t checked_ns;
	unsigned int checks;
	unsigned int readings_owed;
	int uevents_fd; /* -1 without sysfs */
	uint64_t n_uevents;
	uint64_t suspended_ns;
	uint64_t missing_since_ns;
	int n_cpus;
	struct timer cpus[];
};

static void timer_close(struct timer *timer)
{
	if (timer->page)
		munmap(timer->page, MAPPED_BYTES);
	if (timer->fd >= 0)
		close(timer->fd);
	*timer = (struct timer){.fd = -1};
}

/* Returns 0 or an errno value; ENODEV for a CPU that is offline. */
static int timer_open(struct timers *timers, int cpu)
{
	struct timer *timer = &timers->cpus[cpu];
	struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = timers->bpf->bss->settings.jittered_period_ns,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.disabled = 1,
		.exclude_idle = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.task = 1,
		.ksymbol = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.wakeup_watermark = NOTICE_BUFFER_BYTES / 4,
	};

	timer->fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (timer->fd < 0)
		return errno;

	void *page = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, timer->fd, 0);
	int program = bpf_program__fd(timers->bpf->progs.sample_cpu);

	timer->page = page == MAP_FAILED ? NULL : page;
	if (timer->page && ioctl(timer->fd, PERF_EVENT_IOC_SET_BPF, program) == 0 &&
	    epoll_ctl(timers->epoll_fd, EPOLL_CTL_ADD, timer->fd, &interest) == 0 &&
	    ioctl(timer->fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
		return 0;

	int cause = errno;

	timer_close(timer);
	return cause;
}

struct timers *timers_new(struct profd_bpf *bpf, int epoll_fd, uint32_t period_ns, GError **error)
{
	int n_cpus = bpf_map__max_entries(bpf->maps.cpu_scratch);
	struct timers *timers = g_malloc0(sizeof(*timers) + n_cpus * sizeof(struct timer));

	timers->bpf = bpf;
	timers->epoll_fd = epoll_fd;
	timers->uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	timers->random = g_rand_new();
	timers->missing_since_ns = UINT64_MAX;
	timers_set_period(timers, period_ns);
	while (timers->n_cpus < n_cpus) {
		int cause = timer_open(timers, timers->n_cpus++);

		if (cause && cause != ENODEV) {
			g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
				    "opening the perf event of CPU %d: %s; profd needs "
				    "perf_event_open(2), CAP_SYS_ADMIN and enough RLIMIT_MEMLOCK "
				    "(see profctl doctor)",
				    timers->n_cpus - 1, g_strerror(cause));
			timers_free(timers);
			return NULL;
		}
	}
	return timers;
}

void timers_free(struct timers *timers)
{
	if (!timers)
		return;
	for (int cpu = 0; cpu < timers->n_cpus; cpu++)
		timer_close(&timers->cpus[cpu]);
	if (timers->uevents_fd >= 0)
		close(timers->uevents_fd);
	g_rand_free(timers->random);
	g_free(timers);
}

static uint64_t jitter_interval_ns(const struct timers *timers)
{
	return MAX(JITTER_MIN_NS,
		   JITTER_MIN_PERIODS * (uint64_t)timers->bpf->bss->settings.timer_period_ns);
}

/* Each shift is undone by the next, so that the mean rate holds over short periods too. */
static double timers_next_shift(struct timers *timers)
{
	if (timers->owed_shift != 0) {
		double shift = timers->owed_shift;

		timers->owed_shift = 0;
		return shift;
	}
	timers->owed_shift = g_rand_double_range(timers->random, JITTER_MIN, JITTER_MAX) *
			     (g_rand_boolean(timers->random) ? 1 : -1);
	return -timers->owed_shift;
}

/* @gap_ns is the likely time until the next change. */
static void timers_jitter(struct timers *timers, uint64_t now_ns, uint64_t gap_ns)
{
	struct settings *settings = &timers->bpf->bss->settings;
	/* A change restarts the timer, which loses half a period on average. */
	double restart = 0.5 * settings->timer_period_ns / gap_ns;
	uint64_t period_ns = settings->timer_period_ns / (1 + restart + timers_next_shift(timers));

	settings->jittered_period_ns = period_ns;
	timers->jittered_ns = now_ns;
	for (int cpu = 0; cpu < timers->n_cpus; cpu++)
		if (timers->cpus[cpu].fd >= 0)
			ioctl(timers->cpus[cpu].fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void timers_set_period(struct timers *timers, uint32_t period_ns)
{
	if (period_ns == timers->bpf->bss->settings.timer_period_ns)
		return;
	timers->bpf->bss->settings.timer_period_ns = period_ns;
	timers_jitter(timers, clock_now_ns(), jitter_interval_ns(timers));
}

/* An event dies with its CPU and stays dead when the CPU returns: its clock then stands still. */
static void timer_revive(struct timers *timers, int cpu)
{
	struct timer *timer = &timers->cpus[cpu];
	uint64_t count_ns = 0;

	if (timer->fd >= 0 && read(timer->fd, &count_ns, sizeof(count_ns)) == sizeof(count_ns) &&
	    count_ns != timer->count_ns) {
		timer->count_ns = count_ns;
		return;
	}
	timer_close(timer);
	if (timer_open(timers, cpu) == 0)
		timers->missing_since_ns = 0;
}

/* The kernel counts the comings and goings of all devices, CPUs among them. */
static bool cpus_may_have_changed(struct timers *timers)
{
	char text[32] = "";
	uint64_t before = timers->n_uevents;

	if (timers->uevents_fd < 0 || pread(timers->uevents_fd, text, sizeof(text) - 1, 0) <= 0)
		return true;
	timers->n_uevents = g_ascii_strtoull(text, NULL, 10);
	return timers->n_uevents != before;
}

/* A suspend takes CPUs down and up again without an event. */
static bool host_was_suspended(struct timers *timers)
{
	uint64_t before_ns = timers->suspended_ns;

	timers->suspended_ns = clock_slept_ns();
	return timers->suspended_ns > before_ns + CPU_CHECK_NS;
}

void timers_maintain(struct timers *timers, uint64_t n_samples, bool is_dozing, uint64_t now_ns)
{
	bool is_idle = is_dozing && n_samples < timers->jittered_samples + JITTER_MIN_PERIODS;
	uint64_t gap_ns = sub_or_zero(now_ns, timers->jittered_ns);

	if (gap_ns >= MAX(jitter_interval_ns(timers), is_idle ? JITTER_MAX_NS : 0)) {
		timers->jittered_samples = n_samples;
		timers_jitter(timers, now_ns, gap_ns);
	}
	if (now_ns < timers->checked_ns + CPU_CHECK_NS)
		return;
	timers->checked_ns = now_ns;
	/* An event that has only just died has still counted since the reading before. */
	if (host_was_suspended(timers) || cpus_may_have_changed(timers))
		timers->readings_owed = 2;
	timers->checks++;
	for (int cpu = 0; cpu < timers->n_cpus; cpu++)
		if (timers->readings_owed || timers->cpus[cpu].fd < 0 ||
		    (timers->checks + cpu) % CHECKS_PER_READING == 0)
			timer_revive(timers, cpu);
	timers->readings_owed -= timers->readings_owed > 0;
}

uint64_t timers_read_notices(struct timers *timers, uint64_t until_ns, GByteArray *notices)
{
	uint64_t missing_since_ns = timers->missing_since_ns;

	timers->missing_since_ns = UINT64_MAX;
	for (int cpu = 0; cpu < timers->n_cpus; cpu++) {
		if (timers->cpus[cpu].fd < 0)
			continue;

		uint64_t since_ns = notices_take(timers->cpus[cpu].page, until_ns, notices);

		missing_since_ns = MIN(missing_since_ns, since_ns);
	}
	return missing_since_ns;
}

size_t timers_buffer_bytes(const struct timers *timers)
{
	return (size_t)timers->n_cpus * MAPPED_BYTES;
}
