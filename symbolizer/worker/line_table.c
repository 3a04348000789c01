#include "symbolizer/worker/line_table.h"

#include "symbolizer/worker/range_index.h"

#include <dwarf.h>

struct file {
	const char *name;
	uint64_t dir;
	char *path; /* NULL until it is asked for */
};

struct row {
	uint32_t offset; /* from the start of its sequence */
	uint32_t line;
	uint32_t file;
};

struct sequence {
	uint32_t first_row;
	uint32_t n_rows;
};

struct line_table {
	char *comp_dir;
	GArray *dirs; /* struct file */
	GArray *files;
	uint16_t version;
	uint8_t offset_size;

	uint8_t instruction_length;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	struct cursor operand_counts;
	struct cursor program; /* emptied by running it */

	GArray *rows;
	GArray *sequences;
	GArray *ranges; /* of the sequences */
};

/* The registers of the state machine that matter here, and the sequence under way. */
struct machine {
	uint64_t elf_vaddr;
	uint32_t file;
	uint32_t line;
	uint64_t low_vaddr;
	uint32_t first_row;
};

static void read_old_entries(struct line_table *table, struct cursor *header)
{
	/* Entry 0 of each list is implicit: the compilation directory, and no file. */
	g_array_set_size(table->dirs, 1);
	g_array_set_size(table->files, 1);
	for (struct file dir = {0}; *(dir.name = cursor_string(header));)
		g_array_append_val(table->dirs, dir);
	for (struct file file = {0}; *(file.name = cursor_string(header));) {
		file.dir = cursor_uleb(header);
		cursor_uleb(header); /* modification time */
		cursor_uleb(header); /* size */
		g_array_append_val(table->files, file);
	}
}

/* Returns a number; a string goes to @string. */
static uint64_t read_form(const struct line_table *table, const struct line_sections *sections,
			  struct cursor *header, uint64_t form, const char **string)
{
	struct cursor strings = form == DW_FORM_strp ? sections->str : sections->line_str;

	switch (form) {
	case DW_FORM_string:
		*string = cursor_string(header);
		return 0;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		strings = cursor_at(strings, cursor_uint(header, table->offset_size));
		*string = cursor_string(&strings);
		return 0;
	case DW_FORM_udata:
		return cursor_uleb(header);
	case DW_FORM_data1:
		return cursor_u8(header);
	case DW_FORM_data2:
		return cursor_u16(header);
	case DW_FORM_data4:
		return cursor_u32(header);
	case DW_FORM_data8:
		return cursor_u64(header);
	case DW_FORM_data16:
	case DW_FORM_block:
		cursor_take(header, form == DW_FORM_block ? cursor_uleb(header) : 16);
		return 0;
	default:
		cursor_fail(header);
		return 0;
	}
}

static void read_entries(const struct line_table *table, const struct line_sections *sections,
			 struct cursor *header, GArray *entries)
{
	uint8_t n_fields = cursor_u8(header);
	struct cursor all_fields = *header;

	for (unsigned int i = 0; i < 2u * n_fields; i++)
		cursor_uleb(header);
	for (uint64_t n_left = cursor_uleb(header); n_left && n_fields && header->left; n_left--) {
		struct cursor fields = all_fields;
		struct file entry = {0};

		for (unsigned int i = 0; i < n_fields; i++) {
			const char *string = NULL;
			uint64_t content = cursor_uleb(&fields);
			uint64_t number =
				read_form(table, sections, header, cursor_uleb(&fields), &string);

			if (content == DW_LNCT_path)
				entry.name = string;
			else if (content == DW_LNCT_directory_index)
				entry.dir = number;
		}
		if (!header->failed)
			g_array_append_val(entries, entry);
	}
}

/* Takes a unit off the front of @rest, and returns what follows its length. */
static struct cursor split_unit(struct cursor *rest, uint8_t *offset_size)
{
	uint64_t length = cursor_u32(rest);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_split(rest, length == UINT32_MAX ? cursor_u64(rest) : length);
}

