/* named NAME: runs under that thread name, whatever its bytes. */
#include "workload.h"

#include <sys/prctl.h>

int main(int argc, char **argv)
{
	CHECK(argc == 2 && prctl(PR_SET_NAME, argv[1]) == 0);
	READY();
	SPIN();
	return 0;
}
