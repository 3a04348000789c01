/* Answers questions on a thread of its own, so that keys never wait for a query. */
#pragma once

#include "client/source/source.h"
#include "client/top/question.h"

struct top_feed;

struct top_answer {
	uint64_t serial;
	json_t *report; /* the taker owns this, or else @error */
	GError *error;
	int64_t took_us;
};

/* Reads the source's file, or samples its command or duration, or else connects to a daemon. */
struct top_feed *top_feed_new(struct source *source, GError **error);

/* Abandons a query in progress. */
void top_feed_free(struct top_feed *feed);
typedef struct top_feed top_feed_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(top_feed_t, top_feed_free)

bool top_feed_is_private(const struct top_feed *feed);

/* Readable when there is an answer to take. */
int top_feed_get_fd(const struct top_feed *feed);

/* Replaces a question that has not been begun. Its answer will carry @serial. */
void top_feed_ask(struct top_feed *feed, const struct top_question *question, uint64_t serial);

/* Takes the latest answer, if there is one. */
bool top_feed_take(struct top_feed *feed, struct top_answer *answer);

void top_answer_clear(struct top_answer *answer);
