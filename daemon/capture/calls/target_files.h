/* The program and the libraries of a process that is to be traced. Any call here may block. */
#pragma once

#include "symbolizer/symbolizer.h"

struct target_file {
	char *name;		     /* without its directory */
	struct symbolizer_file file; /* its fd is -1 if it could not be opened */
	int cause;		     /* then, an errno value */
};

struct target_files {
	uint32_t pid;
	int pidfd;
	char *comm;
	GArray *files; /* of struct target_file, the program first */
};

/* Refuses a thread, a kernel thread, and profd itself. */
struct target_files *target_files_open(const char *proc_root, uint32_t pid, GError **error);
void target_files_free(struct target_files *files);
typedef struct target_files target_files_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(target_files_t, target_files_free)

/* Fails once the process has exited: from then on its PID may be another's. */
bool target_files_check_alive(const struct target_files *files, GError **error);

/* Whether the process is a child of @client_pid, which has it stopped under ptrace. */
bool target_files_is_held_by(const struct target_files *files, const char *proc_root,
			     uint32_t client_pid);
