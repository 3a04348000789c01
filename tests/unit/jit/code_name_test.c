#include "symbolizer/jit/code_name.h"

#include <criterion/criterion.h>

Test(code_name, splits_what_runtimes_write)
{
	static const char *const cases[][2] = {
		{"JS:*handler /srv/app.js:12:3", "app.js|*handler|/srv/app.js:12:3"},
		{"LazyCompile:~ /srv/web/index.js:4",
		 "web/index.js|~(anonymous:4)|/srv/web/index.js:4"},
		{"JS:^get size /my app/a b.js:1:2", "a b.js|^get size|/my app/a b.js:1:2"},
		{"JS:+ file:///a%20b/m.mjs:9:7", "m.mjs|+(anonymous:9:7)|/a b/m.mjs:9:7"},
		{"JS:~load node:internal/fs/utils:5:6",
		 "node:internal/fs/utils|~load|node:internal/fs/utils:5:6"},
		{"JS:~a\n\033b\xff x.js:1:1", "x.js|~a\n\033b\uFFFD|x.js:1:1"},
		{"Eval:~ :1:1", "[eval]|~(anonymous:1:1)|"},
		{"Script:~ /srv/app.js", "app.js|~(anonymous)|/srv/app.js"},
		{"JS:", "[v8]|(anonymous)|"},
		{"Builtin:ArrayMap", "[v8]|Builtin:ArrayMap|"},
		{"RegExp:a b.c(d)", "[v8]|RegExp:a b.c(d)|"},
		{"int[] com.x.Shop.total(java.util.List, int)",
		 "[java]|com.x.Shop.total(java.util.List, int)|"},
		{"java.lang.String Shop.name()", "[java]|Shop.name()|"},
		{"py::run:/srv/a.py", "[jit]|py::run:/srv/a.py|"},
		{"stub for a.b()", "[jit]|stub for a.b()|"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(code_name) name = {0};

		code_name_parse(&name, cases[i][0], CODE_RUNTIME_UNKNOWN);

		g_autofree char *parts =
			g_strjoin("|", name.module, name.function, name.definition ?: "", NULL);

		cr_expect_str_eq(parts, cases[i][1], "%s", parts);
	}
}

Test(code_name, takes_the_callers_word_for_the_runtime)
{
	g_auto(code_name) name = {0};

	code_name_parse(&name, "Interpreter", CODE_RUNTIME_JVM);
	cr_expect_str_eq(name.module, "[java]");
}
