#include "daemon/capture/code/module.h"

#include "daemon/capture/clock.h"
#include "daemon/profile/hash.h"
#include "symbolizer/error.h"

#include <unistd.h>

/* A file that stalls the worker holds up all other names meanwhile, so it waits the longer. */
#define RETRY_NS NS_PER_S
#define RETRY_AT_FAULT_NS (30 * NS_PER_S)
#define RETRY_MAX_DOUBLINGS 8

static guint site_hash(const void *data)
{
	const struct site *site = data;

	return hash_word(site->addr);
}

static gboolean site_equal(const void *a, const void *b)
{
	const struct site *left = a, *right = b;

	return left->addr == right->addr && left->starts_instruction == right->starts_instruction &&
	       left->is_data == right->is_data;
}

struct module *module_new(enum module_kind kind, const char *name, const char *path,
			  struct site_pool *pool)
{
	struct module *module = g_new0(struct module, 1);

	module->refs = 1;
	module->kind = kind;
	module->name = g_strdup(name);
	module->path = g_strdup(path);
	module->sites = g_hash_table_new(site_hash, site_equal);
	module->pool = pool;
	module->file = (struct symbolizer_file){.fd = -1, .root_fd = -1};
	return module;
}

struct module *module_ref(struct module *module)
{
	module->refs++;
	return module;
}

static void *close_in_background(void *fd)
{
	close(GPOINTER_TO_INT(fd));
	return NULL;
}

void module_close_file(struct symbolizer_file *file, bool has_server)
{
	GThread *closer = file->fd >= 0 && has_server
				  ? g_thread_try_new("profd-close", close_in_background,
						     GINT_TO_POINTER(file->fd), NULL)
				  : NULL;

	if (closer)
		g_thread_unref(closer);
	else if (file->fd >= 0)
		close(file->fd);
	if (file->root_fd >= 0)
		close(file->root_fd);
	file->fd = -1;
	file->root_fd = -1;
}

void module_unref(struct module *module)
{
	if (!module || --module->refs > 0)
		return;
	module_close_file(&module->file, module->has_server);
	g_clear_pointer(&module->layout, code_layout_free);
	g_hash_table_unref(module->sites);
	g_free(module->name);
	g_free(module->path);
	g_free(module->build_id);
	g_free(module->problem);
	g_free(module);
}

void module_give_up(struct module *module, const GError *cause, uint64_t now_ns)
{
	bool at_fault = !g_error_matches(cause, SYMBOLIZER_ERROR, SYMBOLIZER_ERROR_SYSTEM);

	g_free(module->problem);
	module->problem = g_strdup(cause ? cause->message : "it was not read");
	module->retry_ns = now_ns + ((at_fault ? RETRY_AT_FAULT_NS : RETRY_NS)
				     << MIN(module->retries, RETRY_MAX_DOUBLINGS));
}

static struct site *module_new_site(struct module *module, const struct site *like)
{
	struct site *site = g_memdup2(like, sizeof(*like));

	site->module = module_ref(module);
	module->pool->count++;
	return site;
}

static struct site **module_recent_slot(const struct module *module, uint64_t addr)
{
	return &module->pool->recent[hash_word(addr + (uintptr_t)module) % RECENT_SITES];
}

static void site_forget_recent(const struct site *site)
{
	struct site **slot = module_recent_slot(site->module, site->addr);

	if (*slot == site)
		*slot = NULL;
}

static struct site *module_intern_site(struct module *module, const struct site *wanted)
{
	struct site **recent = module_recent_slot(module, wanted->addr);

	if (*recent && (*recent)->module == module && site_equal(*recent, wanted))
		return site_ref(*recent);

	struct site *site = g_hash_table_lookup(module->sites, wanted);

	if (!site) {
		site = module_new_site(module, wanted);
		g_hash_table_add(module->sites, site);
	}
	*recent = site;
	return site_ref(site);
}

struct site *module_new_named_site(struct module *module, struct site_name *name)
{
	return module_new_site(module, &(struct site){.name = name, .refs = 1});
}

struct site *module_get_site(struct module *module, uint64_t addr, bool starts_instruction)
{
	return module_intern_site(module,
				  &(struct site){addr, .starts_instruction = starts_instruction});
}

struct site *module_get_data_site(struct module *module, uint64_t addr)
{
	return module_intern_site(module, &(struct site){addr, .is_data = true});
}

void module_retire_sites(struct module *module,
			 bool (*is_stale)(const struct site *site, void *data), void *data)
{
	GHashTableIter iter;
	void *site;

	g_hash_table_iter_init(&iter, module->sites);
	while (g_hash_table_iter_next(&iter, &site, NULL)) {
		if (!is_stale(site, data))
			continue;
		site_forget_recent(site);
		g_hash_table_iter_remove(&iter);
	}
}

struct site *site_ref(struct site *site)
{
	site->refs++;
	return site;
}

void site_unref(void *data)
{
	struct site *site = data;

	if (!site || --site->refs > 0)
		return;
	site_forget_recent(site);
	if (g_hash_table_lookup(site->module->sites, site) == site)
		g_hash_table_remove(site->module->sites, site);
	site->module->pool->count--;
	module_unref(site->module);
	site_name_free(site->name);
	g_free(site);
}

const struct unwind_rule *site_rule(struct site *site)
{
	const struct module *module = site->module;

	if (site->layout_serial != module->layout_serial) {
		site->layout_serial = module->layout_serial;
		site->rule = module->layout ? unwind_table_find(module->layout->table, site->addr)
					    : NULL;
	}
	return site->rule;
}

struct site_name *site_name_new(struct texts *texts, const struct symbol *symbol)
{
	struct site_name *name =
		g_malloc0(sizeof(*name) + symbol->n_frames * sizeof(struct site_frame));

	name->function_addr = symbol->function_vaddr;
	name->instruction = text_intern(texts, symbol->instruction);
	name->n_frames = symbol->n_frames;
	for (uint32_t i = 0; i < symbol->n_frames; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];

		name->frames[i] = (struct site_frame){
			text_intern(texts, frame->function), text_intern(texts, frame->file),
			text_intern(texts, frame->decl_file), frame->line};
	}
	return name;
}

void site_name_free(struct site_name *name)
{
	if (!name)
		return;
	for (uint32_t i = 0; i < name->n_frames; i++) {
		text_unref(name->frames[i].function);
		text_unref(name->frames[i].file);
		text_unref(name->frames[i].decl_file);
	}
	text_unref(name->instruction);
	text_unref(name->kernel_module);
	module_unref(name->module);
	g_free(name);
}
