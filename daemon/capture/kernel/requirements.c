#include "daemon/capture/kernel/requirements.h"

#include "daemon/capture/capture.h"

#include <errno.h>
#include <stdio.h>
#include <sys/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

/* Before it, bpf_probe_read_user() in an interrupt can deadlock a hardened-usercopy kernel. */
#define OLDEST_KERNEL VERSION(6, 1, 36)

static unsigned long version_parse(const char *text)
{
	unsigned long parts[3] = {0};
	char *end;

	for (int i = 0; i < 3; i++, text = end + 1) {
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
	}
	return VERSION(parts[0], parts[1], MIN(parts[2], 999));
}

bool requirements_check_kernel(const char *release, const char *version, GError **error)
{
	const char *debian = strstr(version, "Debian ");
	unsigned long number = version_parse(release);

	if (debian && version_parse(debian + strlen("Debian ")) / 1000 == number / 1000)
		number = version_parse(debian + strlen("Debian "));
	if (number >= OLDEST_KERNEL)
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		    "kernel %s: too old to sample safely; upgrade to Linux 6.1.36 or later",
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
			    "with 'systemctl start profd'",
			    missing);
	return !missing;
}

static bool check_btf(const char *path, GError **error)
{
	if (access(path, R_OK) == 0)
		return true;
	g_set_error(
		error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
		"kernel BTF %s: %s; boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, with /sys "
		"mounted",
		path, g_strerror(errno));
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

bool requirements_check(const char *proc_root, const char *btf_path, GError **error)
{
	struct utsname host = {0};

	uname(&host);
	return requirements_check_kernel(host.release, host.version, error) &&
	       check_btf(btf_path ? btf_path : KERNEL_BTF, error) && check_privileges(error) &&
	       check_proc(proc_root, error);
}
