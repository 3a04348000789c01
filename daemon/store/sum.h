/* Adds windows up into a profile: for a question, and for a coarser window. */
#pragma once

#include "daemon/store/reader.h"
#include "daemon/store/window.h"

/*
 * What @request picks from @windows, of which there is one at least, and its recent part. With
 * @by_owner, the times that a process had under different owners stay apart.
 *
 * It marks the windows that it finds damaged. The sum may then have a part of them, and has to be
 * made again; windows that are marked already count as gaps.
 */
struct store_answer windows_sum(struct database *database, GArray *windows,
				const struct store_request *request, bool by_owner);
