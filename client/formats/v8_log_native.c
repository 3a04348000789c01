#include "client/formats/v8_log_native.h"

#include "client/formats/importing.h"
#include "client/render/regular_file.h"
#include "symbolizer/jit/code_map.h"
#include "symbolizer/symbolizer.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define MAX_OPENED 64
#define MAX_WARNED 3

struct binary {
	char *path;
	GArray *ends; /* of its mappings of code, as file offsets */
	bool tried;
	struct symbolizer_file file;
	struct code_layout *layout; /* NULL if it gives no names */
	char *problem;
	GHashTable *frames; /* file offset to a GArray of frames, outermost first */
};

struct v8_binaries {
	struct profile *profile;
	struct code_map *map;
	GPtrArray *all;
	struct symbolizer *symbolizer; /* made on first use */
	unsigned int n_listed;
	unsigned int n_opened;
};

static void binary_free(void *data)
{
	struct binary *binary = data;

	if (binary->file.fd >= 0)
		close(binary->file.fd);
	g_clear_pointer(&binary->layout, code_layout_free);
	g_hash_table_unref(binary->frames);
	g_array_unref(binary->ends);
	g_free(binary->problem);
	g_free(binary->path);
	g_free(binary);
}

struct v8_binaries *v8_binaries_new(struct profile *profile)
{
	struct v8_binaries *binaries = g_new0(struct v8_binaries, 1);

	binaries->profile = profile;
	binaries->map = code_map_new(&(struct code_map_options){.max_bytes = SIZE_MAX});
	binaries->all = g_ptr_array_new_with_free_func(binary_free);
	return binaries;
}

void v8_binaries_free(struct v8_binaries *binaries)
{
	if (!binaries)
		return;
	g_clear_pointer(&binaries->symbolizer, symbolizer_free);
	code_map_free(binaries->map);
	g_ptr_array_unref(binaries->all);
	g_free(binaries);
}

static struct binary *add_binary(struct v8_binaries *binaries, const char *path)
{
	struct binary *binary = g_new0(struct binary, 1);

	g_ptr_array_add(binaries->all, binary);
	binary->path = g_strdup(path);
	binary->ends = g_array_new(false, false, sizeof(uint64_t));
	binary->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	binary->file = (struct symbolizer_file){
		binaries->all->len, -1, binary->path, -1, geteuid(), getegid(),
	};
	return binary;
}

bool v8_binaries_add(struct v8_binaries *binaries, const char *path, uint64_t start, uint64_t end)
{
	uint64_t offset, size = end - start;
	const struct code *known = code_map_find(binaries->map, CODE_MAP_NOW, start, &offset);
	struct binary *binary = known && offset == 0 ? known->data : NULL;
	struct code code = {.kind = CODE_LIBRARY, .size = size, .name = ""};

	if (end <= start || strlen(path) >= PATH_MAX || binaries->n_listed == V8_LOG_MAX_BINARIES)
		return false;
	binaries->n_listed++;
	/* A binary is listed once for each of its segments of code. */
	if (binary && g_str_equal(binary->path, path))
		code.size = MAX(size, known->size);
	else
		binary = add_binary(binaries, path);
	code.data = binary;
	g_array_append_val(binary->ends, size);
	code_map_add(binaries->map, 0, start, &code);
	return true;
}

bool v8_binaries_hold(const struct v8_binaries *binaries, uint64_t runtime_addr)
{
	return code_map_find(binaries->map, CODE_MAP_NOW, runtime_addr, NULL);
}

static bool has_segment_ending_at(const struct code_layout *layout, uint64_t end)
{
	for (size_t i = 0; i < layout->n_segments; i++) {
		if (end - layout->segments[i].file_offset - layout->segments[i].size < PAGE_BYTES)
			return true;
	}
	return false;
}

static void give_up(struct binary *binary, const char *problem)
{
	binary->problem = g_strdup(problem);
	g_clear_pointer(&binary->layout, code_layout_free);
}

static void open_binary(struct v8_binaries *binaries, struct binary *binary)
{
	g_autoptr(GError) error = NULL;

	binary->tried = true;
	if (binary->path[0] != '/')
		return give_up(binary, "it is not a file");
	if (binaries->n_opened == MAX_OPENED)
		return give_up(binary, "the log has samples in too many files");
	binary->file.fd = regular_file_open(binary->path, NULL);
	if (binary->file.fd < 0)
		return give_up(binary, "the file cannot be opened here");
	binaries->n_opened++;
	if (!binaries->symbolizer)
		binaries->symbolizer = symbolizer_new(&(struct symbolizer_options){0}, &error);
	if (binaries->symbolizer)
		binary->layout =
			symbolizer_read_layout(binaries->symbolizer, &binary->file, &error);
	if (!binary->layout)
		return give_up(binary, error->message);
	for (guint i = 0; i < binary->ends->len; i++) {
		if (!has_segment_ending_at(binary->layout,
					   g_array_index(binary->ends, uint64_t, i)))
			return give_up(binary, "the file here is another build");
	}
}

