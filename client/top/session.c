#include "client/top/session.h"

#include "client/cli/errors.h"
#include "client/top/draw.h"
#include "client/top/feed.h"
#include "client/top/keys.h"
#include "client/top/screen.h"

#include <poll.h>
#include <signal.h>

#define REFRESH_US (INT64_C(1500) * 1000)
#define MAX_REFRESH_US (INT64_C(10) * G_USEC_PER_SEC)
#define TICK_MS 1000

/* A costly query is repeated less often: the pause after it is this many times its length. */
#define REST_FACTOR 10

struct session {
	struct top_model model;
	struct top_feed *feed;
	struct top_screen *screen;
	bool may_appear; /* what the options choose, if nothing matches yet */
	bool has_begun;	 /* until then, a failure ends the session */
	uint64_t asked_serial;
	int64_t asked_us; /* 0 once answered */
	int64_t due_us;
	int signal; /* that ended it */
};

static bool session_repeats(const struct session *session)
{
	return !session->asked_us && (top_model_slides(&session->model) || session->model.problem);
}

static void session_ask(struct session *session)
{
	struct top_model *model = &session->model;
	int64_t now_us = g_get_monotonic_time();

	if (model->serial != session->asked_serial ||
	    (session_repeats(session) && now_us >= session->due_us)) {
		struct top_question question = top_model_question(model);

		top_feed_ask(session->feed, &question, model->serial);
		session->asked_serial = model->serial;
		session->asked_us = session->asked_us ?: now_us;
	}
	model->waited_s = session->asked_us ? (now_us - session->asked_us) / G_USEC_PER_SEC : 0;
}

static bool session_take_answer(struct session *session, GError **error)
{
	struct top_answer answer;

	if (!top_feed_take(session->feed, &answer))
		return true;

	bool is_empty = error_is_no_match(answer.error);

	if (answer.error && !session->has_begun && !(is_empty && session->may_appear)) {
		g_propagate_error(error, answer.error);
		return false;
	}
	session->has_begun = true;
	if (answer.serial == session->model.serial) {
		session->asked_us = 0;
		session->due_us = g_get_monotonic_time() +
				  CLAMP(answer.took_us * REST_FACTOR, REFRESH_US, MAX_REFRESH_US);
		if (!answer.error || is_empty)
			top_model_accept(&session->model, answer.report);
		else
			top_model_fail(&session->model, answer.error->message);
	}
	top_answer_clear(&answer);
	return true;
}

static int session_patience_ms(const struct session *session)
{
	if (session_repeats(session))
		return (int)MAX((session->due_us - g_get_monotonic_time()) / 1000 + 1, 0);
	return session->asked_us ? TICK_MS : -1;
}

static bool session_loop(struct session *session, GError **error)
{
	struct pollfd fds[] = {{top_screen_get_key_fd(session->screen), POLLIN},
			       {top_screen_get_signal_fd(session->screen), POLLIN},
			       {top_feed_get_fd(session->feed), POLLIN}};

	while (!session->model.quits && !session->signal) {
		session_ask(session);
		top_draw(&session->model);
		poll(fds, G_N_ELEMENTS(fds), session_patience_ms(session));
		session->signal = top_screen_take_signals(session->screen);
		if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return fail(error, "the terminal has gone away");
		/* Keys first: they were meant for what is on the screen. */
		top_keys_read(&session->model);
		if (!session_take_answer(session, error))
			return false;
	}
	return true;
}

static bool session_browse(struct session *session, struct source *source, GError **error)
{
	session->feed = top_feed_new(source, error);
	session->screen = session->feed ? top_screen_new(error) : NULL;
	if (!session->screen)
		return false;
	if (top_feed_is_private(session->feed))
		session->model.origin = "private daemon";
	return session_loop(session, error);
}

bool top_session_run(struct source *source, GError **error)
{
	struct selection *selection = &source->selection;
	bool is_live =
		!source->input && !source->command && !source->duration_ns && !source->needs_past;
	g_autofree char *file = source->input ? g_path_get_basename(source->input) : NULL;
	struct session session = {
		.may_appear = is_live && (selection->states || selection->focus ||
					  (!selection->pid && !selection->tid)),
	};

	top_screen_set_locale();
	top_model_init(&session.model, selection, is_live);
	session.model.origin = g_strcmp0(file, "-") == 0 ? "standard input" : file;
	/* The model has the states now, and a key changes them. */
	selection->states = 0;

	bool succeeded = session_browse(&session, source, error);

	top_screen_free(session.screen);
	top_feed_free(session.feed);
	top_model_clear(&session.model);
	if (session.signal && session.signal != SIGINT)
		raise(session.signal);
	return succeeded;
}
