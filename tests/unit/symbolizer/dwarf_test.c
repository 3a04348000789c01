#include "tests/unit/symbolizer/support.h"

SCRATCH_SUITE(dwarf);

static void check_app(uint64_t probe, const char *how)
{
	g_autoptr(subject) self = subject_new("app");
	const char *chain = chain_at(self, probe);

	cr_assert_str_eq(chain, FULL_CHAIN, "%s: %s", how, chain);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_DWARF);
	for (int i = 0; i < 3; i++) {
		const struct symbol_frame *frame = &self->batch->symbols->frames[i];

		cr_assert(g_str_has_suffix(frame->file, "/sample.c"));
		cr_assert_str_eq(frame->decl_file ?: "none", frame->file, "%s: %s", how,
				 frame->decl_file);
	}
}

static void check_with_each(const char *compiler, const char *const *flags)
{
	for (; *flags; flags++) {
		g_autofree char *command = g_strjoin(" ", compiler, *flags, NULL);

		check_app(build_sample(command), command);
	}
}

Test(dwarf, from_gcc)
{
	check_with_each("gcc",
			(const char *[]){"-gdwarf-3", "-gdwarf-4", "-gdwarf-5", "-g -gdwarf64",
					 "-g -flto", "-g -no-pie", "-g -static", NULL});
}

Test(dwarf, from_clang_without_aranges)
{
	require_tools("clang");
	check_with_each("clang", (const char *[]){"-gdwarf-4", "-gdwarf-5",
						  "-gdwarf-5 -ffunction-sections", NULL});
	shell("! readelf -S app | grep debug_aranges");
}

Test(dwarf, from_lld_and_mold)
{
	require_tools("ld.lld mold");
	check_with_each("gcc -g",
			(const char *[]){"-fuse-ld=lld", "-fuse-ld=mold -Wl,--no-fork", NULL});
}

Test(dwarf, is_not_misled_by_discarded_code)
{
	check_with_each("gcc -DPADDING -ffunction-sections -Wl,--gc-sections",
			(const char *[]){"-gdwarf-4", "-gdwarf-5", NULL});
}

Test(dwarf, in_compressed_sections)
{
	static const char *const methods[] = {"zlib", "zlib-gnu", "zstd"};

	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		uint64_t probe = build_sample("gcc -g");

		shell("objcopy --compress-debug-sections=%s app; readelf -tW app | grep -E "
		      "'COMPRESSED|zdebug'",
		      methods[i]);
		check_app(probe, methods[i]);
	}
}

static uint64_t build_split(const char *compiler)
{
	shell("%s -O2 -gsplit-dwarf -c '" SAMPLE "'; gcc sample.o -o app; test -f sample.dwo",
	      compiler);
	return address_of("app", "probe");
}

Test(dwarf, split_into_dwo_files)
{
	static const char *const compilers[] = {
		"gcc -gdwarf-4",
		"gcc -gdwarf-5",
		"gcc -gdwarf-5 -gz",
		"gcc -gdwarf-5 -fdebug-prefix-map=$PWD=.",
		"clang -gdwarf-4",
		"clang -gdwarf-5",
		"clang -gdwarf-5 -ffunction-sections",
	};

	require_tools("clang");
	for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++)
		check_app(build_split(compilers[i]), compilers[i]);
}

Test(dwarf, split_is_found_where_it_was_built_or_beside_the_binary)
{
	uint64_t probe = build_split("gcc -g");

	shell("mkdir bin; mv app bin");

	g_autoptr(subject) self = subject_new("bin/app");

	assert_chain(self, probe, FULL_CHAIN);
	shell("mv sample.dwo away");
	subject_switch(self, "bin/app");
	assert_chain(self, probe, "outer sample.c:103");
	shell("mv away bin/sample.dwo");
	symbolizer_rescan(self->symbolizer, &self->file);
	assert_chain(self, probe, FULL_CHAIN);
}

Test(dwarf, shared_by_dwz)
{
	static const char *const options[] = {"-M common", "-M $PWD/common",
					      "-M ../../elsewhere/.dwz/common"};

	require_tools("dwz");
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
		uint64_t probe = build_sample("gcc -g");

		shell("cp app twin; dwz -m common %s app twin", options[i]);
		if (strstr(options[i], ".dwz"))
			shell("mkdir -p debug/.dwz; mv common debug/.dwz");
		check_app(probe, options[i]);
	}
}

Test(dwarf, is_not_used_without_its_own_supplement)
{
	require_tools("dwz");

	uint64_t probe = build_sample("gcc -g");

	shell("cp app twin; dwz -m common app twin; cp twin common");

	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, probe, SYMBOL_ONLY);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_SYMTAB);
}

Test(dwarf, qualifies_functions_that_have_no_mangled_name)
{
	require_tools("g++");
	shell("g++ -g -O2 '" FIXTURES "/internal.cpp' -o app");

	g_autoptr(subject) self = subject_new("app");
	const struct symbol *symbol = symbol_at(self, address_of("app", "probe"));

	cr_assert_eq(symbol->n_frames, 3);
	cr_assert_str_eq(symbol->frames[0].function, "shop::(anonymous namespace)::till::ring");
	cr_assert_str_eq(symbol->frames[1].function, "shop::sell::{lambda}::operator()");
	cr_assert_str_eq(symbol->frames[2].function, "shop::sell");
}
