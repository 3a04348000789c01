/* A table of calls from a log of entries and exits: XRay's three forms, or a Chrome trace. */
#pragma once

#include "daemon/profile/calls.h"

struct calls_import_options {
	const char *instr_map; /* the path of an XRay binary or of its YAML map; may be NULL */
	bool keep_going;
	bool deduce_sibling_calls;
	bool recursive_calls_only;
	bool per_thread;
};

/*
 * Tells the format from the content, gzipped or not. @file_name is only for messages. Errors are
 * in the domain PROFILE_ERROR. What the reader should know besides is in the table's notes.
 */
struct call_table *calls_import(GBytes *content, const char *file_name,
				const struct calls_import_options *options, GError **error);
