/* counted N: calls step() N times as soon as it starts, and exits with 7. Without N it goes on. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int parent;

__attribute__((noinline)) void step(void);

void step(void)
{
	parent = getppid();
}

int main(int argc, char **argv)
{
	if (argc > 1) {
		for (long i = strtol(argv[1], NULL, 10); i > 0; i--)
			step();
		return 7;
	}
	puts("ready");
	fflush(stdout);
	for (;;) {
		step();
		usleep(2000);
	}
}
