#include "client/runtimes/leftovers.h"

#include "client/runtimes/runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHORT_PATH 64
#define OPTIONS_PREFIX "NODE_OPTIONS="
#define FOLLOW_EVERY_MS 50

/* inotify tells of an open() before the descriptor exists. */
#define DESCRIPTOR_TRIES 20
#define DESCRIPTOR_WAIT_US 1000

/* A Node process of this run. */
struct writer {
	struct writer *next;
	pid_t pid;
	int proc_fd; /* -1 once it has ended */
	struct node_leftovers ours;
	ino_t map_inode;
	struct timespec ended;
	char *directory; /* where V8 puts the log of a new isolate; may be NULL */
	struct stat directory_identity;
};

static long ms_between(struct timespec earlier, struct timespec later)
{
	return (later.tv_sec - earlier.tv_sec) * 1000 + (later.tv_nsec - earlier.tv_nsec) / 1000000;
}

/* Files are stamped by the coarse clock, or a little later. */
static struct timespec file_time_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return now;
}

static void format_map_path(char path[SHORT_PATH], pid_t pid)
{
	snprintf(path, SHORT_PATH, PERF_MAP_DIRECTORY "/perf-%d.map", pid);
}

static FILE *open_stream(int directory_fd, const char *name)
{
	int fd = openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

/* The first entry of the process's environment that starts with @prefix, or NULL. Free it. */
static char *find_variable(int proc_fd, const char *prefix)
{
	FILE *stream = open_stream(proc_fd, "environ");
	char *entry = NULL;
	size_t size = 0;
	bool found = false;

	while (stream && !found && getdelim(&entry, &size, '\0', stream) > 0)
		found = strncmp(entry, prefix, strlen(prefix)) == 0;
	if (stream)
		fclose(stream);
	if (found)
		return entry;
	free(entry);
	return NULL;
}

static struct node_leftovers judge_process(int proc_fd, const char *mark)
{
	char *marked = find_variable(proc_fd, mark);
	char *options = marked ? find_variable(proc_fd, OPTIONS_PREFIX) : NULL;
	FILE *stream = options ? open_stream(proc_fd, "cmdline") : NULL;
	struct node_leftovers ours = {0};

	if (stream) {
		char arguments[16384];
		size_t size = fread(arguments, 1, sizeof(arguments) - 1, stream);

		for (size_t i = 0; i < size; i++)
			arguments[i] = (char)(arguments[i] ?: ' ');
		arguments[size] = '\0';
		ours = node_judge_leftovers(arguments, options);
		fclose(stream);
	}
	free(marked);
	free(options);
	return ours;
}

static bool read_link(int directory_fd, const char *name, char target[PATH_MAX])
{
	ssize_t length = readlinkat(directory_fd, name, target, PATH_MAX - 1);

	target[MAX(length, 0)] = '\0';
	return length > 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether it is Node that holds @map: CPython, for one, writes such a file when asked to. */
static bool node_holds(int proc_fd, const struct stat *map)
{
	DIR *descriptors = fdopendir(openat(proc_fd, "fd", O_RDONLY | O_DIRECTORY));
	char target[PATH_MAX];
	bool is_node = read_link(proc_fd, "exe", target) &&
		       fnmatch("node*", runtime_program_name(target), 0) == 0;
	bool holds = false;
	struct stat file;

	if (!descriptors)
		return false;
	for (struct dirent *entry; !(holds && is_node) && (entry = readdir(descriptors));) {
		if (!read_link(dirfd(descriptors), entry->d_name, target))
			continue;
		is_node |= fnmatch("*/isolate-*-v8.log", target, 0) == 0;
		holds |= strstr(target, ".map") &&
			 fstatat(dirfd(descriptors), entry->d_name, &file, 0) == 0 &&
			 is_same_file(&file, map);
	}
	closedir(descriptors);
	return holds && is_node;
}

/* By now, or in our mount namespace, the path may lead to another directory. Then NULL. */
static DIR *open_directory(const struct writer *writer)
{
	DIR *directory = writer->directory ? opendir(writer->directory) : NULL;
	struct stat found;

	if (!directory || (fstat(dirfd(directory), &found) == 0 &&
			   is_same_file(&found, &writer->directory_identity)))
		return directory;
	closedir(directory);
	return NULL;
}

static void remove_logs(const struct leftovers *leftovers, const struct writer *writer)
{
	DIR *directory = writer->ours.logs ? open_directory(writer) : NULL;
	char pattern[SHORT_PATH];
	struct stat file;

	if (!directory)
		return;
	snprintf(pattern, sizeof(pattern), "isolate-0x*-%d-v8.log", writer->pid);
	for (struct dirent *entry; (entry = readdir(directory));) {
		if (fnmatch(pattern, entry->d_name, 0) == 0 &&
		    fstatat(dirfd(directory), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(file.st_mode) && ms_between(leftovers->since, file.st_mtim) >= 0)
			unlinkat(dirfd(directory), entry->d_name, 0);
	}
	closedir(directory);
}

static void follow_writer(struct leftovers *leftovers, struct writer *writer)
{
	char directory[PATH_MAX];
	struct stat identity;

	if (!read_link(writer->proc_fd, "cwd", directory)) {
		remove_logs(leftovers, writer);
		close(writer->proc_fd);
		writer->proc_fd = -1;
		writer->ended = file_time_now();
		leftovers->n_running--;
	} else if (fstatat(writer->proc_fd, "cwd", &identity, 0) == 0 &&
		   (!writer->directory || strcmp(directory, writer->directory) != 0 ||
		    !is_same_file(&identity, &writer->directory_identity))) {
		remove_logs(leftovers, writer);
		free(writer->directory);
		writer->directory = strdup(directory);
		writer->directory_identity = identity;
		remove_logs(leftovers, writer);
	}
}

void leftovers_init(struct leftovers *leftovers, const char *mark, pid_t mapping_pid)
{
	*leftovers = (struct leftovers){mark, mapping_pid, file_time_now()};
}

static bool identify_writer(struct writer *writer, const char *mark)
{
	char path[SHORT_PATH];
	struct stat map;

	format_map_path(path, writer->pid);
	writer->ours = judge_process(writer->proc_fd, mark);
	if (!writer->ours.map || lstat(path, &map) < 0)
		return false;
	writer->map_inode = map.st_ino;
	for (int i = 0; i < DESCRIPTOR_TRIES; i++) {
		if (node_holds(writer->proc_fd, &map))
			return true;
		usleep(DESCRIPTOR_WAIT_US);
	}
	return false;
}

void leftovers_notice(struct leftovers *leftovers, const char *name)
{
	char path[SHORT_PATH];

	if (fnmatch("perf-[1-9]*.map", name, 0) != 0)
		return;

	struct writer found = {leftovers->writers, (pid_t)strtol(name + strlen("perf-"), NULL, 10)};

	for (struct writer *known = leftovers->writers; known; known = known->next) {
		if (known->pid == found.pid && known->proc_fd >= 0)
			return;
	}
	snprintf(path, sizeof(path), "/proc/%d", found.pid);
	found.proc_fd = open(path, O_PATH | O_DIRECTORY);
	if (found.proc_fd < 0)
		return;

	struct writer *writer =
		identify_writer(&found, leftovers->mark) ? malloc(sizeof(found)) : NULL;

	if (!writer) {
		close(found.proc_fd);
		return;
	}
	*writer = found;
	leftovers->writers = writer;
	leftovers->n_running++;
	follow_writer(leftovers, writer);
}

void leftovers_follow(struct leftovers *leftovers)
{
	struct timespec now = file_time_now();

	if (labs(ms_between(leftovers->followed, now)) < FOLLOW_EVERY_MS)
		return;
	leftovers->followed = now;
	for (struct writer *writer = leftovers->writers; writer; writer = writer->next) {
		if (writer->proc_fd >= 0)
			follow_writer(leftovers, writer);
	}
}

/* A later process with the same PID writes to the same file, which is then no longer ours. */
static void remove_map(const struct writer *writer)
{
	char path[SHORT_PATH];
	struct stat map;

	format_map_path(path, writer->pid);
	if (lstat(path, &map) == 0 && map.st_ino == writer->map_inode &&
	    (writer->proc_fd >= 0 || ms_between(writer->ended, map.st_mtim) < FOLLOW_EVERY_MS))
		unlink(path);
}

void leftovers_remove(struct leftovers *leftovers)
{
	char path[SHORT_PATH];
	struct stat map;

	while (leftovers->writers) {
		struct writer *writer = leftovers->writers;

		leftovers->writers = writer->next;
		if (writer->proc_fd >= 0)
			follow_writer(leftovers, writer);
		if (writer->proc_fd >= 0)
			remove_logs(leftovers, writer);
		remove_map(writer);
		free(writer->directory);
		free(writer);
	}
	format_map_path(path, leftovers->mapping_pid);
	if (leftovers->mapping_pid && lstat(path, &map) == 0 && S_ISREG(map.st_mode) &&
	    ms_between(leftovers->since, map.st_mtim) > 0)
		unlink(path);
}
