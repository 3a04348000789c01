#include "symbolizer/worker/cpython.h"

#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/elf_symbols.h"

/* Its address is 0 if there is none. */
static struct elf_symbol symbols_find(const GArray *symbols, const char *name)
{
	for (guint i = 0; i < symbols->len; i++)
		if (strcmp(g_array_index(symbols, struct elf_symbol, i).name, name) == 0)
			return g_array_index(symbols, struct elf_symbol, i);
	return (struct elf_symbol){0};
}

struct cpython_build cpython_detect(const struct elf_file *file)
{
	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct elf_symbol));

	if (arch_is_native(file))
		elf_symbols_read_exports(file, symbols);

	struct elf_symbol evaluator = symbols_find(symbols, "_PyEval_EvalFrameDefault");

	if (!evaluator.elf_vaddr)
		return (struct cpython_build){0};
	elf_symbols_read_variables(file, symbols);

	uint64_t version_vaddr = symbols_find(symbols, "Py_Version").elf_vaddr;
	struct cursor version = elf_file_at(file, version_vaddr);
	struct cpython_build build = {
		.evaluator_vaddr = evaluator.elf_vaddr,
		.evaluator_size = evaluator.size,
		.runtime_vaddr = symbols_find(symbols, "_PyRuntime").elf_vaddr,
		.code_type_vaddr = symbols_find(symbols, "PyCode_Type").elf_vaddr,
		.version = version_vaddr ? cursor_u32(&version) : 0,
	};

	if (symbols_find(symbols, "_Py_DecRefShared").elf_vaddr)
		build.variant |= CPYTHON_FREE_THREADED;
	if (symbols_find(symbols, "_Py_NegativeRefcount").elf_vaddr)
		build.variant |= CPYTHON_DEBUG;
	return build;
}
