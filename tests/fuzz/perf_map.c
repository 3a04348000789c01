/* Perf maps and the names in them. However the file is cut into chunks, it reads the same. */
#include "symbolizer/jit/perf_map.h"

#include "tests/fuzz/support/code_maps.h"

static void feed(struct perf_map *reader, struct cursor input, size_t chunk_size)
{
	while (input.left) {
		struct cursor piece = piece_take(&input);

		while (piece.left) {
			struct cursor chunk = cursor_split(&piece, MIN(chunk_size, piece.left));

			perf_map_feed(reader, PERF_MAP_BY_POSITION, chunk.next, chunk.left);
		}
		if (input.left)
			perf_map_restart(reader, PERF_MAP_BY_POSITION);
	}
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	struct code_map_options options = choose_map_options(&choices);
	g_autoptr(code_map) whole = code_map_new(&options);
	g_autoptr(code_map) chunked = code_map_new(&options);
	g_autoptr(perf_map) reader = perf_map_new(whole);
	g_autoptr(perf_map) chunk_reader = perf_map_new(chunked);
	g_autofree char *text = g_strndup((const char *)input.next, input.left);

	feed(reader, input, SIZE_MAX);
	feed(chunk_reader, input, 1 + choose(&choices, 64));
	CHECK(memcmp(perf_map_counts(reader), perf_map_counts(chunk_reader),
		     sizeof(struct perf_map_counts)) == 0);
	for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
		uint64_t addr = g_ascii_strtoull(line, NULL, 16);

		check_same_code(whole, chunked, end + 1 - text, addr);
		check_same_code(whole, chunked, CODE_MAP_NOW, addr + 1);
	}
	check_accounts(whole, &options);
}

void fuzz_write_seeds(const char *directory)
{
	g_autoptr(GBytes) sample = sample_read("perf.map");
	g_autoptr(GByteArray) rewritten = g_byte_array_new();
	struct cursor text = bytes_cursor(sample);

	seed_write(directory, 0, text);
	payload_add(rewritten, text.next, text.left / 2);
	piece_end(rewritten);
	payload_add(rewritten, text.next, text.left);
	seed_write(directory, 7, array_cursor(rewritten));
}
