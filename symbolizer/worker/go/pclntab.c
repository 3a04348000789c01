#include "symbolizer/worker/go/pclntab.h"

#define WORD_BYTES sizeof(uint64_t)
#define NO_OFFSET UINT32_MAX

enum {
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3,
	FLAG_WRITES_SP = 1 << 1,

	/* Words of runtime.moduledata. The place of "gofunc" changes between releases. */
	MODULE_NAMES = 1,
	MODULE_MIN_PC = 20,
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	MODULE_FIRST_GOFUNC = 38,
	MODULE_LAST_GOFUNC = 47,

	TREES_TO_CHECK = 64,
	MAX_CANDIDATES = 16, /* places that look like a table's header, or like its moduledata */
};

struct format {
	uint32_t magic;
	bool has_offsets; /* from "text" and "gofunc", in place of addresses */
	bool has_start_line;
	uint8_t call_bytes;   /* of a runtime.inlinedCall */
	uint8_t call_name_at; /* its name, which the offset of the call follows */
};

static const struct format formats[] = {
	{0xfffffff1, true, true, 16, 4},    /* 1.20 */
	{0xfffffff0, true, false, 20, 12},  /* 1.18 */
	{0xfffffffa, false, false, 20, 12}, /* 1.16 */
};

struct go_table {
	struct go_image image;
	const struct format *format;
	uint8_t quantum;
	uint32_t n_functions;
	struct cursor names, unit_files, files, series, functions;
	uint64_t names_vaddr;
	uint64_t text_vaddr;
	uint64_t gofunc_vaddr; /* 0 if it is needed and was not found */
};

static struct cursor image_at(const struct go_image *image, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < image->n_segments; i++) {
		const struct go_segment *segment = &image->segments[i];

		if (elf_vaddr - segment->elf_vaddr < segment->bytes.left)
			return cursor_at(segment->bytes, elf_vaddr - segment->elf_vaddr);
	}
	return (struct cursor){.failed = true};
}

static bool relocation_next(struct cursor *relocations, uint64_t *elf_vaddr, uint64_t *addend)
{
	*elf_vaddr = cursor_u64(relocations);
	cursor_u64(relocations);
	*addend = cursor_u64(relocations);
	return !relocations->failed;
}

/* Some linkers leave a pointer zero in the file, and its value in the relocation alone. */
static uint64_t module_word(const struct go_image *image, uint64_t module_vaddr, unsigned int index)
{
	uint64_t elf_vaddr = module_vaddr + index * WORD_BYTES, slot, addend;
	struct cursor bytes = image_at(image, elf_vaddr), relocations = image->relocations;
	uint64_t word = cursor_u64(&bytes);

	while (!word && relocation_next(&relocations, &slot, &addend))
		if (slot == elf_vaddr)
			return addend;
	return word;
}

/* NULL unless a string starts at @offset: the tail of one would be a wrong name. */
static const char *string_at(struct cursor strings, uint32_t offset)
{
	struct cursor rest = cursor_at(strings, offset ? offset - 1 : 0);

	if (offset && cursor_u8(&rest))
		return NULL;

	const char *string = cursor_string(&rest);

	return *string ? string : NULL;
}

static size_t field_bytes(const struct go_table *table)
{
	return table->format->has_offsets ? sizeof(uint32_t) : WORD_BYTES;
}

/* The index holds each function's start and its record's offset, then the end of the last. */
static uint64_t index_field(const struct go_table *table, uint64_t number)
{
	struct cursor field = cursor_at(table->functions, number * field_bytes(table));

	return cursor_uint(&field, field_bytes(table));
}

static uint64_t entry_vaddr(const struct go_table *table, uint64_t index)
{
	return table->text_vaddr + index_field(table, 2 * index);
}

