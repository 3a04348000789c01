#include "client/formats/xray_map.h"

#include "client/formats/importing.h"
#include "client/formats/unpack.h"
#include "client/formats/xray_sleds.h"
#include "client/formats/yaml_cursor.h"
#include "symbolizer/symbolizer.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

struct function {
	uint32_t id;
	uint32_t line;
	const char *name; /* may be NULL until it is described */
	const char *file;
	bool listed; /* by a YAML map */
	bool described;
};

struct xray_map {
	GHashTable *functions;
	GStringChunk *strings;
	char *path;
	FILE *stream;
	unsigned int n_unnamed, n_unlisted;

	/* Of a binary. */
	GArray *addresses;
	char *module;
	struct symbolizer *symbolizer;
	GError *problem; /* that ended the naming */
};

static struct function *find_function(struct xray_map *map, uint32_t id)
{
	struct function *function = g_hash_table_lookup(map->functions, &id);

	if (!function) {
		function = g_new0(struct function, 1);
		function->id = id;
		g_hash_table_insert(map->functions, &function->id, function);
	}
	return function;
}

static const char *keep(struct xray_map *map, const char *text)
{
	return text ? g_string_chunk_insert_const(map->strings, text) : NULL;
}

/* For want of a name, llvm-xray writes "7", "#7", "@(401000)" or "<invalid>". */
static bool is_name(const char *text)
{
	return text && text[strspn(text, "#0123456789")] && !g_str_has_prefix(text, "@(") &&
	       !g_str_equal(text, "<invalid>");
}

void xray_map_suggest(struct xray_map *map, uint32_t id, const char *name)
{
	if (!is_name(name) || g_hash_table_size(map->functions) >= XRAY_MAP_MAX_FUNCTIONS)
		return;

	struct function *function = find_function(map, id);

	if (!function->name)
		function->name = keep(map, name);
}

static bool parse_yaml(struct xray_map *map, GBytes *content, GError **error)
{
	g_auto(yaml_cursor) cursor;

	yaml_cursor_open(&cursor, content);
	if (cursor.event.type != YAML_SEQUENCE_START_EVENT)
		return IMPORT_FAIL(error,
				   "it is neither a program nor a YAML list; give --instr-map the "
				   "program that wrote the log, or the output of llvm-xray extract "
				   "--symbolize");
	while (yaml_cursor_next_item(&cursor)) {
		struct yaml_field fields[] = {{"id"}, {"function-name", .optional = true}};

		if (!yaml_cursor_read_fields(&cursor, "this entry", fields, G_N_ELEMENTS(fields)))
			break;

		uint32_t id = yaml_cursor_number(&cursor, &fields[0], UINT32_MAX);

		xray_map_suggest(map, id, fields[1].value);
		find_function(map, id)->listed = true;
		if (g_hash_table_size(map->functions) > XRAY_MAP_MAX_FUNCTIONS)
			yaml_cursor_fail(&cursor, "it has more than %u functions; instrument fewer",
					 XRAY_MAP_MAX_FUNCTIONS);
	}
	return yaml_cursor_finish(&cursor, error);
}

static bool fail_to_read(GError **error)
{
	return IMPORT_FAIL(error, "%s; give --instr-map a file that you can read",
			   g_strerror(errno));
}

static bool read_yaml(struct xray_map *map, GError **error)
{
	g_autoptr(GBytes) content = import_read_stream(map->stream);

	if (!content)
		return fail_to_read(error);

	g_autoptr(GBytes) plain = import_unpack(content, error);

	return plain && parse_yaml(map, plain, error);
}

static bool read_map(struct xray_map *map, GError **error)
{
	char magic[SELFMAG];

	map->stream = fopen(map->path, "re");
	if (!map->stream)
		return fail_to_read(error);
	if (pread(fileno(map->stream), magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return read_yaml(map, error);
	map->addresses = xray_sleds_read(fileno(map->stream), error);
	if (!map->addresses)
		return false;
	map->module = g_path_get_basename(map->path);
	map->symbolizer = symbolizer_new(&(struct symbolizer_options){0}, &map->problem);
	return true;
}

struct xray_map *xray_map_open(const char *path, GError **error)
{
	g_autoptr(xray_map) map = g_new0(struct xray_map, 1);

	map->functions = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, g_free);
	map->strings = g_string_chunk_new(4096);
	map->path = g_strdup(path);
	if (path && !read_map(map, error)) {
		g_prefix_error(error, "%s: ", path);
		return NULL;
	}
	return g_steal_pointer(&map);
}

void xray_map_free(struct xray_map *map)
{
	if (!map)
		return;
	g_clear_pointer(&map->symbolizer, symbolizer_free);
	g_clear_pointer(&map->addresses, g_array_unref);
	g_clear_error(&map->problem);
	if (map->stream)
		fclose(map->stream);
	g_hash_table_unref(map->functions);
	g_string_chunk_free(map->strings);
	g_free(map->module);
	g_free(map->path);
	g_free(map);
}

static void ask_worker(struct xray_map *map, struct function *function)
{
	g_autofree char *path = g_canonicalize_filename(map->path, NULL);
	struct symbolizer_file file = {1, fileno(map->stream), path, -1, geteuid(), getegid()};
	struct symbol_request request = {g_array_index(map->addresses, uint64_t, function->id - 1)};
	struct symbol_batch *batch =
		symbolizer_name(map->symbolizer, &file, &request, 1, &map->problem);

	if (!batch)
		return;

	const struct symbol_frame *outermost =
		&batch->symbols->frames[batch->symbols->n_frames - 1];

	if (outermost->function) {
		function->name = keep(map, outermost->function);
		function->file = keep(map, outermost->file);
		function->line = outermost->line;
	}
	symbol_batch_free(batch);
}

static void name_function(struct xray_map *map, struct function *function)
{
	bool in_binary = map->addresses && function->id >= 1 && function->id <= map->addresses->len;

	if (in_binary && !map->problem)
		ask_worker(map, function);
	map->n_unlisted += map->path && !in_binary && !function->listed;
	if (!function->name) {
		g_autofree char *number = g_strdup_printf("#%u", function->id);

		function->name = keep(map, number);
		map->n_unnamed += !map->path || in_binary || function->listed;
	}
	function->described = true;
}

void xray_map_describe(struct call_row *row, void *data)
{
	struct xray_map *map = data;
	struct function *function = find_function(map, row->id);

	if (!function->described)
		name_function(map, function);
	row->name = function->name;
	row->module = map->module;
	row->file = function->file;
	row->line = function->line;
	row->kind = "native";
}

void xray_map_add_notes(const struct xray_map *map, struct call_table *table)
{
	if (map->n_unlisted)
		call_table_note(table,
				"%s lacks %u of the log's functions. If it is of another build, "
				"the names shown are wrong.",
				map->path, map->n_unlisted);
	if (map->n_unnamed == 0)
		return;
	if (!map->path)
		call_table_note(table,
				"For names in place of IDs, add --instr-map with the program "
				"that wrote the log.");
	else if (map->problem)
		call_table_note(table, "%s gave no names: %s.", map->path, map->problem->message);
	else
		call_table_note(table, "%s has no name for %u of the functions; %s.", map->path,
				map->n_unnamed,
				map->addresses ? "give a copy that is not stripped"
					       : "write it with llvm-xray extract --symbolize");
}
