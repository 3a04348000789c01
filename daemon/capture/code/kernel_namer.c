#include "daemon/capture/code/kernel_namer.h"

#include "daemon/capture/kernel/programs.h"
#include "symbolizer/kernel_symbol.h"

#include <sys/stat.h>

struct site_name *kernel_name_address(struct profd_bpf *bpf, struct texts *texts, uint64_t addr)
{
	g_autofree char *text = g_strdup(programs_name_kernel_address(bpf, addr));
	struct kernel_symbol found;

	if (!kernel_symbol_parse(text, &found))
		return NULL;

	struct symbol_frame frame = {.function = found.name};
	struct site_name *name =
		site_name_new(texts, &(struct symbol){addr - found.offset, NULL, 1, &frame});

	name->kernel_module = text_intern(texts, found.module);
	return name;
}

/* Every load of a module gives its directory in sysfs a new inode number. */
static guint module_load_number(const char *name)
{
	g_autofree char *path = g_build_filename("/sys/module", name, NULL);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

/*
 * Of each module's name and address; the fields between them change with its use. Addresses are
 * all 0 without CAP_SYSLOG, but a module that was loaded again shows in the newest, which is first.
 */
guint kernel_modules_hash(const char *proc_root)
{
	g_autofree char *path = g_build_filename(proc_root, "modules", NULL);
	g_autofree char *text = NULL;
	char *rest = NULL;
	guint hash = 0;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		const char *address = strstr(line, " 0x");

		hash = hash * 31 + (address ? g_str_hash(address) : 0);
		line[strcspn(line, " ")] = '\0';
		hash = hash * 31 + g_str_hash(line);
		if (line == text)
			hash = hash * 31 + module_load_number(line);
	}
	return hash;
}