/* @rest is what follows a function's record: the offsets of its series, then its data. */
static void read_inlines(const struct go_table *table, struct cursor rest, uint32_t n_series,
			 uint8_t n_data, struct go_function *function)
{
	struct cursor series = cursor_split(&rest, (uint64_t)n_series * sizeof(uint32_t));

	series = cursor_at(series, PCDATA_INLINE_INDEX * sizeof(uint32_t));
	function->inline_offset = cursor_u32(&series);
	if (n_data <= FUNCDATA_INLINE_TREE)
		return;
	/* Pointers are aligned, and in that format the record ends between two words. */
	if (!table->format->has_offsets && n_series % 2 == 0)
		cursor_u32(&rest);
	cursor_take(&rest, FUNCDATA_INLINE_TREE * field_bytes(table));

	uint64_t tree = cursor_uint(&rest, field_bytes(table));

	if (!table->format->has_offsets)
		function->inline_tree_vaddr = tree;
	else if (!rest.failed && tree != NO_OFFSET && table->gofunc_vaddr)
		function->inline_tree_vaddr = table->gofunc_vaddr + tree;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct cursor record = cursor_at(table->functions, index_field(table, 2ULL * index + 1));
	struct go_function read = {.high_vaddr = entry_vaddr(table, index + 1ULL)};

	read.low_vaddr = table->text_vaddr + cursor_uint(&record, field_bytes(table));
	read.name = string_at(table->names, cursor_u32(&record));
	cursor_take(&record, 2 * sizeof(uint32_t)); /* args, deferreturn */
	read.sp_offset = cursor_u32(&record);
	read.file_offset = cursor_u32(&record);
	read.line_offset = cursor_u32(&record);

	uint32_t n_series = cursor_u32(&record);

	read.first_file = cursor_u32(&record);
	if (table->format->has_start_line)
		cursor_u32(&record);
	cursor_u8(&record); /* funcID */
	read.writes_sp = cursor_u16(&record) & FLAG_WRITES_SP;

	uint8_t n_data = cursor_u8(&record);

	if (record.failed || !read.name || !read.sp_offset ||
	    read.low_vaddr != entry_vaddr(table, index))
		return false;
	read_inlines(table, record, n_series, n_data, &read);
	*function = read;
	return true;
}

uint32_t go_table_count(const struct go_table *table)
{
	return table->n_functions;
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function)
{
	uint32_t low = 0, high = table->n_functions;

	if (elf_vaddr < entry_vaddr(table, low) || elf_vaddr >= entry_vaddr(table, high))
		return false;
	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (entry_vaddr(table, middle) <= elf_vaddr)
			low = middle;
		else
			high = middle;
	}
	return go_table_function(table, low, function);
}

static struct go_series series_at(const struct go_table *table, const struct go_function *function,
				  uint32_t offset)
{
	return (struct go_series){
		.high_vaddr = function->low_vaddr,
		.value = -1,
		.rest = offset ? cursor_at(table->series, offset) : cursor_over(NULL, 0),
		.end_vaddr = function->high_vaddr,
		.quantum = table->quantum,
	};
}

/* A run is the change of value, zig-zag encoded, and a length. Only the first may change nothing.
 */
bool go_series_next(struct go_series *series)
{
	uint32_t change = cursor_uleb(&series->rest);
	uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&series->rest) * series->quantum;

	if (series->rest.failed || (!change && series->started) || !length ||
	    length > series->end_vaddr - series->high_vaddr)
		return false;
	series->started = true;
	series->value = (int32_t)((uint32_t)series->value + (-(change & 1) ^ (change >> 1)));
	series->low_vaddr = series->high_vaddr;
	series->high_vaddr += length;
	return true;
}

struct go_series go_function_frame_sizes(const struct go_table *table,
					 const struct go_function *function)
{
	return series_at(table, function, function->sp_offset);
}

