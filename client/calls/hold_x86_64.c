#include "client/calls/hold.h"
#include "client/cli/errors.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#define INT3 0xccUL
#define CODE_SEGMENT_64 0x33
#define USE_PID "start it yourself, and give its --pid"

struct hold {
	pid_t pid;
	const char *name;
	uint64_t entry_addr; /* 0 while no breakpoint is set */
	unsigned long entry_word;
};

static long trace(enum __ptrace_request request, pid_t pid, uint64_t addr, uint64_t data)
{
	return ptrace(request, pid, addr, data);
}

/* These only prepare the way for another program, as in "#!/usr/bin/env python3". */
static bool is_launcher(const char *exe_link)
{
	static const char *const launchers[] = {"env",	  "nice",   "nohup",   "taskset", "chrt",
						"ionice", "stdbuf", "setarch", "numactl", NULL};
	g_autofree char *path = g_file_read_link(exe_link, NULL);
	g_autofree char *name = g_path_get_basename(path ?: "");

	return g_strv_contains(launchers, name);
}

/* execve(2) grants no privilege to the tracee of an unprivileged tracer. */
static bool would_lose_privilege(const char *exe_link)
{
	struct stat status;

	return geteuid() != 0 &&
	       (stat(exe_link, &status) < 0 || (status.st_mode & (S_ISUID | S_ISGID)) ||
		getxattr(exe_link, "security.capability", NULL, 0) > 0);
}

static uint64_t find_entry(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
	g_autofree Elf64_auxv_t *vector = NULL;
	size_t size;

	if (!g_file_get_contents(path, (char **)&vector, &size, NULL))
		return 0;
	for (size_t i = 0; i < size / sizeof(*vector); i++) {
		if (vector[i].a_type == AT_ENTRY)
			return vector[i].a_un.a_val;
	}
	return 0;
}

static bool hold_on_exec(struct hold *hold, GError **error)
{
	g_autofree char *exe_link = g_strdup_printf("/proc/%d/exe", hold->pid);
	struct user_regs_struct registers = {0};

	hold->entry_addr = 0;
	if (would_lose_privilege(exe_link))
		return fail(error,
			    "%s is privileged or unreadable, and cannot be held at its start; "
			    "use sudo, or " USE_PID,
			    hold->name);
	if (is_launcher(exe_link))
		return true;
	if (ptrace(PTRACE_GETREGS, hold->pid, NULL, &registers) == 0 &&
	    registers.cs != CODE_SEGMENT_64)
		return fail(error, "%s is a 32-bit program; only 64-bit ones can be traced",
			    hold->name);
	hold->entry_addr = find_entry(hold->pid);
	errno = 0;
	hold->entry_word = trace(PTRACE_PEEKTEXT, hold->pid, hold->entry_addr, 0);
	if (errno || trace(PTRACE_POKETEXT, hold->pid, hold->entry_addr,
			   (hold->entry_word & ~0xffUL) | INT3) < 0)
		return fail(error, "cannot hold %s at its start: %s; " USE_PID, hold->name,
			    g_strerror(errno));
	return true;
}

/* A library's constructor has forked, and the copy must not meet the breakpoint. */
static void hold_on_fork(const struct hold *hold)
{
	unsigned long message;

	if (ptrace(PTRACE_GETEVENTMSG, hold->pid, NULL, &message) < 0)
		return;

	pid_t copy = (pid_t)message;

	TEMP_FAILURE_RETRY(waitpid(copy, NULL, __WALL));
	if (hold->entry_addr)
		trace(PTRACE_POKETEXT, copy, hold->entry_addr, hold->entry_word);
	trace(PTRACE_DETACH, copy, 0, 0);
}

/* If the trap is the breakpoint's, this undoes both. */
static bool hold_has_arrived(const struct hold *hold)
{
	struct user_regs_struct registers;

	if (!hold->entry_addr || ptrace(PTRACE_GETREGS, hold->pid, NULL, &registers) < 0 ||
	    registers.rip != hold->entry_addr + 1)
		return false;
	registers.rip = hold->entry_addr;
	return trace(PTRACE_POKETEXT, hold->pid, hold->entry_addr, hold->entry_word) == 0 &&
	       ptrace(PTRACE_SETREGS, hold->pid, NULL, &registers) == 0;
}

static bool fail_ended(struct child *child, const char *name, int status, GError **error)
{
	if (!child_confirm_exec(child, error))
		return false;
	return fail(error, "%s %s %d before its program started; check that it runs by itself",
		    name, WIFSIGNALED(status) ? "was ended by signal" : "exited with status",
		    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

bool hold_at_entry(struct child *child, const char *name, GError **error)
{
	struct hold hold = {.pid = child_get_pid(child), .name = name};
	int status = 0;

	if (trace(PTRACE_SEIZE, hold.pid, 0,
		  PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL) < 0)
		return fail(error, "cannot hold %s at its start: ptrace: %s; " USE_PID, name,
			    g_strerror(errno));
	child_open_gate(child);
	while (TEMP_FAILURE_RETRY(waitpid(hold.pid, &status, 0)) > 0 && WIFSTOPPED(status)) {
		int event = status >> 16;

		if (!event && WSTOPSIG(status) == SIGTRAP && hold_has_arrived(&hold))
			return child_confirm_exec(child, error);
		if (event == PTRACE_EVENT_FORK)
			hold_on_fork(&hold);
		if (event == PTRACE_EVENT_EXEC && !hold_on_exec(&hold, error)) {
			hold_abandon(child);
			return false;
		}
		trace(PTRACE_CONT, hold.pid, 0, event ? 0 : WSTOPSIG(status));
	}
	return fail_ended(child, name, status, error);
}

void hold_resume(const struct child *child)
{
	trace(PTRACE_DETACH, child_get_pid(child), 0, 0);
}

void hold_abandon(const struct child *child)
{
	kill(child_get_pid(child), SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child_get_pid(child), NULL, 0));
}
