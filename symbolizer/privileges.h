/* How a program that the daemon has started gives up what it inherited. */
#pragma once

#include <stdbool.h>

/*
 * Whether privileges_drop() will try to change user. A daemon that is not root passes on its
 * capabilities, and without CAP_KILL among them it could not end a child that had changed.
 */
bool privileges_allow_user_change(void);

/*
 * Becomes nobody, without groups, where that is allowed. Either way the process is left with no
 * capabilities and no way to gain any, is not dumpable, and dies with its parent. Sets errno.
 */
bool privileges_drop(void);
