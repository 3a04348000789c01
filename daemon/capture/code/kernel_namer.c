#include "daemon/capture/code/kernel_namer.h"

#include "daemon/capture/kernel/programs.h"
#include "symbolizer/kernel_symbols.h"

struct kernel_namer {
	struct kernel_symbols *symbols;
	struct profd_bpf *bpf;
	char *modules_path;
	guint modules_hash;
};

struct kernel_namer *kernel_namer_new(const char *proc_root, struct profd_bpf *bpf)
{
	struct kernel_namer namer = {kernel_symbols_new(proc_root), bpf,
				     g_build_filename(proc_root, "modules", NULL), 0};

	return g_memdup2(&namer, sizeof(namer));
}

void kernel_namer_free(struct kernel_namer *namer)
{
	if (!namer)
		return;
	kernel_symbols_free(namer->symbols);
	g_free(namer->modules_path);
	g_free(namer);
}

/* Of each module's name and address; the fields between them change with its use. */
static guint modules_hash(const char *path)
{
	g_autofree char *text = NULL;
	char *rest = NULL;
	guint hash = 0;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *address = strstr(line, " 0x");

		hash = hash * 31 + (address ? g_str_hash(address) : 0);
		line[strcspn(line, " ")] = '\0';
		hash = hash * 31 + g_str_hash(line);
	}
	return hash;
}

bool kernel_namer_refresh(struct kernel_namer *namer, bool bpf_changed)
{
	guint hash = modules_hash(namer->modules_path);
	bool modules_changed = hash != namer->modules_hash;

	namer->modules_hash = hash;
	if (modules_changed || bpf_changed)
		kernel_symbols_invalidate(namer->symbols);
	return modules_changed;
}

static struct site_name *name_new(const struct kernel_symbol *found)
{
	struct symbol_frame frame = {.function = found->name};
	struct symbol symbol = {
		.function_vaddr = found->start_addr, .n_frames = 1, .frames = &frame};
	struct site_name *name = site_name_new(&symbol);

	name->kernel_module = g_ref_string_new_intern(found->module);
	return name;
}

static struct site_name *name_from_kernel(struct kernel_namer *namer, uint64_t addr)
{
	g_autofree char *text = g_strdup(programs_name_kernel_address(namer->bpf, addr));
	char *offset = strstr(text, "+0x"), *module = strstr(text, " [");
	struct kernel_symbol found = {text, g_str_has_prefix(text, "bpf_prog_") ? "bpf" : "kernel"};

	if (!offset)
		return NULL;
	found.start_addr = addr - strtoull(offset + 1, NULL, 16);
	*offset = '\0';
	if (module) {
		found.module = module + 2;
		module[2 + strcspn(found.module, " ]")] = '\0';
	}
	return name_new(&found);
}

struct site_name *kernel_namer_name(struct kernel_namer *namer, uint64_t addr)
{
	struct kernel_symbol found;

	if (kernel_symbols_find(namer->symbols, addr, &found))
		return name_new(&found);
	return name_from_kernel(namer, addr);
}
