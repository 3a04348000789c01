/* The thread that writes history. */
#include "daemon/capture/clock.h"
#include "daemon/store/history/parts.h"

#include <malloc.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
/* The wall clock's offset reads a little differently each time, without having been set. */
#define OFFSET_NOISE_NS ((int64_t)NS_PER_MS)

static const char *remedy_for(const GError *error)
{
	switch (error->code) {
	case STORE_ERROR_FULL:
		return "free some space, and writing resumes";
	case STORE_ERROR_NEWER:
		return "upgrade profd, or move the file away";
	case STORE_ERROR_IN_USE:
		return "give this one its own --state-dir";
	default:
		return "check the state directory";
	}
}

/* @error is NULL when all is well. Only a change is logged. */
static void history_publish(struct history *history, const GError *error)
{
	struct history_status status;
	char problem[sizeof(status.problem)] = "";
	struct statvfs disk;

	history_get_status(history, &status);
	if (error)
		g_snprintf(problem, sizeof(problem), "cannot write %s/" STORE_FILE ": %s; %s",
			   history->options.directory,
			   error->code == STORE_ERROR_FULL ? "the disk is full" : error->message,
			   remedy_for(error));
	if (!g_str_equal(problem, status.problem))
		g_message("%s", error ? problem : "history is being written again");
	g_strlcpy(status.problem, problem, sizeof(status.problem));
	status.readable = history->store && store_get_usage(history->store, &status.usage, NULL);
	status.knows_free_bytes =
		status.readable && statvfs(history->options.directory, &disk) == 0;
	status.free_bytes = status.knows_free_bytes ? disk.f_bavail * disk.f_frsize : 0;
	g_mutex_lock(&history->lock);
	history->status = status;
	g_mutex_unlock(&history->lock);
}

static void history_note_damage(void *data, int64_t window_id)
{
	struct history *history = data;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	history->damage_is_new |= g_hash_table_add(history->damaged, GSIZE_TO_POINTER(window_id));
}

struct damage_listener history_listen_for_damage(struct history *history)
{
	return (struct damage_listener){history_note_damage, history};
}

static void history_heed_damage(struct history *history)
{
	g_mutex_lock(&history->lock);

	bool is_new = history->damage_is_new;

	history->damage_is_new = false;
	g_mutex_unlock(&history->lock);
	if (!is_new)
		return;
	g_message("some windows of the history are damaged; reports show them as gaps");
	store_doubt_names(history->store);
}

static bool history_open_store(struct history *history, GError **error)
{
	if (history->store)
		return true;

	g_autofree char *boot_id = NULL;

	if (!g_file_get_contents(BOOT_ID_PATH, &boot_id, NULL, NULL))
		boot_id = g_uuid_string_random();

	struct store_options options = {
		.directory = history->options.directory,
		.max_age_ns = history->options.max_age_ns,
		.max_bytes = history->options.max_bytes,
		.n_cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1),
		.boot_id = g_strstrip(boot_id),
		.monotonic_ns = clock_now_ns(),
		.unix_ns = (int64_t)clock_read_ns(CLOCK_REALTIME),
		.damage = history_listen_for_damage(history),
	};

	history->store = store_open(&options, error);
	return history->store != NULL;
}

/* Leaves the store ready to be opened afresh, if that can help. Returns whether it is a new one. */
static bool history_recover(struct history *history, const GError *cause)
{
	if (cause->code != STORE_ERROR_FULL && cause->code != STORE_ERROR_RECORD)
		g_clear_pointer(&history->store, store_close);
	if (cause->code != STORE_ERROR_DAMAGED)
		return false;

	g_autofree char *aside = store_set_aside(history->options.directory,
						 (int64_t)clock_read_ns(CLOCK_REALTIME), NULL);

	if (!aside)
		return false;
	g_message("the history is damaged (%s); it is kept as %s, and a new one begins",
		  cause->message, aside);
	g_mutex_lock(&history->lock);
	g_strlcpy(history->status.set_aside, aside, sizeof(history->status.set_aside));
	history->status.generation++;
	g_clear_error(&history->read_error);
	g_mutex_unlock(&history->lock);
	history->written_ns = 0;
	return true;
}

/* Windows end on round times of the wall clock, which are what people ask for. */
static uint64_t history_next_edge_ns(struct history *history, uint64_t after_ns)
{
	uint64_t window_ns = history->options.window_ns;
	int64_t offset_ns = clock_unix_offset_ns();

	if (ABS(offset_ns - history->unix_offset_ns) > OFFSET_NOISE_NS)
		history->unix_offset_ns = offset_ns;
	return after_ns + window_ns - (after_ns + history->unix_offset_ns) % window_ns;
}

static bool history_write_window(struct history *history, uint64_t until_ns, bool is_fresh,
				 GError **error)
{
	struct capture_request request = {
		.selection = &(struct selection){.period_buckets = 1},
		.viewer.privileged = true,
		.since_ns = history->written_ns,
		.until_ns = until_ns,
		.unix_offset_ns = history->unix_offset_ns,
		.is_patient = true,
		.is_fresh = is_fresh,
	};
	g_autoptr(profile_t) window = capture_query(history->capture, &request, NULL);
	const struct profile_info *info = profile_get_info(window);
	uint64_t since_ns = info->since_unix_ns - request.unix_offset_ns;

	store_set_slept_ns(history->store, (int64_t)clock_slept_ns());
	if (since_ns < until_ns && !store_append(history->store, window, since_ns, until_ns, error))
		return false;
	history->written_ns = until_ns;
	return true;
}

