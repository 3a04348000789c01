#include "daemon/capture/python/interpreters.h"

#include "daemon/capture/python/versions.h"

#define MAX_CANDIDATES 256

/* How soon a process is announced again if that had no effect, the map being full. */
#define ANNOUNCE_AGAIN_NS (2 * NS_PER_S)

struct interpreters {
	struct interpreters_parts parts;
	GArray *candidates;
	GArray *unswept; /* PIDs */
	uint64_t ticket;
};

/* A mapping whose name suggests an interpreter. */
struct candidate {
	uint32_t pid;
	uint64_t runtime_addr;
};

struct interpreters *interpreters_new(const struct interpreters_parts *parts)
{
	struct interpreters interpreters = {*parts,
					    g_array_new(false, false, sizeof(struct candidate)),
					    g_array_new(false, false, sizeof(uint32_t))};

	return g_memdup2(&interpreters, sizeof(interpreters));
}

void interpreters_free(struct interpreters *interpreters)
{
	if (!interpreters)
		return;
	g_array_unref(interpreters->candidates);
	g_array_unref(interpreters->unswept);
	g_free(interpreters);
}

static bool module_is_readable(const struct module *module)
{
	return module && module->is_cpython && module->layout && module->layout->n_segments;
}

/* The interpreter whose first segment of code starts at @text_addr. */
static struct python_process module_place(const struct module *module, uint64_t text_addr)
{
	const struct cpython_build *build = &module->layout->cpython;
	uint64_t bias = text_addr - module->layout->segments[0].elf_vaddr;

	return (struct python_process){build->runtime_vaddr + bias, build->code_type_vaddr + bias,
				       *python_offsets_find(build)};
}

/* Where @mapping puts the first segment of its module's code; 0 if it does not hold its start. */
static uint64_t mapping_text_addr(const struct mapping *mapping)
{
	uint64_t offset =
		mapping->file->module->layout->segments[0].file_offset - mapping->file_offset;

	return offset < mapping->end_addr - mapping->start_addr ? mapping->start_addr + offset : 0;
}

static uint64_t mappings_find_text(const GArray *mappings, const struct module *module)
{
	for (size_t i = 0; mappings && i < mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);

		if (mapping->file->module == module && mapping_text_addr(mapping))
			return mapping_text_addr(mapping);
	}
	return 0;
}

static void process_announce(struct interpreters *interpreters, struct process *process,
			     const struct module *module, uint64_t text_addr)
{
	struct python_process python = module_place(module, text_addr);
	int map = bpf_map__fd(interpreters->parts.bpf->maps.python_processes);

	if (!text_addr || process->ended_ns)
		return;
	process->python_announced_ns = clock_now_ns();
	if (bpf_map_update_elem(map, &process->key, &python, BPF_NOEXIST) != 0)
		return;
	interpreters->parts.bpf->bss->settings.epoch++;
	g_array_append_val(interpreters->unswept, process->key.pid);
}

static void interpreters_note_module(struct interpreters *interpreters, struct process *process,
				     const struct locator *locator, const struct module *module)
{
	const struct image *image = locator->space->image;
	uint64_t text_addr = mappings_find_text(locator->space->announced, module);
	struct python_process in_program = {0};

	if (!text_addr)
		text_addr = mappings_find_text(image->listed, module);
	if (image->program && image->program->module == module) {
		in_program = module_place(module, 0);
		text_addr = locator->context->code_start;
	}
	bpf_map_update_elem(bpf_map__fd(interpreters->parts.bpf->maps.python_programs),
			    &locator->context->program_id, &in_program,
			    in_program.runtime_addr ? BPF_ANY : BPF_NOEXIST);
	process_announce(interpreters, process, module, text_addr);
}

bool interpreters_note_stack(struct interpreters *interpreters, struct process *process,
			     const struct record *record, const struct locator *locator,
			     const GPtrArray *sites)
{
	const struct record_header *header = &record->status->header;
	const struct module *module = NULL;

	for (size_t i = 0; i < sites->len && !module_is_readable(module); i++)
		module = ((const struct site *)sites->pdata[i])->module;
	if (!module_is_readable(module))
		return false;
	if (!process->python_in_stack ||
	    (!(header->flags & RECORD_PYTHON) &&
	     header->time_ns > process->python_announced_ns + ANNOUNCE_AGAIN_NS))
		interpreters_note_module(interpreters, process, locator, module);
	process->python_in_stack = true;
	return true;
}

void interpreters_note_mapping(struct interpreters *interpreters,
			       const struct mapping_notice *notice)
{
	const char *name = strrchr(notice->path, '/');
	struct candidate candidate = {notice->pid, notice->start_addr};

	if (name && (g_str_has_prefix(name, "/python") || g_str_has_prefix(name, "/libpython")) &&
	    interpreters->candidates->len < MAX_CANDIDATES)
		g_array_append_val(interpreters->candidates, candidate);
}

/* False while its file is being read. Whatever is mapped there by now is what counts. */
static bool candidate_settle(struct interpreters *interpreters, const struct candidate *candidate,
			     const struct target *target)
{
	const struct interpreters_parts *parts = &interpreters->parts;
	const struct mapping *mapping = address_space_find(
		spaces_get(parts->spaces, candidate->pid), candidate->runtime_addr);

	if (!mapping || mapping->file->backing != BACKING_FILE)
		return true;
	if (!spaces_settle_file(parts->spaces, mapping->file, target))
		return false;

	struct module *module = mapping->file->module;

	if (module && !modules_settle_layout(parts->modules, module))
		return false;
	if (module_is_readable(module))
		process_announce(interpreters, tracker_find(parts->tracker, candidate->pid), module,
				 mapping_text_addr(mapping));
	return true;
}

void interpreters_resume(struct interpreters *interpreters, target_describer describe, void *data)
{
	GArray *unswept = interpreters->unswept;

	for (size_t i = interpreters->candidates->len; i-- > 0;) {
		const struct candidate *candidate =
			&g_array_index(interpreters->candidates, struct candidate, i);
		struct target target;

		if (!describe(data, candidate->pid, &target) ||
		    candidate_settle(interpreters, candidate, &target))
			g_array_remove_index_fast(interpreters->candidates, i);
	}
	if (unswept->len)
		interpreters->ticket = sweeper_request(interpreters->parts.sweeper,
						       (uint32_t *)unswept->data, unswept->len);
	g_array_set_size(unswept, 0);
}

uint64_t interpreters_ticket(const struct interpreters *interpreters)
{
	return interpreters->ticket;
}
