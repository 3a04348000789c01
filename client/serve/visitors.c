#include "client/serve/visitors.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

struct visitor *visitors_add(struct visitors *visitors, int fd, unsigned int seconds)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return NULL;

	struct visitor *visitor = g_new0(struct visitor, 1);

	visitor->fd = copy;
	visitors_allow(visitors, visitor, seconds);
	g_mutex_lock(&visitors->lock);
	visitors->list = g_list_prepend(visitors->list, visitor);
	g_mutex_unlock(&visitors->lock);
	return visitor;
}

void visitors_remove(struct visitors *visitors, struct visitor *visitor)
{
	g_mutex_lock(&visitors->lock);
	visitors->list = g_list_remove(visitors->list, visitor);
	g_mutex_unlock(&visitors->lock);
	close(visitor->fd);
	g_free(visitor->last_query);
	g_free(visitor);
}

void visitors_allow(struct visitors *visitors, struct visitor *visitor, unsigned int seconds)
{
	g_mutex_lock(&visitors->lock);
	visitor->deadline_us =
		seconds ? g_get_monotonic_time() + (int64_t)seconds * G_USEC_PER_SEC : 0;
	g_mutex_unlock(&visitors->lock);
}

void visitors_expire(struct visitors *visitors)
{
	int64_t now_us = g_get_monotonic_time();

	g_mutex_lock(&visitors->lock);
	for (const GList *link = visitors->list; link; link = link->next) {
		const struct visitor *visitor = link->data;

		if (visitor->deadline_us && visitor->deadline_us < now_us)
			shutdown(visitor->fd, SHUT_RDWR);
	}
	g_mutex_unlock(&visitors->lock);
}
