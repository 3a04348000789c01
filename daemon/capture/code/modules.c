#include "daemon/capture/code/modules.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/code/proc_maps.h"
#include "daemon/capture/python/versions.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_OPEN_FILES 16384
#define MAX_TABLE_BYTES ((size_t)96 << 20)
#define MAX_LOAD_FAILURES 2
#define NOBODY 65534

/* An open file pins its disk space and its mount, so it is closed soon after its last user. */
#define CLOSE_AFTER_NS (3 * NS_PER_S)
#define DROP_AFTER_NS (300 * NS_PER_S)
#define WORKER_IDLE_NS (10 * NS_PER_S)

struct modules {
	const struct code_context *context;
	struct namer *namer;
	struct symbolizer *symbolizer; /* the pool's */
	GThreadPool *pool;
	GHashTable *files;  /* by struct file_key */
	GHashTable *opaque; /* and those of scripts; by their two strings */
	struct module *kernel;
	struct module *markers;
	struct module *vdso;
	uint64_t last_id;
	uint64_t now_ns;
	uint64_t loaded_ns; /* 0 once the worker has been let go */
	size_t n_open;
	size_t max_open;
	GHashTable *open_by_user; /* UID to a count */
	size_t table_bytes;
	struct site_pool sites;
};

struct loading {
	struct job job;
	struct modules *modules;
	struct module *module; /* NULL: just let the worker go */
	struct code_layout *layout;
	GError *error;
};

static guint file_key_hash(const void *data)
{
	const struct file_key *key = data;

	return key->inode * 31 + key->ctime_ns + key->root_inode;
}

static gboolean file_key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct file_key)) == 0;
}

static void module_drop(void *module)
{
	module_unref(module);
}

/* Every 64-bit process has the same vDSO as this one. */
static struct module *vdso_new(struct modules *modules)
{
	g_autoptr(GArray) own = proc_maps_read(modules->context->proc_root, getpid());

	for (size_t i = 0; i < own->len; i++) {
		const struct listed_mapping *mapping =
			&g_array_index(own, struct listed_mapping, i);
		ssize_t size = mapping->clue.end_addr - mapping->clue.start_addr;

		if (strcmp(mapping->clue.path, "[vdso]") != 0)
			continue;

		struct module *vdso = module_new(MODULE_FILE, "[vdso]", NULL, &modules->sites);

		vdso->file.id = ++modules->last_id;
		vdso->file.uid = vdso->file.gid = NOBODY;
		vdso->file.fd = memfd_create("vdso", MFD_CLOEXEC);
		if (write(vdso->file.fd, (void *)mapping->clue.start_addr, size) == size &&
		    file_identify(vdso->file.fd, &vdso->key, &vdso->mtime_ns))
			return vdso;
		module_unref(vdso);
	}
	return NULL;
}

struct modules *modules_new(const struct code_context *context, struct namer *namer, GError **error)
{
	struct symbolizer_options options = {.debug_dirs = context->options->debug_dirs};
	struct symbolizer *symbolizer = symbolizer_new(&options, error);

	if (!symbolizer)
		return NULL;

	struct modules *modules = g_new0(struct modules, 1);
	struct rlimit descriptors = {0};

