#include "client/status/prometheus.h"

#include <criterion/criterion.h>
#include <glib.h>

static char *render(const char *reply)
{
	json_auto_t *status = json_loads(reply, 0, NULL);

	cr_assert(status);
	return status_to_prometheus(status);
}

Test(status_prometheus, labels_are_escaped)
{
	g_autofree char *text = render("{\"daemon_version\": \"a\\\"b\\\\c\\nd\\u001b\"}");

	cr_assert(strstr(text, "{version=\"a\\\"b\\\\c\\nd\xef\xbf\xbd\"} 1\n"), "%s", text);
}

Test(status_prometheus, a_missing_field_is_no_sample_and_its_siblings_keep_their_type)
{
	g_autofree char *text = render("{\"worker_cpu_ns\": 1500000000, \"threads\": \"x\"}");

	cr_assert(strstr(text, "# TYPE profd_cpu_seconds_total counter\n"
			       "profd_cpu_seconds_total{part=\"workers\"} 1.5\n"));
	cr_assert_not(strstr(text, "threads") || strstr(text, "governor"), "%s", text);
}
