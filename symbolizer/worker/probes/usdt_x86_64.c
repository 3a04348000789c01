#include "symbolizer/channel.h"
#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/layout.h"
#include "symbolizer/worker/probes/usdt.h"

enum {
	NT_STAPSDT = 3,
	NOTE_ALIGNMENT = 4,
	OPCODE_NOP = 0x90,
};

/* DWARF's number of the register that @name is the whole or the low part of; or -1. */
static int parse_register(const char *name)
{
	static const char *const names[][4] = {
		{"rax", "eax", "ax", "al"},	 {"rdx", "edx", "dx", "dl"},
		{"rcx", "ecx", "cx", "cl"},	 {"rbx", "ebx", "bx", "bl"},
		{"rsi", "esi", "si", "sil"},	 {"rdi", "edi", "di", "dil"},
		{"rbp", "ebp", "bp", "bpl"},	 {"rsp", "esp", "sp", "spl"},
		{"r8", "r8d", "r8w", "r8b"},	 {"r9", "r9d", "r9w", "r9b"},
		{"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
		{"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
		{"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
	};

	for (size_t reg = 0; *name == '%' && reg < G_N_ELEMENTS(names); reg++)
		for (size_t width = 0; width < G_N_ELEMENTS(names[reg]); width++)
			if (strcmp(name + 1, names[reg][width]) == 0)
				return (int)reg;
	return -1;
}

/* An operand as the assembler takes it: $5, %eax or -8(%rbp). */
static void parse_operand(char *text, struct usdt_argument *argument)
{
	enum usdt_place place = USDT_REGISTER;
	char *rest = text;
	int64_t value = 0;

	if (*text == '$') {
		value = (int64_t)g_ascii_strtoull(text + 1, &rest, 0);
		if (rest > text + 1 && !*rest) {
			argument->place = USDT_CONSTANT;
			argument->value = value;
		}
		return;
	}
	if (g_str_has_suffix(text, ")")) {
		place = USDT_MEMORY;
		text[strlen(text) - 1] = '\0';
		value = g_ascii_strtoll(text, &rest, 0);
		if (*rest++ != '(')
			return;
	}

	int reg = parse_register(rest);

	if (reg >= 0) {
		argument->place = place;
		argument->reg = reg;
		argument->value = value;
	}
}

/* SIZE@OPERAND, the size being negative for a signed value. */
static struct usdt_argument parse_argument(char *text)
{
	struct usdt_argument argument = {.size = sizeof(uint64_t)};
	char *rest;
	int64_t size = g_ascii_strtoll(text, &rest, 10);

	if (*rest != '@' || size < -8 || size > 8 || __builtin_popcount(ABS(size)) != 1)
		return argument;
	argument.size = ABS(size);
	argument.is_signed = size < 0;
	parse_operand(rest + 1, &argument);
	return argument;
}

/* The kernel counts a semaphore up only in a writable mapping of the file. 0 if it is in none. */
static uint64_t find_semaphore(const struct elf_file *file, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < file->n_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t offset = elf_vaddr - segment->p_vaddr;
		uint64_t file_offset = segment->p_offset + offset;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
		    offset < segment->p_filesz && file_offset < file->image.left &&
		    file_offset % sizeof(uint16_t) == 0)
			return file_offset;
	}
	return 0;
}

static bool is_name(const char *text)
{
	return *text && strlen(text) <= PROBE_MAX_NAME;
}

static bool write_probe(const struct elf_file *file, struct cursor note, GByteArray *payload)
{
	const struct elf_section *base = elf_file_section(file, ".stapsdt.base");
	uint64_t elf_vaddr = cursor_u64(&note);
	uint64_t noted_base = cursor_u64(&note);
	uint64_t semaphore_vaddr = cursor_u64(&note);
	const char *provider = cursor_string(&note);
	const char *name = cursor_string(&note);
	g_auto(GStrv) arguments = g_strsplit(cursor_string(&note), " ", USDT_MAX_ARGUMENTS + 1);
	/* Tools that move a file's addresses leave the notes as they were. */
	uint64_t shift = base && noted_base ? base->header.sh_addr - noted_base : 0;
	struct cursor code = elf_file_at(file, elf_vaddr + shift);
	struct wire_usdt wire = {
		.file_offset = layout_code_offset(file, elf_vaddr + shift, 1),
		.semaphore_offset =
			semaphore_vaddr ? find_semaphore(file, semaphore_vaddr + shift) : 0,
		.n_arguments = g_strv_length(arguments),
	};

	if (note.failed || !is_name(provider) || !is_name(name) || !wire.file_offset ||
	    cursor_u8(&code) != OPCODE_NOP || (semaphore_vaddr && !wire.semaphore_offset) ||
	    wire.n_arguments > USDT_MAX_ARGUMENTS)
		return false;
	payload_add(payload, &wire, sizeof(wire));
	payload_add_string(payload, provider);
	payload_add_string(payload, name);
	for (size_t i = 0; i < wire.n_arguments; i++) {
		struct usdt_argument argument = parse_argument(arguments[i]);

		payload_add(payload, &argument, sizeof(argument));
	}
	return true;
}

void usdt_list_write(const struct elf_file *file, GByteArray *payload)
{
	struct cursor notes = elf_file_raw(file, elf_file_section(file, ".note.stapsdt"));
	g_autoptr(GByteArray) probes = g_byte_array_new();
	uint32_t n_probes = 0;
	struct elf_note note;

	while (arch_is_native(file) && n_probes < USDT_MAX_PROBES &&
	       elf_note_next(&notes, NOTE_ALIGNMENT, &note))
		if (note.type == NT_STAPSDT && strcmp(note.owner, "stapsdt") == 0)
			n_probes += write_probe(file, note.description, probes);
	layout_write_segments(file, payload);
	payload_add_u32(payload, n_probes);
	payload_add(payload, probes->data, probes->len);
}
