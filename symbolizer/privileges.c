#include "symbolizer/privileges.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NOBODY 65534

static bool is_capable(cap_value_t wanted)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	if (held)
		cap_get_flag(held, wanted, CAP_EFFECTIVE, &value);
	cap_free(held);
	return value == CAP_SET;
}

bool privileges_allow_user_change(void)
{
	return geteuid() == 0 ||
	       (is_capable(CAP_SETUID) && is_capable(CAP_SETGID) && is_capable(CAP_KILL));
}

/* The group goes too: the daemon's own is the one that its socket trusts. */
static bool become_nobody(void)
{
	if (setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	    setresuid(NOBODY, NOBODY, NOBODY) == 0)
		return true;
	/* Root stays root where it may not change, or where its namespace has no such user. */
	return geteuid() == 0 && (errno == EPERM || errno == EINVAL);
}

/* Emptying the permitted set empties the ambient one. */
static bool drop_capabilities(void)
{
	cap_t none = cap_init();
	bool is_dropped = none && cap_set_proc(none) == 0;

	cap_free(none);
	return is_dropped;
}

bool privileges_drop(void)
{
	/* A change of user clears the parent-death signal, so that is set after it. */
	return (!privileges_allow_user_change() || become_nobody()) && drop_capabilities() &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}
