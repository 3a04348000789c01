/*
 * What a user's globs mean in one process: native functions with their probe sites, and the globs
 * that are for Python functions, which are known only once they are called.
 */
#pragma once

#include "daemon/capture/calls/target_files.h"
#include "daemon/capture/calls/traces.h"
#include "symbolizer/probes.h"

struct target_module {
	const struct target_file *file;
	struct probe_list *functions; /* some may be refused */
};

struct targets {
	struct target_files *files;
	bool is_clients_command;  /* which nobody else depends on, so it may be slowed */
	GArray *modules;	  /* of struct target_module: those with a match */
	unsigned int n_functions; /* that can be probed */
	GPtrArray *notes;	  /* sentences for the reader of the table */

	GPtrArray *python_globs;
	const struct target_file *interpreter; /* NULL unless Python functions are to be traced */
	struct usdt_list *interpreter_probes;
	uint32_t python_version; /* as in struct cpython_build */
};

/* Fails unless there is something to trace, within the limit. It may block for good. */
struct targets *targets_find(const struct traces_options *options,
			     const struct trace_request *request, GError **error);
void targets_free(struct targets *targets);
typedef struct targets targets_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(targets_t, targets_free)

/* Adds the notes and the refused functions. */
void targets_annotate(const struct targets *targets, struct call_table *table);

/* NULL if the interpreter has no such probe. */
const struct usdt_probe *targets_find_python_probe(const struct targets *targets, const char *name);
