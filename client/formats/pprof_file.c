#include "client/formats/pprof_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ROW_BYTES (1 << 20)
#define MAX_SAMPLE_TYPES 256
#define MAX_SAMPLES 10000000
#define MAX_ROWS 4000000
#define MAX_FIELDS 30000000
#define MAX_TEXT_BYTES ((size_t)1 << 30)
#define FIELDS_SNIFFED 1000000

/* https://protobuf.dev/programming-guides/encoding/ */
enum wire_type {
	WIRE_VARINT,
	WIRE_64_BITS,
	WIRE_LENGTH,
	WIRE_32_BITS = 5
};

struct field {
	uint64_t number;
	enum wire_type type;
	uint64_t value; /* a varint, or the length of what is at @offset */
	size_t offset;
};

struct row {
	uint32_t offset, size;
	uint64_t id;
};

static const struct table {
	const char *noun;
	const ProtobufCMessageDescriptor *descriptor;
	uint32_t max_rows;
} tables[N_PPROF_FIELDS] = {
	[PPROF_SAMPLE_TYPES] = {"sample type", &pprof__value_type__descriptor, MAX_SAMPLE_TYPES},
	[PPROF_SAMPLES] = {"sample", &pprof__sample__descriptor, MAX_SAMPLES},
	[PPROF_MAPPINGS] = {"mapping", &pprof__mapping__descriptor, MAX_ROWS},
	[PPROF_LOCATIONS] = {"location", &pprof__location__descriptor, MAX_ROWS},
	[PPROF_FUNCTIONS] = {"function", &pprof__function__descriptor, MAX_ROWS},
	[PPROF_STRINGS] = {"string", NULL, MAX_ROWS},
	[PPROF_PERIOD_TYPE] = {"period type", &pprof__value_type__descriptor, MAX_SAMPLE_TYPES},
};

