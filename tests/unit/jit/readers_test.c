#include "symbolizer/jit/jitdump.h"
#include "symbolizer/jit/perf_map.h"

#include <criterion/criterion.h>
#include <string.h>

#define FIRST_LINE "1000 100 JS:~old /a.js:1:1\n"
#define PERF_MAP                                                                      \
	FIRST_LINE "1080 10 JS:*two\na b lines /a.js:2:1\n"                           \
		   "garbage\n"                                                        \
		   "0x0000000000002000 0x0000000000000020 void Shop.pay(int, long)\n" \
		   "11111111111111111 10 too long an address\n"                       \
		   "3000 10 unfinished"
#define V8 0xdeadbeef

static struct code_map *new_map(void)
{
	return code_map_new(&(struct code_map_options){1 << 20});
}

static const char *name_at(const struct code_map *map, uint64_t moment, uint64_t addr)
{
	const struct code *code = code_map_find(map, moment, addr, NULL);

	return code ? code->name : "";
}

Test(perf_map, reads_the_same_wherever_it_is_cut)
{
	for (size_t cut = 0; cut < strlen(PERF_MAP); cut++) {
		g_autoptr(code_map) map = new_map();
		g_autoptr(perf_map) reader = perf_map_new(map);

		perf_map_feed(reader, PERF_MAP_BY_POSITION, PERF_MAP, cut);
		perf_map_feed(reader, PERF_MAP_BY_POSITION, &PERF_MAP[cut], strlen(PERF_MAP) - cut);
		cr_assert_str_eq(name_at(map, strlen(FIRST_LINE) - 1, 0x1080), "");
		cr_assert_str_eq(name_at(map, strlen(FIRST_LINE), 0x1080), "JS:~old /a.js:1:1");
		cr_assert_str_eq(name_at(map, CODE_MAP_NOW, 0x1080),
				 "JS:*two\na b lines /a.js:2:1");
		cr_assert_str_eq(name_at(map, CODE_MAP_NOW, 0x1000), "");
		cr_assert_str_eq(name_at(map, CODE_MAP_NOW, 0x201f), "void Shop.pay(int, long)");
		cr_assert_str_eq(name_at(map, CODE_MAP_NOW, 0x3000), "");
		cr_assert_eq(perf_map_counts(reader)->malformed, 2);
	}
}

Test(perf_map, a_rewritten_map_replaces_the_old_one_from_then_on)
{
	g_autoptr(code_map) map = new_map();
	g_autoptr(perf_map) reader = perf_map_new(map);
	g_autofree char *endless = g_strnfill(1 << 20, 'x');

	perf_map_feed(reader, 1, PERF_MAP, strlen(PERF_MAP));
	perf_map_restart(reader, 2);
	perf_map_feed(reader, 2, "3000 10 ", 8);
	perf_map_feed(reader, 2, endless, 1 << 20);
	perf_map_feed(reader, 2, "\n", 1);
	cr_expect_str_neq(name_at(map, 1, 0x2000), "");
	cr_expect_str_eq(name_at(map, 2, 0x2000), "");
	cr_expect_str_eq(name_at(map, 2, 0x3000), endless + (1 << 20) - CODE_NAME_MAX);
}

#define PUT(out, type, ...) \
	g_string_append_len(out, (const char *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void put_record(GString *file, uint32_t id, uint64_t time, GString *body)
{
	while (body->len % 8)
		g_string_append_c(body, 0);
	PUT(file, uint32_t, id, body->len + 16);
	PUT(file, uint64_t, time);
	g_string_append_len(file, body->str, (gssize)body->len);
	g_string_truncate(body, 0);
}

static void put_line(GString *body, uint64_t addr, uint32_t line, const char *file, size_t length)
{
	PUT(body, uint64_t, addr);
	PUT(body, uint32_t, line, 1);
	g_string_append_len(body, file, (gssize)length + 1);
}

/* @own_file has five bytes, and stands for "/a.js". */
static GString *write_jitdump(uint32_t writer, const char *own_file)
{
	GString *file = g_string_new(NULL);
	g_autoptr(GString) body = g_string_new(NULL);
	uint64_t base = writer == V8 ? 0x1040 : 0x1000;

	PUT(file, uint32_t, 0x4a695444, 1, 48, 62, writer, 7, 0, 0, 0, 0, 0, 0);
	PUT(body, uint64_t, 0x1000, 3);
	put_line(body, base, 10, own_file, 5);
	put_line(body, base + 8, 99, "/inlined.js", 11);
	put_line(body, base + 16, 12, own_file, 5);
	put_record(file, 2, 10, body);
	PUT(body, uint64_t, 0, 0, 0);
	put_record(file, 4, 10, body);
	PUT(body, uint64_t, 7, 0x1000, 0x1000, 32, 1);
	g_string_append_len(body, "JS:*f /a.js:9:1\0machine code of 32 bytes or so..", 48);
	put_record(file, 0, 10, body);
	PUT(body, uint64_t, 7, 0x2000, 0x1000, 0x2000, 32, 1);
	put_record(file, 1, 20, body);
	return file;
}

static void expect_jitdump(uint32_t writer, const char *own_file)
{
	g_autoptr(GString) file = write_jitdump(writer, own_file);

	for (size_t cut = 0; cut < file->len; cut++) {
		g_autoptr(code_map) map = new_map();
		g_autoptr(jitdump) reader = jitdump_new(map);

		cr_assert(jitdump_feed(reader, file->str, cut) &&
			  jitdump_feed(reader, file->str + cut, file->len - cut));
		cr_assert_str_eq(name_at(map, 9, 0x1000), "");
		cr_assert_str_eq(name_at(map, 19, 0x101f), "JS:*f /a.js:9:1");
		cr_assert_str_eq(name_at(map, 20, 0x1000), "");

		const struct code *code = code_map_find(map, 20, 0x2000, NULL);

		cr_assert(code_line_at(code, 7) == 10 && code_line_at(code, 8) == 0 &&
			  code_line_at(code, 16) == 12);
	}
}

Test(jitdump, reads_loads_moves_and_lines_wherever_it_is_cut)
{
	expect_jitdump(0, "/a.js");
	expect_jitdump(V8, "/a.js");
}

Test(jitdump, reads_lines_whose_file_names_are_freed_memory)
{
	expect_jitdump(V8, "\x17\x02\0\0\xf9");
}

Test(jitdump, survives_any_damaged_byte_and_stops_at_a_bad_header)
{
	g_autoptr(GString) file = write_jitdump(V8, "/a.js");

	for (size_t i = 0; i < file->len * 8; i++) {
		g_autoptr(code_map) map = new_map();
		g_autoptr(jitdump) reader = jitdump_new(map);
		uint8_t *byte = (uint8_t *)file->str + i / 8;

		*byte ^= 1 << i % 8;

		bool followed = jitdump_feed(reader, file->str, file->len);

		*byte ^= 1 << i % 8;
		cr_assert_eq(followed, !jitdump_failure(reader));
		/* The magic number, and the flag for cycles. */
		if (i < 32 || i == 256)
			cr_assert_not(followed);
	}
}
