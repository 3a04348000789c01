/*
 * One HTML file that needs no network: a document of daemon/summary/, the stacks, and the script
 * that shows them. Names reach the page only as JSON, and its policy lets no other script run.
 * A failure to write is left in ferror(@out).
 */
#pragma once

#include "daemon/summary/report.h"

#include <jansson.h>
#include <stdio.h>

/* How many rows each table of a difference has in a page, unless the user says. */
#define HTML_DIFF_ROWS 100

/* The report for a page: cut so that it stays small. A new reference. */
json_t *html_build_report(const struct profile *profile, const struct report_origin *origin);

void html_write_profile(const struct profile *profile, const json_t *report, FILE *out);

/* @diff is diff_build()'s, and @states is as in its options. */
void html_write_diff(const struct profile *base, const struct profile *current, const json_t *diff,
		     uint32_t states, FILE *out);
