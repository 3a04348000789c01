/*
 * descriptors PORT: one thread asleep on each kind of descriptor. The test listens on PORT and on
 * ./socket, and has made ./fifo and locked ./flocked and ./ranged. After "ready" it prints, as
 * JSON, what the test cannot know.
 */
#include "threading.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

/* Larger than a pipe. */
static char buffer[1 << 21];

/* Defines a thread's routine, whose call on the descriptor or PID `id` never returns. */
#define WAITER(name, call)                      \
	static FRAME void *name(void *argument) \
	{                                       \
		int id = *(int *)argument;      \
                                                \
		CHECK((call) < 0);              \
		perror(#call);                  \
		_exit(1);                       \
	}

WAITER(call_read, read(id, buffer, 1))
WAITER(call_recv, recv(id, buffer, 1, 0))
WAITER(call_write, write(id, buffer, sizeof(buffer)))
WAITER(call_accept, accept(id, NULL, NULL))
WAITER(call_flock, flock(id, LOCK_EX))
WAITER(call_fcntl, fcntl(id, F_SETLKW, &(struct flock){.l_type = F_WRLCK}))
WAITER(call_epoll_wait, epoll_wait(id, &(struct epoll_event){0}, 1, -1))
WAITER(call_poll, poll((struct pollfd[]){{id, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}}, 2, -1))
WAITER(call_waitpid, waitpid(id, NULL, 0))

static int start(const char *name, void *(*routine)(void *), int id)
{
	static int ids[32], count;

	ids[count] = id;
	thread_start(name, routine, &ids[count++]);
	return id;
}

static int checked(int fd)
{
	CHECK(fd >= 0);
	return fd;
}

static struct sockaddr_in loopback(int port)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons(port),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int connect_tcp(int port)
{
	struct sockaddr_in address = loopback(port);
	int fd = checked(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	return fd;
}

static int connect_unix(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "socket"};
	int fd = checked(socket(AF_UNIX, SOCK_STREAM, 0));

	CHECK(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	return fd;
}

static int listen_tcp(int *port)
{
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof(address);
	int fd = checked(socket(AF_INET, SOCK_STREAM, 0));

	CHECK(bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 1) == 0);
	CHECK(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
	*port = ntohs(address.sin_port);
	return fd;
}

static int pipe_end(int end)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	return ends[end];
}

static unsigned long inode(int fd)
{
	struct stat status;

	CHECK(fstat(fd, &status) == 0);
	return status.st_ino;
}

/* A terminal is the one file whose read blocks without help from the file system. */
static int open_terminal(void)
{
	int master = checked(posix_openpt(O_RDWR | O_NOCTTY));

	CHECK(unlockpt(master) == 0);
	return checked(open(ptsname(master), O_RDONLY | O_NOCTTY));
}

int main(int argc, char **argv)
{
	int port, empty, full, epoll, terminal;
	pid_t child = checked(fork());

	if (child == 0)
		SLEEP_FOR_EVER();
	CHECK(argc == 2);

	start("tcp-read", call_read, connect_tcp(atoi(argv[1])));
	start("tcp-recv", call_recv, connect_tcp(atoi(argv[1])));
	start("accept", call_accept, listen_tcp(&port));
	start("unix", call_read, connect_unix());
	empty = start("pipe-read", call_read, pipe_end(0));
	full = start("pipe-write", call_write, pipe_end(1));
	start("fifo", call_read, checked(open("fifo", O_RDWR)));
	terminal = start("terminal", call_read, open_terminal());
	start("flock", call_flock, checked(open("flocked", O_RDWR)));
	start("fcntl", call_fcntl, checked(open("ranged", O_RDWR)));
	epoll = start("epoll", call_epoll_wait, checked(epoll_create1(0)));
	start("poll", call_poll, pipe_end(0));
	start("child", call_waitpid, child);
	start("any-child", call_waitpid, -1);

	READY();
	dprintf(STDOUT_FILENO,
		"{\"port\": %d, \"empty\": %lu, \"full\": %lu, \"epoll\": %d, \"child\": %d, "
		"\"terminal\": \"%s\"}\n",
		port, inode(empty), inode(full), epoll, child, ttyname(terminal));
	SLEEP_FOR_EVER();
}
