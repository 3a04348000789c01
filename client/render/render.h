/*
 * Renderers print the documents of daemon/summary/. Whatever names they hold, the output
 * stays within its format and cannot steer a terminal or a spreadsheet.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#define RENDER_DEFAULT_WIDTH 100

struct render_options {
	bool colour;
	bool unicode;	    /* the locale is UTF-8 */
	unsigned int width; /* of the terminal, in columns; 0: the default */
};

/* A failure to write is left in ferror(@out). */
typedef void render_function(const json_t *document, const struct render_options *options,
			     FILE *out);

struct render_format {
	const char *name;
	bool abridged; /* what to pass to report_options_init() */
	render_function *render;
	render_function *render_stacks;
	render_function *render_processes;
	render_function *render_diff;
	render_function *render_calls;
	render_function *render_overview; /* NULL if the format has none */
};

/* "text", "json" or "csv". For another name, an error that lists these. */
const struct render_format *render_format_find(const char *name, GError **error);

/* A copy of @text that is safe on a terminal: controls and invalid UTF-8 are spelled as escapes. */
char *render_escape(const char *text);
