#include "symbolizer/worker/elf_file.h"

#include "symbolizer/error.h"
#include "symbolizer/pages.h"
#include "symbolizer/worker/inflate.h"

#include <sys/mman.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
	MAX_SEGMENTS = 1024,
	MIN_BUILD_ID_BYTES = 2,
	MAX_BUILD_ID_BYTES = 64,
	NT_GO_BUILD_ID = 4,
};

char *build_id_to_hex(struct cursor id)
{
	if (id.left < MIN_BUILD_ID_BYTES || id.left > MAX_BUILD_ID_BYTES)
		return NULL;

	GString *hex = g_string_new(NULL);

	while (id.left)
		g_string_append_printf(hex, "%02x", cursor_u8(&id));
	return g_string_free(hex, false);
}

static struct cursor image_part(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	struct cursor rest = cursor_at(file->image, offset);

	return cursor_split(&rest, size);
}

bool elf_note_next(struct cursor *notes, uint64_t alignment, struct elf_note *note)
{
	uint64_t mask = alignment == 8 ? 7 : 3;
	Elf64_Nhdr header;

	cursor_copy(notes, &header, sizeof(header));

	struct cursor owner = cursor_split(notes, header.n_namesz);

	cursor_take(notes, -(sizeof(header) + header.n_namesz) & mask);
	*note = (struct elf_note){cursor_string(&owner), header.n_type,
				  cursor_split(notes, header.n_descsz)};
	/* The last one need not be padded. */
	cursor_take(notes, MIN(-(uint64_t)header.n_descsz & mask, notes->left));
	return !notes->failed;
}

static struct cursor search_notes(struct cursor notes, uint64_t alignment, const char *owner,
				  uint32_t type)
{
	struct elf_note note;

	while (elf_note_next(&notes, alignment, &note))
		if (note.type == type && strcmp(note.owner, owner) == 0)
			return note.description;
	return notes;
}

/* A debug file's segments are those of its binary, so only its sections can be believed. */
static struct cursor find_note(const struct elf_file *file, const char *owner, uint32_t type)
{
	struct cursor note = {0};

	for (size_t i = 0; i < file->n_sections && !note.left; i++) {
		const struct elf_section *section = &file->sections[i];

		if (section->header.sh_type == SHT_NOTE)
			note = search_notes(elf_file_raw(file, section),
					    section->header.sh_addralign, owner, type);
	}
	for (size_t i = 0; i < file->n_segments && !note.left; i++) {
		const GElf_Phdr *segment = &file->segments[i];

		if (segment->p_type == PT_NOTE)
			note = search_notes(image_part(file, segment->p_offset, segment->p_filesz),
					    segment->p_align, owner, type);
	}
	return note;
}

static void read_segments(struct elf_file *file)
{
	size_t count = MIN(file->header.e_phnum, MAX_SEGMENTS);

	file->segments = g_new0(GElf_Phdr, count);
	while (file->n_segments < count &&
	       gelf_getphdr(file->elf, file->n_segments, &file->segments[file->n_segments]))
		file->n_segments++;
}

static void read_sections(struct elf_file *file)
{
	size_t count;
	size_t names;

	if (elf_getshdrnum(file->elf, &count) < 0 || elf_getshdrstrndx(file->elf, &names) < 0)
		return;
	file->sections = g_new0(struct elf_section, count);
	for (; file->n_sections < count; file->n_sections++) {
		struct elf_section *section = &file->sections[file->n_sections];

		section->handle = elf_getscn(file->elf, file->n_sections);
		if (!gelf_getshdr(section->handle, &section->header))
			break;
		section->name = elf_strptr(file->elf, names, section->header.sh_name) ?: "";
	}
}

static struct elf_file *elf_file_new(Elf *elf)
{
	g_autoptr(elf_file) file = g_new0(struct elf_file, 1);

	file->elf = elf;
	if (!gelf_getehdr(elf, &file->header) || file->header.e_ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	file->image.next = (const uint8_t *)elf_rawfile(elf, &file->image.left);
	if (!file->image.next)
		return NULL;
	read_segments(file);
	read_sections(file);
	file->build_id = build_id_to_hex(find_note(file, ELF_NOTE_GNU, NT_GNU_BUILD_ID));
	return g_steal_pointer(&file);
}

struct elf_file *elf_file_open(int fd, GError **error)
{
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);

	/* Without its descriptor libelf cannot fall back on reading the whole file into memory. */
	elf_cntl(elf, ELF_C_FDDONE);

	struct elf_file *file = elf_file_new(elf);

	if (!file)
		symbolizer_fail(error, SYMBOLIZER_ERROR_BAD_FILE, "not a readable ELF file");
	return file;
}

struct elf_file *elf_file_from_bytes(GBytes *bytes)
{
	size_t size;
	char *image = (char *)g_bytes_get_data(bytes, &size);
	struct elf_file *file = elf_file_new(elf_memory(image, size));

