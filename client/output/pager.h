/* The user's pager: $PAGER, else less. */
#pragma once

#include <sys/types.h>

/* Returns the pipe to it, or -1 where there is no pager to run. */
int pager_start(pid_t *pid);

/* Returns when the user has left it. Close its pipe first. */
void pager_wait(pid_t pid);
