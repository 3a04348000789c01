/* profctl: asks profd where the time went. */
#include "client/cli/errors.h"
#include "client/commands/commands.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* Otherwise output could go to the daemon's socket. Writing to these fails, as it should. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
			return;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	fill_standard_descriptors();
	/* If the parent ignored it, children would be reaped before their status was read. */
	signal(SIGCHLD, SIG_DFL);
	if (commands_dispatch(argv + MIN(argc, 1), &error))
		return EXIT_SUCCESS;
	notice("%s", error->message);
	return error_exit_status(error);
}
