/*
 * What a report, a list or a difference needs beyond the summaries to be true of many hosts. Each
 * gets the "fleet" object of docs/json.md, and its rates become those of the mean host.
 */
#pragma once

#include "client/source/source.h"
#include "daemon/summary/report.h"

/* @report is of @profile, which a query of @source gave. */
void fleet_adapt_report(json_t *report, const struct profile *profile, const struct source *source);

/* Sorts and cuts the hosts of @list, from fleet_ask_hosts(), and gives it totals. */
void fleet_rank_hosts(json_t *list, const struct report_options *options);

/* The time that @hosts cover, in sum; 0 if it is NULL. */
uint64_t fleet_covered_ns(const json_t *hosts);
