/*
 * An ELF file, mapped, with its headers read and its bytes behind cursors. Whatever is missing or
 * out of bounds reads as empty, so a damaged file yields as much as is left of it.
 */
#pragma once

#include "symbolizer/cursor.h"

#include <gelf.h>
#include <glib.h>

struct elf_section {
	Elf_Scn *handle;
	const char *name;
	GElf_Shdr header;
	struct cursor inflated;
};

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct cursor image;
	GElf_Phdr *segments;
	size_t n_segments;
	struct elf_section *sections;
	size_t n_sections;
	char *build_id; /* in hex; or NULL */
	GBytes *memory; /* what the image lies in, if it is not a mapped file */
	size_t inflated_bytes;
};

/* The file needs @fd no longer once it is open. */
struct elf_file *elf_file_open(int fd, GError **error);
struct elf_file *elf_file_from_bytes(GBytes *bytes);
void elf_file_free(struct elf_file *file);

typedef struct elf_file elf_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(elf_file, elf_file_free)

/* The section of that name, unless it has no contents. ".debug_x" also finds ".zdebug_x". */
struct elf_section *elf_file_section(const struct elf_file *file, const char *name);
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The contents as they lie in the file. @section may be NULL. */
struct cursor elf_file_raw(const struct elf_file *file, const struct elf_section *section);

/*
 * The contents, inflated if need be; libelf then presents them as uncompressed too. The cursor has
 * failed if they are corrupt, or would take the file's inflated sections past @max_inflated_bytes.
 */
struct cursor elf_file_contents(struct elf_file *file, struct elf_section *section,
				size_t max_inflated_bytes);

/*
 * Gives back the memory of a section that was inflated, and inflates it again in the same place. In
 * between it must not be read. Both do nothing to any other section, or to NULL.
 */
void elf_section_empty(const struct elf_section *section);
bool elf_file_refill(const struct elf_file *file, const struct elf_section *section);

/* The bytes that are loaded at @elf_vaddr, up to the end of their segment. */
struct cursor elf_file_at(const struct elf_file *file, uint64_t elf_vaddr);

/* The value of the dynamic section's entry @tag, or 0. */
uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag);

struct elf_note {
	const char *owner;
	uint32_t type;
	struct cursor description;
};

/* Takes the first of @notes. False at their end, and for one that is cut short. */
bool elf_note_next(struct cursor *notes, uint64_t alignment, struct elf_note *note);

bool elf_file_is_go(const struct elf_file *file);

/* Unmaps the pages that reading has touched. They come back from the page cache when needed. */
void elf_file_release_pages(const struct elf_file *file);

/* NULL for an ID of implausible length. */
char *build_id_to_hex(struct cursor id);
