#include "symbolizer/broker.h"
#include "tests/unit/symbolizer/support.h"

#include <fcntl.h>
#include <unistd.h>

SCRATCH_SUITE(debug_files);

#define BY_BUILD_ID ".build-id/01/23abcd.debug"

/* Leaves ./app stripped and linked to app.debug, which is stored as ./saved. */
static uint64_t build_stripped(void)
{
	uint64_t probe = build_sample("gcc -g -Wl,--build-id=0x0123abcd");

	shell("objcopy --only-keep-debug app app.debug; strip app; "
	      "objcopy --add-gnu-debuglink=app.debug app; mv app.debug saved");
	return probe;
}

static void install_saved(const char *path)
{
	shell("install -D -m 644 saved %s", path);
}

/* Makes the subject /bin/app of a container whose root is ./root. */
static void move_into_root(struct subject *self)
{
	shell("mkdir -p root/bin");
	self->file.root_fd = open("root", O_PATH | O_CLOEXEC);
	self->file.path = "/bin/app";
}

static void assert_rescan(struct subject *self, uint64_t probe, const char *expected)
{
	bool has_dwarf = symbolizer_rescan(self->symbolizer, &self->file) == SYMBOL_SOURCE_DWARF;

	assert_chain(self, probe, expected);
	cr_assert_eq(has_dwarf, strcmp(expected, FULL_CHAIN) == 0);
}

static void check_places(struct subject *self, uint64_t probe, const char *const *places)
{
	for (; *places; places++) {
		assert_rescan(self, probe, UNNAMED);
		install_saved(*places);
		assert_rescan(self, probe, FULL_CHAIN);
		shell("rm %s", *places);
	}
}

Test(debug_files, are_found_once_installed_on_the_host)
{
	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	check_places(self, probe,
		     (const char *[]){"app.debug", ".debug/app.debug", "debug/$PWD/app.debug",
				      ("debug/" BY_BUILD_ID), "cache/0123abcd/debuginfo", NULL});
}

Test(debug_files, are_found_in_a_container_or_on_its_host)
{
	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	move_into_root(self);
	check_places(self, probe,
		     (const char *[]){"root/bin/app.debug", "root/usr/lib/debug/bin/app.debug",
				      ("root/usr/lib/debug/" BY_BUILD_ID), ("debug/" BY_BUILD_ID),
				      NULL});
}

Test(debug_files, need_the_right_checksum_or_build_id)
{
	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	shell("cp saved app.debug; echo >> app.debug; mkdir -p debug/.build-id/01; "
	      "gcc -g -O2 -Wl,--build-id=0x0123ffff '" SAMPLE "' -o debug/" BY_BUILD_ID);
	assert_chain(self, probe, UNNAMED);
}

Test(debug_files, are_not_lent_to_a_binary_with_a_copied_build_id)
{
	uint64_t probe = build_stripped();

	install_saved("debug/" BY_BUILD_ID);
	shell("gcc -g -O1 -DPADDING -Douter=forged -Wl,--build-id=0x0123abcd '" SAMPLE
	      "' -o forged; "
	      "strip forged -o forged.stripped");

	g_autoptr(subject) self = subject_new("forged");

	cr_assert(strstr(chain_at(self, address_of("forged", "probe")), "forged"));
	subject_switch(self, "app");
	assert_chain(self, probe, FULL_CHAIN);
	subject_switch(self, "forged.stripped");
	assert_chain(self, probe, UNNAMED);
}

Test(debug_files, of_one_root_are_not_used_for_another)
{
	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	move_into_root(self);
	install_saved("root/usr/lib/debug/" BY_BUILD_ID);
	assert_chain(self, probe, FULL_CHAIN);
	close(g_steal_fd(&self->file.root_fd));
	subject_switch(self, "app");
	assert_chain(self, probe, UNNAMED);
}

