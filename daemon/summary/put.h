/* Sets the keys of a document's objects. Keys and texts must be valid UTF-8, as a profile's are. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

void put_integer(json_t *object, const char *key, uint64_t value);
void put_percent(json_t *object, const char *key, uint64_t part, uint64_t whole);

/* Sets nothing unless @flag is true. */
void put_flag(json_t *object, const char *key, bool flag);

/* Sets nothing if @text is NULL. */
void put_string(json_t *object, const char *key, const char *text);
