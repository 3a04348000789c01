/* The files that have crashed or stalled the worker of late, by the caller's IDs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How much of a file the worker is still allowed to read, given what that has done to it. */
enum trust {
	TRUST_ALL,
	TRUST_SYMBOL_TABLES,
	TRUST_NOTHING,
};

struct trust_table;

struct trust_table *trust_table_new(void);
void trust_table_free(struct trust_table *table);

enum trust trust_get(const struct trust_table *table, uint64_t file_id);

/* By one step, for some minutes. The file must have some trust left. */
void trust_lower(struct trust_table *table, uint64_t file_id);

/* Even if that has run out since. */
bool trust_was_lowered(const struct trust_table *table, uint64_t file_id);
void trust_forget(struct trust_table *table, uint64_t file_id);
