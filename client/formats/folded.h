/* Folded stacks: "THREAD;root;...;leaf WEIGHT". docs/formats.md has the rules. */
#pragma once

#include "client/formats/formats.h"

#define FOLDED_KERNEL_MARK "_[k]"
#define FOLDED_INLINED_MARK "_[i]"
#define FOLDED_JIT_MARK "_[j]"
#define FOLDED_MARK_LENGTH 4

bool folded_export(const struct profile *profile, const struct format_options *options, FILE *out,
		   GError **error);

bool folded_recognise(GBytes *content);
struct profile *folded_import(GBytes *content, const char *file_name,
			      const struct format_options *options, char **warning, GError **error);

/* The state that a last frame such as "[blocked]" stands for; STATE_RUNNING for any other frame. */
enum thread_state folded_find_state(const char *frame);
bool folded_is_marker(const char *frame);
bool folded_has_mark(const char *frame);
/* The length of the module in "module+0xoffset"; 0 for any other name. */
size_t folded_unnamed_module_length(const char *name);
