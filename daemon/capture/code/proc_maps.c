#include "daemon/capture/code/proc_maps.h"

#include "daemon/capture/clock.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static void listed_mapping_clear(void *mapping)
{
	g_free(((struct listed_mapping *)mapping)->clue.path);
}

/* Reads a number, and passes the separator after it. */
static uint64_t field_read(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);

	if (**at)
		++*at;
	return value;
}

/* "start-end rwxp offset major:minor inode path", as in proc(5). */
static bool line_parse(char *at, struct listed_mapping *mapping)
{
	struct file_clue *clue = &mapping->clue;

	clue->start_addr = field_read(&at, 16);
	clue->end_addr = field_read(&at, 16);
	if (strlen(at) < strlen("rwxp ") || at[2] != 'x')
		return false;
	at += strlen("rwxp ");
	mapping->file_offset = field_read(&at, 16);

	unsigned int major = field_read(&at, 16);
	unsigned int minor = field_read(&at, 16);

	clue->device = makedev(major, minor);
	clue->inode = field_read(&at, 10);
	at += strspn(at, " ");
	clue->path = g_strndup(at, strcspn(at, "\n"));
	return true;
}

GArray *proc_maps_read(const char *proc_root, uint32_t tid)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct listed_mapping));
	g_autofree char *path = g_strdup_printf("%s/%u/maps", proc_root, tid);
	struct listed_mapping mapping = {.clue.mapped_ns = clock_now_ns()};
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;

	g_array_set_clear_func(mappings, listed_mapping_clear);
	if (!file)
		return mappings;
	while (getline(&line, &capacity, file) > 0)
		if (line_parse(line, &mapping))
			g_array_append_val(mappings, mapping);
	free(line);
	fclose(file);
	return mappings;
}

struct file_clue proc_maps_read_program(const char *proc_root, uint32_t tid)
{
	g_autofree char *link = g_strdup_printf("%s/%u/exe", proc_root, tid);
	struct file_clue clue = {.mapped_ns = clock_now_ns()};
	struct stat status;

	if (stat(link, &status) == 0) {
		clue.path = g_file_read_link(link, NULL);
		clue.device = status.st_dev;
		clue.inode = status.st_ino;
	}
	return clue;
}
