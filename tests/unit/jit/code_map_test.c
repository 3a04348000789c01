#include "symbolizer/jit/code_map.h"

#include <criterion/criterion.h>

#define N_SEEDS 20
#define N_MOMENTS 120
#define SPACE 160

static struct code_map *new_map(size_t max_bytes)
{
	return code_map_new(&(struct code_map_options){max_bytes, g_free});
}

static void add(struct code_map *map, uint64_t moment, uint64_t start, uint64_t size,
		const char *name)
{
	code_map_add(map, moment, start,
		     &(struct code){.size = size, .name = name, .data = g_strdup(name)});
}

static const char *name_of(const struct code *code)
{
	return code ? code->name : "";
}

static const char *name_at(const struct code_map *map, uint64_t moment, uint64_t addr)
{
	return name_of(code_map_find(map, moment, addr, NULL));
}

/* The model: what each byte belongs to. */
struct byte {
	char name[4];
	uint64_t start;
	uint64_t size;
};

static void model_delete_range(struct byte *bytes, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < SPACE; i++) {
		if (bytes[i].start < end && bytes[i].start + bytes[i].size > start)
			bytes[i] = (struct byte){0};
	}
}

static void model_put(struct byte *bytes, struct byte piece)
{
	model_delete_range(bytes, piece.start, piece.start + piece.size);
	for (size_t i = 0; i < piece.size; i++)
		bytes[piece.start + i] = piece;
}

static void change_both(struct code_map *map, struct byte *bytes, uint64_t moment, GRand *random)
{
	struct byte piece = {
		{(char)g_rand_int_range(random, 'a', 'h')},
		g_rand_int_range(random, 0, SPACE - 40),
		g_rand_int_range(random, 1, g_rand_boolean(random) ? 6 : 40),
	};
	struct byte old = bytes[g_rand_int_range(random, 0, SPACE)];
	uint64_t from = old.size ? old.start : SPACE;
	int action = g_rand_int_range(random, 0, 8);

	if (action < 4) {
		add(map, moment, piece.start, piece.size, piece.name);
		model_put(bytes, piece);
	} else if (action < 6) {
		cr_assert_eq(code_map_move(map, moment, from, piece.start), old.size > 0);
		model_delete_range(bytes, from, from + 1);
		old.start = piece.start;
		if (old.size)
			model_put(bytes, old);
	} else if (action < 7) {
		cr_assert_eq(code_map_delete(map, moment, from), old.size > 0);
		model_delete_range(bytes, from, from + 1);
	} else {
		code_map_delete_range(map, moment, piece.start, piece.start + piece.size);
		model_delete_range(bytes, piece.start, piece.start + piece.size);
	}
}

static bool agrees(const struct code_map *map, struct byte (*model)[SPACE], uint64_t since,
		   uint64_t addr)
{
	uint64_t offset, until = MIN(since + addr % 9, N_MOMENTS - 1);
	const struct code *code = code_map_find(map, since, addr, &offset);
	const char *sole = "";
	bool several = false, contested;

	if (!g_str_equal(name_of(code), model[since][addr].name) ||
	    (code && offset != addr - model[since][addr].start))
		return false;
	for (uint64_t moment = since; moment <= until; moment++) {
		const char *name = model[moment][addr].name;

		several |= *name && *sole && !g_str_equal(name, sole);
		sole = *name ? name : sole;
	}
	code = code_map_find_sole(map, since, until, addr, &contested);
	return contested == several && g_str_equal(name_of(code), several ? "" : sole);
}

Test(code_map, agrees_with_a_snapshot_of_every_moment)
{
	g_autofree struct byte(*model)[SPACE] = g_malloc0(N_MOMENTS * sizeof(*model));

	for (uint32_t seed = 0; seed < N_SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(code_map) map = new_map(SIZE_MAX);
		uint64_t expired = seed * 3ULL;

		for (uint64_t moment = 1; moment < N_MOMENTS; moment++) {
			memcpy(model[moment], model[moment - 1], sizeof(*model));
			for (int n = g_rand_int_range(random, 0, 4); n > 0; n--)
				change_both(map, model[moment], moment, random);
		}
		code_map_expire(map, expired);
		for (uint64_t i = expired * SPACE; i < (uint64_t)N_MOMENTS * SPACE; i++) {
			if (!agrees(map, model, i / SPACE, i % SPACE))
				cr_assert_fail("seed %u, moment %lu, address %lu", seed, i / SPACE,
					       i % SPACE);
		}
		code_map_expire(map, N_MOMENTS);
		cr_expect_eq(code_map_counts(map)->past, 0);
	}
}

Test(code_map, static_code_lies_in_a_library_and_evicts_nothing_of_it)
{
	g_autoptr(code_map) map = new_map(SIZE_MAX);

	code_map_add(map, 0, 100, &(struct code){CODE_LIBRARY, 100, "libc"});
	code_map_add(map, 0, 120, &(struct code){CODE_STATIC, 10, "read"});
	cr_expect_str_eq(name_at(map, 0, 129), "read");
	cr_expect_str_eq(name_at(map, 0, 130), "libc");
	cr_expect_not(code_map_move(map, 1, 120, 300));
	cr_expect_not(code_map_delete(map, 1, 100));
	cr_expect_eq(code_map_counts(map)->unknown_moves, 1);
	cr_expect_eq(code_map_counts(map)->unknown_deletes, 1);
}

Test(code_map, at_its_limit_loses_names_and_never_gives_a_wrong_one)
{
	g_autoptr(code_map) map = new_map(8192);
	const struct code_map_counts *counts = code_map_counts(map);
	bool contested;

	add(map, 1, 0, 10, "lasting");
	add(map, 1, 10, 10, "first");
	add(map, 2, 10, 10, "second");
	for (uint64_t moment = 3; moment < 1000; moment++)
		add(map, moment, 20, 10, "churn");
	cr_expect_leq(counts->bytes, 8192);
	cr_expect(counts->dropped_past > 900 && counts->dropped_present == 0);
	cr_expect_str_eq(name_at(map, 1, 0), "lasting");
	cr_expect_str_eq(name_at(map, 1, 10), "");
	cr_expect(!code_map_find_sole(map, 1, 2, 10, &contested) && contested);

	for (uint64_t i = 0; i < 1000; i++)
		add(map, 1000, 100 + i, 1, "many");
	cr_expect_leq(counts->bytes, 8192);
	cr_expect_eq(counts->present + counts->dropped_present, 1003);
	cr_expect_str_eq(name_at(map, CODE_MAP_NOW, 0), "");
	cr_expect_str_eq(name_at(map, CODE_MAP_NOW, 1099), "many");
}

Test(code_map, refuses_code_that_is_empty_or_wraps)
{
	g_autoptr(code_map) map = new_map(SIZE_MAX);

	add(map, 1, 0, UINT64_MAX, "all");
	add(map, 2, 5, 0, "empty");
	add(map, 2, UINT64_MAX - 1, 5, "wraps");
	cr_expect_str_eq(name_at(map, 2, 5), "all");
	code_map_move(map, 3, 0, 7);
	cr_expect_eq(code_map_counts(map)->invalid, 3);
	cr_expect_str_eq(name_at(map, 2, UINT64_MAX - 1), "all");
	cr_expect_str_eq(name_at(map, 3, 7), "");
}
