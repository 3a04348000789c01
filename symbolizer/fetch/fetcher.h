/*
 * Fetches debug files from debuginfod servers, one at a time, on a thread of its own.
 *
 * The daemon never touches the network. For each file it runs profd-fetch (download.h), which has
 * no privileges and can write nothing in the cache but the one draft that it is handed. A daemon
 * that is itself without a network asks a service to run it (service.h).
 */
#pragma once

#include <glib.h>

struct fetcher;

struct fetcher_options {
	const char *state_dir;
	const char *const *urls;
	size_t cache_bytes; /* for all the files, and so for any one */
	unsigned int timeout_ms;
	const char *program;	 /* NULL: profd-fetch, in PROFD_LIBEXEC */
	const char *socket_path; /* of the service; NULL: run @program as a child */
};

struct fetcher *fetcher_new(const struct fetcher_options *options, GError **error);

/* Abandons a download in progress. */
void fetcher_free(struct fetcher *fetcher);

/* Where the files appear. It lives as long as @fetcher. */
const char *fetcher_get_cache_dir(const struct fetcher *fetcher);

/* From any thread; does not block. A wish that is dropped or fails can be made again later. */
void fetcher_want(struct fetcher *fetcher, const char *build_id);
