#include "daemon/capture/mailbox.h"

#include "daemon/capture/capture.h"
#include "daemon/capture/clock.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct mailbox {
	int event_fd;
	atomic_bool hurried;
	atomic_uint_fast64_t jobs_cpu_ns;

	GMutex lock;
	GCond answered;
	GQueue posted;

	/* The capture thread's. */
	GQueue collected;
	GQueue waiters;
	unsigned int unfinished_jobs;
};

struct message {
	void (*deliver)(void *data);
	void *data;
};

struct waiter {
	struct mailbox *mailbox;
	bool (*step)(void *data, bool time_is_up);
	void *data;
	uint64_t deadline_ns;
	bool done;
};

struct mailbox *mailbox_new(GError **error)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, "eventfd: %s",
			    g_strerror(errno));
		return NULL;
	}

	struct mailbox *mailbox = g_new0(struct mailbox, 1);

	mailbox->event_fd = fd;
	g_mutex_init(&mailbox->lock);
	g_cond_init(&mailbox->answered);
	return mailbox;
}

void mailbox_free(struct mailbox *mailbox)
{
	if (!mailbox)
		return;
	/* The last sender may not have let go of the lock yet. */
	g_mutex_lock(&mailbox->lock);
	g_mutex_unlock(&mailbox->lock);
	g_queue_clear_full(&mailbox->posted, g_free);
	g_mutex_clear(&mailbox->lock);
	g_cond_clear(&mailbox->answered);
	close(mailbox->event_fd);
	g_free(mailbox);
}

int mailbox_fd(const struct mailbox *mailbox)
{
	return mailbox->event_fd;
}

void mailbox_wake(struct mailbox *mailbox)
{
	eventfd_write(mailbox->event_fd, 1);
}

void mailbox_hurry(struct mailbox *mailbox)
{
	mailbox->hurried = true;
	mailbox_wake(mailbox);
}

void mailbox_post(struct mailbox *mailbox, void (*deliver)(void *data), void *data)
{
	struct message message = {deliver, data};

	g_mutex_lock(&mailbox->lock);
	g_queue_push_tail(&mailbox->posted, g_memdup2(&message, sizeof(message)));
	if (mailbox->posted.length == 1)
		mailbox_wake(mailbox);
	g_mutex_unlock(&mailbox->lock);
}

void mailbox_collect(struct mailbox *mailbox)
{
	g_mutex_lock(&mailbox->lock);
	mailbox->collected = mailbox->posted;
	g_queue_init(&mailbox->posted);
	g_mutex_unlock(&mailbox->lock);
}

void mailbox_deliver(struct mailbox *mailbox)
{
	struct message *message;

	while ((message = g_queue_pop_head(&mailbox->collected))) {
		message->deliver(message->data);
		g_free(message);
	}
}

static void waiter_arrive(void *data)
{
	struct waiter *waiter = data;

	g_queue_push_tail(&waiter->mailbox->waiters, waiter);
}

void mailbox_await(struct mailbox *mailbox, bool (*step)(void *data, bool time_is_up), void *data,
		   uint64_t deadline_ns)
{
	struct waiter waiter = {mailbox, step, data, deadline_ns, false};

	mailbox_post(mailbox, waiter_arrive, &waiter);
	g_mutex_lock(&mailbox->lock);
	while (!waiter.done)
		g_cond_wait(&mailbox->answered, &mailbox->lock);
	g_mutex_unlock(&mailbox->lock);
}

bool mailbox_serve_waiters(struct mailbox *mailbox)
{
	for (unsigned int n = mailbox->waiters.length; n > 0; n--) {
		struct waiter *waiter = g_queue_pop_head(&mailbox->waiters);
		bool time_is_up = mailbox->hurried || clock_now_ns() >= waiter->deadline_ns;

		if (!waiter->step(waiter->data, time_is_up)) {
			g_queue_push_tail(&mailbox->waiters, waiter);
			continue;
		}
		g_mutex_lock(&mailbox->lock);
		waiter->done = true;
		g_cond_broadcast(&mailbox->answered);
		g_mutex_unlock(&mailbox->lock);
	}
	return mailbox->waiters.length > 0;
}

static void job_finish(void *data)
{
	struct job *job = data;

	job->mailbox->unfinished_jobs--;
	job->finish(job);
}

static void job_run(void *data, G_GNUC_UNUSED void *unused)
{
	struct job *job = data;
	uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!job->mailbox->hurried)
		job->run(job);
	job->mailbox->jobs_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	mailbox_post(job->mailbox, job_finish, job);
}

GThreadPool *job_pool_new(int max_threads)
{
	return g_thread_pool_new(job_run, NULL, max_threads, max_threads == 1, NULL);
}

void job_start(struct job *job, GThreadPool *pool, struct mailbox *mailbox)
{
	job->mailbox = mailbox;
	mailbox->unfinished_jobs++;
	g_thread_pool_push(pool, job, NULL);
}

unsigned int mailbox_unfinished_jobs(const struct mailbox *mailbox)
{
	return mailbox->unfinished_jobs;
}

uint64_t mailbox_jobs_cpu_ns(const struct mailbox *mailbox)
{
	return mailbox->jobs_cpu_ns;
}