Test(debug_files, may_be_mini_debug_info)
{
	require_tools("xz");

	uint64_t probe = build_stripped();

	shell("objcopy -S --keep-symbol=outer saved mini; xz mini; "
	      "objcopy --add-section .gnu_debugdata=mini.xz app");

	g_autoptr(subject) self = subject_new("app");

	assert_chain(self, probe, SYMBOL_ONLY);
	cr_assert_eq(self->batch->source, SYMBOL_SOURCE_SYMTAB);
	install_saved("app.debug");
	assert_rescan(self, probe, FULL_CHAIN);
}

Test(debug_files, are_not_reached_by_a_link_out_of_the_root)
{
	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	move_into_root(self);
	shell("ln -s $PWD/saved root/bin/app.debug; test -f root/bin/app.debug");
	assert_rescan(self, probe, UNNAMED);
	shell("ln -sf ../../saved root/bin/app.debug; test -f root/bin/app.debug");
	assert_rescan(self, probe, UNNAMED);
	install_saved("root/saved");
	assert_rescan(self, probe, FULL_CHAIN);
}

Test(debug_files, are_opened_with_the_rights_of_the_target)
{
	require_root();

	uint64_t probe = build_stripped();
	g_autoptr(subject) self = subject_new("app");

	self->file.uid = self->file.gid = UNPRIVILEGED_ID;
	shell("install -m 640 saved app.debug; install -d -m 750 .debug; cp saved "
	      ".debug/app.debug");
	assert_rescan(self, probe, UNNAMED);
	shell("chown %d app.debug", UNPRIVILEGED_ID);
	assert_rescan(self, probe, FULL_CHAIN);
	cr_assert(g_file_set_contents(".debug/still-ours", "", 0, NULL));
}

static bool is_granted(enum wire_place place, const char *name)
{
	g_autofree char *dir = g_canonicalize_filename("debug", NULL);
	g_autofree char *cwd = g_get_current_dir();
	g_autofree char *path = name[0] == '.' ? g_strconcat(cwd, name + 1, NULL) : g_strdup(name);
	struct search_log *log = search_log_new();
	struct broker *broker = broker_new((const char *[]){dir, NULL}, "cache", log);
	struct symbolizer_file file = {.root_fd = -1, .uid = geteuid(), .gid = getegid()};
	int fd = broker_open(broker, &file, place, path);

	broker_free(broker);
	search_log_free(log);
	return fd >= 0 && close(fd) == 0;
}

Test(debug_files, are_granted_only_if_regular, .timeout = 20)
{
	shell("touch plain; mkfifo fifo; mkdir dir; ln -s /dev/null device");
	cr_assert(is_granted(WIRE_PLACE_TARGET, "./plain"));
	cr_assert_not(is_granted(WIRE_PLACE_TARGET, "./fifo"));
	cr_assert_not(is_granted(WIRE_PLACE_TARGET, "./dir"));
	cr_assert_not(is_granted(WIRE_PLACE_TARGET, "./device"));
	cr_assert_not(is_granted(WIRE_PLACE_TARGET, "/proc/self/maps"));
	cr_assert_not(is_granted(WIRE_PLACE_TARGET, "/proc/self/exe"));
}

Test(debug_files, on_the_host_are_granted_only_from_their_directories)
{
	shell("mkdir -p debug debugger cache/ab cache/cd cache/xy; "
	      "touch plain debug/in debugger/out cache/ab/debuginfo cache/xy/debuginfo; "
	      "ln -s $PWD/plain cache/cd/debuginfo");
	cr_assert(is_granted(WIRE_PLACE_HOST, "./debug/in"));
	cr_assert_not(is_granted(WIRE_PLACE_HOST, "./debug/../plain"));
	cr_assert_not(is_granted(WIRE_PLACE_HOST, "./debugger/out"));
	cr_assert(is_granted(WIRE_PLACE_DEBUGINFOD, "ab"));
	cr_assert_not(is_granted(WIRE_PLACE_DEBUGINFOD, "cd"));
	cr_assert_not(is_granted(WIRE_PLACE_DEBUGINFOD, "xy"));
}
