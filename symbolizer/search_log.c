#include "symbolizer/search_log.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_FILES = 4096, /* the log is emptied when it has this many */
	MAX_PATHS = 16,
};

struct search {
	uint64_t file_id;
	GHashTable *paths[2]; /* in our root, and in the target's */
	bool inconclusive;
	bool ended;
	enum symbol_source source;
};

struct search_log {
	GHashTable *searches;
};

static void search_free(void *data)
{
	struct search *search = data;

	g_hash_table_unref(search->paths[false]);
	g_hash_table_unref(search->paths[true]);
	g_free(search);
}

struct search_log *search_log_new(void)
{
	struct search_log log = {
		g_hash_table_new_full(g_int64_hash, g_int64_equal, search_free, NULL)};

	return g_memdup2(&log, sizeof(log));
}

void search_log_free(struct search_log *log)
{
	if (!log)
		return;
	g_hash_table_unref(log->searches);
	g_free(log);
}

static struct search *search_ensure(struct search_log *log, uint64_t file_id)
{
	struct search *search = g_hash_table_lookup(log->searches, &file_id);

	if (search)
		return search;
	if (g_hash_table_size(log->searches) >= MAX_FILES)
		g_hash_table_remove_all(log->searches);
	search = g_new0(struct search, 1);
	search->file_id = file_id;
	for (size_t i = 0; i < G_N_ELEMENTS(search->paths); i++)
		search->paths[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_hash_table_add(log->searches, search);
	return search;
}

void search_log_add(struct search_log *log, const struct symbolizer_file *file, bool in_target,
		    const char *path, bool found)
{
	struct search *search = search_ensure(log, file->id);

	search->inconclusive |= found || g_hash_table_size(search->paths[in_target]) >= MAX_PATHS;
	if (!search->inconclusive)
		g_hash_table_add(search->paths[in_target], g_strdup(path));
}

void search_log_set_outcome(struct search_log *log, const struct symbolizer_file *file,
			    enum symbol_source source)
{
	struct search *search = g_hash_table_lookup(log->searches, &file->id);

	if (search) {
		search->ended = true;
		search->source = source;
	}
}

/* RESOLVE_CACHED asks no file system: a path that the kernel has not cached counts as a maybe. */
static bool paths_are_missing(GHashTable *paths, int root_fd)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC,
			       .resolve = RESOLVE_CACHED | (root_fd >= 0 ? RESOLVE_IN_ROOT : 0)};
	GHashTableIter iter;
	void *path;

	g_hash_table_iter_init(&iter, paths);
	while (g_hash_table_iter_next(&iter, &path, NULL)) {
		int fd = syscall(SYS_openat2, root_fd >= 0 ? root_fd : AT_FDCWD, path, &how,
				 sizeof(how));

		if (fd >= 0)
			close(fd);
		if (fd >= 0 || errno != ENOENT)
			return false;
	}
	return true;
}

bool search_log_is_current(const struct search_log *log, const struct symbolizer_file *file,
			   enum symbol_source *source)
{
	const struct search *search = g_hash_table_lookup(log->searches, &file->id);

	if (!search || !search->ended || search->inconclusive ||
	    !paths_are_missing(search->paths[false], -1) ||
	    !paths_are_missing(search->paths[true], file->root_fd))
		return false;
	*source = search->source;
	return true;
}
