/* Plain profctl's network_require(). Keep it alone here: profctl-network brings its own. */
#include "client/source/network.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <unistd.h>

const struct network *network_require(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", error);
	g_autofree char *line = NULL;
	size_t length;

	if (!self || !g_file_get_contents("/proc/self/cmdline", &line, &length, error))
		return NULL;

	g_autofree char *program =
		g_canonicalize_filename("../../" PROFD_LIBEXEC "/profctl-network", self);
	g_autoptr(GPtrArray) argv = g_ptr_array_new();

	for (char *word = line; word < line + length; word += strlen(word) + 1)
		g_ptr_array_add(argv, word);
	g_ptr_array_add(argv, NULL);
	execv(program, (char **)argv->pdata);
	fail(error, "cannot run %s: %s; install profd again", program, g_strerror(errno));
	return NULL;
}
