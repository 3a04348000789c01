#include "symbolizer/symbolizer.h"

#include "symbolizer/broker.h"
#include "symbolizer/channel.h"
#include "symbolizer/replies.h"
#include "symbolizer/trust.h"
#include "symbolizer/worker_process.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	DEFAULT_MEMORY_LIMIT_BYTES = 512 << 20,
	DEFAULT_CALL_TIMEOUT_MS = 10000,
	MAX_ERROR_LENGTH = 200,
};

struct symbolizer {
	struct worker_process *worker;
	struct broker *broker;
	struct search_log *searches;
	unsigned int call_timeout_ms;
	struct trust_table *trust;
	bool trim_has_failed;
	int interrupt_fd;
	atomic_bool interrupted;
	_Atomic uint64_t worker_restarts;
};

static char *find_worker(const char *given_path, GError **error)
{
	g_autofree char *path = NULL;

	if (given_path) {
		path = g_canonicalize_filename(given_path, NULL);
	} else {
		g_autofree char *program = g_file_read_link("/proc/self/exe", error);

		if (!program)
			return NULL;
		path = g_canonicalize_filename("../../" PROFD_LIBEXEC "/profd-symbolizer", program);
	}
	if (access(path, X_OK) == 0)
		return g_steal_pointer(&path);
	symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM, "cannot run %s: %s; reinstall profd", path,
			g_strerror(errno));
	return NULL;
}

static GStrv list_debug_dirs(const struct symbolizer_options *options)
{
	static const char *const defaults[] = {"/usr/lib/debug", NULL};
	GPtrArray *dirs = g_ptr_array_new();

	for (const char *const *dir = options->debug_dirs ?: defaults; *dir; dir++)
		g_ptr_array_add(dirs, g_canonicalize_filename(*dir, NULL));
	g_ptr_array_add(dirs, NULL);
	return (GStrv)g_ptr_array_free(dirs, false);
}

struct symbolizer *symbolizer_new(const struct symbolizer_options *options, GError **error)
{
	g_autofree char *worker_path = find_worker(options->worker_path, error);

	if (!worker_path)
		return NULL;

	int interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (interrupt_fd < 0) {
		symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM, "cannot create an eventfd: %s",
				g_strerror(errno));
		return NULL;
	}

	struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
	unsigned int timeout_ms = options->call_timeout_ms ?: DEFAULT_CALL_TIMEOUT_MS;
	size_t limit_bytes = options->memory_limit_bytes ?: DEFAULT_MEMORY_LIMIT_BYTES;
	g_autofree char *limit = g_strdup_printf("%zu", limit_bytes);
	g_autofree char *timeout = g_strdup_printf("%u", timeout_ms);
	g_auto(GStrv) debug_dirs = list_debug_dirs(options);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	g_strv_builder_add_many(arguments, worker_path, limit, timeout, NULL);
	g_strv_builder_addv(arguments, (const char **)debug_dirs);

	g_auto(GStrv) argv = g_strv_builder_end(arguments);

	symbolizer->worker = worker_process_new(argv);
	symbolizer->searches = search_log_new();
	symbolizer->broker = broker_new((const char *const *)debug_dirs, options->debuginfod_cache,
					symbolizer->searches);
	symbolizer->call_timeout_ms = timeout_ms;
	symbolizer->trust = trust_table_new();
	symbolizer->interrupt_fd = interrupt_fd;
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	worker_process_free(symbolizer->worker);
	broker_free(symbolizer->broker);
	search_log_free(symbolizer->searches);
	trust_table_free(symbolizer->trust);
	close(symbolizer->interrupt_fd);
	g_free(symbolizer);
}

static void discard_worker(struct symbolizer *symbolizer)
{
	worker_process_stop(symbolizer->worker);
	if (!symbolizer->interrupted)
		symbolizer->worker_restarts++;
}

static bool has_worker(struct symbolizer *symbolizer)
{
	if (worker_process_is_lost(symbolizer->worker))
		discard_worker(symbolizer);
	return worker_process_pid(symbolizer->worker);
}

