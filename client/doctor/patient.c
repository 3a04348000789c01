/* Gathers the facts that do not come from files: who is asking, and what the daemon says. */
#include "client/doctor/doctor.h"
#include "client/remote/remote.h"
#include "client/render/document.h"
#include "daemon/summary/report.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

static bool user_is_listed_in(uid_t uid, gid_t gid)
{
	const struct passwd *user = getpwuid(uid);
	int count = 0;

	if (!user)
		return false;
	getgrouplist(user->pw_name, user->pw_gid, NULL, &count);

	g_autofree gid_t *groups = g_new0(gid_t, count);

	if (getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
		return false;
	for (int i = 0; i < count; i++)
		if (groups[i] == gid)
			return true;
	return false;
}

static void gather_membership(struct patient *patient)
{
	const json_t *chosen = json_object_get(patient->status, "group_id");
	gid_t gid = json_integer_value(chosen);
	const struct group *group = chosen ? getgrgid(gid) : getgrnam(PROTOCOL_DEFAULT_GROUP);

	if (!group && !chosen) {
		patient->group_name = g_strdup(PROTOCOL_DEFAULT_GROUP);
		patient->membership = MEMBERSHIP_NO_GROUP;
		return;
	}
	gid = group ? group->gr_gid : gid;
	patient->group_name = group ? g_strdup(group->gr_name) : g_strdup_printf("%u", gid);
	if (getegid() == gid || group_member(gid))
		patient->membership = MEMBERSHIP_ACTIVE;
	else if (user_is_listed_in(patient->uid, gid))
		patient->membership = MEMBERSHIP_NEXT_LOGIN;
	else
		patient->membership = MEMBERSHIP_NONE;
}

/* As one row, so that the modules without names are those of every thread. */
static json_t *fetch_report(struct remote *remote, uint64_t last_ns, GError **error)
{
	json_t *parameters = json_pack("{s{sI} s{s[s] ss sb sb}}", "selection", "last_ns",
				       (json_int_t)last_ns, "options", "sections", "findings",
				       "group_by", "all", "brief", true, "abridged", true);
	json_auto_t *reply = remote_call(remote, PROTOCOL_INTERFACE ".Report", parameters,
					 REMOTE_QUERY_TIMEOUT_MS, error);
	json_t *report = json_object_get(reply, "report");

	return reply && report_check(report, error) ? json_incref(report) : NULL;
}

void patient_gather(struct patient *patient, const char *socket_path, uint64_t last_ns)
{
	*patient = (struct patient){
		.proc_root = "/proc",
		.sys_root = "/sys",
		.boot_root = "/boot",
		.uid = geteuid(),
		.socket_path = socket_path,
	};
	uname(&patient->system);

	g_autoptr(remote_t) remote = remote_connect(socket_path, &patient->status_error);

	if (remote) {
		patient->daemon_pid = remote_get_peer_pid(remote);
		patient->status = remote_get_status(remote, &patient->status_error);
	}
	if (patient->status)
		patient->report = fetch_report(remote, last_ns, &patient->report_error);
	gather_membership(patient);
}

void patient_clear(struct patient *patient)
{
	g_clear_pointer(&patient->group_name, g_free);
	g_clear_pointer(&patient->status, json_decref);
	g_clear_pointer(&patient->report, json_decref);
	g_clear_error(&patient->status_error);
	g_clear_error(&patient->report_error);
}
