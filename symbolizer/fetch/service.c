#include "symbolizer/fetch/service.h"

#include "symbolizer/fetch/download.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define CHUNK_BYTES (64 << 10)

struct transfer {
	const struct service_request *request;
	int socket;
	int64_t deadline_us;
};

static bool fail(GError **error, const char *cause)
{
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, cause);
	return false;
}

static bool transfer_ask(const struct transfer *transfer, GError **error)
{
	const struct service_request *request = transfer->request;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	g_autofree char *line = g_strdup_printf("%s %zu %s\n", request->build_id,
						request->max_bytes, request->urls);
	ssize_t size = (ssize_t)strlen(line);

	g_strlcpy(address.sun_path, request->socket_path, sizeof(address.sun_path));
	if (transfer->socket >= 0 &&
	    connect(transfer->socket, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    send(transfer->socket, line, size, MSG_NOSIGNAL) == size)
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
		    "%s: %s (is profd-fetch.socket running?)", request->socket_path,
		    g_strerror(errno));
	return false;
}

static bool transfer_read(const struct transfer *transfer, void *buffer, size_t size,
			  GError **error)
{
	struct pollfd fds[] = {{transfer->socket, POLLIN}, {transfer->request->stop_fd, POLLIN}};

	for (size_t done = 0; done < size;) {
		int64_t left_ms = (transfer->deadline_us - g_get_monotonic_time()) / 1000;

		if (left_ms <= 0 ||
		    TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), (int)left_ms)) <= 0 ||
		    fds[1].revents)
			return fail(error, "it took too long");

		ssize_t got = recv(transfer->socket, (char *)buffer + done, size - done, 0);

		if (got <= 0)
			return fail(error, DOWNLOAD_PROGRAM " ended early");
		done += got;
	}
	return true;
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes + done, size - done));

		if (written < 0)
			return false;
		done += written;
	}
	return true;
}

static bool transfer_save(const struct transfer *transfer, uint64_t size, int draft_fd,
			  GError **error)
{
	char chunk[CHUNK_BYTES];

	if (size > transfer->request->max_bytes)
		return fail(error, g_strerror(EFBIG));
	while (size) {
		size_t step = MIN(size, sizeof(chunk));

		if (!transfer_read(transfer, chunk, step, error))
			return false;
		if (!write_all(draft_fd, chunk, step))
			return fail(error, g_strerror(errno));
		size -= step;
	}
	return fsync(draft_fd) == 0 || fail(error, g_strerror(errno));
}

static bool transfer_run(const struct transfer *transfer, int draft_fd, GError **error)
{
	download_reply reply;

	if (!transfer_ask(transfer, error) ||
	    !transfer_read(transfer, &reply, sizeof(reply), error) || reply == -ENOENT)
		return false;
	if (reply >= 0)
		return transfer_save(transfer, reply, draft_fd, error);
	return fail(error,
		    reply >= -EHWPOISON ? g_strerror((int)-reply) : DOWNLOAD_PROGRAM " failed");
}

bool service_download(const struct service_request *request, int draft_fd, GError **error)
{
	struct transfer transfer = {
		request,
		socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
		g_get_monotonic_time() + request->timeout_ms * G_TIME_SPAN_MILLISECOND,
	};
	bool is_done = transfer_run(&transfer, draft_fd, error);

	if (transfer.socket >= 0)
		close(transfer.socket);
	return is_done;
}
