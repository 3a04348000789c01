/*
 * Finds the rows of a pprof file, and unpacks them one at a time. Unpacked whole, a file could
 * take a hundred times its size, and damage would have no position.
 */
#pragma once

#include "client/formats/pprof.h"
#include "pprof.pb-c.h"

/* The field numbers of the message Profile. */
enum pprof_field {
	PPROF_SAMPLE_TYPES = 1,
	PPROF_SAMPLES,
	PPROF_MAPPINGS,
	PPROF_LOCATIONS,
	PPROF_FUNCTIONS,
	PPROF_STRINGS,
	PPROF_TIME = 9,
	PPROF_DURATION,
	PPROF_PERIOD_TYPE,
	PPROF_PERIOD,
	PPROF_COMMENTS,
	PPROF_DEFAULT_SAMPLE_TYPE,
	N_PPROF_FIELDS,
};

/* The first failure is kept in @error. Calls after it are harmless. */
typedef struct pprof_file {
	const uint8_t *bytes;
	GArray *rows[N_PPROF_FIELDS];	 /* where each is, for fields that have a length */
	int64_t numbers[N_PPROF_FIELDS]; /* the last value of the other fields */
	size_t position;		 /* of the latest row: where pprof_file_fail() points */
	size_t text_bytes;		 /* handed out so far */
	GError *error;
} pprof_file;

/* @content must outlive the file. */
pprof_file pprof_file_open(GBytes *content);
void pprof_file_clear(pprof_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pprof_file, pprof_file_clear)

/* These return false. The first is for damage, and adds its position and the remedy. */
bool pprof_file_fail(pprof_file *file, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool pprof_file_refuse(pprof_file *file, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A message of the field's type, for a variable marked PPROF_ROW. NULL on failure. */
void *pprof_file_unpack(pprof_file *file, enum pprof_field field, uint32_t index);
void pprof_row_clear(void *variable);
#define PPROF_ROW __attribute__((cleanup(pprof_row_clear)))

/* The index of the mapping, location or function with @id. To lack it is a failure. */
bool pprof_file_find(pprof_file *file, enum pprof_field field, uint64_t id, uint32_t *index);

/* A copy of a string; "" on failure. */
char *pprof_file_text(pprof_file *file, int64_t index);
bool pprof_file_text_is(const pprof_file *file, int64_t index, const char *text);
