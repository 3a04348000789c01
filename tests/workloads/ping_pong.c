/* ping_pong MS: two processes pass a byte to and fro for that long. Prints round trips a second. */
#include "clock.h"

#define BATCH 1000

static FRAME void echo(int in, int out)
{
	char byte;

	while (read(in, &byte, 1) == 1)
		CHECK(write(out, &byte, 1) == 1);
}

static FRAME double serve(int in, int out, uint64_t duration_ns)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), elapsed_ns, trips = 0;
	char byte = 0;

	do {
		for (int i = 0; i < BATCH; i++)
			CHECK(write(out, &byte, 1) == 1 && read(in, &byte, 1) == 1);
		trips += BATCH;
		elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	} while (elapsed_ns < duration_ns);
	return 1e9 * (double)trips / (double)elapsed_ns;
}

int main(int argc, char **argv)
{
	int ping[2], pong[2];
	pid_t child;

	CHECK(argc == 2 && pipe(ping) == 0 && pipe(pong) == 0);
	CHECK((child = fork()) >= 0);
	if (child == 0) {
		close(ping[1]);
		echo(ping[0], pong[1]);
		return 0;
	}
	printf("%.0f\n", serve(pong[0], ping[1], atoi(argv[1]) * NS_PER_MS));
	return 0;
}
