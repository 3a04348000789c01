/* What the checks share. A new check is a function, and a row of the table in doctor.c. */
#pragma once

#include "client/doctor/doctor.h"
#include "client/render/document.h"

#define MIB (1024.0 * 1024)
#define EXAM_NO_DAEMON "Only a daemon that answers can tell."

/* In the order of the output. */
enum verdict {
	VERDICT_BROKEN,	 /* profd, or a whole part of it, does not work */
	VERDICT_WARNING, /* profiles are worse than they could be */
	VERDICT_UNCHECKED,
	VERDICT_NOTE, /* a limit that somebody may have chosen */
	VERDICT_OK,
	N_VERDICTS,
};

struct exam {
	const struct patient *patient;
	char *kernel_config; /* with a newline before each option; NULL where there is none */
	const char *name;    /* of the rows that are being added */
	json_t *rows[N_VERDICTS];
};

/* Adds any number of rows: none where the check does not apply. */
typedef void check_function(struct exam *exam);

check_function check_kernel;
check_function check_architecture;
check_function check_kernel_config;
check_function check_btf;
check_function check_lockdown;
check_function check_max_sample_rate;
check_function check_max_stack;
check_function check_ptrace_scope;
check_function check_access;
check_function check_capabilities;
check_function check_daemon;
check_function check_version;
check_function check_losses;
check_function check_workers;
check_function check_history;
check_function check_governor;
check_function check_configuration;
check_function check_exclusions;
check_function check_runtimes;
check_function check_names;
check_function check_truncation;

/* Returns the row, borrowed. The text of VERDICT_OK is a few words; any other is a sentence. */
json_t *exam_add(struct exam *exam, enum verdict verdict, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
void row_set_remedy(json_t *row, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Adds one of profd's own "cause; remedy" lines, after @lead. */
void exam_add_message(struct exam *exam, enum verdict verdict, const char *lead,
		      const char *message);

/* The text of the file at @path under @root, or NULL with errno set. */
char *read_under(const char *root, const char *path);

char *kernel_config_read(const struct patient *patient);

/* What follows "CONFIG_@option=", to the end of the configuration; NULL if unset or unknown. */
const char *kernel_config_find(const struct exam *exam, const char *option);
