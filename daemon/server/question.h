/* What the methods that answer from a profile share: who asks about what, and the way to it. */
#pragma once

#include "daemon/server/methods.h"
#include "daemon/summary/report.h"

struct question {
	struct call *call;
	struct viewer viewer;
	struct selection selection;
};

void question_clear(struct question *question);
typedef struct question question_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(question_t, question_clear)

/* From the peer and the parameter "selection". @question starts as all zeros. */
bool question_read(struct question *question, struct call *call, GError **error);

/* The same with the parameter "options", whose origin then points into @question. */
bool question_read_with_options(struct question *question, struct call *call,
				struct report_options *options, GError **error);

/* history_query() and profile_apply_pruning(), with errors fit for a reply. */
struct profile *question_ask(const struct question *question, GError **error);
bool question_prune(const struct question *question, struct profile **profile,
		    struct profile **whole, GError **error);

/* Adds "exclusions" to @document, which it returns, if rules may have thinned out the answer. */
json_t *question_put_exclusions(const struct question *question, json_t *document);
