#include "daemon/capture/code/namer.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/code/file_finder.h"
#include "daemon/capture/code/kernel_namer.h"

#include <stdatomic.h>

#define REVIEW_NS (2 * NS_PER_S)
#define TRIM_INTERVAL_NS (60 * NS_PER_S)
#define FIRST_TRIM_NS (5 * NS_PER_S)
#define TRIM_IDLE_MS 120000
#define RESCAN_CLOSED_NS (5 * NS_PER_S)
#define RESCAN_UNASKED_NS (60 * NS_PER_S)

/*
 * The worker pays far more to take up a file again than to name one more address in it. So sites
 * wait for a query, or for history's next window, unless they would then hold it up, or are so
 * large a part of their file's that they would be missed if it were overwritten.
 */
#define BATCH_SITES 1024
#define BATCH_SHARE 8
#define BATCH_WAIT_NS (15 * NS_PER_S)

/* The first failure may be no fault of the file's: someone may have killed the worker. */
#define MAX_FAILURES 2

struct namer {
	const struct code_context *context;
	GThreadPool *pool;
	GHashTable *waiting; /* modules with unnamed sites, which keep them alive */
	uint64_t reviewed_ns;
	uint64_t trim_due_ns;
	uint64_t image_low_addr; /* as much of the kernel's own image as names have shown */
	uint64_t image_high_addr;
	atomic_uint shed_idle_ms; /* for the next trim alone; 0: as usual */

	/* The pool's. */
	struct symbolizer *symbolizer;
	struct profd_bpf *bpf;
	guint kernel_modules_hash;
};

struct naming {
	struct job job;
	struct namer *namer;
	struct module *module;
	struct symbolizer_file file;
	GPtrArray *sites; /* may be NULL */
	bool rescan;

	struct site_name **names; /* NULL if the job did not get that far */
	char *build_id;
	bool source_known;
	enum symbol_source source;
	bool modules_changed;
	GError *error;
};

struct chore {
	struct job job;
	struct namer *namer;
	struct symbolizer_file file;
	bool has_server;
};

struct namer *namer_new(const struct code_context *context, struct profd_bpf *bpf, GError **error)
{
	struct symbolizer_options options = {.debug_dirs = context->options->debug_dirs,
					     .debuginfod_cache =
						     context->options->debuginfod_cache};
	struct namer namer = {.context = context, .symbolizer = symbolizer_new(&options, error)};

	if (!namer.symbolizer)
		return NULL;
	namer.pool = job_pool_new(1);
	namer.waiting = g_hash_table_new(NULL, NULL);
	namer.bpf = bpf;
	namer.trim_due_ns = clock_now_ns() + FIRST_TRIM_NS;
	return g_memdup2(&namer, sizeof(namer));
}

void namer_interrupt(struct namer *namer)
{
	symbolizer_interrupt(namer->symbolizer);
}

void namer_free(struct namer *namer)
{
	GHashTableIter iter;
	void *key;

	if (!namer)
		return;
	g_thread_pool_free(namer->pool, true, true);
	g_hash_table_iter_init(&iter, namer->waiting);
	while (g_hash_table_iter_next(&iter, &key, NULL))
		g_ptr_array_unref(g_steal_pointer(&((struct module *)key)->unnamed));
	g_hash_table_unref(namer->waiting);
	symbolizer_free(namer->symbolizer);
	g_free(namer);
}

struct symbolizer_stats namer_get_stats(const struct namer *namer)
{
	return symbolizer_get_stats(namer->symbolizer);
}

static void namer_queue(struct namer *namer, struct site *site)
{
	struct module *module = site->module;

	if (!module->unnamed) {
		module->unnamed = g_ptr_array_new_with_free_func(site_unref);
		module->unnamed_since_ns = namer->reviewed_ns;
		g_hash_table_add(namer->waiting, module);
	}
	g_ptr_array_add(module->unnamed, site_ref(site));
	/* A kernel module or a BPF program may soon give way to another. */
	if (module->kind == MODULE_KERNEL &&
	    (site->addr < namer->image_low_addr || site->addr > namer->image_high_addr))
		module->unnamed_since_ns = 0;
}

void namer_add(struct namer *namer, struct site *site)
{
	const struct module *module = site->module;

	if (site->naming_asked)
		return;
	site->naming_asked = true;
	if (module->kind == MODULE_KERNEL ||
	    (module->kind == MODULE_FILE && module->naming_failures < MAX_FAILURES))
		namer_queue(namer, site);
}

static void naming_run_kernel(struct job *job)
{
	struct naming *naming = (struct naming *)job;
	struct namer *namer = naming->namer;
	guint hash = kernel_modules_hash(namer->context->proc_root);

	naming->modules_changed = hash != namer->kernel_modules_hash;
	namer->kernel_modules_hash = hash;
	naming->names = g_new0(struct site_name *, naming->sites->len);
	for (size_t i = 0; i < naming->sites->len; i++)
		naming->names[i] =
			kernel_name_address(namer->bpf, namer->context->texts,
					    ((struct site *)naming->sites->pdata[i])->addr);
}

