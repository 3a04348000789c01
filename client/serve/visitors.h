/*
 * The open connections. libmicrohttpd only times out silence, so a client that trickles bytes
 * could keep its place for ever; these have deadlines.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct visitor {
	int fd;
	int64_t deadline_us; /* under the lock of its list; 0: none */

	/* Of the last profile that it waited for. Only its own thread uses these. */
	char *last_query;
	int64_t last_until_us;
};

struct visitors {
	GMutex lock;
	GList *list;
};

/* Watches a copy of @fd. NULL if there is no descriptor left for one. */
struct visitor *visitors_add(struct visitors *visitors, int fd, unsigned int seconds);
void visitors_remove(struct visitors *visitors, struct visitor *visitor);

/* From now; 0 is without limit. */
void visitors_allow(struct visitors *visitors, struct visitor *visitor, unsigned int seconds);

/* Hangs up on those whose time is over. */
void visitors_expire(struct visitors *visitors);
