/*
 * replace_library PATH FIRST.so SECOND.so: runs the first library from PATH, then puts the second
 * there and only loads it. The file system and the loader reuse the inode number and the address.
 */
#include "plugin.h"
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/sendfile.h>

static void *load_copy(const char *path, const char *original)
{
	unlink(path);

	int from = open(original, O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0755);

	CHECK(from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 24) > 0);
	close(from);
	close(to);

	void *library = dlopen(path, RTLD_NOW);

	CHECK(library);
	return library;
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	READY();
	for (int round = 0; round < 6; round++) {
		void *library = load_copy(argv[1], argv[2]);
		plugin_function *run = dlsym(library, "plugin_run");

		CHECK(run);
		run(20);
		dlclose(library);
		library = load_copy(argv[1], argv[3]);
		usleep(250000);
		dlclose(library);
	}
	return 0;
}
