/* Gets from the daemon what a request asks for. Each request has its own thread and connection. */
#pragma once

#include "client/serve/visitors.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Its codes are HTTP's. */
#define HTTP_ERROR (http_error_quark())
GQuark http_error_quark(void);

struct answers {
	const char *socket_path;
	atomic_uint n_profiles; /* requests for one, in progress */
	int turns_fd;		/* a semaphore, held while a profile is in memory */
};

struct question {
	struct answers *answers;
	struct visitor *visitor; /* every wait ends when it hangs up */
	char *const *pairs;	 /* as parameters_read() takes them */
};

bool answers_open(struct answers *answers, const char *socket_path, GError **error);
void answers_close(const struct answers *answers);

/* These give the body of the response, or an error in HTTP_ERROR. */
GBytes *answer_profile(const struct question *question, GError **error);
GBytes *answer_metrics(const struct question *question, GError **error);
