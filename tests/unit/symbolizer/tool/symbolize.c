/*
 * symbolize FILE < ADDRESSES
 *
 * Names hexadecimal addresses through the real worker, and prints them as llvm-symbolizer does with
 * --output-style=LLVM, less the columns: two lines for each frame, and a blank one after the last.
 * On stderr go "key value" lines of what it took, the first time (cold) and the second (warm).
 */
#include "symbolizer/symbolizer.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	CALL_TIMEOUT_MS = 120000, /* so that a busy machine changes the times, and not the names */
};

static GArray *read_requests(void)
{
	GArray *requests = g_array_new(false, false, sizeof(struct symbol_request));
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		struct symbol_request request = {.elf_vaddr = strtoull(line, NULL, 16)};

		g_array_append_val(requests, request);
	}
	return requests;
}

static void print_batch(const struct symbol_batch *batch)
{
	for (size_t i = 0; i < batch->n_symbols; i++) {
		for (uint32_t j = 0; j < batch->symbols[i].n_frames; j++) {
			const struct symbol_frame *frame = &batch->symbols[i].frames[j];

			printf("%s\n%s:%u\n", frame->function ?: "??", frame->file ?: "??",
			       frame->line);
		}
		putchar('\n');
	}
}

/* Prints nothing for a field that we may not read. */
static void print_memory(pid_t pid, const char *file, const char *field, const char *key)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
	g_autofree char *text = NULL;

	if (g_file_get_contents(path, &text, NULL, NULL) && strstr(text, field))
		fprintf(stderr, "%s %ld\n", key,
			strtol(strstr(text, field) + strlen(field), NULL, 10));
}

static bool name_twice(struct symbolizer *symbolizer, const struct symbolizer_file *file,
		       const GArray *requests, GError **error)
{
	for (int is_warm = 0; is_warm <= 1; is_warm++) {
		gint64 start_us = g_get_monotonic_time();
		struct symbol_batch *batch = symbolizer_name(
			symbolizer, file, (const void *)requests->data, requests->len, error);

		if (!batch)
			return false;
		fprintf(stderr, "%s %" G_GINT64_FORMAT "\n", is_warm ? "warm_us" : "cold_us",
			g_get_monotonic_time() - start_us);
		if (is_warm)
			print_batch(batch);
		symbol_batch_free(batch);
	}

	/* The answer to this comes after the worker has tidied up from the last batch. */
	symbolizer_trim(symbolizer, UINT_MAX);

	struct symbolizer_stats stats = symbolizer_get_stats(symbolizer);

	fprintf(stderr, "restarts %" G_GUINT64_FORMAT "\n", stats.worker_restarts);
	print_memory(stats.worker_pid, "status", "VmHWM:", "peak_rss_kib");
	print_memory(stats.worker_pid, "smaps_rollup", "Pss:", "pss_kib");
	return true;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("usage: symbolize FILE < ADDRESSES\n", stderr);
		return 2;
	}

	g_autofree char *path = g_canonicalize_filename(argv[1], NULL);
	struct symbolizer_file file = {1, open(path, O_RDONLY), path, -1, getuid(), getgid()};

	if (file.fd < 0) {
		perror(path);
		return 1;
	}

	g_autoptr(GArray) requests = read_requests();
	g_autoptr(GError) error = NULL;
	struct symbolizer_options options = {.call_timeout_ms = CALL_TIMEOUT_MS};
	struct symbolizer *symbolizer = symbolizer_new(&options, &error);

	if (!symbolizer || !name_twice(symbolizer, &file, requests, &error))
		fprintf(stderr, "symbolize: %s\n", error->message);
	symbolizer_free(symbolizer);
	return error != NULL;
}
