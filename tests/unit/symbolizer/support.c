#include "tests/unit/symbolizer/support.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_PREFIX "profd-symbolizer-"

void scratch_enter(void)
{
	g_autofree char *dir = g_dir_make_tmp(SCRATCH_PREFIX "XXXXXX", NULL);

	umask(022);
	cr_assert(dir && chmod(dir, 0755) == 0 && chdir(dir) == 0);
}

void scratch_leave(void)
{
	g_autofree char *dir = g_get_current_dir();

	if (strstr(dir, SCRATCH_PREFIX))
		g_spawn_sync("/", (char *[]){"rm", "-rf", dir, NULL}, NULL, G_SPAWN_SEARCH_PATH,
			     NULL, NULL, NULL, NULL, NULL, NULL);
}

void require_tools(const char *tools)
{
	g_auto(GStrv) names = g_strsplit(tools, " ", -1);

	for (char **name = names; *name; name++) {
		g_autofree char *path = g_find_program_in_path(*name);

		if (!path)
			cr_skip_test("needs %s", *name);
	}
}

void require_root(void)
{
	if (geteuid() != 0)
		cr_skip_test("needs root");
}

static char *run_shell(const char *format, va_list args)
{
	g_autofree char *command = g_strdup_vprintf(format, args);
	g_autofree char *errors = NULL;
	char *output = NULL;
	int status = -1;

	g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", command, NULL}, NULL, G_SPAWN_DEFAULT, NULL,
		     NULL, &output, &errors, &status, NULL);
	cr_assert_eq(status, 0, "%s: status %#x: %s", command, status, errors);
	return output;
}

void shell(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_free(run_shell(format, args));
	va_end(args);
}

uint64_t shell_number(const char *format, ...)
{
	va_list args;
	char *end;

	va_start(args, format);

	g_autofree char *output = run_shell(format, args);
	uint64_t number = g_ascii_strtoull(output, &end, 16);

	va_end(args);
	cr_assert(end != output, "no number from %s", format);
	return number;
}

uint64_t address_of(const char *path, const char *symbol)
{
	return shell_number("{ nm %s || :; nm -D %s || :; } | grep -E '^[0-9a-f]+ . %s(@@|$)'",
			    path, path, symbol);
}

uint64_t build_sample(const char *compiler)
{
	shell("%s -O2 '" SAMPLE "' -o app", compiler);
	return address_of("app", "probe");
}

struct subject *subject_new_with(const char *path, struct symbolizer_options options)
{
	static const char *const debug_dirs[] = {"debug", NULL};
	struct subject *self = g_new0(struct subject, 1);

	options.debug_dirs = options.debug_dirs ?: debug_dirs;
	options.debuginfod_cache = "cache";
	self->symbolizer = symbolizer_new(&options, NULL);
	self->file = (struct symbolizer_file){0, -1, NULL, -1, geteuid(), getegid()};
	self->results = g_ptr_array_new_with_free_func(g_free);
	cr_assert(self->symbolizer);
	subject_switch(self, path);
	return self;
}

struct subject *subject_new(const char *path)
{
	return subject_new_with(path, (struct symbolizer_options){0});
}

void subject_free(struct subject *freed)
{
	symbolizer_free(freed->symbolizer);
	symbol_batch_free(freed->batch);
	code_layout_free(freed->layout);
	g_ptr_array_unref(freed->results);
	close(freed->file.fd);
	if (freed->file.root_fd >= 0)
		close(freed->file.root_fd);
	g_free(freed);
}

static const char *keep(struct subject *self, char *string)
{
	g_ptr_array_add(self->results, string);
	return string;
}

void subject_switch(struct subject *self, const char *path)
{
	if (self->file.fd >= 0)
		close(self->file.fd);
	self->file.id++;
	self->file.fd = open(path, O_RDONLY | O_CLOEXEC);
	self->file.path = keep(self, g_canonicalize_filename(path, NULL));
	cr_assert(self->file.fd >= 0, "cannot open %s", path);
}

const struct symbol *symbol_at(struct subject *self, uint64_t elf_vaddr)
{
	struct symbol_request request = {elf_vaddr, .disassemble = true};

	symbol_batch_free(self->batch);
	self->batch = symbolizer_name(self->symbolizer, &self->file, &request, 1, NULL);
	return self->batch ? self->batch->symbols : NULL;
}

const struct code_layout *layout_of(struct subject *self)
{
	code_layout_free(self->layout);
	self->layout = symbolizer_read_layout(self->symbolizer, &self->file, NULL);
	return self->layout;
}

const char *chain_at(struct subject *self, uint64_t elf_vaddr)
{
	const struct symbol *symbol = symbol_at(self, elf_vaddr);

	if (!symbol)
		return "failed";

	GString *chain = g_string_new(NULL);

	for (uint32_t i = 0; i < symbol->n_frames; i++) {
		const struct symbol_frame *frame = &symbol->frames[i];
		g_autofree char *file = g_path_get_basename(frame->file ?: "");

		g_string_append_printf(chain, "%s%s", i ? " < " : "", frame->function ?: UNNAMED);
		if (frame->line)
			g_string_append_printf(chain, " %s:%u", file, frame->line);
	}
	return keep(self, g_string_free(chain, false));
}
