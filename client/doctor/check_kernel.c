/* The kernel: its version, how it was built, and lockdown. */
#include "client/doctor/checks.h"
#include "daemon/needs.h"

#include <errno.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_CONFIG_BYTES (4U << 20)

static const struct feature {
	const char *option;
	enum verdict verdict;
	const char *effect;
} features[] = {
	{"BPF_SYSCALL", VERDICT_BROKEN, "nothing can be sampled"},
	{"PERF_EVENTS", VERDICT_BROKEN, "nothing can be sampled"},
	{"BPF_EVENTS", VERDICT_BROKEN, "nothing can be sampled"},
	{"SECCOMP_FILTER", VERDICT_BROKEN, "the symbolizer has no sandbox, and reads no file"},
	{"SCHED_INFO", VERDICT_WARNING, "time spent waiting for a CPU is not measured"},
	{"KALLSYMS", VERDICT_WARNING, "kernel frames have no names"},
	{"UPROBE_EVENTS", VERDICT_NOTE, "profctl calls cannot probe functions"},
};

/* zlib passes a file that is not compressed through as it is. */
static char *read_maybe_compressed(const char *path)
{
	gzFile file = gzopen(path, "rbe");
	g_autoptr(GString) text = g_string_new("\n");
	char block[4096];
	int size = 0;

	if (!file)
		return NULL;
	while (text->len < MAX_CONFIG_BYTES && (size = gzread(file, block, sizeof(block))) > 0)
		g_string_append_len(text, block, size);
	if (gzclose(file) != Z_OK || size != 0 || !strstr(text->str, "\nCONFIG_"))
		return NULL;
	return g_string_free(g_steal_pointer(&text), false);
}

char *kernel_config_read(const struct patient *patient)
{
	g_autofree char *built_in = g_build_filename(patient->proc_root, "config.gz", NULL);
	g_autofree char *installed =
		g_strconcat(patient->boot_root, "/config-", patient->system.release, NULL);

	return read_maybe_compressed(built_in) ?: read_maybe_compressed(installed);
}

const char *kernel_config_find(const struct exam *exam, const char *option)
{
	g_autofree char *key = g_strconcat("\nCONFIG_", option, "=", NULL);
	const char *line = exam->kernel_config ? strstr(exam->kernel_config, key) : NULL;

	return line ? line + strlen(key) : NULL;
}

void check_kernel(struct exam *exam)
{
	const struct utsname *system = &exam->patient->system;

	if (needs_accept_kernel(system->release, system->version))
		exam_add(exam, VERDICT_OK, "Linux %s", system->release);
	else
		row_set_remedy(exam_add(exam, VERDICT_BROKEN,
					"Linux %s is too old to sample safely.", system->release),
			       "Upgrade to Linux " NEEDS_OLDEST_KERNEL " or later.");
}

void check_architecture(struct exam *exam)
{
	const char *machine = exam->patient->system.machine;

	/* Under a 32-bit personality, uname() misleads where a running daemon does not. */
	if (g_str_equal(machine, NEEDS_MACHINE) || exam->patient->status)
		exam_add(exam, VERDICT_OK, NEEDS_MACHINE);
	else
		row_set_remedy(exam_add(exam, VERDICT_BROKEN,
					"This machine is %s, and profd samples only " NEEDS_MACHINE
					".",
					machine),
			       "Sample elsewhere; profctl still reads files here, with --input.");
}

void check_kernel_config(struct exam *exam)
{
	const struct patient *patient = exam->patient;
	bool complete = true;

	if (!exam->kernel_config) {
		exam_add(exam, VERDICT_UNCHECKED,
			 "Neither %s/config.gz nor %s/config-%s can be read.", patient->proc_root,
			 patient->boot_root, patient->system.release);
		return;
	}
	for (const struct feature *at = features; at < features + G_N_ELEMENTS(features); at++) {
		if (kernel_config_find(exam, at->option))
			continue;
		complete = false;
		row_set_remedy(exam_add(exam, at->verdict, "The kernel lacks CONFIG_%s, so %s.",
					at->option, at->effect),
			       "Boot a kernel built with CONFIG_%s=y, such as Debian's.",
			       at->option);
	}
	if (complete)
		exam_add(exam, VERDICT_OK, "kernel features");
}

void check_btf(struct exam *exam)
{
	g_autofree char *path = g_build_filename(exam->patient->sys_root, NEEDS_BTF_IN_SYSFS, NULL);

	/* A daemon that runs has found it, even if this container has no /sys. */
	if (exam->patient->status || access(path, R_OK) == 0)
		exam_add(exam, VERDICT_OK, "BTF");
	else if (errno == EACCES)
		exam_add(exam, VERDICT_UNCHECKED, "Only root may read %s.", path);
	else
		exam_add_message(exam, VERDICT_BROKEN, "The sampler cannot be loaded",
				 "the kernel's BTF is not at /sys/" NEEDS_BTF_IN_SYSFS
				 "; " NEEDS_BTF_REMEDY);
}

/* With securityfs mounted, the file is missing only where that security module is not in use. */
static bool lockdown_is_absent(const struct exam *exam)
{
	g_autofree char *list =
		g_build_filename(exam->patient->sys_root, "kernel/security/lsm", NULL);

	return access(list, F_OK) == 0 ||
	       (exam->kernel_config && !kernel_config_find(exam, "SECURITY_LOCKDOWN_LSM"));
}

/* "integrity", which Secure Boot selects, forbids only writing to the kernel. */
void check_lockdown(struct exam *exam)
{
	g_autofree char *modes = read_under(exam->patient->sys_root, "kernel/security/lockdown");
	int cause = errno;
	bool loaded = exam->patient->status;

	if (modes && strstr(modes, "[confidentiality]"))
		row_set_remedy(exam_add(exam, loaded ? VERDICT_WARNING : VERDICT_BROKEN,
					"The kernel is locked down for confidentiality, which "
					"refuses BPF programs that read its memory%s.",
					loaded ? ": the daemon will not start again" : ""),
			       "Reboot with lockdown=integrity on the kernel's command line.");
	else if (modes && strstr(modes, "[integrity]"))
		exam_add(exam, VERDICT_OK, "lockdown for integrity only");
	else if (modes || (cause == ENOENT && lockdown_is_absent(exam)))
		exam_add(exam, VERDICT_OK, "no lockdown");
	else
		exam_add(exam, VERDICT_UNCHECKED, "%s/kernel/security/lockdown: %s.",
			 exam->patient->sys_root,
			 cause == ENOENT ? "securityfs is not mounted" : g_strerror(cause));
}
