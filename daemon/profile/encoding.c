/*
 * Each table is an object with an array per field, so that a field's name is sent once. A string
 * is an index into "strings", or null. The stack and the lock with index 0 are implied.
 */
#include "daemon/profile/encoding.h"

#include "daemon/profile/tables.h"

#define ENCODING_VERSION 1

struct encoder {
	json_t *strings;
	GHashTable *string_indexes; /* interned string -> its index, as JSON */
};

static json_t *encode_string(struct encoder *encoder, const char *text)
{
	if (!text)
		return json_null();

	json_t *index = g_hash_table_lookup(encoder->string_indexes, text);

	if (index)
		return json_incref(index);
	index = json_integer(json_array_size(encoder->strings));
	json_array_append_new(encoder->strings, json_string_nocheck(text));
	g_hash_table_insert(encoder->string_indexes, (gpointer)text, index);
	return index;
}

static json_t *encode_table(struct encoder *encoder, const struct table_layout *layout,
			    const char *rows, uint32_t count)
{
	json_t *table = json_object();

	for (const struct field *field = layout->fields; field->name; field++) {
		json_t *column = json_array();

		for (uint32_t i = layout->n_implied; i < count; i++) {
			const char *row = rows + i * layout->row_size;
			const char *const *text = (const void *)(row + field->offset);

			json_array_append_new(column, field->type == FIELD_STRING
							      ? encode_string(encoder, *text)
							      : field_to_json(field, row));
		}
		json_object_set_new(table, field->name, column);
	}
	return table;
}

static json_t *encode_quality(const struct profile_quality *quality)
{
	json_t *json = fields_to_json(info_layout(INFO_QUALITY)->fields, quality);
	json_t *causes = json_object();

	for (enum truncation cause = 0; cause < N_TRUNCATIONS; cause++)
		json_object_set_new(causes, truncation_name(cause),
				    json_integer(quality->truncated_by[cause]));
	json_object_set_new(json, "truncated_by", causes);
	return json;
}

json_t *profile_to_json(const struct profile *profile)
{
	const struct profile_info *info = profile_get_info(profile);
	g_autoptr(GHashTable) string_indexes = g_hash_table_new(NULL, NULL);
	struct encoder encoder = {json_array(), string_indexes};
	json_t *json = json_pack("{si so so so}", "version", ENCODING_VERSION, "info",
				 fields_to_json(info_layout(INFO_GENERAL)->fields, info), "quality",
				 encode_quality(&info->quality), "strings", encoder.strings);
	struct tables tables = profile_tables(profile);
	json_t *axes = json_array();

	for (enum series_id id = 0; id < N_SERIES; id++)
		json_array_append_new(
			axes, fields_to_json(info_layout(INFO_AXES)->fields, &info->axes[id]));
	json_object_set_new(json, "axes", axes);
	for (enum table_id id = 0; id < N_TABLES; id++)
		json_object_set_new(json, table_layout(id)->name,
				    encode_table(&encoder, table_layout(id), tables.rows[id],
						 tables.counts[id]));
	return json;
}

static bool decode_column(const struct table_layout *layout, const struct field *field,
			  const json_t *column, const json_t *strings, GArray *rows, GError **error)
{
	if (!column && field->optional)
		return true;
	if (!json_is_array(column) || layout->n_implied + json_array_size(column) != rows->len) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "%s.%s must be an array with a value for each row", layout->name,
			    field->name);
		return false;
	}
	for (size_t i = 0; i < json_array_size(column); i++) {
		const json_t *value = json_array_get(column, i);
		char *row = rows->data + (layout->n_implied + i) * layout->row_size;

		if (field->type == FIELD_STRING && json_is_integer(value))
			value = json_array_get(strings, json_integer_value(value));
		if (!field_from_json(field, value, row, layout->name, error))
			return false;
	}
	return true;
}

static bool decode_table(const void *json, const struct table_layout *layout, GArray *rows,
			 GError **error)
{
	const json_t *table = json_object_get(json, layout->name);

	if (!table && layout->optional)
		return true;
	g_array_set_size(
		rows, rows->len + json_array_size(json_object_get(table, layout->fields[0].name)));
	for (const struct field *field = layout->fields; field->name; field++) {
		if (!decode_column(layout, field, json_object_get(table, field->name),
				   json_object_get(json, "strings"), rows, error))
			return false;
	}
	return true;
}

static bool decode_info(struct profile_info *info, const json_t *json, GError **error)
{
	const json_t *quality = json_object_get(json, "quality");
	struct field causes[N_TRUNCATIONS + 1] = {0};

	for (enum truncation cause = 0; cause < N_TRUNCATIONS; cause++)
		causes[cause] =
			(struct field){truncation_name(cause), cause * sizeof(uint64_t), FIELD_U64};
	for (enum series_id id = 0; id < N_SERIES; id++) {
		if (!fields_from_json(info_layout(INFO_AXES)->fields,
				      json_array_get(json_object_get(json, "axes"), id), NULL,
				      &info->axes[id], "axes", error))
			return false;
	}
	return fields_from_json(info_layout(INFO_GENERAL)->fields, json_object_get(json, "info"),
				NULL, info, "info", error) &&
	       fields_from_json(info_layout(INFO_QUALITY)->fields, quality, "truncated_by",
				&info->quality, "quality", error) &&
	       fields_from_json(causes, json_object_get(quality, "truncated_by"), NULL,
				info->quality.truncated_by, "quality.truncated_by", error);
}

struct profile *profile_from_json(const json_t *json, GError **error)
{
	if (json_integer_value(json_object_get(json, "version")) != ENCODING_VERSION) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID,
			    "the profile is not of version %d; use matching profd and profctl",
			    ENCODING_VERSION);
		return NULL;
	}

	struct profile_info info = {0};
	struct profile *profile = decode_info(&info, json, error)
					  ? profile_decode(decode_table, json, &info, error)
					  : NULL;

	if (!profile)
		g_prefix_error(error, "malformed profile: ");
	return profile;
}