size_t line_table_size_at(struct cursor section, uint64_t offset)
{
	struct cursor start = cursor_at(section, offset), rest = start;
	uint8_t offset_size;

	split_unit(&rest, &offset_size);
	return rest.failed ? 0 : start.left - rest.left;
}

static void read_header(struct line_table *table, const struct line_sections *sections,
			struct cursor rest)
{
	struct cursor unit = split_unit(&rest, &table->offset_size);

	table->version = cursor_u16(&unit);
	if (table->version < 2 || table->version > 5)
		return;
	if (table->version >= 5)
		cursor_take(&unit, 2); /* the sizes of an address and of a segment selector */

	struct cursor header = cursor_split(&unit, cursor_uint(&unit, table->offset_size));

	table->instruction_length = cursor_u8(&header);
	cursor_take(&header, table->version >= 4 ? 2 : 1); /* VLIW operations; default_is_stmt */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_split(&header, table->opcode_base - 1);
	if (table->version >= 5) {
		read_entries(table, sections, &header, table->dirs);
		read_entries(table, sections, &header, table->files);
	} else {
		read_old_entries(table, &header);
	}
	if (!header.failed && table->line_range)
		table->program = unit;
}

struct line_table *line_table_new(const struct line_sections *sections, uint64_t offset,
				  const char *comp_dir)
{
	struct line_table *table = g_new0(struct line_table, 1);

	table->comp_dir = g_strdup(comp_dir ?: "");
	table->dirs = g_array_new(false, true, sizeof(struct file));
	table->files = g_array_new(false, true, sizeof(struct file));
	table->rows = g_array_new(false, false, sizeof(struct row));
	table->sequences = g_array_new(false, false, sizeof(struct sequence));
	table->ranges = range_index_new();
	read_header(table, sections, cursor_at(sections->line, offset));
	return table;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	for (guint i = 0; i < table->files->len; i++)
		g_free(g_array_index(table->files, struct file, i).path);
	g_array_unref(table->dirs);
	g_array_unref(table->files);
	g_array_unref(table->rows);
	g_array_unref(table->sequences);
	g_array_unref(table->ranges);
	g_free(table->comp_dir);
	g_free(table);
}

size_t line_table_bytes(const struct line_table *table)
{
	return sizeof(*table) + (table->dirs->len + table->files->len) * sizeof(struct file) +
	       table->rows->len * sizeof(struct row) +
	       table->ranges->len * (sizeof(struct range) + sizeof(struct sequence));
}

/*
 * One file should have one path, whichever unit mentions it. But an absolute path keeps its "..":
 * somebody may open it, and what precedes that can be a symbolic link.
 */
static char *tidy_path(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	g_autoptr(GPtrArray) kept = g_ptr_array_new();
	bool is_absolute = path[0] == '/';

	if (is_absolute)
		g_ptr_array_add(kept, "");
	for (char **part = parts; *part; part++) {
		if (!is_absolute && strcmp(*part, "..") == 0 && kept->len &&
		    strcmp(kept->pdata[kept->len - 1], "..") != 0)
			g_ptr_array_set_size(kept, kept->len - 1);
		else if (**part && strcmp(*part, ".") != 0)
			g_ptr_array_add(kept, *part);
	}
	g_ptr_array_add(kept, NULL);
	return g_strjoinv("/", (char **)kept->pdata);
}

static const char *dir_name(const struct line_table *table, uint64_t index)
{
	return index < table->dirs->len ? g_array_index(table->dirs, struct file, index).name
					: NULL;
}

const char *line_table_file(struct line_table *table, uint64_t index)
{
	if (index >= table->files->len)
		return NULL;

	struct file *file = &g_array_index(table->files, struct file, index);

	if (file->path || !file->name || !*file->name)
		return file->path;

	const char *dir = file->name[0] != '/' && file->dir ? dir_name(table, file->dir) ?: "" : "";
	const char *base = dir_name(table, 0) ?: table->comp_dir;
	bool needs_base = file->name[0] != '/' && dir[0] != '/';
	g_autofree char *path = g_build_filename(needs_base ? base : "", dir, file->name, NULL);

	file->path = tidy_path(path);
	return file->path;
}

