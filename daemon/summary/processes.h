/* Processes by the time that they used: the JSON document of docs/json.md. */
#pragma once

#include "daemon/summary/report.h"

/* A new reference. It reads the order, origin and abridgement of @options, and a limit of rows. */
json_t *processes_build(const struct profile *profile, const struct report_options *options);
