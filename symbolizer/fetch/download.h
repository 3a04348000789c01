/*
 * profd-fetch BUILD_ID MAX_BYTES URLS: downloads one debug file to its standard output.
 *
 * It is started in a scratch directory that nobody else can reach, and gives up its privileges
 * before it speaks to a server. On failure it writes the cause, on one line, to standard error.
 */
#pragma once

#define DOWNLOAD_PROGRAM "profd-fetch"

enum download_status {
	DOWNLOAD_DONE = 0,
	DOWNLOAD_FAILED = 1,
	DOWNLOAD_USAGE = 2,
	DOWNLOAD_NOT_FOUND = 3,
};