/* Negative where the series has none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t elf_vaddr)
{
	struct go_series series = series_at(table, function, offset);

	while (go_series_next(&series))
		if (elf_vaddr < series.high_vaddr)
			return series.value;
	return -1;
}

static struct symbol_frame frame_at(const struct go_table *table,
				    const struct go_function *function, uint64_t elf_vaddr,
				    const char *name)
{
	int32_t number = value_at(table, function, function->file_offset, elf_vaddr);
	int32_t line = value_at(table, function, function->line_offset, elf_vaddr);
	struct cursor slot = cursor_at(
		table->unit_files, ((uint64_t)function->first_file + number) * sizeof(uint32_t));
	uint32_t offset = cursor_u32(&slot);
	const char *file = number < 0 || slot.failed ? NULL : string_at(table->files, offset);

	return (struct symbol_frame){name, file, file ? MAX(line, 0) : 0, file};
}

/* The function inlined as call @index, or NULL; and an instruction that has the call's line. */
static const char *read_call(const struct go_table *table, const struct go_function *function,
			     int32_t index, uint64_t *call_vaddr)
{
	struct cursor call = cursor_at(image_at(&table->image, function->inline_tree_vaddr),
				       (uint64_t)index * table->format->call_bytes +
					       table->format->call_name_at);
	const char *name = string_at(table->names, cursor_u32(&call));
	uint32_t offset = cursor_u32(&call);

	*call_vaddr = function->low_vaddr + offset;
	if (!function->inline_tree_vaddr || call.failed ||
	    offset >= function->high_vaddr - function->low_vaddr)
		return NULL;
	/* A call comes after the one that it is inlined in, so no chain of them has a cycle. */
	return value_at(table, function, function->inline_offset, *call_vaddr) < index ? name
										       : NULL;
}

size_t go_function_frames(const struct go_table *table, const struct go_function *function,
			  uint64_t elf_vaddr, struct symbol_frame *frames, size_t max_frames)
{
	size_t count = 0;
	int32_t index;

	if (value_at(table, function, function->sp_offset, elf_vaddr) < 0)
		return 0;
	while ((index = value_at(table, function, function->inline_offset, elf_vaddr)) >= 0) {
		uint64_t call_vaddr;
		const char *name = read_call(table, function, index, &call_vaddr);

		/* The line here is one of some other function. */
		if (!name) {
			frames[0] = (struct symbol_frame){.function = function->name};
			return 1;
		}
		if (count + 1 < max_frames)
			frames[count++] = frame_at(table, function, elf_vaddr, name);
		elf_vaddr = call_vaddr;
	}
	frames[count++] = frame_at(table, function, elf_vaddr, function->name);
	return count;
}

void go_function_list_inlined(const struct go_table *table, const struct go_function *function,
			      GHashTable *names)
{
	struct go_series calls = series_at(table, function, function->inline_offset);
	uint64_t call_vaddr;

	while (go_series_next(&calls)) {
		const char *name = calls.value < 0
					   ? NULL
					   : read_call(table, function, calls.value, &call_vaddr);

		if (name && !g_hash_table_contains(names, name))
			g_hash_table_add(names, g_strdup(name));
	}
}

bool go_function_is_assembly(const struct go_table *table, const struct go_function *function)
{
	const char *file = frame_at(table, function, function->low_vaddr, NULL).file;

	return file && g_str_has_suffix(file, ".s");
}

static bool inline_trees_are_sound(const struct go_table *table)
{
	struct go_function function;
	unsigned int n_checked = 0;
	uint64_t call_vaddr;

	for (uint32_t i = 0; i < table->n_functions && n_checked < TREES_TO_CHECK; i++) {
		if (!go_table_function(table, i, &function) || !function.inline_tree_vaddr)
			continue;

		const char *name = read_call(table, &function, 0, &call_vaddr);

		/* Zeros read as a call of the first name. */
		if (!name ||
		    (name == (const char *)table->names.next && call_vaddr == function.low_vaddr))
			return false;
		n_checked++;
	}
	return n_checked > 0;
}

/* Takes the base addresses from the runtime.moduledata at @elf_vaddr, if that is what it is. */
static bool read_module(struct go_table *table, uint64_t elf_vaddr)
{
	const struct go_image *image = &table->image;

	if (table->format->has_offsets)
		table->text_vaddr = module_word(image, elf_vaddr, MODULE_TEXT);
	if (module_word(image, elf_vaddr, MODULE_NAMES) != table->names_vaddr ||
	    module_word(image, elf_vaddr, MODULE_MIN_PC) != entry_vaddr(table, 0) ||
	    module_word(image, elf_vaddr, MODULE_MAX_PC) != entry_vaddr(table, table->n_functions))
		return false;
	if (!table->format->has_offsets)
		return true;
	for (unsigned int word = MODULE_FIRST_GOFUNC; word <= MODULE_LAST_GOFUNC; word++) {
		table->gofunc_vaddr = module_word(image, elf_vaddr, word);
		if (table->gofunc_vaddr && inline_trees_are_sound(table))
			return true;
	}
	table->gofunc_vaddr = 0;
	return true;
}

