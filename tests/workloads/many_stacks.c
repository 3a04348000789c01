/* Runs in turn at the end of each of the 2048 paths of eleven calls to left() or right(). */
#include "workload.h"

#define DEPTH 11

typedef void step(unsigned int path, int depth);
static step left, right;

static FRAME void leaf(void)
{
	BURN(100000);
}

#define STEP(path, depth)                                                        \
	do {                                                                     \
		if ((depth) == DEPTH)                                            \
			leaf();                                                  \
		else                                                             \
			((path) >> (depth)&1 ? right : left)(path, (depth) + 1); \
		NO_TAIL_CALL();                                                  \
	} while (0)

static FRAME void left(unsigned int path, int depth)
{
	STEP(path, depth);
}

static FRAME void right(unsigned int path, int depth)
{
	STEP(path, depth);
}

int main(void)
{
	READY();
	for (unsigned int path = 0;; path++)
		STEP(path, 0);
}
