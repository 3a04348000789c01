#include "client/render/regular_file.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

/* O_PATH first, because merely opening a FIFO or a device can block or have effects. */
int regular_file_open(const char *path, size_t *size)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat status;

	if (handle < 0)
		return -1;
	/* Files of /proc, some of which block or consume what is read, have size 0. */
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
		g_autofree char *reopened = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = open(reopened, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (size)
			*size = status.st_size;
	}
	close(handle);
	return fd;
}