static void add_row(struct line_table *table, struct machine *machine)
{
	GArray *rows = table->rows;

	if (rows->len == machine->first_row)
		machine->low_vaddr = machine->elf_vaddr;

	struct row row = {machine->elf_vaddr - machine->low_vaddr, machine->line, machine->file};
	struct row *last = rows->len > machine->first_row
				   ? &g_array_index(rows, struct row, rows->len - 1)
				   : NULL;

	/* Of the rows at one address, the last describes the instruction there. */
	if (last && last->offset == row.offset)
		*last = row;
	else if (!last || last->line != row.line || last->file != row.file)
		g_array_append_val(rows, row);
}

static void end_sequence(struct line_table *table, struct machine *machine)
{
	struct sequence sequence = {machine->first_row, table->rows->len - machine->first_row};

	if (sequence.n_rows && dwarf_address_is_live(machine->low_vaddr)) {
		range_index_add(table->ranges, machine->low_vaddr, machine->elf_vaddr,
				table->sequences->len);
		g_array_append_val(table->sequences, sequence);
	} else {
		g_array_set_size(table->rows, machine->first_row);
	}
	*machine = (struct machine){.file = 1, .line = 1, .first_row = table->rows->len};
}

static void execute_extended(struct line_table *table, struct machine *machine)
{
	struct cursor operands = cursor_split(&table->program, cursor_uleb(&table->program));
	uint8_t op = cursor_u8(&operands);

	if (op == DW_LNE_end_sequence)
		end_sequence(table, machine);
	else if (op == DW_LNE_set_address)
		machine->elf_vaddr = cursor_uint(&operands, operands.left);
}

static void execute_standard(struct line_table *table, struct machine *machine, uint8_t op)
{
	struct cursor *program = &table->program;
	struct cursor n_operands = cursor_at(table->operand_counts, op - 1);

	switch (op) {
	case DW_LNS_copy:
		add_row(table, machine);
		break;
	case DW_LNS_advance_pc:
		machine->elf_vaddr += cursor_uleb(program) * table->instruction_length;
		break;
	case DW_LNS_advance_line:
		machine->line += cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		machine->file = cursor_uleb(program);
		break;
	case DW_LNS_const_add_pc:
		machine->elf_vaddr += (UINT8_MAX - table->opcode_base) / table->line_range *
				      table->instruction_length;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->elf_vaddr += cursor_u16(program);
		break;
	default:
		for (uint8_t n_left = cursor_u8(&n_operands); n_left; n_left--)
			cursor_uleb(program);
	}
}

static void run_program(struct line_table *table)
{
	struct machine machine = {.file = 1, .line = 1};

	while (table->program.left) {
		uint8_t op = cursor_u8(&table->program);

		if (op >= table->opcode_base) {
			op -= table->opcode_base;
			machine.elf_vaddr += op / table->line_range * table->instruction_length;
			machine.line += table->line_base + op % table->line_range;
			add_row(table, &machine);
		} else if (op) {
			execute_standard(table, &machine, op);
		} else {
			execute_extended(table, &machine);
		}
	}
	range_index_seal(table->ranges);
}

bool line_table_find(struct line_table *table, uint64_t elf_vaddr, const char **file,
		     uint32_t *line)
{
	if (table->program.left)
		run_program(table);

	const struct range *range = range_index_find(table->ranges, elf_vaddr);

	if (!range)
		return false;

	struct sequence sequence = g_array_index(table->sequences, struct sequence, range->value);
	const struct row *row = &g_array_index(table->rows, struct row, sequence.first_row);

	for (uint32_t n_rows = sequence.n_rows; n_rows > 1; n_rows -= n_rows / 2)
		if (row[n_rows / 2].offset <= elf_vaddr - range->low)
			row += n_rows / 2;
	*file = line_table_file(table, row->file);
	*line = row->line;
	return true;
}
