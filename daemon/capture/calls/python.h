/* Traces Python functions through CPython's USDT probes, as an extension of a tracer. */
#pragma once

#include "daemon/capture/calls/targets.h"
#include "daemon/capture/calls/tracer.h"

struct python_calls;

/* @targets has an interpreter. It and @options outlive the result. */
struct python_calls *python_calls_new(const struct targets *targets,
				      const struct traces_options *options, GError **error);
void python_calls_free(struct python_calls *python);

struct tracer_extension python_calls_extension(struct python_calls *python);

/* The rest is for use while the tracer exists. */

/* Tells the guard what the process has lost to slower bytecode since the last call. */
void python_calls_charge(struct python_calls *python);

/* Adds what the tracer cannot know to its table. */
void python_calls_annotate(const struct python_calls *python, struct call_table *table);
