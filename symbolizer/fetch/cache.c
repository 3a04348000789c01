#include "symbolizer/fetch/cache.h"

#include "symbolizer/fetch/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct cached_file {
	char *path;
	size_t size;
	int64_t modified_ns;
};

static char *file_path(const char *directory, const char *build_id)
{
	return g_build_filename(directory, build_id, "debuginfo", NULL);
}

static char *draft_path(const char *directory)
{
	return g_build_filename(directory, "draft", NULL);
}

static void set_write_error(GError **error, const char *path)
{
	int cause = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s",
		    path, g_strerror(cause));
}

bool debug_cache_has(const char *directory, const char *build_id)
{
	g_autofree char *path = file_path(directory, build_id);

	return access(path, F_OK) == 0;
}

void debug_cache_discard_draft(const char *directory)
{
	g_autofree char *path = draft_path(directory);

	unlink(path);
}

int debug_cache_open_draft(const char *directory, GError **error)
{
	g_autofree char *path = draft_path(directory);

	unlink(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		set_write_error(error, path);
	return fd;
}

bool debug_cache_commit_draft(const char *directory, const char *build_id, GError **error)
{
	g_autofree char *draft = draft_path(directory);
	g_autofree char *path = file_path(directory, build_id);
	g_autofree char *parent = g_path_get_dirname(path);

	if (g_mkdir_with_parents(parent, 0755) == 0 && rename(draft, path) == 0)
		return true;
	set_write_error(error, path);
	return false;
}

static void cached_file_clear(void *file)
{
	g_free(((struct cached_file *)file)->path);
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct cached_file *a = left, *b = right;

	return (a->modified_ns < b->modified_ns) - (a->modified_ns > b->modified_ns);
}

static GArray *list_files(const char *directory)
{
	GArray *files = g_array_new(false, false, sizeof(struct cached_file));
	g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
	const char *name;

	g_array_set_clear_func(files, cached_file_clear);
	while (listing && (name = g_dir_read_name(listing))) {
		g_autofree char *path = file_path(directory, name);
		struct stat status;

		if (!build_id_is_valid(name) || lstat(path, &status) < 0)
			continue;

		struct cached_file file = {
			g_steal_pointer(&path),
			status.st_size,
			status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec,
		};

		g_array_append_val(files, file);
	}
	return files;
}

void debug_cache_trim(const char *directory, size_t max_bytes)
{
	g_autoptr(GArray) files = list_files(directory);
	size_t total_bytes = 0;

	g_array_sort(files, compare_newest_first);
	for (unsigned int i = 0; i < files->len; i++) {
		const struct cached_file *file = &g_array_index(files, struct cached_file, i);
		g_autofree char *parent = g_path_get_dirname(file->path);

		total_bytes += file->size;
		if (total_bytes > max_bytes && unlink(file->path) == 0)
			rmdir(parent);
	}
}
