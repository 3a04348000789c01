/* For each number on its input, calls step_one(), step_two() and getppid() that many times. */
#include "workload.h"

FRAME int step_one(int value)
{
	return 3 * value + 1;
}

FRAME int step_two(int value)
{
	return value / 2;
}

FRAME void never_returns(void)
{
	for (;;)
		pause();
}

int main(void)
{
	char line[32];

	READY();
	while (fgets(line, sizeof(line), stdin)) {
		for (int left = (int)strtol(line, NULL, 10); left > 0; left--)
			step_two(step_one(getppid()));
		READY();
	}
	return 0;
}
