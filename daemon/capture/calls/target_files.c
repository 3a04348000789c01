#include "daemon/capture/calls/target_files.h"

#include "daemon/capture/capture.h"
#include "daemon/capture/code/proc_maps.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void target_file_clear(void *data)
{
	struct target_file *file = data;

	if (file->file.fd >= 0)
		close(file->file.fd);
	if (file->file.root_fd >= 0)
		close(file->file.root_fd);
	g_free((char *)file->file.path);
	g_free(file->name);
}

void target_files_free(struct target_files *files)
{
	if (!files)
		return;
	g_array_unref(files->files);
	close(files->pidfd);
	g_free(files->comm);
	g_free(files);
}

bool target_files_check_alive(const struct target_files *files, GError **error)
{
	struct pollfd exit = {.fd = files->pidfd, .events = POLLIN};

	if (poll(&exit, 1, 0) <= 0)
		return true;
	g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
		    "process %u has exited; trace one that runs, or start it with "
		    "'profctl calls -- COMMAND'",
		    files->pid);
	return false;
}

/* The value of a line of /proc/PID/status, or NULL. */
static char *status_read(const char *proc_root, uint32_t pid, const char *key)
{
	g_autofree char *path = g_strdup_printf("%s/%u/status", proc_root, pid);
	g_autofree char *prefix = g_strconcat(key, ":\t", NULL);
	g_autofree char *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return NULL;

	g_auto(GStrv) lines = g_strsplit(text, "\n", 0);

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, prefix))
			return g_strdup(*line + strlen(prefix));
	return NULL;
}

static uint32_t status_read_number(const char *proc_root, uint32_t pid, const char *key,
				   uint32_t fallback)
{
	g_autofree char *value = status_read(proc_root, pid, key);

	return value ? strtoul(value, NULL, 10) : fallback;
}

static int process_open(const char *proc_root, uint32_t pid, GError **error)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int cause = errno;
	uint32_t leader = status_read_number(proc_root, pid, "Tgid", 0);

	if (pidfd >= 0)
		return pidfd;
	if (!leader)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "there is no process %u; 'profctl ps' lists those that run", pid);
	else if (leader != pid)
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "%u is a thread, not a process; trace its process, %u", pid, leader);
	else
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_FAILED,
			    "cannot open process %u: %s; raise the daemon's limit on open files",
			    pid, g_strerror(cause));
	return -1;
}

static void files_add(struct target_files *files, const char *proc_root,
		      const struct target *target, const struct file_clue *mapped, bool is_program)
{
	g_autofree char *path = file_clue_copy_path(mapped);
	struct file_clue clue = *mapped;

	clue.path = path;

	struct found_file found = file_find(proc_root, target, &clue);
	struct target_file file = {
		.name = g_path_get_basename(path),
		.file = {.id = files->files->len + 1,
			 .fd = found.fd,
			 .path = g_strdup(path + found.root_prefix),
			 .root_fd = found.root_fd,
			 .uid = target->uid,
			 .gid = target->gid},
		.cause = found.cause,
	};

	g_array_insert_val(files->files, is_program ? 0 : files->files->len, file);
}

static void files_add_all(struct target_files *files, const char *proc_root,
			  const struct target *target)
{
	g_autoptr(GArray) mappings = proc_maps_read(proc_root, target->tid);
	struct file_clue program = proc_maps_read_program(proc_root, target->tid);
	g_autoptr(GPtrArray) seen = g_ptr_array_new();

	for (guint i = 0; i < mappings->len; i++) {
		struct file_clue *clue = &g_array_index(mappings, struct listed_mapping, i).clue;
		bool is_new = clue->inode && clue->path[0] == '/';

		for (guint j = 0; is_new && j < seen->len; j++)
			is_new = !file_clue_is_same_file(clue, seen->pdata[j]);
		if (!is_new)
			continue;
		g_ptr_array_add(seen, clue);
		files_add(files, proc_root, target, clue, g_strcmp0(clue->path, program.path) == 0);
	}
	g_free(program.path);
}

/* This daemon, its workers, or another daemon that runs the same program. */
static bool is_profd(const char *proc_root, const struct target *target)
{
	struct file_clue ours = proc_maps_read_program(proc_root, getpid());
	struct file_clue theirs = proc_maps_read_program(proc_root, target->tid);
	bool is_same = ours.path && theirs.path && file_clue_is_same_file(&ours, &theirs);
	/* As PID 1, the daemon is the parent of orphans too. */
	bool is_worker =
		theirs.path && strstr(theirs.path, "/profd-") &&
		status_read_number(proc_root, target->pid, "PPid", 0) == (uint32_t)getpid();

	g_free(ours.path);
	g_free(theirs.path);
	return is_same || target->pid == (uint32_t)getpid() || is_worker;
}

bool target_files_is_held_by(const struct target_files *files, const char *proc_root,
			     uint32_t client_pid)
{
	g_autofree char *state = status_read(proc_root, files->pid, "State");

	return client_pid && state && *state == 't' &&
	       status_read_number(proc_root, files->pid, "PPid", 0) == client_pid &&
	       status_read_number(proc_root, files->pid, "TracerPid", 0) == client_pid;
}

struct target_files *target_files_open(const char *proc_root, uint32_t pid, GError **error)
{
	int pidfd = process_open(proc_root, pid, error);

	if (pidfd < 0)
		return NULL;

	g_autoptr(target_files_t) files = g_new(struct target_files, 1);
	struct target target = {.pid = pid,
				.tid = pid,
				.uid = status_read_number(proc_root, pid, "Uid", G_MAXUINT16 - 1),
				.gid = status_read_number(proc_root, pid, "Gid", G_MAXUINT16 - 1)};

	*files = (struct target_files){pid, pidfd, status_read(proc_root, pid, "Name"),
				       g_array_new(false, false, sizeof(struct target_file))};
	g_array_set_clear_func(files->files, target_file_clear);
	target.tid = target_find_live_thread(proc_root, &target);
	if (is_profd(proc_root, &target)) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_DENIED,
			    "process %u is part of profd, which is never traced; sample it with "
			    "'profctl report --pid %u'",
			    pid, pid);
		return NULL;
	}
	if (target.tid)
		files_add_all(files, proc_root, &target);
	if (!target_files_check_alive(files, error))
		return NULL;
	if (files->files->len == 0) {
		g_set_error(error, CAPTURE_ERROR, CAPTURE_ERROR_NO_MATCH,
			    "process %u runs no program file, like a kernel thread; sample it with "
			    "'profctl report --pid %u'",
			    pid, pid);
		return NULL;
	}
	return g_steal_pointer(&files);
}
