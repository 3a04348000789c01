/* What the profile's enumerations are called in reports and on the socket. */
#include "daemon/profile/profile.h"

const char *lock_kind_name(enum lock_kind kind)
{
	static const char *const names[N_LOCK_KINDS] = {
		[LOCK_NONE] = "none",
		[LOCK_MUTEX] = "mutex",
		[LOCK_CONDITION] = "condition",
		[LOCK_RWLOCK] = "rwlock",
		[LOCK_SEMAPHORE] = "semaphore",
		[LOCK_JOIN] = "join",
		[LOCK_BARRIER] = "barrier",
		[LOCK_SPINLOCK] = "spinlock",
		[LOCK_FUTEX] = "futex",
		[LOCK_OTHER] = "lock",
		[LOCK_SOCKET] = "socket",
		[LOCK_PIPE] = "pipe",
		[LOCK_FILE] = "file",
		[LOCK_FILE_LOCK] = "file-lock",
		[LOCK_POLL] = "poll",
		[LOCK_CHILD] = "child",
		[LOCK_GIL] = "gil",
	};

	return names[kind];
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[N_THREAD_STATES] = {
		[STATE_RUNNING] = "running",   [STATE_SPINNING] = "spinning",
		[STATE_RUNNABLE] = "runnable", [STATE_BLOCKED] = "blocked",
		[STATE_WAITING] = "waiting",
	};

	return names[state];
}

const char *truncation_name(enum truncation truncation)
{
	static const char *const names[N_TRUNCATIONS] = {
		[TRUNCATION_STACK_LIMIT] = "stack_limit", [TRUNCATION_NO_MAPPING] = "no_mapping",
		[TRUNCATION_NO_FILE] = "no_file",	  [TRUNCATION_NO_RULE] = "no_rule",
		[TRUNCATION_BAD_RULE] = "bad_rule",	  [TRUNCATION_UNSUPPORTED] = "unsupported",
	};

	return names[truncation];
}