static void naming_ask_worker(struct naming *naming)
{
	size_t n_sites = naming->sites->len;
	g_autofree struct symbol_request *requests = g_new(struct symbol_request, n_sites);
	const struct module *module = naming->module;

	for (size_t i = 0; i < n_sites; i++) {
		const struct site *site = naming->sites->pdata[i];

		requests[i] = (struct symbol_request){site->addr, site->starts_instruction,
						      site->is_data};
	}

	struct symbol_batch *batch = symbolizer_name(naming->namer->symbolizer, &naming->file,
						     requests, n_sites, &naming->error);

	if (!file_is_unchanged(naming->file.fd, &module->key, module->mtime_ns)) {
		g_clear_error(&naming->error);
		g_set_error(&naming->error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, FILE_OVERWRITTEN);
	} else if (batch) {
		naming->build_id = g_strdup(batch->build_id);
		naming->source = batch->source;
		naming->source_known = true;
		naming->names = g_new0(struct site_name *, n_sites);
		for (size_t i = 0; i < n_sites; i++)
			naming->names[i] =
				site_name_new(naming->namer->context->texts, &batch->symbols[i]);
	}
	g_clear_pointer(&batch, symbol_batch_free);
}

static void naming_run_file(struct job *job)
{
	struct naming *naming = (struct naming *)job;
	struct namer *namer = naming->namer;
	const struct module *module = naming->module;
	bool was_closed = naming->file.fd < 0;

	if (was_closed && module->path && !module->has_server && !module->key.root_inode)
		naming->file.fd =
			file_reopen(namer->context->proc_root, module->path, &module->key);
	if (naming->file.fd < 0)
		return;
	if (naming->rescan) {
		naming->source = symbolizer_rescan(namer->symbolizer, &naming->file);
		naming->source_known = true;
	}
	if (naming->sites)
		naming_ask_worker(naming);
	if (was_closed) {
		symbolizer_forget(namer->symbolizer, naming->file.id);
		module_close_file(&naming->file, false);
	}
}

static void namer_start(struct namer *namer, struct module *module, bool rescan);

static bool site_is_outside_kernel_image(const struct site *site, G_GNUC_UNUSED void *unused)
{
	return !site->name || strcmp(site->name->kernel_module, "kernel") != 0;
}

static void namer_note_kernel_site(struct namer *namer, const struct site *site)
{
	if (site_is_outside_kernel_image(site, NULL))
		return;
	namer->image_low_addr = MIN(namer->image_low_addr ?: site->addr, site->addr);
	namer->image_high_addr = MAX(namer->image_high_addr, site->addr);
}

static void naming_publish(struct naming *naming)
{
	GMutex *labels = naming->namer->context->labels;
	struct module *module = naming->module;

	g_mutex_lock(labels);
	for (size_t i = 0; i < naming->sites->len; i++) {
		struct site *site = naming->sites->pdata[i];

		site_name_free(site->name);
		site->name = naming->names[i];
		site->is_no_spin_loop = false;
		if (module->kind == MODULE_KERNEL)
			namer_note_kernel_site(naming->namer, site);
	}
	if (!module->build_id)
		module->build_id = g_steal_pointer(&naming->build_id);
	g_mutex_unlock(labels);
	module->naming_failures = 0;
}

static void naming_fail(struct naming *naming)
{
	struct namer *namer = naming->namer;
	struct module *module = naming->module;

	if (++module->naming_failures < MAX_FAILURES) {
		for (size_t i = 0; i < naming->sites->len; i++)
			namer_queue(namer, naming->sites->pdata[i]);
		namer_start(namer, module, false);
	} else if (!module->retry_ns) {
		namer->context->losses->count[LOSS_FILES] += module->retries == 0;
		g_mutex_lock(namer->context->labels);
		module_give_up(module, naming->error, clock_now_ns());
		g_mutex_unlock(namer->context->labels);
	}
}

/* A better source of names than before, such as a debug file just installed, renames everything. */
static void namer_note_source(struct namer *namer, struct module *module, enum symbol_source source)
{
	const struct capture_options *options = namer->context->options;
	bool improved = module->named && source > module->source;
	GHashTableIter iter;
	void *site;

	module->source = MAX(module->source, source);
	module->named = true;
	if (module->source < SYMBOL_SOURCE_DWARF && module->build_id && options->want_debug_file)
		options->want_debug_file(module->build_id, options->context);
	if (!improved)
		return;
	g_hash_table_iter_init(&iter, module->sites);
	while (g_hash_table_iter_next(&iter, &site, NULL))
		namer_queue(namer, site);
	namer_start(namer, module, false);
}

