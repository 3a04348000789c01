#include "daemon/capture/kernel/requirements.h"

#include "daemon/capture/capture.h"
#include "daemon/needs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_BTF "/sys/" NEEDS_BTF_IN_SYSFS

bool requirements_check_kernel(const char *release, const char *version, GError **error)
{
	if (needs_accept_kernel(release, version))
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "kernel %s: too old to sample safely; upgrade to Linux " NEEDS_OLDEST_KERNEL
		    " or later",
		    release);
	return false;
}

static bool has_capability(cap_t capabilities, cap_value_t wanted)
{
	cap_flag_value_t value = CAP_CLEAR;

	return capabilities && cap_get_flag(capabilities, wanted, CAP_EFFECTIVE, &value) == 0 &&
	       value == CAP_SET;
}

static bool check_privileges(GError **error)
{
	cap_t capabilities = cap_get_proc();
	const char *missing = NULL;

	if (!has_capability(capabilities, CAP_SYS_ADMIN))
		missing = "CAP_SYS_ADMIN";
	else if (!has_capability(capabilities, CAP_SYS_PTRACE))
		missing = "CAP_SYS_PTRACE";
	cap_free(capabilities);
	if (missing)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_DENIED,
			    "missing privileges: sampling needs %s; run profd as root, or start it "
			    "with 'systemctl start profd' (see profctl doctor)",
			    missing);
	return !missing;
}

static bool check_btf(GError **error)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "kernel BTF %s: %s; " NEEDS_BTF_REMEDY, KERNEL_BTF, g_strerror(errno));
	return false;
}

/* With another namespace's /proc, a PID would lead to some other process's files. */
static bool check_proc(const char *proc_root, GError **error)
{
	g_autofree char *self = g_build_filename(proc_root, "self", NULL);
	g_autofree char *pid = g_file_read_link(self, NULL);

	if (pid && strtol(pid, NULL, 10) == getpid())
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "%s: not that of this PID namespace; mount it afresh (unshare --mount-proc)",
		    proc_root);
	return false;
}

bool requirements_check(const char *proc_root, GError **error)
{
	struct utsname host = {0};

	uname(&host);
	return requirements_check_kernel(host.release, host.version, error) && check_btf(error) &&
	       check_privileges(error) && check_proc(proc_root, error);
}
