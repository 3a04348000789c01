/* mappings COUNT LIBRARY: makes that many executable mappings, then runs in a library. */
#include "plugin.h"
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	CHECK(argc == 3 && fd >= 0);
	/* All are of the same page, so the kernel cannot merge them. */
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		CHECK(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);

	void *library = dlopen(argv[2], RTLD_NOW);

	CHECK(library);

	plugin_function *run = dlsym(library, "plugin_run");

	CHECK(run);
	READY();
	run(UINT_MAX);
	return 0;
}