/* After trouble, this catches up with all that the timeline still has. */
static bool history_write(struct history *history, bool open_window_too, GError **error)
{
	uint64_t now_ns = clock_now_ns();

	if (!history_open_store(history, error))
		return false;
	history_heed_damage(history);
	history->written_ns = MAX(history->written_ns, capture_get_reach_ns(history->capture));
	history->written_ns = MAX(history->written_ns, store_get_end_ns(history->store));
	for (bool is_fresh = false; history->written_ns < now_ns; is_fresh = true) {
		uint64_t edge_ns = history_next_edge_ns(history, history->written_ns);

		if (edge_ns > now_ns && !open_window_too)
			break;
		if (!history_write_window(history, MIN(edge_ns, now_ns), is_fresh, error))
			return false;
	}
	return open_window_too || store_maintain(history->store, now_ns, error);
}

static void history_turn(struct history *history, bool is_last)
{
	g_autoptr(GError) error = NULL;

	if (!history_write(history, is_last, &error) && history_recover(history, error)) {
		g_clear_error(&error);
		history_write(history, is_last, &error);
	}
	history_publish(history, error);
	/* A window's profile is many small blocks, which would stay in this thread's arena. */
	malloc_trim(0);
	capture_note_history(history->capture, history->written_ns,
			     clock_read_ns(CLOCK_THREAD_CPUTIME_ID));
}

/* Returns whether the daemon is stopping. */
static bool history_sleep(struct history *history, GError **read_error)
{
	uint64_t from_ns = *history->status.problem ? clock_now_ns() : history->written_ns;
	int64_t wake_us = (int64_t)(history_next_edge_ns(history, from_ns) / NS_PER_US) + 1;
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	while (!history->stopping && !history->read_error && !history->is_reconfigured &&
	       g_cond_wait_until(&history->changed, &history->lock, wake_us))
		continue;
	*read_error = g_steal_pointer(&history->read_error);
	return history->stopping;
}

static void history_take_options(struct history *history)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	if (!history->is_reconfigured)
		return;
	history->is_reconfigured = false;
	history->options.window_ns = history->wanted.window_ns;
	history->options.max_age_ns = history->wanted.max_age_ns;
	history->options.max_bytes = history->status.max_bytes = history->wanted.max_bytes;
	if (history->store)
		store_set_limits(history->store, history->wanted.max_age_ns,
				 history->wanted.max_bytes);
}

static void *history_run(void *data)
{
	struct history *history = data;

	for (bool is_last = false; !is_last;) {
		g_autoptr(GError) read_error = NULL;

		is_last = history_sleep(history, &read_error);
		history_take_options(history);
		if (read_error)
			history_recover(history, read_error);
		history_turn(history, is_last);
	}
	g_clear_pointer(&history->store, store_close);
	g_mutex_lock(&history->lock);
	history->stopped = true;
	g_cond_broadcast(&history->changed);
	g_mutex_unlock(&history->lock);
	return NULL;
}

/* The store is opened here, so that the very first question finds it. */
static void history_start(struct history *history)
{
	g_autoptr(GError) error = NULL;

	if (!history_open_store(history, &error) && history_recover(history, error)) {
		g_clear_error(&error);
		history_open_store(history, &error);
	}
	history_publish(history, error);
	history->written_ns = capture_get_reach_ns(history->capture);
	capture_note_history(history->capture, history->written_ns, 0);
	history->thread = g_thread_new("history", history_run, history);
}

struct history *history_new(struct capture *capture, const struct history_options *options)
{
	struct history *history = g_new0(struct history, 1);

	history->capture = capture;
	history->options = *options;
	history->options.directory = g_strdup(options->directory);
	history->status.enabled = options->directory != NULL;
	history->status.max_bytes = options->max_bytes;
	history->damaged = g_hash_table_new(NULL, NULL);
	g_mutex_init(&history->lock);
	g_cond_init(&history->changed);
	if (options->directory)
		history_start(history);
	return history;
}

void history_reconfigure(struct history *history, const struct history_options *options)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	history->wanted = *options;
	history->is_reconfigured = true;
	g_cond_broadcast(&history->changed);
}

void history_stop(struct history *history, uint64_t patience_ns)
{
	int64_t deadline_us = (int64_t)((clock_now_ns() + patience_ns) / NS_PER_US);
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	history->stopping = true;
	g_cond_broadcast(&history->changed);
	while (history->thread && !history->stopped &&
	       g_cond_wait_until(&history->changed, &history->lock, deadline_us))
		continue;
}

void history_free(struct history *history)
{
	if (!history)
		return;
	if (history->thread)
		g_thread_join(history->thread);
	g_clear_error(&history->read_error);
	g_hash_table_unref(history->damaged);
	g_cond_clear(&history->changed);
	g_mutex_clear(&history->lock);
	g_free((char *)history->options.directory);
	g_free(history);
}

struct capture *history_get_capture(const struct history *history)
{
	return history->capture;
}

void history_get_status(struct history *history, struct history_status *status)
{
	g_mutex_lock(&history->lock);
	*status = history->status;
	status->damaged_windows = g_hash_table_size(history->damaged);
	g_mutex_unlock(&history->lock);
}

void history_note_read_error(struct history *history, const GError *error, uint64_t generation)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&history->lock);

	if (history->read_error || generation != history->status.generation)
		return;
	history->read_error = g_error_copy(error);
	g_cond_broadcast(&history->changed);
}
