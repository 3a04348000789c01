#include "daemon/profile/sheets.h"

#include "daemon/profile/packing.h"

/* How a column's numbers are written. */
enum coding {
	CODING_PLAIN,
	CODING_STEPS, /* each as its difference from the one before, the sign in the lowest bit */
	N_CODINGS,
};

struct sheet_writer {
	GByteArray *strings;
	GHashTable *string_numbers; /* by address; from 1, as 0 stands for NULL */
	GByteArray *sheets;
};

struct sheet_reader {
	GBytes *bytes;
	GPtrArray *strings;
	struct packed sheets;
};

struct sheet_writer *sheet_writer_new(void)
{
	struct sheet_writer writer = {g_byte_array_new(), g_hash_table_new(NULL, NULL),
				      g_byte_array_new()};

	return g_memdup2(&writer, sizeof(writer));
}

static uint64_t writer_number_string(struct sheet_writer *writer, const char *text)
{
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(writer->string_numbers, text));

	if (number || !text)
		return number;
	number = g_hash_table_size(writer->string_numbers) + 1;
	g_hash_table_insert(writer->string_numbers, (void *)text, GSIZE_TO_POINTER(number));
	pack_string(writer->strings, text);
	return number;
}

static uint64_t writer_load(struct sheet_writer *writer, enum field_type type, const void *value)
{
	uint64_t bits;

	switch (type) {
	case FIELD_STRING:
		return writer_number_string(writer, *(const char *const *)value);
	case FIELD_BOOL:
		return *(const bool *)value;
	case FIELD_U32:
		return *(const uint32_t *)value;
	default:
		memcpy(&bits, value, sizeof(bits));
		return bits;
	}
}

/* Writes it in whichever coding is shorter, and not at all if it is all zeros. */
static void writer_put_column(struct sheet_writer *writer, GByteArray *out,
			      const struct field *field, const char *rows, size_t row_size,
			      uint32_t count)
{
	g_autofree uint8_t *plain = g_malloc_n(count, MAX_NUMBER_BYTES);
	g_autofree uint8_t *steps = g_malloc_n(count, MAX_NUMBER_BYTES);
	size_t plain_size = 0, steps_size = 0;
	uint64_t last = 0, any = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t value =
			writer_load(writer, field->type, rows + i * row_size + field->offset);
		uint64_t step = value - last;

		plain_size += number_write(plain + plain_size, value);
		steps_size += number_write(steps + steps_size, (step << 1) ^ -(step >> 63));
		last = value;
		any |= value;
	}
	if (!any)
		return;
	pack_string(out, field->name);
	pack_number(out, steps_size < plain_size ? CODING_STEPS : CODING_PLAIN);
	pack_block(out, steps_size < plain_size ? steps : plain, MIN(steps_size, plain_size));
}

void sheet_writer_add(struct sheet_writer *writer, const struct table_layout *layout,
		      const void *rows, uint32_t count)
{
	if (!count || !layout->fields[0].name)
		return;

	g_autoptr(GByteArray) columns = g_byte_array_new();

	for (const struct field *field = layout->fields; field->name; field++)
		writer_put_column(writer, columns, field, rows, layout->row_size, count);
	/* A sheet has a byte for each row at least, which bounds what a reader allocates. */
	if (!columns->len) {
		g_autofree uint8_t *zeros = g_malloc0(count);

		pack_string(columns, layout->fields[0].name);
		pack_number(columns, CODING_PLAIN);
		pack_block(columns, zeros, count);
	}
	pack_string(writer->sheets, layout->name);
	pack_number(writer->sheets, count);
	pack_block(writer->sheets, columns->data, columns->len);
}

GBytes *sheet_writer_finish(struct sheet_writer *writer)
{
	GByteArray *out = g_byte_array_new();

	pack_block(out, writer->strings->data, writer->strings->len);
	g_byte_array_append(out, writer->sheets->data, writer->sheets->len);
	g_byte_array_unref(writer->strings);
	g_byte_array_unref(writer->sheets);
	g_hash_table_unref(writer->string_numbers);
	g_free(writer);
	return g_byte_array_free_to_bytes(out);
}

/* Sheets and columns have one shape: a name, a number and a block. */
struct item {
	const char *name;
	uint64_t number;
	struct packed block;
};

static bool item_next(struct packed *in, struct item *item)
{
	if (!in->left)
		return false;
	item->name = unpack_string(in);
	item->number = unpack_number(in);
	item->block = unpack_block(in);
	return !in->failed;
}

