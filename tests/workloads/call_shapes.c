/* Calls that are hard to pair with their returns. It ends by printing what it computed. */
#include "workload.h"

#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#define ROUNDS 30
#define ABYSS_DEPTH 135000

static long slept_ns[3];
static jmp_buf way_out;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* For 1, 2 or 4 ms. */
static FRAME void doze(int level)
{
	long start_ns = now_ns();

	usleep(1000 << level);
	slept_ns[level] += now_ns() - start_ns;
}

FRAME void c(void)
{
	doze(2);
	NO_TAIL_CALL();
}

FRAME void b(void)
{
	doze(1);
	c();
	NO_TAIL_CALL();
}

FRAME void a(void)
{
	doze(0);
	b();
	NO_TAIL_CALL();
}

FRAME long recurse(long depth)
{
	long below = depth > 1 ? recurse(depth - 1) : 0;

	__asm__ volatile("" : "+r"(below));
	return below + 1;
}

FRAME long jump_on(long value)
{
	return recurse(value + 1);
}

FRAME void escape(long round)
{
	if (round % 3 == 0)
		longjmp(way_out, 1);
}

FRAME long survive(long round)
{
	if (setjmp(way_out))
		return 0;
	escape(round);
	return 1;
}

static long run_child(void)
{
	int status;

	if (fork() == 0)
		_exit((int)recurse(7));
	CHECK(wait(&status) > 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main(int argc, char **argv)
{
	long start_ns = now_ns(), sum = 0;

	CHECK(argc > 1);
	for (long round = 0; round < ROUNDS; round++) {
		if (strcmp(argv[1], "chain") == 0)
			a();
		else if (strcmp(argv[1], "abyss") == 0)
			sum += recurse(round == 1 ? ABYSS_DEPTH : 1);
		else if (strcmp(argv[1], "recursion") == 0)
			sum += jump_on(99);
		else if (strcmp(argv[1], "longjmp") == 0)
			sum += survive(round);
		else
			sum += run_child() + recurse(1);
	}
	printf("result %ld %ld %ld %ld %ld\n", sum, now_ns() - start_ns, slept_ns[0], slept_ns[1],
	       slept_ns[2]);
	return 0;
}
