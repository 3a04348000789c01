/* The options that every command that reads a profile shares: who, when, and from where. */
#pragma once

#include "client/cli/arguments.h"
#include "client/formats/formats.h"
#include "client/source/fleet_source.h"
#include "daemon/profile/selection.h"

#include <jansson.h>

extern const struct option_group source_who_options;
extern const struct option_group source_when_options;
extern const struct option_group source_file_options;

/* Its strings, outside @selection, are those of the arguments that it was read from. */
struct source {
	struct selection selection;
	const char *socket_path;
	uint64_t duration_ns; /* 0 unless sampling afresh for a time */
	int64_t at_unix_ns;   /* 0 unless the question is about one moment of the past */
	uint64_t stall_ns; /* 0 unless it waits for a stall this long, for @duration_ns at most */
	uint32_t frequency_hz; /* 0: the daemon's */
	char *const *command;  /* NULL unless there is one to run */
	bool as_typed;	       /* the command gets no flags for its runtime */
	const char *input;     /* NULL unless reading a file; "-" for stdin */
	const char *weight;    /* as it was given, or NULL */
	struct format_options format;
	bool needs_past;	   /* so a private daemon is no substitute */
	bool asked_private_daemon; /* set by a query: what answered it is gone */
	struct fleet_source fleet;
	json_t *hosts;	    /* set by --fleet: the "fleet" object of docs/json.md */
	json_t *base_hosts; /* the same, set by baseline_query() */
};

/* Every failure is a usage error. */
struct source *source_new(const struct arguments *arguments, GError **error);

/* The same, but where nobody is chosen, everybody is. */
struct source *source_new_or_all(const struct arguments *arguments, GError **error);

void source_free(struct source *source);
typedef struct source source_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(source_t, source_free)
