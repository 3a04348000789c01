/* Runs in a function that libc calls back: main > sort_numbers > qsort > compare. */
#include "workload.h"

static FRAME int compare(const void *left, const void *right)
{
	SPIN();
	return *(const int *)left - *(const int *)right;
}

static FRAME void sort_numbers(void)
{
	int numbers[] = {5, 3, 8, 1, 7, 2, 6, 4};

	qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
}

int main(void)
{
	READY();
	sort_numbers();
	return 0;
}
