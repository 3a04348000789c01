/*
 * A connection that lasts a session, to the host's daemon or to a private one. When it breaks, the
 * next call makes another. It belongs to one thread, and a private daemon ends with that thread.
 */
#pragma once

#include "client/source/source.h"
#include "daemon/summary/report.h"

struct top_link;

/* Connects, or finds that a private daemon is needed and allowed. @source must outlive it. */
struct top_link *top_link_new(const struct source *source, GError **error);
void top_link_free(struct top_link *link);

/* Hangs up, and stops the private daemon. */
void top_link_close(struct top_link *link);

json_t *top_link_report(struct top_link *link, const struct selection *selection,
			const struct report_options *options, GError **error);

/* A daemon drops a silent client, and a private one cannot be dialled again. */
void top_link_keep_alive(struct top_link *link);

/* These two are for any thread. After the second, every call fails at once. */
bool top_link_is_private(const struct top_link *link);
void top_link_cancel(struct top_link *link);
