/*
 * One copy of each of a profile's strings, as valid UTF-8. Nearly every call is for a string that
 * is there already, and GStringChunk would check and hash that a byte at a time.
 */
#pragma once

struct string_set;

struct string_set *string_set_new(void);
void string_set_free(struct string_set *set);

/* The copy of @text, with U+FFFD for what is not UTF-8. Equal results have one address. */
const char *string_set_intern(struct string_set *set, const char *text);
