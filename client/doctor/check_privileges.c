/* What the caller may see, and what the daemon may do. */
#include "client/doctor/checks.h"

#include <linux/capability.h>

#define CAP(name) (UINT64_C(1) << CAP_##name)
#define OWN_ONLY "You see only your own processes, without kernel frames"

static const struct capability {
	const char *name;
	uint64_t any_of;
	enum verdict verdict;
	const char *effect;
} capabilities[] = {
	{"CAP_SYS_ADMIN", CAP(SYS_ADMIN), VERDICT_BROKEN, "nothing can be sampled"},
	{"CAP_SYS_PTRACE", CAP(SYS_PTRACE), VERDICT_BROKEN, "no process's files can be found"},
	{"CAP_DAC_READ_SEARCH", CAP(DAC_READ_SEARCH) | CAP(DAC_OVERRIDE), VERDICT_WARNING,
	 "other users' programs may lack names and stacks"},
	{"CAP_SETUID", CAP(SETUID), VERDICT_WARNING,
	 "other users' private debug files and perf maps are not read"},
	{"CAP_SETGID", CAP(SETGID), VERDICT_WARNING,
	 "other users' private debug files and perf maps are not read"},
};

static bool read_capabilities(const struct patient *patient, const char *process, uint64_t *held)
{
	static const char label[] = "\nCapEff:";
	g_autofree char *path = g_build_filename(process, "status", NULL);
	g_autofree char *status = read_under(patient->proc_root, path);
	const char *line = status ? strstr(status, label) : NULL;

	if (line)
		*held = g_ascii_strtoull(line + strlen(label), NULL, 16);
	return line;
}

static void judge_capabilities(struct exam *exam, uint64_t held, const char *holder,
			       const char *where)
{
	bool complete = true;

	for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
		const struct capability *wanted = &capabilities[i];

		if (held & wanted->any_of)
			continue;
		complete = false;
		row_set_remedy(exam_add(exam, wanted->verdict, "%s lacks %s, so %s.", holder,
					wanted->name, wanted->effect),
			       "Grant it %s.", where);
	}
	if (complete)
		exam_add(exam, VERDICT_OK, "capabilities");
}

/* Only the first user namespace maps every ID. */
static bool is_in_user_namespace(const struct patient *patient)
{
	g_autofree char *map = read_under(patient->proc_root, "self/uid_map");

	return map && !strstr(map, " 4294967295");
}

/* With no daemon, root's own capabilities are those that one started from here would have. */
void check_capabilities(struct exam *exam)
{
	const struct patient *patient = exam->patient;
	g_autofree char *daemon = g_strdup_printf("%d", patient->daemon_pid);
	bool would_start_one = !patient->status && !patient->daemon_pid && patient->uid == 0;
	uint64_t held;

	if (patient->daemon_pid && read_capabilities(patient, daemon, &held))
		judge_capabilities(exam, held, "The daemon",
				   "in CapabilityBoundingSet= and AmbientCapabilities= "
				   "(systemctl edit profd), and restart profd");
	else if (would_start_one && is_in_user_namespace(patient))
		row_set_remedy(exam_add(exam, VERDICT_BROKEN,
					"This is a user namespace, whose root cannot load BPF "
					"programs."),
			       "Run profd on the host, and name its socket with --socket.");
	else if (would_start_one && read_capabilities(patient, "self", &held))
		judge_capabilities(exam, held, "A daemon started from here",
				   "to this container, or run profd on the host");
	else if (patient->status)
		exam_add(exam, VERDICT_UNCHECKED, "The daemon's process is not visible in %s.",
			 patient->proc_root);
	else
		exam_add(exam, VERDICT_UNCHECKED, EXAM_NO_DAEMON);
}

void check_access(struct exam *exam)
{
	const struct patient *patient = exam->patient;
	const char *group = patient->group_name;
	bool entitled = patient->uid == 0 || patient->membership == MEMBERSHIP_ACTIVE;

	if (patient->status ? get_flag(patient->status, "privileged") : entitled)
		exam_add(exam, VERDICT_OK, "you may see every process");
	else if (patient->uid == 0)
		row_set_remedy(exam_add(exam, VERDICT_NOTE,
					OWN_ONLY ": to the daemon, this root is not the host's."),
			       "Run profctl outside this user namespace.");
	else if (entitled)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					OWN_ONLY ": you are in the group %s, but the daemon does "
						 "not know that group.",
					group),
			       "Run sudo systemctl restart profd; it may be older than the group.");
	else if (patient->membership == MEMBERSHIP_NEXT_LOGIN)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					OWN_ONLY ": this session began before you were added to "
						 "the group %s.",
					group),
			       "Log in again, or run newgrp %s.", group);
	else if (patient->membership == MEMBERSHIP_NONE)
		row_set_remedy(exam_add(exam, VERDICT_NOTE, OWN_ONLY "."),
			       "Use sudo, or run sudo adduser \"$USER\" %s and log in again.",
			       group);
	else
		row_set_remedy(exam_add(exam, VERDICT_NOTE, OWN_ONLY "."),
			       "Use sudo, or create the group %s (sudo systemd-sysusers), join it "
			       "and restart profd.",
			       group);
}
