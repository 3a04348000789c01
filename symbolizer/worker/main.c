/* profd-symbolizer: the process that parses untrusted files. See symbolizer/protocol.h. */
#include "symbolizer/pages.h"
#include "symbolizer/worker/batch.h"
#include "symbolizer/worker/grants.h"
#include "symbolizer/worker/layout.h"
#include "symbolizer/worker/module_cache.h"
#include "symbolizer/worker/probes/list.h"
#include "symbolizer/worker/probes/usdt.h"
#include "symbolizer/worker/sandbox.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum {
	MMAP_THRESHOLD_BYTES = 128 << 10,
	GRACE_SECONDS = 2,
};

struct worker {
	guint64 memory_limit_bytes;
	guint64 call_timeout_ms;
	char *const *debug_dirs;
	struct module_cache *modules;
};

typedef bool handler(struct worker *worker, const struct message *request, GByteArray *reply,
		     GError **error);

static bool serve_layout(struct worker *worker, const struct message *request, GByteArray *reply,
			 GError **error)
{
	g_autoptr(elf_file) file = elf_file_open(request->fd, error);

	if (file)
		layout_write(file, worker->memory_limit_bytes / 4, reply);
	return file;
}

/* Reads the description of a file off the front of @cursor. */
static struct module *get_module(struct worker *worker, const struct message *request,
				 struct cursor *cursor, GError **error)
{
	struct wire_file file;

	cursor_copy(cursor, &file, sizeof(file));

	struct module_options options = {
		.search = {worker->debug_dirs, cursor_string(cursor), file.foreign_root},
		.skip_dwarf = file.skip_dwarf,
		.memory_limit_bytes = worker->memory_limit_bytes,
	};

	if (request->type == WIRE_RESCAN)
		module_cache_forget(worker->modules, file.id);
	return module_cache_get(worker->modules, file.id, request->fd, &options, error);
}

static bool serve_name(struct worker *worker, const struct message *request, GByteArray *reply,
		       GError **error)
{
	gint64 dwarf_deadline_us =
		g_get_monotonic_time() + worker->call_timeout_ms * G_TIME_SPAN_MILLISECOND * 3 / 4;
	struct cursor cursor = message_cursor(request);
	struct module *module = get_module(worker, request, &cursor, error);

	if (!module)
		return false;
	batch_write(module, cursor, dwarf_deadline_us, reply);
	module_rest(module);
	return true;
}

static bool serve_rescan(struct worker *worker, const struct message *request, GByteArray *reply,
			 GError **error)
{
	struct cursor cursor = message_cursor(request);
	struct module *module = get_module(worker, request, &cursor, error);

	if (!module)
		return false;
	payload_add_u32(reply, module_source(module));
	module_rest(module);
	return true;
}

static bool serve_probes(struct worker *worker, const struct message *request, GByteArray *reply,
			 GError **error)
{
	struct cursor cursor = message_cursor(request);
	struct module *module = get_module(worker, request, &cursor, error);

	if (!module)
		return false;
	probe_list_write(module, cursor, worker->memory_limit_bytes / 4, reply);
	module_rest(module);
	return true;
}

static bool serve_usdt(struct worker *worker G_GNUC_UNUSED, const struct message *request,
		       GByteArray *reply, GError **error)
{
	g_autoptr(elf_file) file = elf_file_open(request->fd, error);

	if (file)
		usdt_list_write(file, reply);
	return file;
}

static bool serve_forget(struct worker *worker, const struct message *request,
			 GByteArray *reply G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
	struct cursor cursor = message_cursor(request);

	module_cache_forget(worker->modules, cursor_u64(&cursor));
	return true;
}

static bool serve_trim(struct worker *worker, const struct message *request, GByteArray *reply,
		       GError **error G_GNUC_UNUSED)
{
	struct cursor cursor = message_cursor(request);

	payload_add_u32(reply, module_cache_trim(worker->modules, cursor_u32(&cursor)));
	if (cursor_u32(&cursor))
		module_cache_digest(worker->modules);
	return true;
}

/* The library kills a worker that overruns. This is for when it is gone, or not allowed to. */
static void set_alarm(time_t seconds)
{
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static bool serve_one(struct worker *worker)
{
	static handler *const handlers[] = {
		[WIRE_LAYOUT] = serve_layout, [WIRE_NAME] = serve_name,
		[WIRE_RESCAN] = serve_rescan, [WIRE_FORGET] = serve_forget,
		[WIRE_TRIM] = serve_trim,     [WIRE_PROBES] = serve_probes,
		[WIRE_USDT] = serve_usdt,
	};
	struct channel channel = grants_channel();
	g_auto(message) request = MESSAGE_INIT;
	g_autoptr(GByteArray) payload = g_byte_array_new();
	g_autoptr(GError) error = NULL;

	if (!channel_receive(&channel, &request, NULL) || request.type >= G_N_ELEMENTS(handlers))
		return false;
	set_alarm(worker->call_timeout_ms / 1000 + GRACE_SECONDS);
	if (!handlers[request.type](worker, &request, payload, &error))
		payload_add_string(payload, error->message);
	set_alarm(0);
	/* Before the reply, after which the library may count on the file being let go of. */
	message_clear(&request);

	struct message reply = message_borrow(error ? WIRE_ERROR : WIRE_REPLY, payload, -1);

	return channel_send(&channel, &reply, NULL);
}

int main(int argc, char **argv)
{
	struct worker worker = {0};
	g_autoptr(GError) error = NULL;

	if (argc < 3 ||
	    !g_ascii_string_to_unsigned(argv[1], 10, 1, SIZE_MAX, &worker.memory_limit_bytes,
					NULL) ||
	    !g_ascii_string_to_unsigned(argv[2], 10, 1, UINT_MAX, &worker.call_timeout_ms, NULL)) {
		fputs("profd-symbolizer is started by profd, and is of no use by itself\n", stderr);
		return 2;
	}
	/* Left to itself, malloc raises this, and then keeps the large blocks that are freed. */
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
	if (!sandbox_enter(worker.memory_limit_bytes, &error)) {
		fprintf(stderr, "profd-symbolizer: %s\n", error->message);
		return 1;
	}
	pages_release_loaded(LOADED_PAGES_OF_LINKER);
	worker.debug_dirs = argv + 3;
	worker.modules = module_cache_new(worker.memory_limit_bytes);
	while (serve_one(&worker))
		malloc_trim(0);
	module_cache_free(worker.modules);
	return 0;
}