	/* A file takes two descriptors in a container, and the socket needs its share. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	modules->max_open = MIN(descriptors.rlim_cur / 3, MAX_OPEN_FILES);
	modules->open_by_user = g_hash_table_new(NULL, NULL);
	modules->context = context;
	modules->namer = namer;
	modules->symbolizer = symbolizer;
	modules->pool = job_pool_new(1);
	modules->files = g_hash_table_new_full(file_key_hash, file_key_equal, NULL, module_drop);
	modules->opaque = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_drop);
	modules->kernel = module_new(MODULE_KERNEL, "kernel", NULL, &modules->sites);
	modules->markers = module_new(MODULE_MARKERS, "", NULL, &modules->sites);
	modules->vdso = vdso_new(modules);
	modules->now_ns = clock_now_ns();
	return modules;
}

void modules_interrupt(struct modules *modules)
{
	symbolizer_interrupt(modules->symbolizer);
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	g_thread_pool_free(modules->pool, true, true);
	symbolizer_free(modules->symbolizer);
	g_hash_table_unref(modules->files);
	g_hash_table_unref(modules->opaque);
	g_hash_table_unref(modules->open_by_user);
	module_unref(modules->kernel);
	module_unref(modules->markers);
	module_unref(modules->vdso);
	g_free(modules);
}

struct module *modules_kernel(struct modules *modules)
{
	return modules->kernel;
}

struct module *modules_markers(struct modules *modules)
{
	return modules->markers;
}

struct module *modules_vdso(struct modules *modules)
{
	return modules->vdso;
}

static const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static size_t modules_count_open(struct modules *modules, uid_t uid, int change)
{
	void *key = GUINT_TO_POINTER(uid);
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(modules->open_by_user, key)) + change;

	modules->n_open += change;
	if (count)
		g_hash_table_insert(modules->open_by_user, key, GSIZE_TO_POINTER(count));
	else
		g_hash_table_remove(modules->open_by_user, key);
	return count;
}

/* No user but root can take more than a quarter. */
static bool modules_have_room(struct modules *modules, uid_t uid, bool needed)
{
	size_t room = needed ? modules->max_open : modules->max_open / 2;

	return modules->n_open < room &&
	       (uid == 0 || modules_count_open(modules, uid, 0) < room / 4);
}

struct module *modules_intern_file(struct modules *modules, struct found_file *found,
				   const char *path, const struct target *target, bool needed)
{
	struct module *module = g_hash_table_lookup(modules->files, &found->key);
	struct symbolizer_file file = {
		.fd = found->fd, .root_fd = found->root_fd, .uid = target->uid, .gid = target->gid};
	bool is_open = module && module->file.fd >= 0;

	if (is_open || !modules_have_room(modules, target->uid, needed)) {
		module_close_file(&file, found->has_server);
		return is_open ? module : NULL;
	}
	if (!module) {
		module = module_new(MODULE_FILE, path_name(path), path + found->root_prefix,
				    &modules->sites);
		module->key = found->key;
		module->mtime_ns = found->mtime_ns;
		module->has_server = found->has_server;
		g_hash_table_insert(modules->files, &module->key, module);
	}
	file.id = ++modules->last_id;
	file.path = module->path;
	module->file = file;
	module->used_ns = module->unmapped_ns = modules->now_ns;
	modules_count_open(modules, target->uid, 1);
	return module;
}

struct module *modules_intern_opaque(struct modules *modules, const char *path, const char *problem)
{
	g_autofree char *key = g_strjoin("\n", path, problem, NULL);
	struct module *module = g_hash_table_lookup(modules->opaque, key);

	if (!module) {
		module = module_new(MODULE_OPAQUE, path_name(path), path[0] == '/' ? path : NULL,
				    &modules->sites);
		module->problem = g_strdup(problem);
		g_hash_table_insert(modules->opaque, g_steal_pointer(&key), module);
	}
	return module;
}

struct module *modules_intern_script(struct modules *modules, const char *name, const char *path)
{
	/* No opaque module has an empty path, so these keys are apart from theirs. */
	g_autofree char *key = g_strjoin("\n", "", name, path, NULL);
	struct module *module = g_hash_table_lookup(modules->opaque, key);

