/* Describes a struct's fields, so that one table drives both its encoding and its decoding. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
	FIELD_STRING, /* may be NULL */
	FIELD_BOOL,
	FIELD_U32, /* enums too */
	FIELD_U64, /* up to INT64_MAX, JSON's limit in Jansson */
	FIELD_I64, /* addresses too, as their bits */
	FIELD_DOUBLE,
};

/* A list of fields ends with one that has no name. */
struct field {
	const char *name;
	size_t offset;
	enum field_type type;
	bool optional; /* a daemon of an earlier version does not send it */
};

#define FIELD(record, member, type)                     \
	{                                               \
#member, offsetof(record, member), type \
	}

#define OPTIONAL_FIELD(record, member, type)                  \
	{                                                     \
#member, offsetof(record, member), type, true \
	}

json_t *field_to_json(const struct field *field, const void *record);

/* Strings point into @json. The error names the field, as "@owner.name". */
bool field_from_json(const struct field *field, const json_t *json, void *record, const char *owner,
		     GError **error);

/* An object of the fields that are not 0, false or NULL. */
json_t *fields_to_json(const struct field *fields, const void *record);

/* Absent and null keys leave their fields alone. Keys of no field fail, except @other_key. */
bool fields_from_json(const struct field *fields, const json_t *object, const char *other_key,
		      void *record, const char *owner, GError **error);