static bool answer_open(struct symbolizer *symbolizer, const struct channel *channel,
			const struct symbolizer_file *file, struct cursor request, GError **error)
{
	g_auto(message) grant = {.type = WIRE_GRANT, .fd = -1};
	uint32_t place = cursor_u32(&request);
	const char *name = cursor_string(&request);

	if (!file || !cursor_done(&request))
		return symbolizer_fail_reply(error);
	grant.fd = broker_open(symbolizer->broker, file, place, name);
	return channel_send(channel, &grant, error);
}

/* Sends @request, and serves the worker's opens on behalf of @file until it says anything else. */
static bool exchange(struct symbolizer *symbolizer, const struct symbolizer_file *file,
		     const struct message *request, struct message *reply, GError **error)
{
	struct channel channel = {
		.fd = worker_process_socket(symbolizer->worker),
		.interrupt_fd = symbolizer->interrupt_fd,
		.deadline_us = g_get_monotonic_time() +
			       symbolizer->call_timeout_ms * G_TIME_SPAN_MILLISECOND,
	};

	if (!channel_send(&channel, request, error))
		return false;
	while (channel_receive(&channel, reply, error)) {
		if (reply->type == WIRE_REPLY || reply->type == WIRE_ERROR)
			return true;
		if (reply->type != WIRE_OPEN)
			return symbolizer_fail_reply(error);
		if (!answer_open(symbolizer, &channel, file, message_cursor(reply), error))
			return false;
	}
	return false;
}

static bool fail_as_worker_says(struct cursor reply, GError **error)
{
	g_autofree char *text = g_strndup(cursor_string(&reply), MAX_ERROR_LENGTH);
	g_autofree char *printable = g_strescape(text, NULL);

	return symbolizer_fail(error, SYMBOLIZER_ERROR_BAD_FILE, "%s", printable);
}

/* @file is NULL for a request that gives the worker no reason to open anything. */
static bool call(struct symbolizer *symbolizer, const struct symbolizer_file *file,
		 struct message request, struct message *reply, GError **error)
{
	if (symbolizer->interrupted)
		return symbolizer_fail(error, SYMBOLIZER_ERROR_INTERRUPTED,
				       "the symbolizer was interrupted");
	if (!has_worker(symbolizer) && !worker_process_start(symbolizer->worker, error))
		return false;
	if (!exchange(symbolizer, file, &request, reply, error)) {
		discard_worker(symbolizer);
		return false;
	}
	return reply->type == WIRE_REPLY || fail_as_worker_says(message_cursor(reply), error);
}

static void reject_reply(struct symbolizer *symbolizer, GError **error)
{
	discard_worker(symbolizer);
	symbolizer_fail_reply(error);
}

struct code_layout *symbolizer_read_layout(struct symbolizer *symbolizer,
					   const struct symbolizer_file *file, GError **error)
{
	g_auto(message) reply = MESSAGE_INIT;

	if (!call(symbolizer, NULL, message_borrow(WIRE_LAYOUT, NULL, file->fd), &reply, error))
		return NULL;

	struct code_layout *layout = code_layout_decode(message_cursor(&reply));

	if (!layout)
		reject_reply(symbolizer, error);
	return layout;
}

static GByteArray *describe_file(const struct symbolizer *symbolizer,
				 const struct symbolizer_file *file)
{
	GByteArray *payload = g_byte_array_new();
	struct wire_file wire = {
		.id = file->id,
		.skip_dwarf = trust_get(symbolizer->trust, file->id) != TRUST_ALL,
		.foreign_root = file->root_fd >= 0,
	};

	payload_add(payload, &wire, sizeof(wire));
	payload_add_string(payload, file->path ?: "");
	return payload;
}

struct name_query {
	const struct symbol_request *requests;
	size_t n_requests;
};

