/* Every other call of middle() is left by an exception, which a return probe would make fatal. */
#include "workload.h"

#include <stdexcept>

FRAME int inner(int round)
{
	if (round % 2)
		throw std::runtime_error("odd");
	return round;
}

FRAME int middle(int round)
{
	int value = inner(round);

	NO_TAIL_CALL();
	return value + 1;
}

FRAME int outer(int round)
{
	try {
		return middle(round) > 0;
	} catch (const std::runtime_error &) {
		return 1000;
	}
}

int main()
{
	int sum = 0;

	for (int round = 0; round < 100; round++)
		sum += outer(round);
	printf("result %d\n", sum);
}
