/* jansson is the oracle: every text and value must be the one that it makes. */
#include "daemon/server/json_text.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdint.h>

static void expect_read_alike(const char *text)
{
	json_auto_t *theirs = json_loads(text, 0, NULL);
	json_auto_t *ours = json_text_read(text);

	cr_assert(theirs ? json_equal(ours, theirs) : !ours, "%s", text);
}

static void expect_written_alike(json_t *value)
{
	g_autofree char *theirs = json_dumps(value, JSON_TEXT_FLAGS);
	g_autoptr(GString) ours = g_string_new(NULL);

	cr_assert(json_text_write(ours, value, strlen(theirs)));
	cr_assert_str_eq(ours->str, theirs);
	cr_assert_not(json_text_write(g_string_truncate(ours, 0), value, strlen(theirs) - 1));
	expect_read_alike(theirs);
}

static const char document[] =
	"{\"a\":[0,7,-1,10,0.0,-0.0,0.5,100.0,0.0001,1e-5,2.5E3,12.34567,9223372036854775807],"
	"\"\":{},\"b\":[[],true,false,null],\"c\":\"\",\"d\":[\"x\\\"\\\\\\n\\u0001\x7f/\",\"é\"]}";

Test(json_text, every_kind_of_value)
{
	json_auto_t *value = json_loads(document, 0, NULL);

	expect_written_alike(value);
	json_object_set_new(value, "é\"", json_stringn("a\0b", 3));
	expect_written_alike(value);
}

Test(json_text, numbers_of_every_size)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 20000; i++) {
		double real = pow(10, g_rand_double_range(random, -6, 18));
		json_auto_t *value = json_pack("[fffI]", real, round(real * 1e4) / 1e4,
					       round(real * 10) / 10, (json_int_t)real);

		expect_written_alike(value);
	}
}

Test(json_text, every_damaged_and_shortened_text)
{
	for (size_t at = 0; at < strlen(document); at++) {
		for (const char *byte = "0.e-\"\\,:[]{} \xff"; *byte; byte++) {
			g_autofree char *damaged = g_strdup(document);

			damaged[at] = *byte;
			expect_read_alike(damaged);
		}

		g_autofree char *shortened = g_strndup(document, at);

		expect_read_alike(shortened);
	}
}

Test(json_text, deep_nesting)
{
	for (size_t depth = 10; depth <= 100000; depth *= 10) {
		g_autofree char *text = g_strnfill(2 * depth, ']');

		memset(text, '[', depth);
		expect_read_alike(text);
	}
}

Test(json_text, a_string_that_is_not_utf8_is_refused)
{
	json_auto_t *value = json_pack("[o]", json_string_nocheck("\xff"));
	g_autoptr(GString) text = g_string_new(NULL);

	cr_assert_not(json_text_write(text, value, SIZE_MAX));
}
