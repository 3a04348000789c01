#include "symbolizer/worker/debug_files.h"

#include "symbolizer/worker/grants.h"
#include "symbolizer/worker/inflate.h"

#include <unistd.h>
#include <zlib.h>

#define STANDARD_DEBUG_DIR "/usr/lib/debug"

struct hunt {
	const struct debug_search *search;
	const struct elf_file *binary; /* NULL when hunting for a supplement */
	const char *build_id;	       /* that a candidate must have; or NULL, and... */
	uint32_t crc;		       /* ...it must have this checksum */
	struct elf_file *best;
};

static bool has_dwarf(const struct elf_file *file)
{
	return file && elf_file_section(file, ".debug_info");
}

static bool is_code(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_EXECINSTR) && section->header.sh_size;
}

/* A debug file keeps the headers of its binary's sections, if not their contents. */
static bool has_section_like(const struct elf_file *debug, const struct elf_section *section)
{
	for (size_t i = 0; i < debug->n_sections; i++)
		if (debug->sections[i].header.sh_addr == section->header.sh_addr &&
		    debug->sections[i].header.sh_size == section->header.sh_size)
			return true;
	return false;
}

static bool has_segment_like(const struct elf_file *debug, const GElf_Phdr *segment)
{
	for (size_t i = 0; i < debug->n_segments; i++)
		if (debug->segments[i].p_vaddr == segment->p_vaddr &&
		    debug->segments[i].p_memsz == segment->p_memsz)
			return true;
	return false;
}

static bool has_same_layout(const struct elf_file *binary, const struct elf_file *debug)
{
	bool has_code_sections = false;

	for (size_t i = 0; i < binary->n_sections; i++) {
		if (!is_code(&binary->sections[i]))
			continue;
		if (!has_section_like(debug, &binary->sections[i]))
			return false;
		has_code_sections = true;
	}
	for (size_t i = 0; i < binary->n_segments && !has_code_sections; i++) {
		const GElf_Phdr *segment = &binary->segments[i];

		if (segment->p_type == PT_LOAD && !has_segment_like(debug, segment))
			return false;
	}
	return binary->header.e_machine == debug->header.e_machine &&
	       binary->header.e_entry == debug->header.e_entry;
}

static bool fits(const struct hunt *hunt, const struct elf_file *candidate)
{
	if (hunt->binary && !has_same_layout(hunt->binary, candidate))
		return false;
	if (hunt->build_id)
		return g_strcmp0(hunt->build_id, candidate->build_id) == 0;
	return crc32_z(0, candidate->image.next, candidate->image.left) == hunt->crc;
}

/* A file with only a symbol table is kept while the hunt for one with DWARF goes on. */
static void try_file(struct hunt *hunt, enum wire_place place, const char *name)
{
	bool is_over = hunt->binary ? has_dwarf(hunt->best) : hunt->best != NULL;
	int fd = is_over ? -1 : grants_open(place, name);

	if (fd < 0)
		return;

	g_autoptr(elf_file) candidate = elf_file_open(fd, NULL);

	close(fd);
	if (candidate && (!hunt->best || has_dwarf(candidate)) && fits(hunt, candidate)) {
		elf_file_free(hunt->best);
		hunt->best = g_steal_pointer(&candidate);
	}
}

static void try_target_path(struct hunt *hunt, const char *dir, const char *name)
{
	g_autofree char *path = g_build_filename(dir, name, NULL);

	try_file(hunt, WIRE_PLACE_TARGET, path);
}

static void try_debug_dirs(struct hunt *hunt, const char *name)
{
	if (hunt->search->foreign_root)
		try_target_path(hunt, STANDARD_DEBUG_DIR, name);
	for (char *const *dir = hunt->search->debug_dirs; *dir; dir++) {
		g_autofree char *path = g_build_filename(*dir, name, NULL);

		if (hunt->search->foreign_root && strcmp(*dir, STANDARD_DEBUG_DIR) != 0)
			try_file(hunt, WIRE_PLACE_TARGET, path);
		try_file(hunt, WIRE_PLACE_HOST, path);
	}
}

static void try_build_id(struct hunt *hunt, const char *build_id)
{
	g_autofree char *name = g_strdup_printf(".build-id/%.2s/%s.debug", build_id, build_id + 2);

	hunt->build_id = build_id;
	try_debug_dirs(hunt, name);
	try_file(hunt, WIRE_PLACE_DEBUGINFOD, build_id);
}

/* The places are those of GDB's manual, "Debugging Information in Separate Files". */
static void try_debug_link(struct hunt *hunt)
{
	const struct elf_file *binary = hunt->binary;
	struct cursor link = elf_file_raw(binary, elf_file_section(binary, ".gnu_debuglink"));
	const char *name = cursor_string(&link);

	cursor_take(&link, -(strlen(name) + 1) % sizeof(uint32_t));
	hunt->build_id = NULL;
	hunt->crc = cursor_u32(&link);
	if (link.failed || !*hunt->search->binary_path)
		return;

	g_autofree char *dir = g_path_get_dirname(hunt->search->binary_path);
	g_autofree char *hidden_dir = g_build_filename(dir, ".debug", NULL);
	g_autofree char *mirrored = g_build_filename(dir, name, NULL);

	try_target_path(hunt, dir, name);
	try_target_path(hunt, hidden_dir, name);
	try_debug_dirs(hunt, mirrored);
}

struct elf_file *debug_files_find(const struct debug_search *search, const struct elf_file *binary)
{
	struct hunt hunt = {.search = search, .binary = binary};

	if (binary->build_id)
		try_build_id(&hunt, binary->build_id);
	try_debug_link(&hunt);
	return hunt.best;
}

struct elf_file *debug_files_unpack_mini(const struct elf_file *binary, size_t max_bytes)
{
	struct cursor packed = elf_file_raw(binary, elf_file_section(binary, ".gnu_debugdata"));
	g_autoptr(GBytes) image = packed.left ? inflate_xz(packed, max_bytes) : NULL;

	return image ? elf_file_from_bytes(image) : NULL;
}

bool debug_files_needs_supplement(const struct elf_file *debug)
{
	return elf_file_section(debug, ".gnu_debugaltlink");
}

struct elf_file *debug_files_find_supplement(const struct debug_search *search,
					     const struct elf_file *debug)
{
	struct cursor link = elf_file_raw(debug, elf_file_section(debug, ".gnu_debugaltlink"));
	const char *name = cursor_string(&link);
	g_autofree char *build_id = build_id_to_hex(link);
	struct hunt hunt = {.search = search, .build_id = build_id};

	if (!build_id)
		return NULL;
	if (name[0] == '/') {
		try_file(&hunt, WIRE_PLACE_TARGET, name);
	} else if (*search->binary_path) {
		g_autofree char *dir = g_path_get_dirname(search->binary_path);
		g_autofree char *hidden_dir = g_build_filename(dir, ".debug", NULL);

		try_target_path(&hunt, dir, name);
		try_target_path(&hunt, hidden_dir, name);
	}
	/* Distributions keep these in a debug directory's .dwz, however the link gets there. */
	if (strstr(name, "/.dwz/"))
		try_debug_dirs(&hunt, strstr(name, "/.dwz/"));
	try_build_id(&hunt, build_id);
	return hunt.best;
}
