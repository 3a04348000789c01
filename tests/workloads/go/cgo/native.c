/* The C half of main.go. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum {
	COMPUTE,
	BLOCK,
	CALLBACK,
	NESTED,
	THREAD
};

void goCallback(int mode);
void c_inner(int mode);
void c_outer(int mode);
void *c_thread(void *unused);

__attribute__((noinline)) void c_inner(int mode)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);

	/* Leaves no chain of frame pointers to follow by luck. */
	__asm__ volatile("mov $1, %%rbp" ::: "rbp");
	if (mode == BLOCK)
		pause();
	else if (mode != COMPUTE)
		goCallback(mode);
	for (int i = 0; mode == COMPUTE && i < 50; i++)
		if (read(zero, buffer, sizeof(buffer)) < 0)
			break;
	close(zero);
}

void *c_thread(void *unused)
{
	for (;;)
		c_inner(CALLBACK);
	return unused;
}

__attribute__((noinline)) void c_outer(int mode)
{
	pthread_t thread;

	if (mode != THREAD)
		c_inner(mode);
	else if (pthread_create(&thread, NULL, c_thread, NULL) == 0)
		pthread_join(thread, NULL);
	__asm__ volatile(""); /* no tail call */
}