static bool read_varint(const uint8_t *bytes, size_t size, size_t *at, uint64_t *value)
{
	*value = 0;
	for (unsigned shift = 0; shift < 64 && *at < size; shift += 7) {
		uint8_t byte = bytes[(*at)++];

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/* NULL, or what is wrong. */
static const char *read_field(const uint8_t *bytes, size_t size, size_t *at, struct field *field)
{
	static const char cut[] = "the file ends within a field", bad[] = "no field starts here";
	uint64_t tag;

	if (!read_varint(bytes, size, at, &tag))
		return *at == size ? cut : bad;
	*field = (struct field){tag >> 3, tag & 7};
	if (field->number == 0)
		return bad;
	if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
		field->value = field->type == WIRE_64_BITS ? 8 : 4;
	else if (field->type != WIRE_VARINT && field->type != WIRE_LENGTH)
		return bad;
	else if (!read_varint(bytes, size, at, &field->value))
		return *at == size ? cut : bad;
	if (field->type == WIRE_VARINT)
		return NULL;
	if (field->value > size - *at)
		return cut;
	field->offset = *at;
	*at += field->value;
	return NULL;
}

/*
 * The format has no signature, and its fields come in any order. But every file has a sample type
 * and an empty string, and each of those holds a byte that text does not.
 */
bool pprof_recognise(GBytes *content)
{
	size_t size, at = 0;
	const uint8_t *bytes = g_bytes_get_data(content, &size);
	struct field field;

	for (size_t i = 0; i < FIELDS_SNIFFED && !read_field(bytes, size, &at, &field); i++) {
		if (field.number > N_PPROF_FIELDS)
			return false;
		if (field.type != WIRE_LENGTH)
			continue;
		if (field.number == PPROF_STRINGS && field.value == 0)
			return true;
		if (field.number == PPROF_SAMPLE_TYPES && field.value &&
		    bytes[field.offset] == (1 << 3 | WIRE_VARINT))
			return true;
	}
	return false;
}

bool pprof_file_refuse(pprof_file *file, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!file->error)
		file->error =
			g_error_new_valist(PROFILE_ERROR, PROFILE_ERROR_INVALID, format, arguments);
	va_end(arguments);
	return false;
}

bool pprof_file_fail(pprof_file *file, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *cause = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	return pprof_file_refuse(file,
				 "the pprof data is damaged at byte %zu (%s); copy or write "
				 "the file again",
				 file->position, cause);
}

/* It is field 1 of every message that has one. */
static uint64_t find_id(const uint8_t *bytes, size_t size)
{
	struct field field;

	for (size_t at = 0; !read_field(bytes, size, &at, &field);) {
		if (field.number == 1 && field.type == WIRE_VARINT)
			return field.value;
	}
	return 0;
}

static bool has_ids(enum pprof_field field)
{
	return field >= PPROF_MAPPINGS && field <= PPROF_FUNCTIONS;
}

static bool add_row(pprof_file *file, const struct field *field)
{
	const struct table *table = &tables[field->number];
	struct row row = {field->offset, field->value};

	if (field->type != WIRE_LENGTH)
		return pprof_file_fail(file, "a %s is a number", table->noun);
	if (field->value > MAX_ROW_BYTES)
		return pprof_file_refuse(file, "byte %zu: a %s is over %d MiB; is this a profile?",
					 file->position, table->noun, MAX_ROW_BYTES >> 20);
	if (file->rows[field->number]->len == table->max_rows)
		return pprof_file_refuse(file, "it has more than %u %ss; profile a shorter period",
					 table->max_rows, table->noun);
	if (has_ids(field->number))
		row.id = find_id(file->bytes + row.offset, row.size);
	g_array_append_val(file->rows[field->number], row);
	return true;
}

static bool add_field(pprof_file *file, const struct field *field)
{
	if (field->number >= N_PPROF_FIELDS)
		return true;
	if (tables[field->number].noun)
		return add_row(file, field);
	if (field->type == WIRE_VARINT)
		file->numbers[field->number] = field->value;
	if (field->number == PPROF_COMMENTS && field->type == WIRE_LENGTH) {
		size_t at = field->offset;
		uint64_t first;

		if (read_varint(file->bytes, at + field->value, &at, &first))
			file->numbers[PPROF_COMMENTS] = first;
	}
	return true;
}

static int compare_ids(const void *a, const void *b)
{
	uint64_t first = ((const struct row *)a)->id, second = ((const struct row *)b)->id;

	return (first > second) - (first < second);
}

static void sort_by_id(pprof_file *file, enum pprof_field field)
{
	g_array_sort(file->rows[field], compare_ids);

	const struct row *rows = (const struct row *)file->rows[field]->data;

	for (guint i = 0; i < file->rows[field]->len && !file->error; i++) {
		file->position = rows[i].offset;
		if (!rows[i].id)
			pprof_file_fail(file, "a %s has no ID", tables[field].noun);
		else if (i > 0 && rows[i].id == rows[i - 1].id)
			pprof_file_fail(file, "two %ss have the ID %" PRIu64, tables[field].noun,
					rows[i].id);
	}
}

pprof_file pprof_file_open(GBytes *content)
{
	size_t size, at = 0;
	pprof_file file = {g_bytes_get_data(content, &size)};

	for (size_t i = 0; i < N_PPROF_FIELDS; i++)
		file.rows[i] = g_array_new(false, false, sizeof(struct row));
	for (size_t n_fields = 0; at < size && !file.error; n_fields++) {
		struct field field;

		file.position = at;

		const char *damage = read_field(file.bytes, size, &at, &field);

		if (damage)
			pprof_file_fail(&file, "%s", damage);
		else if (n_fields == MAX_FIELDS)
			pprof_file_refuse(&file, "it has more than %d fields; is this a profile?",
					  MAX_FIELDS);
		else
			add_field(&file, &field);
	}
	file.position = size;
	if (!pprof_file_text_is(&file, 0, ""))
		pprof_file_fail(&file, "it has no string table that starts with an empty string");
	for (enum pprof_field field = PPROF_MAPPINGS; has_ids(field) && !file.error; field++)
		sort_by_id(&file, field);
	file.position = size;
	return file;
}

void pprof_file_clear(pprof_file *file)
{
	for (size_t i = 0; i < N_PPROF_FIELDS; i++)
		g_array_unref(file->rows[i]);
	g_clear_error(&file->error);
}

void *pprof_file_unpack(pprof_file *file, enum pprof_field field, uint32_t index)
{
	const struct row *row = &g_array_index(file->rows[field], struct row, index);
	void *message = protobuf_c_message_unpack(tables[field].descriptor, NULL, row->size,
						  file->bytes + row->offset);

	file->position = row->offset;
	if (!message)
		pprof_file_fail(file, "a %s is malformed", tables[field].noun);
	return message;
}

void pprof_row_clear(void *variable)
{
	void *message;

	memcpy(&message, variable, sizeof(message));
	if (message)
		protobuf_c_message_free_unpacked(message, NULL);
}

bool pprof_file_find(pprof_file *file, enum pprof_field field, uint64_t id, uint32_t *index)
{
	const struct row *rows = (const struct row *)file->rows[field]->data, *found = NULL;
	size_t n_rows = file->rows[field]->len;

	/* Most writers count from 1. */
	if (id - 1 < n_rows && rows[id - 1].id == id)
		found = &rows[id - 1];
	else if (n_rows)
		found = bsearch(&(struct row){.id = id}, rows, n_rows, sizeof(*rows), compare_ids);
	*index = found ? found - rows : 0;
	return found ||
	       pprof_file_fail(file, "there is no %s with the ID %" PRIu64, tables[field].noun, id);
}

static const struct row *find_string(const pprof_file *file, int64_t index)
{
	const GArray *rows = file->rows[PPROF_STRINGS];

	return (uint64_t)index < rows->len ? &g_array_index(rows, struct row, index) : NULL;
}

char *pprof_file_text(pprof_file *file, int64_t index)
{
	const struct row *row = find_string(file, index);

	if (!row)
		pprof_file_fail(file, "there is no string number %" PRId64, index);
	else if ((file->text_bytes += row->size) > MAX_TEXT_BYTES)
		pprof_file_refuse(file,
				  "its names, with their repeats, are over %zu MiB; is this a "
				  "profile?",
				  MAX_TEXT_BYTES >> 20);
	else
		return g_strndup((const char *)file->bytes + row->offset, row->size);
	return g_strdup("");
}

bool pprof_file_text_is(const pprof_file *file, int64_t index, const char *text)
{
	const struct row *row = find_string(file, index);

	return row && row->size == strlen(text) &&
	       memcmp(file->bytes + row->offset, text, row->size) == 0;
}
