/* Decides whether a request is let in and what answers it, and words the response. */
#pragma once

#include "client/serve/answers.h"
#include "client/serve/token.h"

#include <microhttpd.h>

struct routes {
	struct answers answers;
	const struct token *token;    /* NULL: none is asked for */
	_Atomic int64_t next_note_us; /* failures before then are not logged */
};

/* Queues the response to a request that is whole. It takes as long as the request asks. */
enum MHD_Result routes_respond(struct routes *routes, struct MHD_Connection *connection,
			       struct visitor *visitor, const char *method, const char *path);