/* NULL where the file has no code at @file_offset, or cannot be read. */
static struct symbol_batch *look_up(struct v8_binaries *binaries, struct binary *binary,
				    uint64_t file_offset, uint64_t *elf_vaddr)
{
	for (size_t i = 0; binary->layout && i < binary->layout->n_segments; i++) {
		const struct code_segment *segment = &binary->layout->segments[i];
		g_autoptr(GError) error = NULL;

		if (file_offset - segment->file_offset >= segment->size)
			continue;
		*elf_vaddr = file_offset - segment->file_offset + segment->elf_vaddr;

		struct symbol_batch *batch =
			symbolizer_name(binaries->symbolizer, &binary->file,
					&(struct symbol_request){*elf_vaddr}, 1, &error);

		if (!batch)
			give_up(binary, error->message);
		return batch;
	}
	return NULL;
}

static GArray *name_frames(struct v8_binaries *binaries, struct binary *binary,
			   uint64_t file_offset)
{
	struct profile *profile = binaries->profile;
	uint64_t elf_vaddr = 0;
	struct symbol_batch *batch = look_up(binaries, binary, file_offset, &elf_vaddr);
	struct symbol nameless = {file_offset, .n_frames = 1, .frames = &(struct symbol_frame){0}};
	const struct symbol *symbol = batch ? batch->symbols : &nameless;
	struct profile_module module = {basename(binary->path),
					binary->path[0] == '/' ? binary->path : NULL,
					batch ? batch->build_id : NULL, binary->problem};
	g_autofree char *made_up =
		g_strdup_printf("%s+0x%" PRIx64, module.name, symbol->function_vaddr);
	GArray *frames = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t i = symbol->n_frames; i-- > 0;) {
		const struct symbol_frame *from = &symbol->frames[i];
		struct profile_function function = {from->function ?: made_up, from->decl_file,
						    profile_intern_module(profile, &module),
						    .unnamed = !from->function};
		struct profile_frame frame = {profile_intern_function(profile, &function),
					      i + 1 < symbol->n_frames, from->file, from->line};

		if (batch && i == 0) {
			frame.elf_vaddr = elf_vaddr;
			frame.offset = elf_vaddr - symbol->function_vaddr;
		}

		uint32_t index = profile_intern_frame(profile, &frame);

		g_array_append_val(frames, index);
	}
	g_clear_pointer(&batch, symbol_batch_free);
	return frames;
}

uint32_t v8_binaries_push(struct v8_binaries *binaries, uint32_t stack, uint64_t runtime_addr)
{
	uint64_t offset;
	struct binary *binary =
		code_map_find(binaries->map, CODE_MAP_NOW, runtime_addr, &offset)->data;
	GArray *frames = g_hash_table_lookup(binary->frames, GSIZE_TO_POINTER(offset));

	if (!binary->tried)
		open_binary(binaries, binary);
	if (!frames) {
		frames = name_frames(binaries, binary, offset);
		g_hash_table_insert(binary->frames, GSIZE_TO_POINTER(offset), frames);
	}
	for (guint i = 0; i < frames->len; i++)
		stack = profile_intern_stack(binaries->profile, stack,
					     g_array_index(frames, uint32_t, i));
	return stack;
}

void v8_binaries_warn(const struct v8_binaries *binaries, const char *file_name, char **warning)
{
	unsigned int count = 0;

	for (guint i = 0; i < binaries->all->len; i++) {
		const struct binary *binary = binaries->all->pdata[i];
		g_autofree char *path = g_strescape(binary->path, NULL);

		if (binary->problem && binary->path[0] == '/' && ++count <= MAX_WARNED)
			import_warn(warning, file_name, "%s has offsets for names: %s", path,
				    binary->problem);
	}
	if (count > MAX_WARNED)
		import_warn(warning, file_name, "other files without names: %u",
			    count - MAX_WARNED);
	if (count > 0)
		import_warn(warning, file_name, "for C++ names, read the log where it was written");
}
