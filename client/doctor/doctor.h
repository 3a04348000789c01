/*
 * What on this host spoils profiles. The facts are gathered first, into a struct patient; each
 * check then reads those, and files under the roots that they name, and changes nothing.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/utsname.h>

/* The caller's standing in the group that sees every process. */
enum membership {
	MEMBERSHIP_NO_GROUP,
	MEMBERSHIP_NONE,
	MEMBERSHIP_NEXT_LOGIN, /* in the group database, but not in this process's credentials */
	MEMBERSHIP_ACTIVE,
};

struct patient {
	const char *proc_root;
	const char *sys_root;
	const char *boot_root;
	struct utsname system;

	uid_t uid;
	char *group_name;
	enum membership membership;

	const char *socket_path;
	json_t *status; /* the daemon's; NULL with a status_error */
	GError *status_error;
	pid_t daemon_pid; /* in this PID namespace, or 0 */
	json_t *report;	  /* on all that the caller may see; NULL if it was not had */
	GError *report_error;
};

/* Looks at this host, and asks the daemon, if there is one, about the last @last_ns. */
void patient_gather(struct patient *patient, const char *socket_path, uint64_t last_ns);
void patient_clear(struct patient *patient);
typedef struct patient patient_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(patient_t, patient_clear)

/* The document that docs/json.md describes, worst first. */
json_t *doctor_examine(const struct patient *patient);
