#include "symbolizer/worker/function_name.h"
#include "tests/unit/symbolizer/support.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

SCRATCH_SUITE(symbols);

Test(symbols, name_a_function_and_its_instruction)
{
	uint64_t probe = build_sample("gcc -Wl,--build-id=0x0123abcd");
	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, probe, SYMBOL_ONLY);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_SYMTAB);
	cr_assert_str_eq(self->batch->build_id, "0123abcd");
	cr_assert_eq(self->batch->symbols->function_vaddr, address_of("app", "outer"));
	cr_assert_str_eq(self->batch->symbols->instruction, "xorl %eax, %eax");
	cr_assert_null(symbol_at(self, UINT64_MAX)->instruction);
	cr_assert_eq(self->batch->symbols->function_vaddr, UINT64_MAX);
}

Test(symbols, never_lend_a_stripped_function_its_neighbours_name)
{
	uint64_t probe = build_sample("gcc -rdynamic -fno-toplevel-reorder");

	cr_assert_lt(address_of("app", "exported"), probe);
	shell("strip app -o stripped");

	g_autoptr(subject) self = subject_new("stripped");

	assert_chain(self, address_of("app", "exported") + 1, "exported");
	assert_chain(self, probe, UNNAMED);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_EXPORTS);
	cr_assert_eq(self->batch->symbols->function_vaddr, address_of("app", "outer"));
}

Test(symbols, without_a_size_reach_as_far_as_their_frame_description)
{
	shell("gcc -nostdlib -static '" FIXTURES "/rules_x86_64.s' -o app; strip app -o stripped");

	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, address_of("app", "framed_after_return"), "framed");
	assert_chain(self, address_of("app", "undescribed"), UNNAMED);
	subject_switch(self, "stripped");
	assert_chain(self, address_of("app", "framed"), UNNAMED);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_NONE);
}

Test(symbols, come_back_in_the_order_of_a_large_batch)
{
	const uint64_t addresses[] = {build_sample("gcc -g"), address_of("app", "main"), 0};
	const char *const names[] = {"innermost", "main", NULL};
	const size_t n_requests = 50000;
	g_autofree struct symbol_request *requests = g_new0(struct symbol_request, n_requests);
	g_autoptr(subject) self = subject_new("app");
	size_t n_right = 0;

	for (size_t i = 0; i < n_requests; i++)
		requests[i].elf_vaddr = addresses[i % 3];
	self->batch = symbolizer_name(self->symbolizer, &self->file, requests, n_requests, NULL);
	for (size_t i = 0; i < self->batch->n_symbols; i++)
		n_right += g_strcmp0(self->batch->symbols[i].frames->function, names[i % 3]) == 0 &&
			   !self->batch->symbols[i].instruction;
	cr_assert_eq(n_right, n_requests);
}

static void check_libc_aliases(struct subject *self)
{
	static const char *const names[] = {
		"clock_gettime",
		"read",
		"pthread_join",
		"malloc",
		"__libc_start_main",
		"free",
		"open",
		"lseek",
		"fopen",
		"raise",
		"pthread_cond_wait",
		"nanosleep",
		"sched_yield",
		"fork",
		"pread",
		"poll",
		"pthread_mutex_lock",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const struct symbol *symbol = symbol_at(self, address_of(LIBC, names[i]));
		const char *name = symbol->frames[symbol->n_frames - 1].function;

		cr_expect_str_eq(name, names[i], "%s, not %s", name, names[i]);
	}
}

Test(symbols, are_the_aliases_that_people_know)
{
	g_autoptr(subject) self = subject_new(LIBC);

	check_libc_aliases(self);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_EXPORTS);
}

Test(symbols, are_the_same_aliases_with_dwarf)
{
	static const char *const system_dirs[] = {"/usr/lib/debug", NULL};
	g_autoptr(subject) self =
		subject_new_with(LIBC, (struct symbolizer_options){.debug_dirs = system_dirs});

	if (symbolizer_rescan(self->symbolizer, &self->file) != SYMBOL_SOURCE_DWARF)
		cr_skip_test("needs libc6-dbg");
	check_libc_aliases(self);
}

