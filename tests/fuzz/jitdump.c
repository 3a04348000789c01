/* Jitdump files. However one is cut into chunks, it reads the same. */
#include "symbolizer/jit/jitdump.h"

#include "tests/fuzz/support/code_maps.h"

#define FILE_HEADER_BYTES 40
#define ADDRESS_IN_RECORD 32 /* of a load; that of a move's destination follows */

/* Looks where each record may have put code. */
static void compare_maps(const struct code_map *whole, const struct code_map *chunked,
			 struct cursor records)
{
	while (records.left) {
		struct cursor header = cursor_at(records, sizeof(uint32_t));
		struct cursor addresses = cursor_at(records, ADDRESS_IN_RECORD);
		uint32_t size = cursor_u32(&header);
		uint64_t moment = cursor_u64(&header);

		check_same_code(whole, chunked, moment, cursor_u64(&addresses) + 9);
		check_same_code(whole, chunked, CODE_MAP_NOW, cursor_u64(&addresses));
		cursor_take(&records, MAX(size, ADDRESS_IN_RECORD / 2));
	}
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	struct code_map_options options = choose_map_options(&choices);
	size_t chunk_size = 1 + choose(&choices, 64);
	g_autoptr(code_map) whole = code_map_new(&options);
	g_autoptr(code_map) chunked = code_map_new(&options);
	g_autoptr(jitdump) reader = jitdump_new(whole);
	g_autoptr(jitdump) chunk_reader = jitdump_new(chunked);
	bool followed = jitdump_feed(reader, input.next, input.left);

	for (struct cursor rest = input; rest.left;) {
		struct cursor chunk = cursor_split(&rest, MIN(chunk_size, rest.left));

		jitdump_feed(chunk_reader, chunk.next, chunk.left);
	}
	CHECK(followed == !jitdump_failure(reader));
	CHECK(jitdump_failure(reader) == jitdump_failure(chunk_reader));
	CHECK(memcmp(jitdump_counts(reader), jitdump_counts(chunk_reader),
		     sizeof(struct jitdump_counts)) == 0);
	compare_maps(whole, chunked, cursor_at(input, FILE_HEADER_BYTES));
	check_accounts(whole, &options);
}

static void record_add(GByteArray *out, uint32_t id, const void *fields, size_t size,
		       const char *name)
{
	uint64_t moment = out->len;

	payload_add_u32(out, id);
	payload_add_u32(out, 16 + size + strlen(name) + 1);
	payload_add(out, &moment, sizeof(moment));
	payload_add(out, fields, size);
	payload_add_string(out, name);
}

static void write_seed(const char *directory, bool from_v8, const char *name)
{
	const uint32_t header[FILE_HEADER_BYTES / 4] = {0x4a695444, 1, FILE_HEADER_BYTES, 62,
							from_v8 ? 0xdeadbeef : 0};
	uint64_t base = from_v8 ? 0x1040 : 0x1000;
	/* Two entries, the first with the file name "/a/b.js" as a word. */
	const uint64_t lines[] = {0x1000, 2, base, 3, 0x736a2e622f612f, base + 8, 4};
	const uint64_t load[] = {1, 0x1000, 0x1000, 64, 1}, other[] = {1, 0x1020, 0x1020, 64, 2};
	const uint64_t move[] = {1, 0x2000, 0x1000, 0x2000, 64, 1};
	g_autoptr(GByteArray) out = g_byte_array_new();

	payload_add(out, header, sizeof(header));
	record_add(out, 2, lines, sizeof(lines), "/a/b.js");
	record_add(out, 0, load, sizeof(load), name);
	record_add(out, 0, load, sizeof(load) / 2, "");
	record_add(out, 1, move, sizeof(move), "");
	record_add(out, 0, other, sizeof(other), "int a.B.c(long)");
	record_add(out, 4, other, sizeof(other), "");
	seed_write(directory, from_v8, array_cursor(out));
}

void fuzz_write_seeds(const char *directory)
{
	write_seed(directory, true, "JS:*f /a/b.js:1:2");
	write_seed(directory, false, "JS:~ file:///a/b.js:1:2");
}
