#include "client/formats/formats.h"

#include <criterion/criterion.h>
#include <string.h>

#define HEAD "v8-version,11,3,244,8,-node.38,0\n"
#define CODE(start, name, state) "code-creation,JS,10,5," #start ",16," name ",0x9000," state "\n"
#define TICK(pc, us, more) "tick," #pc "," #us ",0,0x0,0" more "\n"

/* As folded stacks followed by any warning; or the error. */
static void expect_import(const char *log, enum weight_unit unit, const char *expected)
{
	g_autoptr(GBytes) content = g_bytes_new_static(log, strlen(log));
	g_autoptr(GError) error = NULL;
	g_autofree char *warning = NULL, *text = NULL;
	struct format_options options = {unit, .no_thread_frame = true};
	g_autoptr(profile_t) profile = profile_import(content, "in", &options, &warning, &error);
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (profile)
		cr_assert(exporter_find("folded", NULL)->write(profile, &options, out, NULL));
	fputs(error ? error->message : warning ?: "", out);
	fclose(out);
	cr_expect_str_eq(text, expected, "%s", text);
}

/* clang-format off */
Test(v8_log, names_each_tick_by_the_code_that_was_there)
{
	expect_import(HEAD
		      CODE(0x1000, "a, b /x\\x2Cy.js:1:1", "~")
		      CODE(0x2000, "two\nlines /x.js:2:1", "*")
		      TICK(0x1001, 0, ",0x2001,0x7777")
		      "code-move,0x1000,0x2008\n"
		      "code-move,0x5000,0x6000\n"
		      TICK(0x2009, 10, ",overflow")
		      TICK(0x2001, 20, ",0x2009")
		      "tick,0x20zz\n"
		      "tick,0x2009,30,0,0x0,0,0x20",
		      WEIGHT_SAMPLES,
		      "*two\\x0alines_[j];~a, b_[j] 1\n~a, b_[j] 1\n~a, b_[j];[unaccounted] 1\n"
		      "in: damaged records left out: 1, the first at line 10; "
		      "ticks in unknown code, shown as [unaccounted]: 1; "
		      "callers in unknown code, left out: 1; moves and deletions of unknown code: 1; "
		      "times that V8 lost ticks: 1; its unfinished last line is left out");
}

Test(v8_log, follows_callbacks_frameless_calls_and_idleness)
{
	expect_import(HEAD
		      "shared-library,/absent/node,0x400000,0x500000,0\n"
		      "shared-library,/absent/node,0x400000,0x900000,0\n"
		      "shared-library,/absent/node,0x400000,0x600000,0\n"
		      "code-creation,Builtin,2,5,0x410000,16,ArrayMap\n"
		      CODE(0x1000, "f /x.js:1:1", "^")
		      "tick,0x410001,100,0,0x1004,0\n"
		      "tick,0x1,150,1,0x800000,6,0x1004\n"
		      "tick,0x400010,300,0,0x410001,8\n",
		      WEIGHT_MICROSECONDS,
		      "^f_[j];Builtin:ArrayMap_[j] 50\n^f_[j];node+0x400000 50\n"
		      "node+0x10;[blocked] 150\n"
		      "in: /absent/node has offsets for names: the file cannot be opened here; "
		      "for C++ names, read the log where it was written");
}
/* clang-format on */

Test(v8_log, needs_a_tick)
{
	expect_import(HEAD, WEIGHT_AUTO,
		      "in: it holds no ticks; run node with --prof, and for longer");
}