struct sheet_reader *sheet_reader_new(GBytes *bytes, GError **error)
{
	g_autoptr(sheet_reader_t) reader = g_new0(struct sheet_reader, 1);
	struct packed in = {g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
	struct packed strings = unpack_block(&in);
	struct item sheet;

	reader->bytes = g_bytes_ref(bytes);
	reader->strings = g_ptr_array_new();
	reader->sheets = in;
	g_ptr_array_add(reader->strings, NULL);
	while (strings.left)
		g_ptr_array_add(reader->strings, (void *)unpack_string(&strings));
	while (item_next(&in, &sheet))
		continue;
	if (strings.failed || in.failed) {
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "it is cut short");
		return NULL;
	}
	return g_steal_pointer(&reader);
}

void sheet_reader_free(struct sheet_reader *reader)
{
	if (!reader)
		return;
	g_bytes_unref(reader->bytes);
	g_ptr_array_unref(reader->strings);
	g_free(reader);
}

static inline bool reader_store(const struct sheet_reader *reader, enum field_type type,
				uint64_t number, void *value)
{
	switch (type) {
	case FIELD_STRING:
		if (number >= reader->strings->len)
			return false;
		*(const char **)value = reader->strings->pdata[number];
		return true;
	case FIELD_BOOL:
		*(bool *)value = number;
		return number <= 1;
	case FIELD_U32:
		*(uint32_t *)value = number;
		return number <= UINT32_MAX;
	default:
		memcpy(value, &number, sizeof(number));
		return type != FIELD_U64 || number <= INT64_MAX;
	}
}

/* Where a column's values go. */
struct destination {
	char *first;
	size_t row_size;
	uint64_t count;
};

__attribute__((always_inline)) static inline bool
reader_read_values(const struct sheet_reader *reader, const struct item *column,
		   enum field_type type, struct destination to)
{
	struct packed numbers = column->block;
	bool in_steps = column->number == CODING_STEPS;
	bool in_bytes = numbers.left == to.count;
	const uint8_t *bytes = numbers.next;
	uint64_t value = 0, all_bits = 0;

	for (uint64_t i = 0; i < to.count; i++) {
		uint64_t number = in_bytes ? bytes[i] : unpack_number(&numbers);

		all_bits |= number;
		value = in_steps ? value + ((number >> 1) ^ -(number & 1)) : number;
		if (!reader_store(reader, type, value, to.first + i * to.row_size))
			return false;
	}
	return column->number < N_CODINGS &&
	       (in_bytes ? all_bits < 0x80 : !numbers.failed && !numbers.left);
}

static bool reader_read_column(const struct sheet_reader *reader, const struct item *column,
			       const struct table_layout *layout, char *rows, uint64_t count)
{
	const struct field *field = layout->fields;

	while (field->name && !g_str_equal(field->name, column->name))
		field++;
	if (!field->name)
		return true;

	struct destination to = {rows + field->offset, layout->row_size, count};

	/* The common types each get a loop of their own. */
	if (field->type == FIELD_U32)
		return reader_read_values(reader, column, FIELD_U32, to);
	if (field->type == FIELD_U64)
		return reader_read_values(reader, column, FIELD_U64, to);
	return reader_read_values(reader, column, field->type, to);
}

static bool reader_read_sheet(const struct sheet_reader *reader, struct item *sheet,
			      const struct table_layout *layout, GArray *rows)
{
	size_t first = rows->len;
	struct item column;

	if (!sheet->number || sheet->number > sheet->block.left ||
	    first + sheet->number > INT32_MAX / layout->row_size)
		return false;
	g_array_set_size(rows, first + sheet->number);
	while (item_next(&sheet->block, &column)) {
		if (!reader_read_column(reader, &column, layout,
					rows->data + first * layout->row_size, sheet->number))
			return false;
	}
	return !sheet->block.failed;
}

bool sheet_reader_read(const struct sheet_reader *reader, const struct table_layout *layout,
		       GArray *rows, GError **error)
{
	struct packed sheets = reader->sheets;
	struct item sheet;

	while (item_next(&sheets, &sheet)) {
		if (!g_str_equal(sheet.name, layout->name) ||
		    reader_read_sheet(reader, &sheet, layout, rows))
			continue;
		g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, "its %s are malformed",
			    layout->name);
		return false;
	}
	return true;
}
