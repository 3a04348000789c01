#include "daemon/capture/kernel/requirements.h"

#include <criterion/criterion.h>

static bool accepts(const char *release, const char *version)
{
	g_autoptr(GError) error = NULL;
	bool accepted = requirements_check_kernel(release, version, &error);

	cr_assert(accepted ||
		  (strstr(error->message, release) && strstr(error->message, "6.1.36")));
	return accepted;
}

Test(requirements, the_oldest_kernel_is_6_1_36)
{
	cr_assert_not(accepts("5.15.200-generic", "#1 SMP"));
	cr_assert_not(accepts("6.1.35", "#1 SMP"));
	cr_assert(accepts("6.1.36", "#1 SMP"));
	cr_assert(accepts("6.12.0", "#1 SMP"));
	cr_assert(accepts("7.0", "#1 SMP"));
}

Test(requirements, debian_gives_the_patch_level_in_the_version)
{
	cr_assert_not(accepts("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	cr_assert(accepts("6.1.0-10-amd64", "#1 SMP Debian 6.1.38-1 (2023-07-14)"));
	cr_assert_not(accepts("5.10.0-9-amd64", "#1 SMP Debian 12.2.0"));
}
