/*
 * list_probes FILE GLOB...
 *
 * Prints, through the real worker, a line for each matching function: its address, its name, and
 * its sites or its refusal, between tabs. A site is a letter for its kind, and its file offset.
 */
#include "symbolizer/probes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
	CALL_TIMEOUT_MS = 120000,
};

static void print_site(const struct probe_site *site)
{
	printf(" %c%" PRIx64, (site->is_emulated ? "ERT" : "ert")[site->kind], site->file_offset);
}

static void print_function(const struct probe_function *function)
{
	printf("%" PRIx64 "\t%s\t", function->elf_vaddr, function->name);
	if (function->refusal) {
		printf("refused: %s\n", function->refusal);
		return;
	}
	print_site(&function->entry);
	for (size_t i = 0; i < function->n_exits; i++)
		print_site(&function->exits[i]);
	putchar('\n');
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		fputs("usage: list_probes FILE GLOB...\n", stderr);
		return 2;
	}

	g_autofree char *path = g_canonicalize_filename(argv[1], NULL);
	struct symbolizer_file file = {1, open(path, O_RDONLY), path, -1, getuid(), getgid()};

	if (file.fd < 0) {
		perror(path);
		return 1;
	}

	g_autoptr(GError) error = NULL;
	struct symbolizer_options options = {.call_timeout_ms = CALL_TIMEOUT_MS};
	struct probe_query query = {(const char *const *)argv + 2, NULL, PROBE_MAX_FUNCTIONS};
	struct symbolizer *symbolizer = symbolizer_new(&options, &error);
	g_autoptr(probe_list) list =
		symbolizer ? symbolizer_find_probes(symbolizer, &file, &query, &error) : NULL;

	for (size_t i = 0; list && i < list->n_functions; i++)
		print_function(&list->functions[i]);
	if (!list)
		fprintf(stderr, "list_probes: %s\n", error->message);
	symbolizer_free(symbolizer);
	return !list;
}