	if (!module) {
		module = module_new(MODULE_SCRIPT, name, path, &modules->sites);
		g_hash_table_insert(modules->opaque, g_steal_pointer(&key), module);
	}
	return module;
}

static void loading_run(struct job *job)
{
	struct loading *loading = (struct loading *)job;
	struct symbolizer *symbolizer = loading->modules->symbolizer;
	const struct module *module = loading->module;

	if (!module) {
		symbolizer_trim(symbolizer, 0);
		return;
	}
	loading->layout = symbolizer_read_layout(symbolizer, &module->file, &loading->error);
	symbolizer_forget(symbolizer, module->file.id);
	if (loading->layout &&
	    !file_is_unchanged(module->file.fd, &module->key, module->mtime_ns)) {
		g_clear_pointer(&loading->layout, code_layout_free);
		g_set_error(&loading->error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED, FILE_OVERWRITTEN);
	}
}

static void module_note_cpython(struct modules *modules, struct module *module)
{
	const struct cpython_build *build = &module->layout->cpython;

	g_mutex_lock(modules->context->labels);
	module->is_cpython = python_offsets_find(build) != NULL;
	if (build->evaluator_vaddr && !module->is_cpython && !module->problem)
		module->problem = python_describe_unknown(build);
	g_mutex_unlock(modules->context->labels);
}

static void module_set_layout(struct modules *modules, struct module *module,
			      struct code_layout *layout)
{
	if (module->layout)
		modules->table_bytes -= unwind_table_bytes(module->layout->table);
	g_clear_pointer(&module->layout, code_layout_free);
	module->layout = layout;
	module->layout_serial++;
	if (!layout)
		return;
	modules->table_bytes += unwind_table_bytes(layout->table);
	module_note_cpython(modules, module);
}

static void loading_finish(struct job *job)
{
	struct loading *loading = (struct loading *)job;
	const struct code_context *context = loading->modules->context;
	struct module *module = loading->module;

	if (module) {
		module->loading = false;
		module_set_layout(loading->modules, module, loading->layout);
		module->load_failures = loading->layout ? 0 : module->load_failures + 1;
	}
	if (module && module->load_failures == MAX_LOAD_FAILURES) {
		context->losses->count[LOSS_FILES] += module->retries == 0;
		g_mutex_lock(context->labels);
		module_give_up(module, loading->error, clock_now_ns());
		g_mutex_unlock(context->labels);
	}
	module_unref(module);
	g_clear_error(&loading->error);
	g_free(loading);
}

static void loading_start(struct modules *modules, struct module *module)
{
	struct loading loading = {{loading_run, loading_finish}, modules, module};

	job_start(g_memdup2(&loading, sizeof(loading)), modules->pool, modules->context->mailbox);
}

bool modules_settle_layout(struct modules *modules, struct module *module)
{
	module->used_ns = modules->now_ns;
	if (module->layout || module->load_failures >= MAX_LOAD_FAILURES)
		return true;
	if (!module->loading) {
		module->loading = true;
		modules->loaded_ns = modules->now_ns;
		loading_start(modules, module_ref(module));
	}
	return false;
}

/* What failed may have been the moment's fault: no memory, no descriptors, an upgrade. */
static void module_forgive(struct modules *modules, struct module *module)
{
	if (!module->retry_ns || modules->now_ns < module->retry_ns || module->file.fd < 0)
		return;
	module->retry_ns = 0;
	module->retries++;
	module->load_failures = 0;
	g_mutex_lock(modules->context->labels);
	g_clear_pointer(&module->problem, g_free);
	g_mutex_unlock(modules->context->labels);
	namer_retry(modules->namer, module);
}

static gboolean module_maintain(G_GNUC_UNUSED void *key, void *value, void *data)
{
	struct modules *modules = data;
	struct module *module = value;

	module_forgive(modules, module);
	if (module->n_mapped || module->loading)
		module->unmapped_ns = modules->now_ns;
	if (module->file.fd >= 0 && modules->now_ns > module->unmapped_ns + CLOSE_AFTER_NS) {
		namer_release(modules->namer, module);
		modules_count_open(modules, module->file.uid, -1);
	}
	if (module->layout && modules->now_ns > module->used_ns + DROP_AFTER_NS)
		module_set_layout(modules, module, NULL);
	return module->refs == 1 && module->file.fd < 0 && !module->layout;
}

static gboolean module_is_unused(G_GNUC_UNUSED void *key, void *module, G_GNUC_UNUSED void *data)
{
	return ((struct module *)module)->refs == 1;
}

static struct module *modules_least_used_table(struct modules *modules)
{
	struct module *oldest = NULL;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, modules->files);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct module *module = value;

		if (module->layout && (!oldest || module->used_ns < oldest->used_ns))
			oldest = module;
	}
	return oldest;
}

void modules_maintain(struct modules *modules, uint64_t now_ns)
{
	struct module *oldest;

	modules->now_ns = now_ns;
	if (modules->vdso)
		module_forgive(modules, modules->vdso);
	g_hash_table_foreach_remove(modules->files, module_maintain, modules);
	g_hash_table_foreach_remove(modules->opaque, module_is_unused, NULL);
	while (modules->table_bytes > MAX_TABLE_BYTES &&
	       (oldest = modules_least_used_table(modules)))
		module_set_layout(modules, oldest, NULL);
	if (modules->loaded_ns && now_ns > modules->loaded_ns + WORKER_IDLE_NS) {
		modules->loaded_ns = 0;
		loading_start(modules, NULL);
	}
}

unsigned int modules_shed(struct modules *modules, uint64_t idle_ns)
{
	unsigned int dropped = 0;
	GHashTableIter iter;
	void *value;

	g_hash_table_iter_init(&iter, modules->files);
	while (g_hash_table_iter_next(&iter, NULL, &value)) {
		struct module *module = value;

		if (module->layout && modules->now_ns > module->used_ns + idle_ns) {
			module_set_layout(modules, module, NULL);
			dropped++;
		}
	}
	return dropped;
}

size_t modules_site_bytes(const struct modules *modules)
{
	return modules->sites.count * SITE_BYTES;
}

void modules_describe(const struct modules *modules, struct capture_status *status)
{
	status->modules = g_hash_table_size(modules->files);
	status->unwind_table_bytes = modules->table_bytes;
}

struct symbolizer_stats modules_get_stats(const struct modules *modules)
{
	return symbolizer_get_stats(modules->symbolizer);
}