Test(symbols, of_the_running_vdso_come_from_a_memfd)
{
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!vdso)
		cr_skip_test("needs a vDSO");

	ssize_t size = vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize;

	cr_assert(g_file_set_contents("vdso", (const char *)vdso, size, NULL));

	g_autoptr(subject) self = subject_new("vdso");
	uint64_t entry = address_of("vdso", "__vdso_clock_gettime");

	close(self->file.fd);
	self->file.fd = memfd_create("vdso", MFD_CLOEXEC);
	self->file.path = NULL;
	cr_assert_eq(write(self->file.fd, vdso, size), size);
	assert_chain(self, entry, "clock_gettime");
	cr_assert(unwind_table_find(layout_of(self)->table, entry));
}

Test(symbols, of_a_vdso_pass_to_a_body_with_one_entry_point)
{
	shell("gcc -shared -nostdlib -Wl,-soname,linux-vdso.so.1 '" FIXTURES "/vdso_x86_64.s' "
	      "-o full; strip full -o vdso");

	g_autoptr(subject) self = subject_new("vdso");

	assert_chain(self, address_of("full", "own_body") + 1, "clock_gettime");
	assert_chain(self, address_of("full", "shared_body") + 1, UNNAMED);
}

Test(function_name, is_what_a_person_would_write)
{
	static const char *const cases[][2] = {
		{"__GI___libc_read", "__libc_read"},
		{"memcpy@GLIBC_2.2.5", "memcpy"},
		{"parse.isra.0.cold", "parse"},
		{"parse.constprop.3", "parse"},
		{"parse.part.0", "parse"},
		{"parse.llvm.1234", "parse"},
		{"parse.partial", "parse.partial"},
		{"_ZN4shop4sellEi.cold", "shop::sell"},
		{"_ZN4shop4nameB5cxx11Ev", "shop::name"},
		{"_ZNSt6vectorIiSaIiEE9push_backERKi",
		 "std::vector<int, std::allocator<int> >::push_back"},
		{"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
		{"_ZN42_$LT$$RF$T$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE.llvm.77",
		 "<&T as core::fmt::Debug>::fmt"},
		{"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
		{"_Znonsense", "_Znonsense"},
		{"_Reserved", "_Reserved"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *name = function_name_new(cases[i][0]);

		cr_expect_str_eq(name, cases[i][1], "%s, not %s", name, cases[i][1]);
	}
}

#define LONG "a_type_whose_name_is_so_long_that_no_line_of_a_report_could_possibly_hold_all_of_it"

Test(function_name, loses_template_arguments_until_it_fits)
{
	static const char *const cases[][2] = {
		{"map<int, pair<" LONG "> >::find", "map<int, pair<...> >::find"},
		{"box<" LONG ">::operator<< <" LONG ">", "box<...>::operator<< <...>"},
		{"operator-<" LONG ">", "operator-<...>"},
		{"box<" LONG ">::operator->", "box<...>::operator->"},
		{"<Vec<fn() -> " LONG "> as Drop>::drop::<" LONG ">",
		 "<Vec<...> as Drop>::drop::<...>"},
		{"<<Once>::run<" LONG "> as Fn>::call", "<<Once>::run<...> as Fn>::call"},
		{"unpaired<" LONG, "unpaired<" LONG},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GString) name = g_string_new(cases[i][0]);

		function_name_shorten(name);
		cr_expect_str_eq(name->str, cases[i][1], "%s, not %s", name->str, cases[i][1]);
	}
}

Test(function_name, stays_mangled_rather_than_explode, .timeout = 20)
{
	/* Each type is a pair of the one before: 2^35 names in all. */
	g_autoptr(GString) bomb = g_string_new("_Z1fI1pIiiE");

	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
		g_string_append_printf(bomb, "S0_IS%c_S%c_E", *id, *id);

	g_autofree char *small = g_strdup_printf("%.22sEvv", bomb->str);
	g_autofree char *small_name = function_name_new(small);
	g_autofree char *name = function_name_new(g_string_append(bomb, "Evv")->str);

	cr_assert_str_eq(small_name, "f<p<int, int>, p<p<int, int>, p<int, int> > >");
	cr_assert_str_eq(name, bomb->str);
}
