#include "symbolizer/worker/cfi_section.h"

#include "symbolizer/worker/range_index.h"

#include <dwarf.h>

enum {
	ENCODING_FORMAT = 0x0f,
	ENCODING_BASE = 0x70,
};

struct entry {
	bool is_cie;
	uint64_t cie_offset;
	struct cursor body;
};

static uint64_t read_number(const struct cfi_section *section, struct cursor *cursor,
			    uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_uint(cursor, section->address_size);
	case DW_EH_PE_uleb128:
		return cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_section_pointer(const struct cfi_section *section, struct cursor *cursor,
			     uint8_t encoding)
{
	uint64_t own_vaddr = section->elf_vaddr + (cursor->next - section->bytes.next);
	uint64_t value = read_number(section, cursor, encoding);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		return own_vaddr + value;
	if (encoding & ENCODING_BASE)
		cursor_fail(cursor);
	return value;
}

static struct cfi_section section_of(const struct elf_file *file, struct cursor bytes)
{
	return (struct cfi_section){
		.bytes = bytes,
		.address_size = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT),
	};
}

/* The address that .eh_frame_hdr gives for .eh_frame, or 0. */
static uint64_t find_eh_frame(const struct elf_file *file)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);

	if (!segment)
		return 0;

	struct cfi_section header = section_of(file, elf_file_at(file, segment->p_vaddr));
	struct cursor cursor = header.bytes;
	uint8_t version = cursor_u8(&cursor);
	uint8_t encoding = cursor_u8(&cursor);

	header.elf_vaddr = segment->p_vaddr;
	cursor_take(&cursor, 2); /* the encodings of its search table */

	uint64_t elf_vaddr = cfi_section_pointer(&header, &cursor, encoding);

	return version == 1 && !cursor.failed ? elf_vaddr : 0;
}

struct cfi_section cfi_section_eh_frame(const struct elf_file *file)
{
	const struct elf_section *named = elf_file_section(file, ".eh_frame");
	struct cfi_section section = section_of(file, elf_file_raw(file, named));

	section.is_eh_frame = true;
	section.ends_at_terminator = !section.bytes.left;
	section.elf_vaddr = section.bytes.left ? named->header.sh_addr : find_eh_frame(file);
	if (section.ends_at_terminator && section.elf_vaddr)
		section.bytes = elf_file_at(file, section.elf_vaddr);
	return section;
}

struct cfi_section cfi_section_debug_frame(struct elf_file *file, size_t max_inflated_bytes)
{
	struct elf_section *named = elf_file_section(file, ".debug_frame");

	return section_of(file, elf_file_contents(file, named, max_inflated_bytes));
}

/* False for a terminator, and for an entry that is cut short. */
static bool read_entry(const struct cfi_section *section, struct cursor *cursor,
		       struct entry *entry)
{
	uint64_t length = cursor_u32(cursor);
	bool is_64_bit = length == UINT32_MAX;

	entry->body = cursor_split(cursor, is_64_bit ? cursor_u64(cursor) : length);
	if (!entry->body.left)
		return false;

	uint64_t id_offset = entry->body.next - section->bytes.next;

	if (section->is_eh_frame) {
		uint32_t distance = cursor_u32(&entry->body);

		entry->is_cie = distance == 0;
		entry->cie_offset = id_offset - distance;
	} else {
		entry->cie_offset = cursor_uint(&entry->body, is_64_bit ? 8 : 4);
		entry->is_cie = entry->cie_offset == (is_64_bit ? UINT64_MAX : UINT32_MAX);
	}
	return !entry->body.failed;
}

static bool read_augmentation(const struct cfi_section *section, const char *letters,
			      struct cursor *cie, struct cfi_function *function)
{
	if (letters[0] != 'z')
		return letters[0] == '\0';

	struct cursor data = cursor_split(cie, cursor_uleb(cie));

	function->has_augmentation_data = true;
	for (const char *letter = letters + 1; *letter; letter++) {
		if (*letter == 'R')
			function->pointer_encoding = cursor_u8(&data);
		else if (*letter == 'P')
			read_number(section, &data, cursor_u8(&data));
		else if (*letter == 'L')
			cursor_u8(&data);
		else if (*letter == 'S')
			function->is_signal_frame = true;
		else
			break;
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset,
		     struct cfi_function *function)
{
	struct cursor cursor = cursor_at(section->bytes, offset);
	struct entry cie;

	if (!read_entry(section, &cursor, &cie) || !cie.is_cie)
		return false;

	uint8_t version = cursor_u8(&cie.body);
	const char *augmentation = cursor_string(&cie.body);

	if (version >= 4)
		cursor_take(&cie.body, 2); /* the sizes of an address and of a segment selector */
	function->code_alignment = cursor_uleb(&cie.body);
	function->data_alignment = cursor_sleb(&cie.body);
	function->return_column = version == 1 ? cursor_u8(&cie.body) : cursor_uleb(&cie.body);
	if (!read_augmentation(section, augmentation, &cie.body, function))
		return false;
	function->initial_instructions = cie.body;
	return !cie.body.failed;
}

bool cfi_section_read(const struct cfi_section *section, uint64_t offset,
		      struct cfi_function *function)
{
	struct cursor cursor = cursor_at(section->bytes, offset);
	struct entry fde;

	*function = (struct cfi_function){.pointer_encoding = DW_EH_PE_absptr};
	if (!read_entry(section, &cursor, &fde) || fde.is_cie ||
	    !read_cie(section, fde.cie_offset, function))
		return false;
	function->low_vaddr = cfi_section_pointer(section, &fde.body, function->pointer_encoding);
	function->high_vaddr =
		function->low_vaddr + read_number(section, &fde.body, function->pointer_encoding);
	if (function->has_augmentation_data)
		cursor_take(&fde.body, cursor_uleb(&fde.body));
	function->instructions = fde.body;
	return !fde.body.failed;
}

GArray *cfi_section_index(const struct cfi_section *section)
{
	GArray *index = range_index_new();
	struct cursor cursor = section->bytes;

	while (cursor.left) {
		uint64_t offset = cursor.next - section->bytes.next;
		struct cfi_function function;
		struct entry entry;

		if (offset > UINT32_MAX ||
		    (!read_entry(section, &cursor, &entry) && section->ends_at_terminator))
			break;
		/* The linker leaves the functions that it discards at address 0. */
		if (cfi_section_read(section, offset, &function) && function.low_vaddr)
			range_index_add(index, function.low_vaddr, function.high_vaddr, offset);
	}
	range_index_seal(index);
	return index;
}
