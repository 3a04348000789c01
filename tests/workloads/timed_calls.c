/* For each number on its input, makes that many calls of traced() and prints the ns of each. */
#include "workload.h"

#include <time.h>

static FRAME int helper(int value)
{
	return value + 1;
}

/* It begins with a push, as most functions do. */
FRAME int traced(int value)
{
	return helper(value) ^ value;
}

int main(void)
{
	char line[32];

	READY();
	while (fgets(line, sizeof(line), stdin)) {
		int count = (int)strtol(line, NULL, 10);
		struct timespec start, end;

		clock_gettime(CLOCK_MONOTONIC, &start);
		for (int i = 0; i < count; i++)
			traced(i);
		clock_gettime(CLOCK_MONOTONIC, &end);
		dprintf(STDOUT_FILENO, "%f\n",
			((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) /
				count);
	}
	return 0;
}
