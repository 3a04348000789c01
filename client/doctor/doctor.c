#include "client/doctor/checks.h"

#include <errno.h>
#include <stdio.h>

#define DOCTOR_VERSION 1

enum need {
	NEEDS_NOTHING,
	NEEDS_STATUS,
	NEEDS_REPORT,
};

/* Causes come before their effects: the order breaks ties between verdicts. */
static const struct {
	const char *name;
	check_function *run;
	enum need need;
} checks[] = {
	{"kernel", check_kernel},
	{"architecture", check_architecture},
	{"kernel-config", check_kernel_config},
	{"btf", check_btf},
	{"lockdown", check_lockdown},
	{"perf_event_max_sample_rate", check_max_sample_rate},
	{"perf_event_max_stack", check_max_stack},
	{"ptrace_scope", check_ptrace_scope},
	{"capabilities", check_capabilities},
	{"daemon", check_daemon},
	{"access", check_access},
	{"version", check_version, NEEDS_STATUS},
	{"losses", check_losses, NEEDS_STATUS},
	{"workers", check_workers, NEEDS_STATUS},
	{"history", check_history, NEEDS_STATUS},
	{"governor", check_governor, NEEDS_STATUS},
	{"configuration", check_configuration, NEEDS_STATUS},
	{"exclusions", check_exclusions, NEEDS_STATUS},
	{"runtimes", check_runtimes, NEEDS_REPORT},
	{"names", check_names, NEEDS_REPORT},
	{"truncation", check_truncation, NEEDS_REPORT},
};

static const char *const verdict_names[N_VERDICTS] = {"broken", "warning", "unchecked", "note",
						      "ok"};

static G_GNUC_PRINTF(3, 0) void row_set_text(json_t *row, const char *key, const char *format,
					     va_list arguments)
{
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	json_object_set_new(row, key, json_string(valid));
}

json_t *exam_add(struct exam *exam, enum verdict verdict, const char *format, ...)
{
	json_t *row = json_pack("{ss ss}", "name", exam->name, "state", verdict_names[verdict]);
	va_list arguments;

	va_start(arguments, format);
	row_set_text(row, "text", format, arguments);
	va_end(arguments);
	json_array_append_new(exam->rows[verdict], row);
	return row;
}

void row_set_remedy(json_t *row, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	row_set_text(row, "remedy", format, arguments);
	va_end(arguments);
}

void exam_add_message(struct exam *exam, enum verdict verdict, const char *lead,
		      const char *message)
{
	g_auto(GStrv) parts = g_strsplit(message, "; ", 2);
	json_t *row = exam_add(exam, verdict, "%s: %s.", lead, parts[0] ?: "no cause was given");

	if (parts[0] && parts[1] && *parts[1])
		row_set_remedy(row, "%c%s.", g_ascii_toupper(*parts[1]), parts[1] + 1);
}

char *read_under(const char *root, const char *path)
{
	g_autofree char *whole = g_build_filename(root, path, NULL);
	FILE *file = fopen(whole, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		return NULL;

	int cause = getdelim(&text, &size, '\0', file) >= 0 ? 0 : ferror(file) ? errno : ENODATA;

	fclose(file);
	if (cause)
		g_clear_pointer(&text, free);
	errno = cause;
	return text;
}

/* Checks that were skipped for the same reason share it, so that a renderer can join them. */
static void exam_skip(struct exam *exam)
{
	const struct patient *patient = exam->patient;

	if (!patient->status)
		exam_add(exam, VERDICT_UNCHECKED, EXAM_NO_DAEMON);
	else
		exam_add_message(exam, VERDICT_UNCHECKED, "There is no recent profile",
				 patient->report_error ? patient->report_error->message : "");
}

json_t *doctor_examine(const struct patient *patient)
{
	struct exam exam = {patient, kernel_config_read(patient)};
	json_t *rows = json_array();

	for (int verdict = 0; verdict < N_VERDICTS; verdict++)
		exam.rows[verdict] = json_array();
	for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
		exam.name = checks[i].name;
		if ((checks[i].need == NEEDS_STATUS && !patient->status) ||
		    (checks[i].need == NEEDS_REPORT && !patient->report))
			exam_skip(&exam);
		else
			checks[i].run(&exam);
	}

	bool healthy = json_array_size(exam.rows[VERDICT_BROKEN]) == 0;

	for (int verdict = 0; verdict < N_VERDICTS; verdict++) {
		json_array_extend(rows, exam.rows[verdict]);
		json_decref(exam.rows[verdict]);
	}
	g_free(exam.kernel_config);
	return json_pack("{si sb so}", "version", DOCTOR_VERSION, "healthy", healthy, "checks",
			 rows);
}
