#include "daemon/server/scheduler.h"

#include "daemon/priority.h"

#include "daemon/server/varlink.h"

#include <errno.h>
#include <glib-unix.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/*
 * A job that touched no more than 8 MiB of new pages leaves them to the next, which would only
 * fault them in again. History's next window returns them.
 */
#define TRIM_AFTER_FAULTS 2048

struct user_class {
	struct user_limits limits;
	GThreadPool *pool;
	GHashTable *accounts; /* by UID */
	unsigned int n_connections;
};

struct account {
	struct user_class *class;
	uid_t uid;
	unsigned int n_connections;
	unsigned int n_started;
	size_t unread_bytes;
	GQueue waiting; /* of jobs, at most one for each connection */
};

struct scheduler {
	struct user_class privileged;
	struct user_class ordinary;
	GAsyncQueue *finished; /* of jobs */
	int finished_fd;
	unsigned int finished_watch;
};

static void account_start_jobs(struct account *account)
{
	const struct user_limits *limits = &account->class->limits;

	while (account->waiting.length && account->n_started < limits->calls &&
	       account->unread_bytes < limits->reply_bytes) {
		account->n_started++;
		g_thread_pool_push(account->class->pool, g_queue_pop_head(&account->waiting), NULL);
	}
}

static void account_free_if_unused(struct account *account)
{
	if (account->n_connections == 0 && account->n_started == 0)
		g_hash_table_remove(account->class->accounts, GUINT_TO_POINTER(account->uid));
}

/* Of the whole process, since a job may have used other threads. */
static long count_page_faults(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

static void run_job(void *item, void *data)
{
	struct scheduler *scheduler = data;
	struct job *job = item;
	long faults_before = count_page_faults();

	priority_set_raised(job->account->class == &scheduler->privileged);
	job->run(job->data);

	/* Once it is pushed, the job may be gone. */
	void *remains = g_steal_pointer(&job->remains);
	GDestroyNotify free_remains = job->free_remains;

	g_async_queue_push(scheduler->finished, job);
	eventfd_write(scheduler->finished_fd, 1);
	priority_set_raised(false);
	if (remains)
		free_remains(remains);
	if (count_page_faults() - faults_before > TRIM_AFTER_FAULTS)
		malloc_trim(0);
}

static void scheduler_collect(struct scheduler *scheduler)
{
	struct job *job;

	while ((job = g_async_queue_try_pop(scheduler->finished))) {
		struct account *account = job->account;

		job->done(job->data);
		account->n_started--;
		account_start_jobs(account);
		account_free_if_unused(account);
	}
}

static gboolean on_finished(int fd, G_GNUC_UNUSED GIOCondition condition, void *scheduler)
{
	eventfd_t count;

	eventfd_read(fd, &count);
	scheduler_collect(scheduler);
	return G_SOURCE_CONTINUE;
}

static void class_init(struct user_class *class, const struct user_limits *limits,
		       struct scheduler *scheduler)
{
	class->limits = *limits;
	class->accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	class->pool = g_thread_pool_new(run_job, scheduler, (int)limits->class_calls, false, NULL);
}

struct scheduler *scheduler_new(const struct user_limits *privileged,
				const struct user_limits *ordinary, GError **error)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_FAILED,
			    "cannot create an eventfd: %s; raise the limit on open files",
			    g_strerror(errno));
		return NULL;
	}

	struct scheduler *scheduler = g_new0(struct scheduler, 1);

	scheduler->finished = g_async_queue_new();
	scheduler->finished_fd = fd;
	scheduler->finished_watch = g_unix_fd_add(fd, G_IO_IN, on_finished, scheduler);
	class_init(&scheduler->privileged, privileged, scheduler);
	class_init(&scheduler->ordinary, ordinary, scheduler);
	return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
	if (!scheduler)
		return;
	g_thread_pool_free(scheduler->privileged.pool, false, true);
	g_thread_pool_free(scheduler->ordinary.pool, false, true);
	scheduler_collect(scheduler);
	g_hash_table_unref(scheduler->privileged.accounts);
	g_hash_table_unref(scheduler->ordinary.accounts);
	g_source_remove(scheduler->finished_watch);
	close(scheduler->finished_fd);
	g_async_queue_unref(scheduler->finished);
	g_free(scheduler);
}

struct account *scheduler_admit(struct scheduler *scheduler, const struct peer *peer,
				GError **error)
{
	struct user_class *class = peer->privileged ? &scheduler->privileged : &scheduler->ordinary;
	struct account *account = g_hash_table_lookup(class->accounts, GUINT_TO_POINTER(peer->uid));

	if (account && account->n_connections >= class->limits.connections) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
			    "UID %u already has %u connections to the daemon, which is the limit; "
			    "close some and try again",
			    peer->uid, account->n_connections);
		return NULL;
	}
	if (peer->uid != 0 && class->n_connections >= class->limits.class_connections) {
		g_set_error(error, VARLINK_ERROR, VARLINK_ERROR_LIMIT,
			    "the daemon has no connection to spare; try again later, or as root");
		return NULL;
	}
	if (!account) {
		account = g_new0(struct account, 1);
		account->class = class;
		account->uid = peer->uid;
		g_hash_table_insert(class->accounts, GUINT_TO_POINTER(peer->uid), account);
	}
	account->n_connections++;
	class->n_connections++;
	return account;
}

void account_release(struct account *account)
{
	account->n_connections--;
	account->class->n_connections--;
	account_free_if_unused(account);
}

const struct user_limits *account_get_limits(const struct account *account)
{
	return &account->class->limits;
}

void account_charge(struct account *account, gssize bytes)
{
	account->unread_bytes += bytes;
	if (bytes < 0)
		account_start_jobs(account);
}

void account_submit(struct account *account, struct job *job)
{
	job->account = account;
	g_queue_push_tail(&account->waiting, job);
	account_start_jobs(account);
}

bool account_cancel(struct account *account, struct job *job)
{
	return g_queue_remove(&account->waiting, job);
}
