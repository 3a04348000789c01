#include "client/output/progress.h"
#include "daemon/profile/duration.h"

#include <criterion/criterion.h>
#include <glib.h>

Test(progress, fills_in_proportion_and_never_wraps)
{
	g_autofree char *half = progress_format("Sampling", 5 * NS_PER_S, 10 * NS_PER_S, 80);
	g_autofree char *late = progress_format("Sampling", 11 * NS_PER_S, 10 * NS_PER_S, 80);
	g_autofree char *narrow = progress_format("Sampling", 0, NS_PER_S, 20);

	cr_expect_not_null(strstr(half, "[###############               ]  50% of 10 s"));
	cr_expect_not_null(strstr(late, "#] 100%"));
	cr_expect_eq(strlen(narrow), 19);
}
