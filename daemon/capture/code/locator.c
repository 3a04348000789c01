#include "daemon/capture/code/locator.h"

#include "daemon/capture/jit/jits.h"

#define NOT_IN_TIME "it could not be read in time"

static struct site *locator_stand_in(struct locator *locator, const char *path, const char *problem,
				     uint64_t addr, bool exact)
{
	return module_get_site(modules_intern_opaque(locator->modules, path, problem), addr, exact);
}

bool site_is_unreadable(const struct site *site)
{
	return site->module->kind == MODULE_OPAQUE && site->module->path;
}

static void locator_wait(struct locator *locator, const bool *busy)
{
	if (locator->may_wait)
		locator->busy = busy;
	else
		locator->hurried = true;
}

/* @file's module with its layout loaded; else NULL, with the reason in @problem. */
static struct module *locator_module(struct locator *locator, struct mapped_file *file,
				     const char **problem)
{
	bool is_vdso = file->backing == BACKING_VDSO;

	*problem = NOT_IN_TIME;
	if (!is_vdso && !spaces_settle_file(locator->spaces, file, locator->target)) {
		locator_wait(locator, &file->opening);
		return NULL;
	}

	struct module *module = is_vdso ? modules_vdso(locator->modules) : file->module;

	if (module && !modules_settle_layout(locator->modules, module)) {
		locator_wait(locator, &module->loading);
		return NULL;
	}
	*problem = module ? module->problem : file->problem;
	return module && module->layout ? module : NULL;
}

static bool layout_translate(const struct code_layout *layout, uint64_t file_offset,
			     uint64_t *elf_vaddr)
{
	for (size_t i = 0; i < layout->n_segments; i++) {
		const struct code_segment *segment = &layout->segments[i];

		if (file_offset - segment->file_offset < segment->size) {
			*elf_vaddr = segment->elf_vaddr + (file_offset - segment->file_offset);
			return true;
		}
	}
	return false;
}

/*
 * Some programs copy their text onto huge pages and map those in its place. A program is never
 * unloaded, so whatever runs where the kernel put its text is still that text.
 */
static struct site *locator_find_remapped_text(struct locator *locator, uint64_t addr, bool exact)
{
	const struct user_context *context = locator->context;
	struct image *image = locator->space->image;
	const char *problem;

	if (addr < context->code_start || addr >= context->code_end)
		return NULL;
	if (!image->complete &&
	    spaces_start_listing(locator->spaces, locator->space, locator->target))
		locator_wait(locator, &image->listing);

	struct module *module =
		image->program ? locator_module(locator, image->program, &problem) : NULL;

	if (!module || !module->layout->n_segments)
		return NULL;
	return module_get_site(
		module, addr - context->code_start + module->layout->segments[0].elf_vaddr, exact);
}

static struct site *locator_find_generated(struct locator *locator, uint64_t addr)
{
	struct jit_frame frame = {locator->process, locator->space, addr, locator->time_ns,
				  locator->may_wait};
	struct site *site = jits_locate(locator->jits, &frame);

	if (!site)
		locator_wait(locator, &locator->process->awaits_jit);
	return site;
}

static struct site *locator_find_in(struct locator *locator, const struct mapping *mapping,
				    uint64_t addr, bool exact)
{
	struct mapped_file *file = mapping->file;
	uint64_t file_offset = addr - mapping->start_addr + mapping->file_offset, elf_vaddr;
	const char *problem = NULL;
	struct module *module = NULL;

	/* Only a 32-bit process has its vDSO so low, and that is another one. */
	if (file->backing == BACKING_VDSO && addr <= UINT32_MAX)
		return locator_stand_in(locator, file->clue.path, "it is a 32-bit one", file_offset,
					exact);
	if (file->backing != BACKING_ANONYMOUS)
		module = locator_module(locator, file, &problem);
	if (module && layout_translate(module->layout, file_offset, &elf_vaddr))
		return module_get_site(module, elf_vaddr, exact);

	struct site *site = locator->busy ? NULL : locator_find_remapped_text(locator, addr, exact);

	if (site || locator->busy)
		return site;
	if (file->backing == BACKING_ANONYMOUS)
		return locator_find_generated(locator, addr);
	return locator_stand_in(locator, file->clue.path,
				module ? "it runs code outside its executable segments" : problem,
				file_offset, exact);
}

struct site *locator_find(struct locator *locator, uint64_t runtime_addr, enum address_kind kind)
{
	bool exact = kind == ADDRESS_INSTRUCTION;
	uint64_t addr = exact ? runtime_addr : runtime_addr - 1;
	const struct mapping *mapping = address_space_find(locator->space, addr);
	struct image *image = locator->space->image;

	if (mapping)
		return locator_find_in(locator, mapping, addr, exact);
	/* mremap() moves code without a notice, so even a complete picture is checked now and then.
	 */
	if ((kind != ADDRESS_GUESS || !image->complete) &&
	    spaces_start_listing(locator->spaces, locator->space, locator->target))
		locator_wait(locator, &image->listing);
	return NULL;
}

/* Only code is followed, but a module's data lies just above its code, at the same displacement. */
struct site *locator_find_data(struct locator *locator, uint64_t runtime_addr)
{
	const struct mapping *code = address_space_find_below(locator->space, runtime_addr);
	const char *problem;

	if (!code || code->file->backing != BACKING_FILE)
		return NULL;

	struct module *module = locator_module(locator, code->file, &problem);

	for (size_t i = 0; module && i < module->layout->n_segments; i++) {
		const struct code_segment *segment = &module->layout->segments[i];
		uint64_t elf_vaddr = runtime_addr - code->start_addr + code->file_offset -
				     segment->file_offset + segment->elf_vaddr;

		if (code->file_offset < segment->file_offset + segment->size)
			return elf_vaddr < module->layout->end_vaddr
				       ? module_get_data_site(module, elf_vaddr)
				       : NULL;
	}
	return NULL;
}
