/*
 * Logs of LLVM's XRay: basic mode, flight data recorder (FDR) mode, and the YAML that
 * `llvm-xray convert` makes of either. A reader feeds the entries and exits to an account, and
 * skips arguments and custom events. Its errors start with the position in the file.
 */
#pragma once

#include "client/formats/xray_map.h"
#include "daemon/summary/calls/call_account.h"

struct xray_log {
	struct call_account *account;
	struct xray_map *map; /* gains the names that the log itself holds */
	bool keep_going;      /* a binary log that is cut short is read up to the cut */

	/* What the reader found. */
	uint64_t ticks_per_second;
	bool clock_varies; /* with the CPU's frequency, or stops while it sleeps */
	bool cut;
};

bool xray_binary_recognise(GBytes *content);
bool xray_binary_read(GBytes *content, struct xray_log *log, GError **error);

bool xray_yaml_recognise(GBytes *content);
bool xray_yaml_read(GBytes *content, struct xray_log *log, GError **error);
