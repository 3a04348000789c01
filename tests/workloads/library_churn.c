/*
 * library_churn DIRECTORY FIRST.so SECOND.so: five times a second, loads a new copy of one of them
 * at a varying address, deletes it and runs it. Each is unloaded a few rounds later.
 */
#include "plugin.h"
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define KEPT 5
#define RUN_MS 10
#define PAUSE_US 190000

static void copy_file(const char *from, const char *to)
{
	int source = open(from, O_RDONLY);
	int copy = open(to, O_WRONLY | O_CREAT | O_EXCL, 0755);

	CHECK(source >= 0 && copy >= 0 && sendfile(copy, source, NULL, INT_MAX) > 0);
	CHECK(close(source) == 0 && close(copy) == 0);
}

static void *load_copy(const char *directory, const char *original, unsigned long round)
{
	size_t spacer_bytes = (1 + round * 37 % 256) * (size_t)getpagesize();
	void *spacer = mmap(NULL, spacer_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/copy%lu.so", directory, round);
	copy_file(original, path);

	void *library = dlopen(path, RTLD_NOW);

	CHECK(library && unlink(path) == 0 && munmap(spacer, spacer_bytes) == 0);
	return library;
}

static FRAME void run_first(plugin_function *run)
{
	run(RUN_MS);
	NO_TAIL_CALL();
}

static FRAME void run_second(plugin_function *run)
{
	run(RUN_MS);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	void *loaded[KEPT] = {0};

	CHECK(argc == 4);
	READY();
	for (unsigned long round = 0;; round++) {
		void **library = &loaded[round % KEPT];

		CHECK(!*library || dlclose(*library) == 0);
		*library = load_copy(argv[1], argv[2 + round % 2], round);
		(round % 2 ? run_second : run_first)(dlsym(*library, "plugin_run"));
		usleep(PAUSE_US);
	}
}
