/*
 * profd-fetch BUILD_ID MAX_BYTES URLS: downloads one debug file to its standard output.
 *
 * It is started in a scratch directory that nobody else can reach, and gives up its privileges
 * before it speaks to a server. On failure it writes the cause, on one line, to standard error.
 *
 * profd-fetch --serve: the same as a service, for a daemon that has no network to pass on.
 *
 * Its standard input and output are a connection. It reads the three arguments as one line, and
 * answers with a download_reply and the file. It ends as soon as the daemon hangs up.
 */
#pragma once

#include <stdint.h>

#define DOWNLOAD_PROGRAM "profd-fetch"

/* The size of the file that follows, or a negative errno: ENOENT where no server has it. */
typedef int64_t download_reply;

enum download_status {
	DOWNLOAD_DONE = 0,
	DOWNLOAD_FAILED = 1,
	DOWNLOAD_USAGE = 2,
	DOWNLOAD_NOT_FOUND = 3,
};
