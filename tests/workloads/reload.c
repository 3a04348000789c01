/* reload FIRST.so SECOND.so: loads, runs and unloads each in turn, at one address. */
#include "plugin.h"
#include "workload.h"

#include <dlfcn.h>

static FRAME void run_library(const char *path)
{
	static plugin_function *previous;
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library);

	plugin_function *run = dlsym(library, "plugin_run");

	CHECK(run && (!previous || run == previous));
	previous = run;
	run(20);
	CHECK(dlclose(library) == 0);
}

static FRAME void run_first(const char *path)
{
	run_library(path);
	NO_TAIL_CALL();
}

static FRAME void run_second(const char *path)
{
	run_library(path);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	READY();
	for (;;) {
		run_first(argv[1]);
		run_second(argv[2]);
	}
}