	if (file)
		file->memory = g_bytes_ref(bytes);
	return file;
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	for (size_t i = 0; i < file->n_sections; i++)
		g_free((void *)file->sections[i].inflated.next);
	g_bytes_unref(file->memory);
	g_free(file->segments);
	g_free(file->sections);
	g_free(file->build_id);
	g_free(file);
}

static bool has_gnu_compression(const struct elf_section *section)
{
	return g_str_has_prefix(section->name, ".zdebug_");
}

struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->n_sections; i++) {
		struct elf_section *section = &file->sections[i];
		bool matches = has_gnu_compression(section) ? !strcmp(section->name + 2, name + 1)
							    : !strcmp(section->name, name);

		if (matches && section->header.sh_type != SHT_NOBITS && section->header.sh_size)
			return section;
	}
	return NULL;
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->n_segments; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

struct cursor elf_file_raw(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || section->header.sh_type == SHT_NOBITS)
		return cursor_over(NULL, 0);
	return image_part(file, section->header.sh_offset, section->header.sh_size);
}

/* Returns the ELFCOMPRESS_ type. */
static uint32_t read_compression_header(const struct elf_file *file,
					const struct elf_section *section, struct cursor *raw,
					uint64_t *size)
{
	size_t word_size = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);

	if (has_gnu_compression(section)) {
		cursor_take(raw, strlen("ZLIB"));
		*size = __builtin_bswap64(cursor_u64(raw));
		return ELFCOMPRESS_ZLIB;
	}

	uint32_t type = cursor_uint(raw, word_size);

	*size = cursor_uint(raw, word_size);
	cursor_take(raw, word_size);
	return type;
}

/* libelf 0.188 cannot inflate zstd, nor be told how much is too much. */
static void substitute_contents(struct elf_section *section)
{
	GElf_Shdr header = section->header;

	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	gelf_update_shdr(section->handle, &header);

	Elf_Data *cooked = elf_getdata(section->handle, NULL);
	Elf_Data *views[] = {cooked, elf_rawdata(section->handle, NULL)};

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		if (views[i]) {
			views[i]->d_buf = (void *)section->inflated.next;
			views[i]->d_size = section->inflated.left;
		}
	}
}

static bool inflate_as(uint32_t type, struct cursor raw, void *contents, size_t size)
{
	return (type == ELFCOMPRESS_ZLIB && inflate_zlib(raw, contents, size)) ||
	       (type == ELFCOMPRESS_ZSTD && inflate_zstd(raw, contents, size));
}

struct cursor elf_file_contents(struct elf_file *file, struct elf_section *section,
				size_t max_inflated_bytes)
{
	struct cursor raw = elf_file_raw(file, section);
	uint64_t size;

	if (!section ||
	    !(section->header.sh_flags & SHF_COMPRESSED || has_gnu_compression(section)))
		return raw;
	if (section->inflated.next)
		return section->inflated;

	uint32_t type = read_compression_header(file, section, &raw, &size);
	bool fits = size <= max_inflated_bytes && file->inflated_bytes <= max_inflated_bytes - size;
	g_autofree void *contents = fits && !raw.failed ? g_try_malloc(size) : NULL;

	if (!contents || !inflate_as(type, raw, contents, size))
		return (struct cursor){.failed = true};
	section->inflated = cursor_over(g_steal_pointer(&contents), size);
	file->inflated_bytes += size;
	substitute_contents(section);
	return section->inflated;
}

void elf_section_empty(const struct elf_section *section)
{
	if (section && section->inflated.next)
		pages_release(section->inflated.next, section->inflated.left);
}

bool elf_file_refill(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || !section->inflated.next)
		return true;

	struct cursor raw = elf_file_raw(file, section);
	uint64_t size;
	uint32_t type = read_compression_header(file, section, &raw, &size);

	return size == section->inflated.left &&
	       inflate_as(type, raw, (void *)section->inflated.next, size);
}

struct cursor elf_file_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < file->n_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t offset = elf_vaddr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz) {
			struct cursor bytes = cursor_at(file->image, segment->p_offset);

			bytes.left = MIN(bytes.left, segment->p_filesz);
			return cursor_at(bytes, offset);
		}
	}
	return (struct cursor){.failed = true};
}

uint64_t elf_file_dynamic(const struct elf_file *file, uint64_t tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	size_t word_size = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);

	if (!segment)
		return 0;

	struct cursor entries = image_part(file, segment->p_offset, segment->p_filesz);

	for (;;) {
		uint64_t entry_tag = cursor_uint(&entries, word_size);
		uint64_t value = cursor_uint(&entries, word_size);

		if (entry_tag == DT_NULL)
			return 0;
		if (entry_tag == tag)
			return value;
	}
}

bool elf_file_is_go(const struct elf_file *file)
{
	return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
	       find_note(file, "Go", NT_GO_BUILD_ID).left;
}

void elf_file_release_pages(const struct elf_file *file)
{
	if (file && !file->memory)
		madvise((void *)file->image.next, file->image.left, MADV_DONTNEED);
}