static void *name_once(struct symbolizer *symbolizer, const struct symbolizer_file *file,
		       const void *data, GError **error)
{
	const struct symbol_request *requests = ((const struct name_query *)data)->requests;
	size_t n_requests = ((const struct name_query *)data)->n_requests;
	g_autoptr(GByteArray) payload = describe_file(symbolizer, file);
	g_auto(message) reply = MESSAGE_INIT;

	for (size_t i = 0; i < n_requests; i++) {
		struct wire_request wire = {requests[i].elf_vaddr, requests[i].disassemble,
					    requests[i].is_data};

		payload_add(payload, &wire, sizeof(wire));
	}
	if (!call(symbolizer, file, message_borrow(WIRE_NAME, payload, file->fd), &reply, error))
		return NULL;

	struct symbol_batch *batch = symbol_batch_decode(message_cursor(&reply), n_requests);

	if (batch)
		search_log_set_outcome(symbolizer->searches, file, batch->source);
	else
		reject_reply(symbolizer, error);
	return batch;
}

/*
 * Whether @failure calls for another attempt, for which it may lower the trust in the file. A
 * worker with a past may have died of other files, so only a fresh one's death counts.
 */
static bool prepare_retry(struct symbolizer *symbolizer, uint64_t file_id, bool was_fresh,
			  const GError *failure)
{
	if (failure->code != SYMBOLIZER_ERROR_DIED && failure->code != SYMBOLIZER_ERROR_TIMEOUT &&
	    failure->code != SYMBOLIZER_ERROR_BAD_REPLY)
		return false;
	if (was_fresh || failure->code == SYMBOLIZER_ERROR_TIMEOUT)
		trust_lower(symbolizer->trust, file_id);
	return trust_get(symbolizer->trust, file_id) != TRUST_NOTHING;
}

static bool check_trust(const struct symbolizer *symbolizer, const struct symbolizer_file *file,
			GError **error)
{
	return trust_get(symbolizer->trust, file->id) != TRUST_NOTHING ||
	       symbolizer_fail(error, SYMBOLIZER_ERROR_BAD_FILE,
			       "the file has crashed or stalled the symbolizer's worker");
}

typedef void *attempt_fn(struct symbolizer *symbolizer, const struct symbolizer_file *file,
			 const void *query, GError **error);

/* Repeats @attempt until it has an answer, or a failure that no new worker would mend. */
static void *call_until_settled(struct symbolizer *symbolizer, const struct symbolizer_file *file,
				attempt_fn *attempt, const void *query, GError **error)
{
	if (!check_trust(symbolizer, file, error))
		return NULL;
	for (;;) {
		g_autoptr(GError) failure = NULL;
		bool is_fresh = !has_worker(symbolizer);
		void *answer = attempt(symbolizer, file, query, &failure);

		if (answer)
			return answer;
		if (!prepare_retry(symbolizer, file->id, is_fresh, failure)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return NULL;
		}
	}
}

struct symbol_batch *symbolizer_name(struct symbolizer *symbolizer,
				     const struct symbolizer_file *file,
				     const struct symbol_request *requests, size_t n_requests,
				     GError **error)
{
	if (n_requests > WIRE_MAX_REQUESTS) {
		symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM, "too many addresses in one batch");
		return NULL;
	}
	return call_until_settled(symbolizer, file, name_once,
				  &(struct name_query){requests, n_requests}, error);
}

static uint64_t file_size(const struct symbolizer_file *file)
{
	struct stat status;

	return fstat(file->fd, &status) == 0 ? status.st_size : 0;
}

static void *find_probes_once(struct symbolizer *symbolizer, const struct symbolizer_file *file,
			      const void *data, GError **error)
{
	const struct probe_query *query = data;
	g_autoptr(GByteArray) payload = describe_file(symbolizer, file);
	g_autofree char *prefix = query->module ? g_strconcat(query->module, "::", NULL) : NULL;
	g_auto(message) reply = MESSAGE_INIT;
	uint32_t limit = MIN(query->max_functions, PROBE_MAX_FUNCTIONS);

	payload_add_u32(payload, limit);
	for (const char *const *glob = query->globs; *glob; glob++) {
		payload_add_string(payload, *glob);
		if (prefix && g_str_has_prefix(*glob, prefix))
			payload_add_string(payload, *glob + strlen(prefix));
	}
	if (!call(symbolizer, file, message_borrow(WIRE_PROBES, payload, file->fd), &reply, error))
		return NULL;

	struct probe_list *list = probe_list_decode(message_cursor(&reply), limit, file_size(file));

	if (!list)
		reject_reply(symbolizer, error);
	return list;
}

