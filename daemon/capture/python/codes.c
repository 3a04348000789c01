#include "daemon/capture/python/codes.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/python/line_table.h"

#include <bpf/bpf.h>

#define MAX_BYTES ((size_t)12 << 20)
#define DROP_AFTER_NS (120 * NS_PER_S)

/* Roughly: a code with its containers and its entry in the kernel's map. */
#define CODE_BYTES 512

struct python_codes {
	int map_fd;
	struct modules *modules;
	struct texts *texts;
	GHashTable *by_id;
	GQueue by_use; /* the longest unused first */
	size_t bytes;
};

struct code {
	uint64_t id;
	GList link;
	uint64_t used_ns;
	size_t bytes;
	struct module *module;
	text_t *name;
	text_t *file;
	uint32_t first_line;
	GArray *lines;
	GHashTable *sites; /* by line */
};

static void code_free(void *data)
{
	struct code *code = data;

	g_hash_table_unref(code->sites);
	g_array_unref(code->lines);
	text_unref(code->name);
	text_unref(code->file);
	module_unref(code->module);
	g_free(code);
}

struct python_codes *python_codes_new(int map_fd, struct modules *modules, struct texts *texts)
{
	struct python_codes codes = {
		map_fd, modules, texts,
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, code_free)};

	return g_memdup2(&codes, sizeof(codes));
}

void python_codes_free(struct python_codes *codes)
{
	if (!codes)
		return;
	g_hash_table_unref(codes->by_id);
	g_free(codes);
}

/* The contents of a str, as UTF-8; NULL if empty. */
static text_t *str_take(struct cursor *data, size_t size, size_t width, struct texts *texts)
{
	struct cursor str = cursor_split(data, size);
	g_autoptr(GString) text = g_string_new(NULL);
	gunichar character = 0;

	cursor_take(data, -size % 8);
	while (width && width <= sizeof(character) && cursor_copy(&str, &character, width))
		g_string_append_unichar(text, character && g_unichar_validate(character) ? character
											 : 0xfffd);
	return text->len ? text_intern(texts, text->str) : NULL;
}

/* The file's own name, with its package's where that says nothing. */
static const char *file_short_name(const char *file)
{
	const char *name = strrchr(file, '/');

	if (!name)
		return file;
	if (strcmp(name, "/__init__.py") != 0 && strcmp(name, "/__main__.py") != 0)
		return name + 1;

	const char *package = memrchr(file, '/', name - file);

	return package ? package + 1 : file;
}

static struct code *code_new(struct python_codes *codes, const struct segment *segment)
{
	struct cursor data = {segment->data, segment->size};
	struct code *code = g_new0(struct code, 1);
	struct python_code head = {0};

	cursor_copy(&data, &head, sizeof(head));
	code->id = segment->value;
	code->link.data = code;
	code->name = str_take(&data, head.name_size, head.name_width, codes->texts);
	code->file = str_take(&data, head.file_size, head.file_width, codes->texts);
	code->first_line = head.first_line;
	code->lines =
		python_lines_decode(cursor_split(&data, head.line_table_size), head.first_line);
	code->sites = g_hash_table_new_full(NULL, NULL, NULL, site_unref);
	code->module = module_ref(modules_intern_script(
		codes->modules, code->file ? file_short_name(code->file) : "[python]", code->file));
	code->bytes = CODE_BYTES + head.name_size + head.file_size +
		      code->lines->len * sizeof(struct python_line);
	if (!code->name)
		code->name = text_intern(codes->texts, "[unknown]");
	return code;
}

static void codes_drop_oldest(struct python_codes *codes)
{
	struct code *code = g_queue_pop_head_link(&codes->by_use)->data;

	bpf_map_delete_elem(codes->map_fd, &code->id);
	codes->bytes -= code->bytes;
	g_hash_table_remove(codes->by_id, &code->id);
}

void python_codes_add(struct python_codes *codes, const struct segment *segment, uint64_t now_ns)
{
	uint8_t present = 1;

	if (g_hash_table_contains(codes->by_id, &segment->value))
		return;
	while (codes->bytes > MAX_BYTES)
		codes_drop_oldest(codes);

	struct code *code = code_new(codes, segment);

	code->used_ns = now_ns;
	codes->bytes += code->bytes;
	g_hash_table_insert(codes->by_id, &code->id, code);
	g_queue_push_tail_link(&codes->by_use, &code->link);
	bpf_map_update_elem(codes->map_fd, &code->id, &present, BPF_ANY);
}

/* What tells a function from others of its name, such as lambdas or a property's two halves. */
static char *code_describe_definition(const struct code *code)
{
	if (!code->file || strcmp(code->name, "<module>") == 0)
		return g_strdup(code->file);
	return g_strdup_printf("%s:%u", code->file, code->first_line);
}

static struct site *code_get_site(struct python_codes *codes, struct code *code, uint32_t line)
{
	struct site *site = g_hash_table_lookup(code->sites, GUINT_TO_POINTER(line));

	if (site)
		return site;

	g_autofree char *definition = code_describe_definition(code);
	struct symbol_frame frame = {code->name, code->file, line, definition};
	struct symbol symbol = {.n_frames = 1, .frames = &frame};

	site = module_new_named_site(code->module, site_name_new(codes->texts, &symbol));
	site->is_bytecode = true;
	g_hash_table_insert(code->sites, GUINT_TO_POINTER(line), site);
	code->bytes += SITE_BYTES;
	codes->bytes += SITE_BYTES;
	return site;
}

/* 3.13 runs a constructor under a frame of its own, which tracebacks leave out too. */
static bool code_is_trampoline(const struct code *code)
{
	return code->file == code->name && strcmp(code->name, "__init__") == 0;
}

bool python_codes_locate(struct python_codes *codes, const struct segment *frame, uint64_t now_ns,
			 struct site **site)
{
	struct code *code = g_hash_table_lookup(codes->by_id, &frame->value);
	int64_t offset;

	if (!code || frame->size != sizeof(offset))
		return false;
	memcpy(&offset, frame->data, sizeof(offset));
	code->used_ns = now_ns;
	g_queue_unlink(&codes->by_use, &code->link);
	g_queue_push_tail_link(&codes->by_use, &code->link);

	/* Before 3.13, a frame that has yet to start is one instruction short of its code. */
	uint32_t line = offset < 0 ? code->first_line : python_lines_find(code->lines, offset);

	*site = code_is_trampoline(code) ? NULL : code_get_site(codes, code, line);
	return true;
}

void python_codes_maintain(struct python_codes *codes, uint64_t now_ns)
{
	const struct code *oldest;

	while ((oldest = g_queue_peek_head(&codes->by_use)) &&
	       (now_ns > oldest->used_ns + DROP_AFTER_NS || codes->bytes > MAX_BYTES))
		codes_drop_oldest(codes);
}