/* No symbol leads to it in a stripped file, but it starts with a pointer to the table. */
static bool find_module(struct go_table *table, uint64_t table_vaddr)
{
	struct cursor relocations = table->image.relocations;
	unsigned int n_tried = 0;
	uint64_t slot, addend;

	while (n_tried < MAX_CANDIDATES && relocation_next(&relocations, &slot, &addend))
		if (addend == table_vaddr && (n_tried++, read_module(table, slot)))
			return true;
	for (size_t i = 0; i < table->image.n_segments; i++) {
		const struct go_segment *segment = &table->image.segments[i];
		struct cursor rest = cursor_at(segment->bytes, -segment->elf_vaddr % WORD_BYTES);

		while (segment->is_writable && rest.left && n_tried < MAX_CANDIDATES) {
			slot = segment->elf_vaddr + (segment->bytes.left - rest.left);
			if (cursor_u64(&rest) == table_vaddr &&
			    (n_tried++, read_module(table, slot)))
				return true;
		}
	}
	return false;
}

/* The format whose header starts with @word: the magic, two zeros, the quantum, a pointer's size.
 */
static const struct format *format_of(uint64_t word)
{
	if ((word >> 32 & 0xff00ffff) != WORD_BYTES << 24)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (formats[i].magic == (uint32_t)word)
			return &formats[i];
	return NULL;
}

static bool read_header(struct go_table *table, uint64_t elf_vaddr)
{
	struct cursor whole = image_at(&table->image, elf_vaddr), header = whole;
	struct cursor *parts[] = {&table->names, &table->unit_files, &table->files, &table->series};
	uint64_t word = cursor_u64(&header), n_functions = cursor_u64(&header);

	table->format = format_of(word);
	table->quantum = word >> 48;
	if (!table->format || !n_functions || n_functions >= UINT32_MAX)
		return false;
	table->n_functions = n_functions;
	cursor_take(&header, (1 + table->format->has_offsets) * WORD_BYTES); /* nfiles, textStart */

	uint64_t offset = cursor_u64(&header);

	table->names_vaddr = elf_vaddr + offset;
	table->functions = cursor_at(whole, offset);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		uint64_t next = cursor_u64(&header);

		*parts[i] = cursor_split(&table->functions, next - offset);
		offset = next;
	}
	return !header.failed &&
	       !cursor_at(table->functions, (2 * n_functions + 1) * field_bytes(table)).failed;
}

static bool read_table(struct go_table *table, uint64_t elf_vaddr)
{
	table->text_vaddr = table->gofunc_vaddr = 0;
	if (!read_header(table, elf_vaddr))
		return false;
	for (uint32_t i = 0; i < table->n_functions; i++)
		if (entry_vaddr(table, i) > entry_vaddr(table, i + 1ULL))
			return false;
	return find_module(table, elf_vaddr) &&
	       entry_vaddr(table, 0) < entry_vaddr(table, table->n_functions);
}

/* The table of a program that this one embeds is not taken: no moduledata points to it. */
static bool search_table(struct go_table *table)
{
	unsigned int n_tried = 0;

	for (size_t i = table->image.n_segments; i-- > 0;) {
		const struct go_segment *segment = &table->image.segments[i];
		struct cursor rest = cursor_at(segment->bytes, -segment->elf_vaddr % WORD_BYTES);

		while (rest.left && n_tried < MAX_CANDIDATES) {
			uint64_t elf_vaddr = segment->elf_vaddr + (segment->bytes.left - rest.left);

			if (!format_of(cursor_u64(&rest)))
				continue;
			n_tried++;
			if (read_table(table, elf_vaddr))
				return true;
		}
	}
	return false;
}

struct go_table *go_table_new(const struct go_image *image)
{
	struct go_table *table = g_new0(struct go_table, 1);

	table->image = *image;
	table->image.segments =
		g_memdup2(image->segments, image->n_segments * sizeof(*image->segments));
	if (image->table_vaddr ? read_table(table, image->table_vaddr) : search_table(table))
		return table;
	go_table_free(table);
	return NULL;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	g_free((void *)table->image.segments);
	g_free(table);
}
