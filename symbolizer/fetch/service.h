/* The daemon's end of a connection to profd-fetch as a service. download.h has the protocol. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct service_request {
	const char *socket_path;
	const char *build_id;
	const char *urls;
	size_t max_bytes;
	unsigned int timeout_ms;
	int stop_fd; /* the download is abandoned once this is readable */
};

/* Writes the file to @draft_fd. Where no server has it, fails and leaves @error unset. */
bool service_download(const struct service_request *request, int draft_fd, GError **error);
