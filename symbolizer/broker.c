#include "symbolizer/broker.h"

#include "symbolizer/target_opener.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
	OPEN_TIMEOUT_MS = 2000,
};

struct broker {
	GStrv debug_dirs;
	char *debuginfod_cache;
	struct target_opener *opener;
	struct search_log *log;
};

struct broker *broker_new(const char *const *debug_dirs, const char *debuginfod_cache,
			  struct search_log *log)
{
	struct broker *broker = g_new0(struct broker, 1);

	broker->debug_dirs = g_strdupv((char **)debug_dirs);
	broker->debuginfod_cache = g_strdup(debuginfod_cache);
	broker->opener = target_opener_new();
	broker->log = log;
	return broker;
}

void broker_free(struct broker *broker)
{
	if (!broker)
		return;
	g_strfreev(broker->debug_dirs);
	g_free(broker->debuginfod_cache);
	target_opener_free(broker->opener);
	g_free(broker);
}

static int open_in_root(struct broker *broker, const struct symbolizer_file *file, int root_fd,
			const char *path)
{
	struct target_path target = {root_fd, path, file->uid, file->gid};
	int fd = target_opener_open(broker->opener, &target, OPEN_TIMEOUT_MS);

	search_log_add(broker->log, file, root_fd >= 0, path, fd >= 0);
	return fd;
}

static bool is_in_debug_dir(const struct broker *broker, const char *path)
{
	if (strstr(path, "/../"))
		return false;
	for (char **dir = broker->debug_dirs; *dir; dir++)
		if (g_str_has_prefix(path, *dir) && path[strlen(*dir)] == '/')
			return true;
	return false;
}

/* The cache is ours, not the target's. Whoever fills it is kept from linking out of it. */
static int open_fetched(struct broker *broker, const struct symbolizer_file *file,
			const char *build_id)
{
	if (!broker->debuginfod_cache || strspn(build_id, "0123456789abcdef") != strlen(build_id))
		return -1;

	g_autofree char *path = g_strconcat(build_id, "/debuginfo", NULL);
	int cache_fd = open(broker->debuginfod_cache, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct target_path target = {cache_fd, path, geteuid(), getegid()};
	int fd = cache_fd < 0 ? -1 : target_opener_open(broker->opener, &target, OPEN_TIMEOUT_MS);
	g_autofree char *whole_path = g_build_filename(broker->debuginfod_cache, path, NULL);

	search_log_add(broker->log, file, false, whole_path, fd >= 0);
	if (cache_fd >= 0)
		close(cache_fd);
	return fd;
}

static int open_beside(struct broker *broker, const struct symbolizer_file *file, const char *name)
{
	if (!file->path)
		return -1;

	g_autofree char *dir = g_path_get_dirname(file->path);
	g_autofree char *path = g_build_filename(dir, name, NULL);

	return open_in_root(broker, file, file->root_fd, path);
}

static int open_split_unit(struct broker *broker, const struct symbolizer_file *file,
			   const char *path)
{
	const char *last_slash = strrchr(path, '/');
	int fd = path[0] == '/' ? open_in_root(broker, file, file->root_fd, path)
				: open_beside(broker, file, path);

	return fd < 0 && last_slash ? open_beside(broker, file, last_slash + 1) : fd;
}

int broker_open(struct broker *broker, const struct symbolizer_file *file, enum wire_place place,
		const char *name)
{
	if (strlen(name) >= PATH_MAX)
		return -1;
	switch (place) {
	case WIRE_PLACE_TARGET:
		return open_in_root(broker, file, file->root_fd, name);
	case WIRE_PLACE_HOST:
		return is_in_debug_dir(broker, name) ? open_in_root(broker, file, -1, name) : -1;
	case WIRE_PLACE_DEBUGINFOD:
		return open_fetched(broker, file, name);
	case WIRE_PLACE_SPLIT_UNIT:
		return open_split_unit(broker, file, name);
	}
	return -1;
}
