/* For the readers that fill a code map: one is fed a file whole, and one in chunks. */
#pragma once

#include "symbolizer/jit/code_map.h"
#include "symbolizer/jit/code_name.h"
#include "tests/fuzz/support/fuzz.h"

/* Either roomy, or so small that it has to forget. */
static inline struct code_map_options choose_map_options(unsigned int *choices)
{
	return (struct code_map_options){choose(choices, 2) ? 2048 : 1 << 20};
}

static inline void check_name(const char *written)
{
	CHECK(strlen(written) <= CODE_NAME_MAX);
	for (enum code_runtime runtime = 0; runtime <= CODE_RUNTIME_JVM; runtime++) {
		g_auto(code_name) name = {0};

		code_name_parse(&name, written, runtime);
		CHECK(*name.function && g_utf8_validate(name.function, -1, NULL));
		CHECK(g_utf8_validate(name.module, -1, NULL));
		CHECK(g_utf8_validate(name.file ?: "", -1, NULL));
	}
}

static inline void check_same_code(const struct code_map *whole, const struct code_map *chunked,
				   uint64_t moment, uint64_t addr)
{
	uint64_t offset, other_offset;
	const struct code *code = code_map_find(whole, moment, addr, &offset);
	const struct code *other = code_map_find(chunked, moment, addr, &other_offset);
	bool contested;

	code_map_find_sole(whole, moment / 2, moment, addr, &contested);
	CHECK(!code == !other);
	if (!code || !other)
		return;
	CHECK(offset == other_offset && offset < code->size && code->size == other->size);
	CHECK(g_str_equal(code->name, other->name));
	CHECK(code_line_at(code, offset) == code_line_at(other, offset));
	for (size_t i = 1; i < code->n_lines; i++)
		CHECK(code->lines[i - 1].offset <= code->lines[i].offset);
	check_name(code->name);
}

/* With all code deleted and expired, the accounts are back at nothing. */
static inline void check_accounts(struct code_map *map, const struct code_map_options *options)
{
	const struct code_map_counts *counts = code_map_counts(map);

	CHECK(counts->bytes <= options->max_bytes);
	code_map_delete_range(map, CODE_MAP_NOW - 1, 0, UINT64_MAX);
	code_map_expire(map, CODE_MAP_NOW);
	CHECK(counts->present == 0 && counts->past == 0 && counts->bytes == 0);
}
