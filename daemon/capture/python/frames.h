/* Puts a record's Python frames in the place of the native frames that were running them. */
#pragma once

#include "daemon/capture/code/unwinder.h"
#include "daemon/capture/kernel/record.h"
#include "daemon/capture/python/codes.h"

/* Takes in the code objects that came with @record. */
void python_frames_learn(struct python_codes *codes, const struct record *record);

/*
 * Changes @unwinding's sites, and marks it truncated where the Python frames were. False, with
 * nothing changed, if the frames make no sense.
 */
bool python_frames_merge(struct python_codes *codes, const struct record *record,
			 struct unwinding *unwinding);
