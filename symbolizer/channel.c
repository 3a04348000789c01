#include "symbolizer/channel.h"

#include "symbolizer/error.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

struct header {
	uint32_t type;
	uint32_t size;
};

union fd_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

void message_clear(struct message *received)
{
	if (received->fd >= 0)
		close(received->fd);
	g_free(received->payload);
	*received = MESSAGE_INIT;
}

struct message message_borrow(enum wire_type type, const GByteArray *payload, int fd)
{
	return (struct message){
		.type = type,
		.fd = fd,
		.payload = payload ? payload->data : NULL,
		.size = payload ? payload->len : 0,
	};
}

static bool wait_until_ready(const struct channel *channel, short events, GError **error)
{
	struct pollfd fds[] = {{channel->fd, events}, {channel->interrupt_fd, POLLIN}};

	for (;;) {
		gint64 left_ms = (channel->deadline_us - g_get_monotonic_time()) / 1000;
		int timeout_ms = channel->deadline_us ? (int)CLAMP(left_ms, 0, INT_MAX) : -1;
		int n_ready = timeout_ms ? poll(fds, G_N_ELEMENTS(fds), timeout_ms) : 0;

		if (n_ready == 0)
			return symbolizer_fail(error, SYMBOLIZER_ERROR_TIMEOUT,
					       "the symbolizer's worker ran out of time");
		if (n_ready < 0 && errno != EINTR)
			return symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM,
					       "cannot wait for the symbolizer's worker: %s",
					       g_strerror(errno));
		if (n_ready > 0 && fds[1].revents)
			return symbolizer_fail(error, SYMBOLIZER_ERROR_INTERRUPTED,
					       "the symbolizer was interrupted");
		if (n_ready > 0)
			return true;
	}
}

/* Accounts for the result of one sendmsg() or recvmsg() on @rest. */
static bool advance(struct iovec *rest, ssize_t n_moved, GError **error)
{
	if (n_moved < 0 && (errno == EINTR || errno == EAGAIN))
		return true;
	if (n_moved <= 0)
		return symbolizer_fail(error, SYMBOLIZER_ERROR_DIED,
				       "the symbolizer's worker died");
	rest->iov_base = (char *)rest->iov_base + n_moved;
	rest->iov_len -= n_moved;
	return true;
}

static bool send_all(const struct channel *channel, struct iovec rest, int fd, GError **error)
{
	size_t size = rest.iov_len;
	union fd_control control = {.bytes = {0}};

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	while (rest.iov_len) {
		struct msghdr msg = {.msg_iov = &rest, .msg_iovlen = 1};

		if (fd >= 0 && rest.iov_len == size) {
			msg.msg_control = &control;
			msg.msg_controllen = sizeof(control);
		}
		if (!wait_until_ready(channel, POLLOUT, error))
			return false;

		ssize_t n_sent = sendmsg(channel->fd, &msg, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (n_sent < 0 && errno == EBADF)
			return symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM,
					       "the file to symbolize is not open");
		if (!advance(&rest, n_sent, error))
			return false;
	}
	return true;
}

static bool receive_all(const struct channel *channel, struct iovec rest, int *fd, GError **error)
{
	while (rest.iov_len) {
		union fd_control control = {.bytes = {0}};
		struct msghdr msg = {.msg_iov = &rest, .msg_iovlen = 1};

		if (channel->accepts_fds && *fd < 0) {
			msg.msg_control = &control;
			msg.msg_controllen = CMSG_LEN(sizeof(*fd));
		}
		if (!wait_until_ready(channel, POLLIN, error) ||
		    !advance(&rest, recvmsg(channel->fd, &msg, MSG_DONTWAIT), error))
			return false;
		if (control.header.cmsg_type == SCM_RIGHTS)
			memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	}
	return true;
}

bool channel_send(const struct channel *channel, const struct message *outgoing, GError **error)
{
	struct header header = {.type = outgoing->type, .size = outgoing->size};

	return send_all(channel, (struct iovec){&header, sizeof(header)}, outgoing->fd, error) &&
	       send_all(channel, (struct iovec){outgoing->payload, outgoing->size}, -1, error);
}

bool channel_receive(const struct channel *channel, struct message *out, GError **error)
{
	struct header header = {0};

	message_clear(out);
	if (!receive_all(channel, (struct iovec){&header, sizeof(header)}, &out->fd, error))
		return false;
	if (header.type > WIRE_ERROR || header.size > WIRE_MAX_BYTES)
		return symbolizer_fail_reply(error);
	out->type = header.type;
	out->size = header.size;
	out->payload = g_malloc(header.size);
	return receive_all(channel, (struct iovec){out->payload, out->size}, &out->fd, error);
}
