/* What the importers of other tools' recordings share. */
#pragma once

#include "client/formats/formats.h"
#include "symbolizer/jit/code_name.h"

/* The exported_states of a profile of CPU time alone. */
#define IMPORT_CPU_STATES (1U << STATE_RUNNING | 1U << STATE_SPINNING)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#define IMPORT_MAX_STACKS 10000000
#define IMPORT_MAX_FRAMES 100000000 /* of all samples together */
#define IMPORT_MAX_NAMES 2000000
#define IMPORT_MAX_US 4e15 /* twice this still fits in 63 bits of nanoseconds */

#define IMPORT_FAIL(error, ...) \
	(g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, __VA_ARGS__), false)

bool import_check_limits(const struct profile *profile, GError **error);

/* For formats in which stacks share their callers: reports take time for every frame of each. */
bool import_check_frames(const struct profile *profile, GError **error);

/* Adds @amount to *@total, unless that would pass what a profile can hold. */
bool import_add_to_total(uint64_t *total, uint64_t amount, GError **error);

/* The same for all of a profile's times and counts, for a format that gives them row by row. */
bool import_check_totals(const struct profile *profile, GError **error);

/* A table from text to the index of a profile's row. It copies its keys. */
GHashTable *text_index_new(void);
bool text_index_find(GHashTable *table, const char *key, uint32_t *index);
uint32_t text_index_add(GHashTable *table, const char *key, uint32_t index); /* returns @index */

/* False if @us is beyond IMPORT_MAX_US, either way. */
bool import_us_to_ns(double us, int64_t *ns);

/* A frame without a line: that of @name is where the function starts, not where the time went. */
uint32_t import_script_frame(struct profile *profile, const struct code_name *name,
			     enum function_kind kind);

/* Adds a clause to the one line in *@warning. @warning may be NULL. */
void import_warn(char **warning, const char *file_name, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
