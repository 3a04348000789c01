#include "symbolizer/worker/module.h"

#include "symbolizer/worker/debug_info.h"
#include "symbolizer/worker/function_name.h"
#include "symbolizer/worker/go/go_file.h"
#include "symbolizer/worker/variable_table.h"

/* Shares of the memory limit, as divisors. With module_cache.c's they leave an eighth for replies.
 */
enum {
	INFLATED_SHARE = 2,
	UNITS_SHARE = 8,
	MINI_DEBUG_INFO_SHARE = 8,
};

enum {
	RESTING_UNITS_BYTES = 2 << 20,
};

struct module {
	struct elf_file *binary;
	struct elf_file *debug;
	struct elf_file *supplement;
	struct function_table *functions;
	GArray *variables; /* NULL until one is asked for */
	struct debug_info *dwarf;
	struct go_table *go;
	bool is_go;
	bool is_all_go; /* so its table says all that DWARF would */

	struct function named; /* the last function found, which the next address often shares */
	char *name;
	struct symbol_frame frames[WIRE_MAX_FRAMES];
};

static void load_dwarf(struct module *module, const struct module_options *options)
{
	struct elf_file *file = module->debug ?: module->binary;

	if (options->skip_dwarf || module->is_all_go || file->memory ||
	    !elf_file_section(file, ".debug_info"))
		return;
	/* Without its supplement, most of the names in it are missing. */
	if (debug_files_needs_supplement(file)) {
		module->supplement = debug_files_find_supplement(&options->search, file);
		if (!module->supplement)
			return;
	}
	module->dwarf = debug_info_new(&(struct debug_info_options){
		.file = file,
		.supplement = module->supplement,
		.functions = module->functions,
		.max_inflated_bytes = options->memory_limit_bytes / INFLATED_SHARE,
		.max_cached_bytes = options->memory_limit_bytes / UNITS_SHARE,
	});
}

struct module *module_open(int fd, const struct module_options *options, GError **error)
{
	struct elf_file *binary = elf_file_open(fd, error);

	if (!binary)
		return NULL;

	struct module *module = g_new0(struct module, 1);
	bool has_symtab = elf_file_section(binary, ".symtab");

	module->binary = binary;
	module->is_go = elf_file_is_go(binary);
	module->go = go_file_read_table(binary);
	module->is_all_go = module->go && !elf_file_section(binary, ".eh_frame");
	if (!elf_file_section(binary, ".debug_info") && !(options->skip_dwarf && has_symtab))
		module->debug = debug_files_find(&options->search, binary);
	if (!module->debug && !has_symtab && !elf_file_section(binary, ".debug_info"))
		module->debug = debug_files_unpack_mini(binary, options->memory_limit_bytes /
									MINI_DEBUG_INFO_SHARE);
	module->functions = function_table_new(binary, module->debug);
	load_dwarf(module, options);
	return module;
}

void module_free(struct module *module)
{
	if (!module)
		return;
	debug_info_free(module->dwarf);
	go_table_free(module->go);
	function_table_free(module->functions);
	g_clear_pointer(&module->variables, g_array_unref);
	elf_file_free(module->supplement);
	elf_file_free(module->debug);
	elf_file_free(module->binary);
	g_free(module->name);
	g_free(module);
}

struct module_contents module_contents(struct module *module)
{
	return (struct module_contents){module->binary, module->functions, module->debug,
					module->dwarf, module->go};
}

const struct elf_file *module_binary(const struct module *module)
{
	return module->binary;
}

enum symbol_source module_source(const struct module *module)
{
	if (module->dwarf || module->is_all_go)
		return SYMBOL_SOURCE_DWARF;
	return function_table_source(module->functions);
}

static size_t file_bytes(const struct elf_file *file)
{
	return file ? file->inflated_bytes + (file->memory ? file->image.left : 0) : 0;
}

size_t module_bytes(const struct module *module)
{
	return file_bytes(module->binary) + file_bytes(module->debug) +
	       file_bytes(module->supplement) + function_table_bytes(module->functions) +
	       (module->dwarf ? debug_info_bytes(module->dwarf) : 0);
}

static const char *name_function(struct module *module, struct function function)
{
	if (function.symbol == module->named.symbol &&
	    function.is_plt_stub == module->named.is_plt_stub)
		return module->name;

	/* Go's names are plain already, and in them "main.cold" is a function of its own. */
	bool is_plain = module->is_go && !function_name_is_mangled(function.symbol);
	g_autofree char *name =
		is_plain ? g_strdup(function.symbol) : function_name_new(function.symbol);

	g_free(module->name);
	module->name = g_strconcat(name, function.is_plt_stub ? "@plt" : "", NULL);
	module->named = function;
	return module->name;
}

/* Go's table wins over symbols and DWARF, so that stripping changes no name. */
static struct symbol find_in_go(struct module *module, uint64_t elf_vaddr)
{
	struct symbol symbol = {.frames = module->frames};
	struct go_function function;

	if (module->go && go_table_find(module->go, elf_vaddr, &function)) {
		symbol.function_vaddr = function.low_vaddr;
		symbol.n_frames = go_function_frames(module->go, &function, elf_vaddr,
						     module->frames, WIRE_MAX_FRAMES);
	}
	return symbol;
}

struct symbol module_find(struct module *module, uint64_t elf_vaddr, bool use_dwarf)
{
	struct symbol in_go = find_in_go(module, elf_vaddr);

	if (in_go.n_frames)
		return in_go;

	struct function function = function_table_find(module->functions, elf_vaddr);
	struct symbol symbol = {.function_vaddr = function.elf_vaddr, .frames = module->frames};

	if (module->dwarf && use_dwarf)
		symbol.n_frames = debug_info_find(module->dwarf, elf_vaddr, module->frames);
	if (symbol.n_frames == 0)
		module->frames[symbol.n_frames++] = (struct symbol_frame){0};
	/* The symbol wins over DWARF, so that a function has one name with or without it. */
	if (function.symbol)
		module->frames[symbol.n_frames - 1].function = name_function(module, function);
	return symbol;
}

struct symbol module_find_variable(struct module *module, uint64_t elf_vaddr)
{
	if (!module->variables)
		module->variables = variable_table_new(module->binary, module->debug);

	const struct elf_symbol *variable = variable_table_find(module->variables, elf_vaddr);

	module->frames[0] = (struct symbol_frame){0};
	if (variable)
		module->frames[0].function =
			name_function(module, (struct function){.symbol = variable->name});
	return (struct symbol){variable ? variable->elf_vaddr : elf_vaddr, NULL, 1, module->frames};
}

void module_rest(struct module *module)
{
	if (module->dwarf)
		debug_info_rest(module->dwarf, RESTING_UNITS_BYTES);
	elf_file_release_pages(module->binary);
	elf_file_release_pages(module->debug);
	elf_file_release_pages(module->supplement);
}

void module_digest(struct module *module)
{
	if (module->dwarf && debug_info_digest(module->dwarf))
		module_rest(module);
}