static void naming_finish(struct job *job)
{
	struct naming *naming = (struct naming *)job;
	struct module *module = naming->module;

	if (naming->names)
		naming_publish(naming);
	else if (naming->error)
		naming_fail(naming);
	if (naming->source_known)
		namer_note_source(naming->namer, module, naming->source);
	if (naming->modules_changed)
		module_retire_sites(module, site_is_outside_kernel_image, NULL);
	module->naming_jobs--;
	g_clear_pointer(&naming->sites, g_ptr_array_unref);
	g_clear_error(&naming->error);
	g_free(naming->names);
	g_free(naming->build_id);
	g_free(naming);
	module_unref(module);
}

static void namer_start(struct namer *namer, struct module *module, bool rescan)
{
	if (!module->unnamed && !rescan)
		return;

	struct naming *naming = g_new0(struct naming, 1);
	bool kernel = module->kind == MODULE_KERNEL;

	naming->job = (struct job){kernel ? naming_run_kernel : naming_run_file, naming_finish};
	naming->namer = namer;
	naming->module = module_ref(module);
	naming->file = module->file;
	naming->sites = g_steal_pointer(&module->unnamed);
	naming->rescan = rescan;
	g_hash_table_remove(namer->waiting, module);
	module->naming_jobs++;
	job_start(&naming->job, namer->pool, namer->context->mailbox);
}

void namer_expedite(struct namer *namer, struct module *module, bool for_client, uint64_t now_ns)
{
	uint64_t rest_ns = !for_client		 ? RESCAN_UNASKED_NS
			   : module->file.fd < 0 ? RESCAN_CLOSED_NS
						 : 0;
	bool rescan = module->named && module->source < SYMBOL_SOURCE_DWARF &&
		      module->naming_failures < MAX_FAILURES && !module->naming_jobs &&
		      now_ns >= module->rescanned_ns + rest_ns;

	if (rescan)
		module->rescanned_ns = now_ns;
	namer_start(namer, module, rescan);
}

static void chore_release(struct job *job)
{
	struct chore *chore = (struct chore *)job;

	symbolizer_forget(chore->namer->symbolizer, chore->file.id);
	module_close_file(&chore->file, chore->has_server);
}

static void chore_trim(struct job *job)
{
	struct namer *namer = ((struct chore *)job)->namer;

	symbolizer_trim(namer->symbolizer,
			atomic_exchange(&namer->shed_idle_ms, 0) ?: TRIM_IDLE_MS);
}

static void chore_finish(struct job *job)
{
	struct chore *chore = (struct chore *)job;

	module_close_file(&chore->file, chore->has_server);
	g_free(chore);
}

static void chore_start(struct namer *namer, void (*run)(struct job *job),
			const struct symbolizer_file *file, bool has_server)
{
	struct chore chore = {{run, chore_finish}, namer, *file, has_server};

	job_start(g_memdup2(&chore, sizeof(chore)), namer->pool, namer->context->mailbox);
}

void namer_release(struct namer *namer, struct module *module)
{
	/* Jobs run in order, so those that use the descriptors come first. */
	namer_start(namer, module, false);
	chore_start(namer, chore_release, &module->file, module->has_server);
	module->file.fd = -1;
	module->file.root_fd = -1;
}

void namer_retry(struct namer *namer, struct module *module)
{
	GHashTableIter iter;
	void *site;

	module->naming_failures = 0;
	g_hash_table_iter_init(&iter, module->sites);
	while (g_hash_table_iter_next(&iter, &site, NULL))
		if (!((struct site *)site)->name)
			namer_queue(namer, site);
}

void namer_shed(struct namer *namer, uint64_t idle_ns)
{
	/* While one such trim waits behind a slow worker, no more are queued. */
	if (!atomic_exchange(&namer->shed_idle_ms, CLAMP(idle_ns / NS_PER_MS, 1, TRIM_IDLE_MS)))
		namer->trim_due_ns = 0;
}

/* A module has one batch under way at most, so a slow worker cannot pile up jobs. */
static bool module_is_due(const struct module *module, uint64_t now_ns)
{
	size_t n_unnamed = module->unnamed->len;
	bool is_novel = module->kind == MODULE_FILE &&
			n_unnamed * BATCH_SHARE >= g_hash_table_size(module->sites);

	return !module->naming_jobs && (is_novel || n_unnamed >= BATCH_SITES ||
					now_ns >= module->unnamed_since_ns + BATCH_WAIT_NS);
}

void namer_maintain(struct namer *namer, uint64_t now_ns)
{
	if (now_ns < namer->reviewed_ns + REVIEW_NS)
		return;
	namer->reviewed_ns = now_ns;

	g_autofree void **modules = g_hash_table_get_keys_as_array(namer->waiting, NULL);

	for (void **module = modules; *module; module++)
		if (module_is_due(*module, now_ns))
			namer_start(namer, *module, false);
	if (now_ns >= namer->trim_due_ns) {
		namer->trim_due_ns = now_ns + TRIM_INTERVAL_NS;
		chore_start(namer, chore_trim, &(struct symbolizer_file){.fd = -1, .root_fd = -1},
			    false);
	}
}
