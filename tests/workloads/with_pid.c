/* with_pid PID PROGRAM...: runs a program as a child with that PID, and waits for it. */
#include "workload.h"

#include <linux/sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	CHECK(argc > 2);

	pid_t wanted = strtol(argv[1], NULL, 10);
	struct clone_args args = {
		.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
	pid_t child = syscall(SYS_clone3, &args, sizeof(args));

	CHECK(child >= 0);
	if (child == 0)
		CHECK(execv(argv[2], argv + 2) == 0);
	return waitpid(child, NULL, 0) != child;
}
