#include "daemon/profile/fields.h"

#include "daemon/profile/profile.h"

#include <string.h>

json_t *field_to_json(const struct field *field, const void *record)
{
	const void *value = (const char *)record + field->offset;

	switch (field->type) {
	case FIELD_STRING:
		if (*(const char *const *)value) {
			g_autofree char *valid = g_utf8_make_valid(*(const char *const *)value, -1);

			return json_string_nocheck(valid);
		}
		return json_null();
	case FIELD_BOOL:
		return json_boolean(*(const bool *)value);
	case FIELD_U32:
		return json_integer(*(const uint32_t *)value);
	case FIELD_U64:
		return json_integer(MIN(*(const uint64_t *)value, INT64_MAX));
	case FIELD_I64:
		return json_integer(*(const int64_t *)value);
	case FIELD_DOUBLE:
		return json_real(*(const double *)value);
	}
	g_assert_not_reached();
}

static bool field_accepts(const struct field *field, const json_t *json)
{
	json_int_t integer = json_integer_value(json);

	switch (field->type) {
	case FIELD_STRING:
		return json_is_string(json) || json_is_null(json);
	case FIELD_BOOL:
		return json_is_boolean(json);
	case FIELD_U32:
		return json_is_integer(json) && integer >= 0 && integer <= UINT32_MAX;
	case FIELD_U64:
		return json_is_integer(json) && integer >= 0;
	case FIELD_I64:
		return json_is_integer(json);
	case FIELD_DOUBLE:
		return json_is_number(json);
	}
	g_assert_not_reached();
}

static void field_store(const struct field *field, const json_t *json, void *value)
{
	switch (field->type) {
	case FIELD_STRING:
		*(const char **)value = json_string_value(json);
		break;
	case FIELD_BOOL:
		*(bool *)value = json_is_true(json);
		break;
	case FIELD_U32:
		*(uint32_t *)value = json_integer_value(json);
		break;
	case FIELD_U64:
	case FIELD_I64:
		*(int64_t *)value = json_integer_value(json);
		break;
	case FIELD_DOUBLE:
		*(double *)value = json_number_value(json);
		break;
	}
}

bool field_from_json(const struct field *field, const json_t *json, void *record, const char *owner,
		     GError **error)
{
	static const char *const expected[] = {
		[FIELD_STRING] = "a string",
		[FIELD_BOOL] = "true or false",
		[FIELD_U32] = "an integer from 0 to 4294967295",
		[FIELD_U64] = "an integer from 0 up",
		[FIELD_I64] = "an integer",
		[FIELD_DOUBLE] = "a number",
	};

	if (!field_accepts(field, json)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "%s.%s must be %s", owner,
			    field->name, expected[field->type]);
		return false;
	}
	field_store(field, json, (char *)record + field->offset);
	return true;
}

json_t *fields_to_json(const struct field *fields, const void *record)
{
	json_t *object = json_object();

	for (const struct field *field = fields; field->name; field++) {
		json_auto_t *value = field_to_json(field, record);

		if (json_is_string(value) || json_is_true(value) || json_number_value(value) != 0)
			json_object_set(object, field->name, value);
	}
	return object;
}

bool fields_from_json(const struct field *fields, const json_t *object, const char *other_key,
		      void *record, const char *owner, GError **error)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object)) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "%s must be an object",
			    owner);
		return false;
	}
	json_object_foreach((json_t *)object, key, value) {
		const struct field *field = fields;

		if (g_strcmp0(key, other_key) == 0)
			continue;
		while (field->name && !g_str_equal(field->name, key))
			field++;
		if (!field->name) {
			g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
				    "%s has an unknown key '%s'", owner, key);
			return false;
		}
		if (!json_is_null(value) && !field_from_json(field, value, record, owner, error))
			return false;
	}
	return true;
}
