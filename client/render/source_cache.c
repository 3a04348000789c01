#include "client/render/source_cache.h"

#include "client/render/regular_file.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Room for SQLite's amalgamation. */
#define MAX_SOURCE_BYTES (16 << 20)
#define MAX_LINE_BYTES 1024

/* A function's lines are listed in order, so it is enough to keep one file and a place in it. */
struct source_cache {
	char *path;
	char *content; /* NULL if @path cannot be read */
	size_t size;
	uint64_t line; /* the one that starts at @offset */
	size_t offset;
};

struct source_cache *source_cache_new(void)
{
	return g_new0(struct source_cache, 1);
}

void source_cache_free(struct source_cache *cache)
{
	if (!cache)
		return;
	g_free(cache->path);
	g_free(cache->content);
	g_free(cache);
}

static void load(struct source_cache *cache, const char *path)
{
	size_t size = 0;
	/* A relative path was relative to where the build ran; here it would name another file. */
	int fd = g_path_is_absolute(path) ? regular_file_open(path, &size) : -1;

	g_free(cache->path);
	g_free(cache->content);
	*cache = (struct source_cache){.path = g_strdup(path), .line = 1};
	if (fd < 0)
		return;

	g_autofree char *content = size <= MAX_SOURCE_BYTES ? g_malloc(size) : NULL;

	if (content && read(fd, content, size) == (ssize_t)size && !memchr(content, '\0', size)) {
		cache->content = g_steal_pointer(&content);
		cache->size = size;
	}
	close(fd);
}

static size_t current_line_length(const struct source_cache *cache)
{
	const char *start = cache->content + cache->offset;
	const char *newline = memchr(start, '\n', cache->size - cache->offset);

	return newline ? (size_t)(newline - start) : cache->size - cache->offset;
}

enum source_outcome source_cache_read(struct source_cache *cache, const char *path, uint64_t line,
				      char **text)
{
	if (g_strcmp0(cache->path, path) != 0)
		load(cache, path);
	if (!cache->content || line == 0)
		return SOURCE_UNREADABLE;
	if (line < cache->line) {
		cache->line = 1;
		cache->offset = 0;
	}
	for (; cache->line < line && cache->offset < cache->size; cache->line++)
		cache->offset += current_line_length(cache) + 1;
	if (cache->offset >= cache->size)
		return SOURCE_TOO_SHORT;

	size_t length = current_line_length(cache);

	*text = g_strndup(cache->content + cache->offset, MIN(length, MAX_LINE_BYTES));
	g_strdelimit(g_strstrip(*text), "\t", ' ');
	return SOURCE_FOUND;
}

bool source_is_newer(const char *source_path, const char *module_path)
{
	struct stat source, module;

	return stat(source_path, &source) == 0 && stat(module_path, &module) == 0 &&
	       source.st_mtime > module.st_mtime;
}
