/* The daemon's health, from its Status. */
#include "client/cli/errors.h"
#include "client/doctor/checks.h"
#include "daemon/profile/duration.h"

#include <sys/stat.h>

#define MIN_LOST 50
#define MIN_WORKER_RESTARTS 3
#define LOWER_THE_LOAD "Lower frequency in /etc/profd.conf, or give profd more CPU time."

/* The losses that change what a profile says. Others are made up for, or are part of sweeping. */
static const struct harm {
	const char *loss;
	double percent; /* of the CPU samples, from which it is worth a warning */
	const char *remedy;
} harms[] = {
	{"samples", 1, LOWER_THE_LOAD " Total times are right meanwhile."},
	{"events", 1, LOWER_THE_LOAD},
	{"cut_snapshots", 5, LOWER_THE_LOAD},
	{"hurried", 5, "Look for a slow or hung file system under the busy programs."},
	{"python_frames", 5, "See which process it is: profctl report --all --brief."},
	{"jit_limits", 5, "Look for a very large /tmp/perf-PID.map, and restart its process."},
};

static const json_t *find_loss(const json_t *status, const char *name)
{
	const json_t *loss;
	size_t i;

	json_array_foreach(json_object_get(status, "losses"), i, loss)
		if (g_str_equal(get_string(loss, "name"), name))
			return loss;
	return NULL;
}

static void explain_absence(struct exam *exam)
{
	const char *path = exam->patient->socket_path;
	struct stat file;

	if (stat(path, &file) < 0)
		row_set_remedy(
			exam_add(exam, VERDICT_BROKEN,
				 "No daemon is listening on %s, so nothing is being recorded.",
				 path),
			"Run sudo systemctl enable --now profd; if it stops, journalctl -u "
			"profd says why. For another socket, use --socket.");
	else if (S_ISSOCK(file.st_mode))
		row_set_remedy(exam_add(exam, VERDICT_BROKEN,
					"The daemon on %s was killed or crashed: its socket is "
					"left, but nothing listens.",
					path),
			       "Read journalctl -u profd, then run sudo systemctl restart profd.");
	else
		row_set_remedy(exam_add(exam, VERDICT_BROKEN, "%s is not a socket.", path),
			       "Check --socket and $PROFD_SOCKET.");
}

void check_daemon(struct exam *exam)
{
	const struct patient *patient = exam->patient;
	g_autofree char *uptime = duration_format(get_integer(patient->status, "uptime_ns"));

	if (patient->status)
		exam_add(exam, VERDICT_OK, "daemon up %s", uptime);
	else if (g_error_matches(patient->status_error, CLIENT_ERROR, CLIENT_ERROR_NO_DAEMON))
		explain_absence(exam);
	else
		exam_add_message(exam, VERDICT_BROKEN, "The daemon cannot be asked",
				 patient->status_error->message);
}

void check_version(struct exam *exam)
{
	const char *version = get_string(exam->patient->status, "daemon_version");

	if (g_str_equal(version, PROFD_VERSION))
		exam_add(exam, VERDICT_OK, "version " PROFD_VERSION);
	else
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"The daemon is version %s, and profctl is " PROFD_VERSION
					".",
					version),
			       "After an upgrade, run sudo systemctl restart profd; else use the "
			       "profctl that came with it.");
}

void check_losses(struct exam *exam)
{
	const json_t *status = exam->patient->status;
	json_int_t samples = get_integer(status, "cpu_samples");
	bool harmless = true;

	for (const struct harm *harm = harms; harm < harms + G_N_ELEMENTS(harms); harm++) {
		const json_t *loss = find_loss(status, harm->loss);
		json_int_t count = get_integer(loss, "value");

		if (count < MIN_LOST || 100 * (double)count < harm->percent * (double)samples)
			continue;
		harmless = false;
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"Since it started, the daemon has counted %lld %s, against "
					"%lld samples taken.",
					count, get_string(loss, "help"), samples),
			       "%s", harm->remedy);
	}
	if (harmless)
		exam_add(exam, VERDICT_OK, "few or no losses");
}

/* Over months, a few odd files will each end a worker; that is what workers are for. */
void check_workers(struct exam *exam)
{
	const json_t *status = exam->patient->status;
	json_int_t restarts = get_integer(find_loss(status, "worker_restarts"), "value");
	uint64_t uptime_ns = get_integer(status, "uptime_ns");
	g_autofree char *uptime = duration_format(uptime_ns);

	if (restarts < MIN_WORKER_RESTARTS || (uint64_t)restarts <= uptime_ns / NS_PER_HOUR)
		exam_add(exam, VERDICT_OK, "workers");
	else
		row_set_remedy(
			exam_add(exam, VERDICT_WARNING,
				 "Symbolizer workers have died or been stopped %lld times in "
				 "%s, so some code may lack names and stacks.",
				 restarts, uptime),
			"Look in journalctl -u profd for the kernel's OOM killer, and raise "
			"MemoryMax= if it is there. Reports name a file that ends a worker.");
}

static void check_store_damage(struct exam *exam, const json_t *status)
{
	const char *set_aside = get_string(status, "store_set_aside");
	json_int_t n_damaged = get_integer(status, "store_damaged_windows");

	if (*set_aside)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"History was damaged, and began anew. The old file is %s",
					set_aside),
			       "Check the disk, then delete that file.");
	if (n_damaged)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"History has damaged windows, which reports show as gaps: "
					"%lld so far.",
					n_damaged),
			       "Check the disk that holds the state directory.");
}

void check_history(struct exam *exam)
{
	const json_t *status = exam->patient->status;
	const char *state = get_string(status, "store_state");
	double free_bytes = get_number(status, "store_free_bytes");
	double growth_bytes =
		get_number(status, "store_max_bytes") - get_number(status, "store_bytes");

	if (g_str_equal(state, "failing"))
		exam_add_message(exam, VERDICT_BROKEN, "History is not being kept",
				 get_string(status, "store_problem"));
	else if (g_str_equal(state, "off"))
		row_set_remedy(exam_add(exam, VERDICT_NOTE,
					"History is off: reports reach back 15 minutes at most."),
			       "Set history = yes in /etc/profd.conf, and restart profd.");
	else if (json_object_get(status, "store_free_bytes") && free_bytes < growth_bytes)
		row_set_remedy(exam_add(exam, VERDICT_WARNING,
					"History may grow by %.0f MiB, but its disk has only %.0f "
					"MiB free.",
					growth_bytes / MIB, free_bytes / MIB),
			       "Free some space, or lower history_size in /etc/profd.conf.");
	else
		exam_add(exam, VERDICT_OK, "history on disk");
	check_store_damage(exam, status);
}
