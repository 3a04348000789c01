/* Profiles to and from the files of other tools. Errors are in the domain PROFILE_ERROR. */
#pragma once

#include "daemon/profile/profile.h"

#include <jansson.h>
#include <stdio.h>

/* The most that is imported, before and after decompression. Readers need read no further. */
#define IMPORT_MAX_BYTES ((size_t)512 << 20)

enum weight_unit {
	WEIGHT_AUTO, /* what the profile or the file holds */
	WEIGHT_MICROSECONDS,
	WEIGHT_SAMPLES,
};

struct format_options {
	enum weight_unit weight;
	bool no_thread_frame; /* folded stacks start with a function, not a thread's name */
	const json_t *report; /* for an exporter that has one */
	bool cpu_only;	      /* pprof gets just the sample types of a profile of the CPU */
};

/* Reads the value of --weight: "us" or "samples". */
bool weight_unit_parse(const char *text, enum weight_unit *unit, GError **error);

struct exporter {
	const char *name;
	/* Fails before it writes anything. A failure to write is left in ferror(@out). */
	bool (*write)(const struct profile *profile, const struct format_options *options,
		      FILE *out, GError **error);
	bool binary;		 /* not for a terminal */
	bool has_series;	 /* it keeps what timelines are drawn from */
	bool has_report;	 /* it needs the options' report, from html_build_report() */
	const char *suffixes[3]; /* of the file names that ask for it; ends in NULL */
};

/* The exporter that the end of @file_name asks for; folded stacks for any other, and for NULL. */
const struct exporter *exporter_for_file(const char *file_name);

/* For an unknown name, an error that lists the known ones. */
const struct exporter *exporter_find(const char *name, GError **error);

/* For exporters: whether @profile has what --weight asks for, and a file could be read back. */
bool export_check_weight(const struct profile *profile, enum weight_unit unit, GError **error);
bool export_check_size(size_t plain_bytes, GError **error);

/*
 * Tells the format from the content, gzipped or not. @file_name is only for messages. Where a
 * guess had to be made, *@warning is set to a line for the user, which the caller frees.
 */
struct profile *profile_import(GBytes *content, const char *file_name,
			       const struct format_options *options, char **warning,
			       GError **error);
