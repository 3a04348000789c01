/* The configuration file: lines of "key = value", and comments that start with '#'. */
#pragma once

#include "daemon/capture/filter/rules.h"
#include "daemon/capture/governor/budgets.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CONFIG_DEFAULT_PATH "/etc/profd.conf"

struct config {
	unsigned int frequency_hz;
	unsigned int sweep_hz;
	size_t timeline_bytes;
	struct budgets budgets;
	bool history;
	uint64_t history_age_ns;
	size_t history_bytes;
	uint64_t history_window_ns;
	bool record_command_lines;
	struct filter_rules *filter_rules;
	GStrv wait_rules;      /* NULL: just the built-in ones */
	GStrv pins;	       /* each "UNIT HZ"; may be NULL */
	GStrv debug_dirs;      /* NULL: the symbolizer's default */
	GStrv debuginfod_urls; /* NULL: nothing is fetched */
	size_t debuginfod_cache_bytes;
	unsigned int debuginfod_timeout_s;
	bool tracing;
	unsigned int max_traces;
	unsigned int trace_max_functions;
	unsigned int trace_max_cost_percent;
	gid_t group; /* PEER_NO_GROUP if the default one does not exist */
	unsigned int client_timeout_s;
};

/* With every default. */
struct config *config_new(void);
void config_free(struct config *config);
typedef struct config config_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(config_t, config_free)

/* The error says what @key takes. */
bool config_set(struct config *config, const char *key, const char *value, GError **error);

/* Errors start with "NAME:LINE: ". */
struct config *config_parse(const char *text, size_t size, const char *name, GError **error);

/* A NULL @path means the default file, which may be missing. */
struct config *config_load(const char *path, GError **error);

/* The keys that differ in @wanted, of those that a daemon reads only as it starts. */
GStrv config_list_restart_keys(const struct config *running, const struct config *wanted);
