#include "client/formats/xray_sleds.h"

#include "client/formats/importing.h"
#include "client/formats/xray_map.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#define SECTION_NAME "xray_instr_map"
#define SLEDS_AT_ONCE 512
#define USE_YAML "give the output of llvm-xray extract --symbolize instead"

/* A place that the runtime patches: XRaySledEntry, in compiler-rt. */
struct sled {
	uint64_t address;
	uint64_t function; /* since version 2, relative to this field */
	uint8_t kind;
	uint8_t always_instrument;
	uint8_t version;
	uint8_t padding[13];
};

static bool read_at(int fd, void *out, size_t size, uint64_t offset, GError **error)
{
	return (offset <= INT64_MAX && pread(fd, out, size, (off_t)offset) == (ssize_t)size) ||
	       IMPORT_FAIL(error,
			   "it points to byte %" G_GUINT64_FORMAT ", past its end; copy it again",
			   offset);
}

static bool read_section_header(int fd, const Elf64_Ehdr *header, unsigned int index,
				Elf64_Shdr *section, GError **error)
{
	return read_at(fd, section, sizeof(*section), header->e_shoff + index * sizeof(*section),
		       error);
}

static bool find_section(int fd, Elf64_Shdr *section, GError **error)
{
	Elf64_Ehdr header;
	Elf64_Shdr names;

	if (!read_at(fd, &header, sizeof(header), 0, error))
		return false;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return IMPORT_FAIL(error,
				   "it is not a linked, 64-bit, little-endian program; " USE_YAML);
	if (!read_section_header(fd, &header, header.e_shstrndx, &names, error))
		return false;
	for (unsigned int i = 0; i < header.e_shnum; i++) {
		char name[sizeof(SECTION_NAME)];

		if (!read_section_header(fd, &header, i, section, error))
			return false;
		if (section->sh_type == SHT_PROGBITS &&
		    read_at(fd, name, sizeof(name), names.sh_offset + section->sh_name, NULL) &&
		    memcmp(name, SECTION_NAME, sizeof(name)) == 0)
			return true;
	}
	return IMPORT_FAIL(error, "it has no section " SECTION_NAME "; give the program that wrote "
				  "the log, built with -fxray-instrument");
}

/* The runtime gives the next ID to each run of sleds that belong to one function. */
static bool add_sled(GArray *functions, const struct sled *sled, uint64_t sled_vaddr,
		     GError **error)
{
	uint64_t elf_vaddr = sled->function;

	if (sled->version >= 2)
		elf_vaddr += sled_vaddr + offsetof(struct sled, function);
	else if (elf_vaddr == 0)
		return IMPORT_FAIL(error, "its map is filled in only when it is loaded; " USE_YAML);
	if (functions->len > 0 &&
	    g_array_index(functions, uint64_t, functions->len - 1) == elf_vaddr)
		return true;
	if (functions->len == XRAY_MAP_MAX_FUNCTIONS)
		return IMPORT_FAIL(error, "it has more than %u functions; instrument fewer",
				   XRAY_MAP_MAX_FUNCTIONS);
	g_array_append_val(functions, elf_vaddr);
	return true;
}

static bool read_sleds(int fd, const Elf64_Shdr *section, GArray *functions, GError **error)
{
	struct sled sleds[SLEDS_AT_ONCE];

	if (section->sh_size % sizeof(*sleds) || section->sh_size > IMPORT_MAX_BYTES)
		return IMPORT_FAIL(error, "its section " SECTION_NAME
					  " has an impossible size; copy it again");
	for (uint64_t at = 0; at < section->sh_size; at += sizeof(sleds)) {
		size_t size = MIN(sizeof(sleds), section->sh_size - at);

		if (!read_at(fd, sleds, size, section->sh_offset + at, error))
			return false;
		for (size_t i = 0; i < size / sizeof(*sleds); i++) {
			if (!add_sled(functions, &sleds[i],
				      section->sh_addr + at + i * sizeof(*sleds), error))
				return false;
		}
	}
	return true;
}

GArray *xray_sleds_read(int fd, GError **error)
{
	g_autoptr(GArray) functions = g_array_new(false, false, sizeof(uint64_t));
	Elf64_Shdr section;

	if (!find_section(fd, &section, error) || !read_sleds(fd, &section, functions, error))
		return NULL;
	return g_steal_pointer(&functions);
}
