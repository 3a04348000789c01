#include "client/fleet/push.h"

#include "client/cli/errors.h"
#include "client/fleet/pusher.h"
#include "client/fleet/schema.h"
#include "client/output/output.h"
#include "client/process/interrupts.h"
#include "client/remote/remote.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>

#define LONGEST_EVERY_NS NS_PER_HOUR
#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (2 * NS_PER_MINUTE)
/* A failure that lasts is told again this often. */
#define REMINDER_US (INT64_C(600) * G_USEC_PER_SEC)
/* After a signal, for the windows that are still to be sent. */
#define FAREWELL_US (INT64_C(5) * G_USEC_PER_SEC)

struct service {
	struct pusher *pusher;
	uint64_t every_ns;
	struct interrupts interrupts;
	int64_t deadline_us; /* 0 until a signal has come */
	uint64_t backoff_ns; /* 0 while all is well */
	int64_t told_us;
};

static bool service_is_overdue(void *data)
{
	struct service *service = data;

	if (!service->deadline_us && becomes_readable(service->interrupts.fd, 0))
		service->deadline_us = g_get_monotonic_time() + FAREWELL_US;
	return service->deadline_us && g_get_monotonic_time() > service->deadline_us;
}

static bool service_catch_up(struct service *service, bool partial, GError **error)
{
	enum push_outcome outcome = PUSH_MORE;

	while (outcome == PUSH_MORE && !service_is_overdue(service))
		outcome = pusher_step(service->pusher, partial || service->deadline_us, error);
	return outcome != PUSH_FAILED;
}

/* Gives the pause before the next turn. Its spread keeps a fleet from coming all at once. */
static double service_take_turn(struct service *service, bool partial)
{
	g_autoptr(GError) error = NULL;

	if (service_catch_up(service, partial, &error)) {
		if (service->backoff_ns && !service->deadline_us)
			notice("sending works again, and has caught up");
		service->backoff_ns = 0;
		return (double)service->every_ns * g_random_double_range(0.8, 1);
	}
	if (service->deadline_us) {
		notice("%s (the rest is sent at the next start)", error->message);
	} else if (!service->backoff_ns ||
		   g_get_monotonic_time() > service->told_us + REMINDER_US) {
		notice("%s (trying again until it works)", error->message);
		service->told_us = g_get_monotonic_time();
	}
	service->backoff_ns = CLAMP(2 * service->backoff_ns, FIRST_BACKOFF_NS, LONGEST_BACKOFF_NS);
	return (double)service->backoff_ns * g_random_double_range(0.5, 1);
}

/* The first turn and the last also send the minute that is not over. */
static bool service_run(struct service *service, struct clickhouse *clickhouse, GError **error)
{
	if (!interrupts_open(&service->interrupts, error))
		return false;
	clickhouse_set_watch(clickhouse, service_is_overdue, service);
	for (bool is_first = true; !service->deadline_us; is_first = false) {
		double pause_ns =
			service_take_turn(service, is_first || service->every_ns < NS_PER_MINUTE);

		becomes_readable(service->interrupts.fd, (int)(pause_ns / NS_PER_MS));
	}
	clickhouse_set_watch(clickhouse, NULL, NULL);
	interrupts_close(&service->interrupts);
	return true;
}

static bool push_once(struct pusher *pusher, GError **error)
{
	enum push_outcome outcome = PUSH_MORE;

	while (outcome == PUSH_MORE)
		outcome = pusher_step(pusher, true, error);
	if (outcome == PUSH_FAILED)
		return false;

	uint64_t count = pusher_count_batches(pusher);

	notice("sent %" PRIu64 " batch%s; the server has every finished window", count,
	       count == 1 ? "" : "es");
	return true;
}

static bool print_schema(const struct pusher_options *options, const char *path, GError **error)
{
	g_autoptr(GPtrArray) statements = schema_list_statements(
		clickhouse_get_database(options->clickhouse), options->cluster);
	g_autoptr(output_t) output = output_new(path, error);
	FILE *out = output ? output_begin(output, false, error) : NULL;

	if (!out)
		return false;
	for (uint32_t i = 0; i < statements->len; i++)
		fprintf(out, "%s%s;\n", i ? "\n" : "", (const char *)statements->pdata[i]);
	return output_finish(output, error);
}

bool push_run(const struct arguments *arguments, GError **error)
{
	struct clickhouse_options where =
		clickhouse_options_read(arguments_get(arguments, "to"), arguments);
	struct service service = {.every_ns = NS_PER_MINUTE};

	if (!arguments_get_duration(arguments, "every", &service.every_ns, error))
		return false;
	if (service.every_ns > LONGEST_EVERY_NS)
		return fail_usage(error, "--every is over an hour, when history loses detail; give "
					 "less, or run push --once from a timer");

	g_autoptr(clickhouse_t) clickhouse = clickhouse_new(&where, error);
	struct pusher_options options = {
		clickhouse,
		remote_choose_socket(arguments_get(arguments, "socket")),
		arguments_get(arguments, "cluster"),
		arguments_get(arguments, "host") ?: g_get_host_name(),
		arguments_get_all(arguments, "label"),
	};

	if (!clickhouse)
		return false;
	if (arguments_get(arguments, "print-schema"))
		return print_schema(&options, arguments_get(arguments, "output"), error);
	if (arguments_get(arguments, "create-schema"))
		return schema_ensure(clickhouse, options.cluster, error);

	g_autoptr(pusher_t) pusher = pusher_new(&options);

	service.pusher = pusher;
	return arguments_get(arguments, "once") ? push_once(pusher, error)
						: service_run(&service, clickhouse, error);
}
