/*
 * Where a command's result goes: a file, the pager or standard output.
 *
 * A file is written under another name and renamed, so a run that fails leaves it as it was. A
 * reader that stops reading, as head(1) does, is no error.
 */
#pragma once

#include "client/render/render.h"

struct output;

/* Only checks the destination, so call it before a long wait. NULL or "-" is stdout. */
struct output *output_new(const char *path, GError **error);

/* Without output_finish(), a file keeps what it held. */
void output_free(struct output *output);
typedef struct output output_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(output_t, output_free)

bool output_is_terminal(const struct output *output);
struct render_options output_get_render_options(const struct output *output);

/* The stream, which stays the output's. With @page, a terminal is reached through the pager. */
FILE *output_begin(struct output *output, bool page, GError **error);

/* Reports the first write that failed, if any did. */
bool output_finish(struct output *output, GError **error);
