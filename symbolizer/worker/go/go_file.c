#include "symbolizer/worker/go/go_file.h"

struct go_table *go_file_read_table(const struct elf_file *file)
{
	if (file->header.e_ident[EI_CLASS] != ELFCLASS64 || !elf_file_is_go(file))
		return NULL;

	/* An external linker merges the table of a position-independent file with other data. */
	const struct elf_section *section =
		elf_file_section(file, ".gopclntab")
			?: elf_file_section(file, ".data.rel.ro.gopclntab");
	g_autofree struct go_segment *segments = g_new(struct go_segment, file->n_segments);
	struct go_image image = {segments, .table_vaddr = section ? section->header.sh_addr : 0};
	struct cursor relocations = elf_file_at(file, elf_file_dynamic(file, DT_RELA));

	image.relocations = cursor_split(&relocations, elf_file_dynamic(file, DT_RELASZ));
	for (size_t i = 0; i < file->n_segments; i++) {
		const GElf_Phdr *header = &file->segments[i];

		if (header->p_type == PT_LOAD && header->p_filesz)
			segments[image.n_segments++] = (struct go_segment){
				header->p_vaddr, elf_file_at(file, header->p_vaddr),
				header->p_flags & PF_W};
	}
	return go_table_new(&image);
}
