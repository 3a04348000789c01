/*
 * A profile seen as plain tables of rows, each described field by field. Both encodings, merging
 * and the store work on this view, so a new field is one line in tables.c.
 */
#pragma once

#include "daemon/profile/fields.h"
#include "daemon/profile/profile.h"

/* A row refers only to earlier tables, or to earlier rows of its own. */
enum table_id {
	TABLE_MODULES,
	TABLE_FUNCTIONS,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_LOCKS,
	TABLE_PROCESSES,
	TABLE_THREADS,
	TABLE_ENTRIES,
	TABLE_HOLDINGS,
	TABLE_PRESENCES,
	TABLE_GAPS,
	TABLE_POINTS,
	TABLE_STALLS,
	N_TABLES,
};

/* The tables before this one hold names and stacks, which many profiles can share. */
#define N_NAME_TABLES TABLE_PROCESSES

/* A struct profile_info is described in the same way, in parts. */
enum info_part {
	INFO_GENERAL,
	INFO_QUALITY,
	INFO_TRUNCATIONS,
	INFO_AXES,
	N_INFO_PARTS,
};

#define TABLE_MAX_FIELDS 20

struct table_layout { /* NOLINT(clang-analyzer-optin.performance.Padding): there are few */
	const char *name;
	size_t row_size;
	uint32_t n_implied; /* rows of zeros that every profile begins with */
	struct field fields[TABLE_MAX_FIELDS + 1];
	bool optional; /* a daemon of an earlier version does not send it */
};

/* Borrowed rows, the implied ones included. */
struct tables {
	const void *rows[N_TABLES];
	uint32_t counts[N_TABLES];
};

const struct table_layout *table_layout(enum table_id id);
const struct table_layout *info_layout(enum info_part part);

/* An array that holds the implied rows. */
GArray *table_rows_new(const struct table_layout *layout);

/* It is good until something is added to @profile. */
struct tables profile_tables(const struct profile *profile);

static inline const void *tables_row(const struct tables *tables, enum table_id id, uint32_t index)
{
	return (const char *)tables->rows[id] + (size_t)index * table_layout(id)->row_size;
}

/* Checks that the rows of one table, from @first on, refer only to what exists. */
bool tables_check(const struct tables *tables, enum table_id id, uint32_t first, GError **error);

/* Checks @tables and copies them. Every row keeps its index. @info may be NULL. */
struct profile *profile_from_tables(const struct tables *tables, const struct profile_info *info,
				    GError **error);

/* Appends to @rows those that @source has of one table. */
typedef bool table_decoder(const void *source, const struct table_layout *layout, GArray *rows,
			   GError **error);

/* profile_from_tables() of the tables that @decode finds in @source. */
struct profile *profile_decode(table_decoder *decode, const void *source,
			       const struct profile_info *info, GError **error);
