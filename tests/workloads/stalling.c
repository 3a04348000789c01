/*
 * stalling loop|pool SEED COUNT KIND...: a lightly loaded server, which from a cue on stalls COUNT
 * times, for 200 to 600 ms at random times, in each KIND by turns. Then it prints "done".
 *
 * Each absence from the idle wait that is injected or long is printed, in Unix nanoseconds, as
 * "KIND TID START DURATION DELAY". DELAY is how long the request had waited for the thread by
 * START.
 */
#include "clock.h"
#include "threading.h"

#include <inttypes.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#define N_WORKERS 3
#define LONG_ABSENCE_NS (20 * NS_PER_MS)
#define SHORTEST_MS 200

struct kind {
	const char *name;
	void (*stall)(uint64_t ms);
	/* The injector's part, if any. It calls inject(). */
	void (*cause)(const struct kind *kind, uint64_t ms);
};

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static bool queued;
static int requests_fd, reply_fds[2];
static _Atomic uint64_t oldest_request_ns;

static const struct kind *_Atomic pending;
static uint64_t pending_ms;
static sem_t begun, ended;

#define SLEEP_MS(ms) CHECK(usleep((ms)*1000) == 0)

static FRAME void stall_running(uint64_t ms)
{
	for (uint64_t end_ns = clock_ns(CLOCK_MONOTONIC) + ms * NS_PER_MS;
	     clock_ns(CLOCK_MONOTONIC) < end_ns;)
		BURN(100000);
}

static FRAME void stall_sleeping(uint64_t ms)
{
	SLEEP_MS(ms);
}

static FRAME void stall_mutex(uint64_t ms)
{
	(void)ms;
	MUST(pthread_mutex_lock(&table_lock));
	MUST(pthread_mutex_unlock(&table_lock));
}

static FRAME void stall_pipe(uint64_t ms)
{
	CHECK(read(reply_fds[0], &ms, 1) == 1);
}

static FRAME void stall_child(uint64_t ms)
{
	char seconds[32];
	char *argv[] = {"sleep", seconds, NULL};
	pid_t child;

	snprintf(seconds, sizeof(seconds), "%.3f", (double)ms / 1000);
	MUST(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ));
	CHECK(waitpid(child, NULL, 0) == child);
}

/* Returns once a thread has begun the stall. */
static void inject(const struct kind *kind, uint64_t ms)
{
	pending_ms = ms;
	pending = kind;
	CHECK(sem_wait(&begun) == 0);
}

static FRAME void hold_table(const struct kind *kind, uint64_t ms)
{
	MUST(pthread_mutex_lock(&table_lock));
	inject(kind, ms);
	SLEEP_MS(ms);
	MUST(pthread_mutex_unlock(&table_lock));
}

static FRAME void reply_late(const struct kind *kind, uint64_t ms)
{
	inject(kind, ms);
	SLEEP_MS(ms);
	CHECK(write(reply_fds[1], "", 1) == 1);
}

static const struct kind kinds[] = {
	{"running", stall_running, inject}, {"sleeping", stall_sleeping, inject},
	{"mutex", stall_mutex, hold_table}, {"pipe", stall_pipe, reply_late},
	{"child", stall_child, inject},
};

/* All that a thread does between leaving its idle wait and returning to it. */
static FRAME void handle_request(void)
{
	uint64_t start_ns = clock_ns(CLOCK_REALTIME);
	uint64_t asked_ns = atomic_exchange(&oldest_request_ns, 0);
	uint64_t delay_ns = asked_ns && asked_ns < start_ns ? start_ns - asked_ns : 0;
	const struct kind *kind = atomic_exchange(&pending, NULL);

	BURN(50000);
	if (kind) {
		CHECK(sem_post(&begun) == 0);
		kind->stall(pending_ms);
	}

	uint64_t duration_ns = clock_ns(CLOCK_REALTIME) - start_ns;

	if (kind || delay_ns + duration_ns >= LONG_ABSENCE_NS)
		dprintf(STDOUT_FILENO, "%s %d %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			kind ? kind->name : "unplanned", gettid(), start_ns, duration_ns, delay_ns);
	if (kind)
		CHECK(sem_post(&ended) == 0);
}

static FRAME void *event_loop(void *unused)
{
	struct epoll_event event = {.events = EPOLLIN};
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	eventfd_t count;

	CHECK(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, requests_fd, &event) == 0);
	for (;;) {
		if (epoll_wait(epoll_fd, &event, 1, -1) != 1)
			continue;
		CHECK(eventfd_read(requests_fd, &count) == 0);
		handle_request();
	}
	return unused;
}

static FRAME void take_job(void)
{
	MUST(pthread_mutex_lock(&queue_lock));
	while (!queued)
		MUST(pthread_cond_wait(&queue_filled, &queue_lock));
	queued = false;
	MUST(pthread_mutex_unlock(&queue_lock));
}

static FRAME void *worker_main(void *unused)
{
	for (;;) {
		take_job();
		handle_request();
	}
	return unused;
}

static FRAME void *send_requests(void *to_pool)
{
	for (unsigned int seed = 1;;) {
		uint64_t none = 0;

		SLEEP_MS(2 + rand_r(&seed) % 16);
		atomic_compare_exchange_strong(&oldest_request_ns, &none, clock_ns(CLOCK_REALTIME));
		if (!to_pool) {
			CHECK(eventfd_write(requests_fd, 1) == 0);
			continue;
		}
		MUST(pthread_mutex_lock(&queue_lock));
		queued = true;
		MUST(pthread_mutex_unlock(&queue_lock));
		MUST(pthread_cond_signal(&queue_filled));
	}
	return NULL;
}

static const struct kind *kind_named(const char *name)
{
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	}
	fprintf(stderr, "no kind of stall is called %s\n", name);
	_exit(2);
}

int main(int argc, char **argv)
{
	CHECK(argc > 4);

	bool is_pool = strcmp(argv[1], "pool") == 0;
	unsigned int seed = atoi(argv[2]);

	CHECK(sem_init(&begun, 0, 0) == 0 && sem_init(&ended, 0, 0) == 0);
	CHECK(pipe(reply_fds) == 0);
	requests_fd = eventfd(0, EFD_CLOEXEC);
	for (int i = 0; i < (is_pool ? N_WORKERS : 1); i++)
		thread_start(is_pool ? "worker" : "loop", is_pool ? worker_main : event_loop, NULL);
	thread_start("client", send_requests, is_pool ? &queued : NULL);
	READY();
	AWAIT_CUE();
	for (int i = 0; i < atoi(argv[3]); i++) {
		const struct kind *kind = kind_named(argv[4 + i % (argc - 4)]);

		SLEEP_MS(600 + rand_r(&seed) % 900);
		/* A third are of the shortest length, which is the hardest to see. */
		kind->cause(kind, SHORTEST_MS + (i % 3 ? rand_r(&seed) % 400 : 0));
		CHECK(sem_wait(&ended) == 0);
	}
	dprintf(STDOUT_FILENO, "done\n");
	SLEEP_FOR_EVER();
}