struct probe_list *symbolizer_find_probes(struct symbolizer *symbolizer,
					  const struct symbolizer_file *file,
					  const struct probe_query *query, GError **error)
{
	if (g_strv_length((char **)query->globs) > PROBE_MAX_GLOBS) {
		symbolizer_fail(error, SYMBOLIZER_ERROR_SYSTEM,
				"more than %d patterns of functions; use wildcards",
				PROBE_MAX_GLOBS);
		return NULL;
	}
	return call_until_settled(symbolizer, file, find_probes_once, query, error);
}

struct usdt_list *symbolizer_find_usdt(struct symbolizer *symbolizer,
				       const struct symbolizer_file *file, GError **error)
{
	g_auto(message) reply = MESSAGE_INIT;

	if (!call(symbolizer, NULL, message_borrow(WIRE_USDT, NULL, file->fd), &reply, error))
		return NULL;

	struct usdt_list *list = usdt_list_decode(message_cursor(&reply), file_size(file));

	if (!list)
		reject_reply(symbolizer, error);
	return list;
}

enum symbol_source symbolizer_rescan(struct symbolizer *symbolizer,
				     const struct symbolizer_file *file)
{
	enum symbol_source known;

	if (!trust_was_lowered(symbolizer->trust, file->id) &&
	    search_log_is_current(symbolizer->searches, file, &known))
		return known;
	while (trust_get(symbolizer->trust, file->id) != TRUST_NOTHING) {
		g_autoptr(GByteArray) payload = describe_file(symbolizer, file);
		struct message request = message_borrow(WIRE_RESCAN, payload, file->fd);
		g_auto(message) reply = MESSAGE_INIT;
		g_autoptr(GError) failure = NULL;
		bool is_fresh = !has_worker(symbolizer);

		if (call(symbolizer, file, request, &reply, &failure)) {
			struct cursor cursor = message_cursor(&reply);
			uint32_t source = cursor_u32(&cursor);

			return source <= SYMBOL_SOURCE_DWARF ? source : SYMBOL_SOURCE_NONE;
		}
		if (!prepare_retry(symbolizer, file->id, is_fresh, failure))
			break;
	}
	return SYMBOL_SOURCE_NONE;
}

void symbolizer_forget(struct symbolizer *symbolizer, uint64_t file_id)
{
	struct message request = {WIRE_FORGET, -1, &file_id, sizeof(file_id)};
	g_auto(message) reply = MESSAGE_INIT;

	trust_forget(symbolizer->trust, file_id);
	/* A failed call ends the worker, which lets go of the file just as well. */
	if (has_worker(symbolizer))
		call(symbolizer, NULL, request, &reply, NULL);
}

void symbolizer_trim(struct symbolizer *symbolizer, unsigned int idle_ms)
{
	uint32_t words[] = {idle_ms, !symbolizer->trim_has_failed};
	struct message request = {WIRE_TRIM, -1, words, sizeof(words)};
	g_auto(message) reply = MESSAGE_INIT;

	if (!has_worker(symbolizer))
		return;
	/* No one file can be blamed for a digest that kills the worker, so none is tried again. */
	if (!call(symbolizer, NULL, request, &reply, NULL)) {
		symbolizer->trim_has_failed = true;
		return;
	}

	struct cursor n_files_held = message_cursor(&reply);

	if (cursor_u32(&n_files_held) == 0)
		worker_process_stop(symbolizer->worker);
}

struct symbolizer_stats symbolizer_get_stats(const struct symbolizer *symbolizer)
{
	return (struct symbolizer_stats){
		.worker_pid = worker_process_pid(symbolizer->worker),
		.worker_restarts = symbolizer->worker_restarts,
	};
}

void symbolizer_interrupt(struct symbolizer *symbolizer)
{
	symbolizer->interrupted = true;
	eventfd_write(symbolizer->interrupt_fd, 1);
}
