/*
 * The worker's own readers of an ELF file: call frames, line tables, symbols, PLTs, function bodies
 * and USDT notes. Whatever the file, the daemon must accept the reply. libdw is left out.
 */
#include "symbolizer/worker/elf_file.h"
#include "symbolizer/worker/line_table.h"
#include "tests/fuzz/support/worker.h"

#define CHOICE_LINES N_REPLY_KINDS
#define N_FILES 8
#define N_ADDRESSES 32

/* The pieces are an address, .debug_line, and the strings that it refers to. */
static void read_lines(unsigned int choices, struct cursor input)
{
	uint64_t elf_vaddr = cursor_u64(&input);
	g_autoptr(GBytes) program = bytes_copy(piece_take(&input));
	struct line_sections sections = {bytes_cursor(program), input, input};
	struct line_table *table =
		line_table_new(&sections, 0, choose(&choices, 2) ? NULL : "/src");
	const char *file;
	uint32_t line;

	for (uint64_t i = 0; i < N_FILES; i++)
		CHECK(line_table_file(table, i) == line_table_file(table, i));
	for (uint64_t i = 0; i < N_ADDRESSES; i++)
		if (line_table_find(table, elf_vaddr + 5 * i, &file, &line))
			CHECK(strlen(file ?: "") <= 3 * (input.left + sections.line.left));
	line_table_free(table);
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	unsigned int kind = choose(&choices, CHOICE_LINES + 1);

	if (kind == CHOICE_LINES)
		return read_lines(choices, input);

	g_autoptr(GByteArray) reply = reply_make(kind, input, false);

	CHECK(!reply || reply_use(kind, array_cursor(reply)));
}

static void write_lines(const char *directory, GBytes *elf)
{
	elf_version(EV_CURRENT);

	g_autoptr(elf_file) file = elf_file_from_bytes(elf);
	struct cursor program = elf_file_raw(file, elf_file_section(file, ".debug_line"));
	struct cursor strings = elf_file_raw(file, elf_file_section(file, ".debug_line_str"));
	g_autoptr(GByteArray) out = g_byte_array_new();

	payload_add(out, &elf_file_section(file, ".text")->header.sh_addr, sizeof(uint64_t));
	payload_add(out, program.next, program.left);
	piece_end(out);
	payload_add(out, strings.next, strings.left);
	if (program.left)
		seed_write(directory, CHOICE_LINES, array_cursor(out));
}

void fuzz_write_seeds(const char *directory)
{
	static const char *const subjects[] = {SUBJECTS};

	for (size_t i = 0; i < G_N_ELEMENTS(subjects); i++) {
		g_autoptr(GBytes) elf = subject_read(subjects[i]);

		for (enum reply_kind kind = 0; kind < N_REPLY_KINDS; kind++)
			seed_write(directory, kind, bytes_cursor(elf));
		write_lines(directory, elf);
	}
}
