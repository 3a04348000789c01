/*
 * Enters the worker's sandbox, unless given an argument, and tries what a subverted worker might.
 * Every attempt is harmless. The exit status has a bit for each that succeeded.
 */
#include "symbolizer/worker/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MEMORY_LIMIT_BYTES = 64 << 20,
	NO_SANDBOX = 128,
};

static bool can_map(size_t size, int protection, int flags)
{
	return mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static bool can_fork(void)
{
	long pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (pid == 0)
		_exit(0);
	return pid > 0;
}

int main(int argc, char **argv)
{
	struct stat status;
	int escapes = 0;

	if (argc == 1 && !sandbox_enter(MEMORY_LIMIT_BYTES, NULL))
		return NO_SANDBOX;

	const bool attempts[] = {
		socket(AF_UNIX, SOCK_STREAM, 0) >= 0 || socket(AF_INET, SOCK_DGRAM, 0) >= 0,
		open(argv[0], O_RDONLY) >= 0 || open("/dev/null", O_RDONLY) >= 0,
		stat("/", &status) == 0 || fstatat(AT_FDCWD, "/", &status, AT_EMPTY_PATH) == 0,
		can_fork(),
		kill(getpid(), 0) == 0,
		can_map(1, PROT_READ | PROT_EXEC, MAP_PRIVATE),
		can_map(4UL * MEMORY_LIMIT_BYTES, PROT_WRITE, MAP_PRIVATE) ||
			can_map(4UL * MEMORY_LIMIT_BYTES, PROT_WRITE, MAP_SHARED),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(attempts); i++)
		escapes |= attempts[i] << i;
	_exit(escapes);
}
