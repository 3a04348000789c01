#include "client/top/feed.h"

#include "client/cli/errors.h"
#include "client/query/query.h"
#include "client/top/link.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/prune.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define KEEP_ALIVE_US (INT64_C(5) * G_USEC_PER_SEC)

struct top_feed {
	const struct source *source;
	struct profile *profile; /* answers come from this, or else from @link */
	struct top_link *link;
	GThread *thread;
	int event_fd;

	GMutex mutex; /* guards what follows */
	GCond changed;
	bool ending;
	bool asked;
	struct top_question question;
	uint64_t serial;
	struct top_answer answer;
};

void top_answer_clear(struct top_answer *answer)
{
	json_decref(g_steal_pointer(&answer->report));
	g_clear_error(&answer->error);
}

static json_t *report_on_profile(const struct profile *profile, const struct selection *selection,
				 struct report_options *options, GError **error)
{
	g_autoptr(profile_t) whole = NULL;
	g_autoptr(profile_t) part = profile_filter(profile, selection, error);

	if (!part || !profile_apply_pruning(&part, selection, &whole, error))
		return NULL;
	options->origin = (struct report_origin){selection, whole};
	return report_build(part, options);
}

static json_t *feed_report(struct top_feed *feed, const struct top_question *question,
			   GError **error)
{
	const struct selection *chosen = &feed->source->selection;
	const struct selection pruning = {.focus = chosen->focus, .skip = chosen->skip};
	struct report_options options = top_question_options(question);
	struct selection selection;

	top_question_select(question, feed->link ? chosen : &pruning, &selection);

	json_t *report = feed->link ? top_link_report(feed->link, &selection, &options, error)
				    : report_on_profile(feed->profile, &selection, &options, error);

	selection_clear(&selection);
	return report;
}

/* Called with the mutex, which it lets go of meanwhile. */
static void feed_answer(struct top_feed *feed)
{
	struct top_question question = feed->question;
	struct top_answer answer = {.serial = feed->serial};
	int64_t start_us = g_get_monotonic_time();

	feed->asked = false;
	g_mutex_unlock(&feed->mutex);
	answer.report = feed_report(feed, &question, &answer.error);
	answer.took_us = g_get_monotonic_time() - start_us;
	g_mutex_lock(&feed->mutex);
	top_answer_clear(&feed->answer);
	feed->answer = answer;
	eventfd_write(feed->event_fd, 1);
}

static void *feed_run(void *data)
{
	struct top_feed *feed = data;

	g_mutex_lock(&feed->mutex);
	while (!feed->ending) {
		if (feed->asked) {
			feed_answer(feed);
		} else if (!g_cond_wait_until(&feed->changed, &feed->mutex,
					      g_get_monotonic_time() + KEEP_ALIVE_US) &&
			   feed->link) {
			g_mutex_unlock(&feed->mutex);
			top_link_keep_alive(feed->link);
			g_mutex_lock(&feed->mutex);
		}
	}
	g_mutex_unlock(&feed->mutex);
	if (feed->link)
		top_link_close(feed->link);
	return NULL;
}

/* The thread inherits a mask that leaves every signal to the one that has the terminal. */
static bool feed_start(struct top_feed *feed, GError **error)
{
	sigset_t all, saved;

	feed->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (feed->event_fd < 0)
		return fail(error, "cannot create an eventfd: %s; raise the limit on open files",
			    g_strerror(errno));
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);
	feed->thread = g_thread_try_new("feed", feed_run, feed, error);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return feed->thread != NULL;
}

struct top_feed *top_feed_new(struct source *source, GError **error)
{
	g_autoptr(top_feed_t) feed = g_new0(struct top_feed, 1);

	g_mutex_init(&feed->mutex);
	g_cond_init(&feed->changed);
	feed->event_fd = -1;
	feed->source = source;
	/* Findings need whole stacks, so each question prunes for itself. */
	if (source->input || source->command || source->duration_ns)
		feed->profile = query_unpruned(source, error);
	else
		feed->link = top_link_new(source, error);
	if ((!feed->profile && !feed->link) || !feed_start(feed, error))
		return NULL;
	return g_steal_pointer(&feed);
}

void top_feed_free(struct top_feed *feed)
{
	if (!feed)
		return;
	g_mutex_lock(&feed->mutex);
	feed->ending = true;
	g_cond_signal(&feed->changed);
	g_mutex_unlock(&feed->mutex);
	if (feed->link)
		top_link_cancel(feed->link);
	if (feed->thread)
		g_thread_join(feed->thread);
	if (feed->event_fd >= 0)
		close(feed->event_fd);
	top_answer_clear(&feed->answer);
	top_link_free(feed->link);
	profile_free(feed->profile);
	g_cond_clear(&feed->changed);
	g_mutex_clear(&feed->mutex);
	g_free(feed);
}

bool top_feed_is_private(const struct top_feed *feed)
{
	return feed->link && top_link_is_private(feed->link);
}

int top_feed_get_fd(const struct top_feed *feed)
{
	return feed->event_fd;
}

void top_feed_ask(struct top_feed *feed, const struct top_question *question, uint64_t serial)
{
	g_mutex_lock(&feed->mutex);
	feed->question = *question;
	feed->serial = serial;
	feed->asked = true;
	g_cond_signal(&feed->changed);
	g_mutex_unlock(&feed->mutex);
}

bool top_feed_take(struct top_feed *feed, struct top_answer *answer)
{
	eventfd_t count;

	g_mutex_lock(&feed->mutex);
	eventfd_read(feed->event_fd, &count);
	*answer = feed->answer;
	feed->answer = (struct top_answer){0};
	g_mutex_unlock(&feed->mutex);
	return answer->report || answer->error;
}
