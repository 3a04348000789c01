#include "daemon/watchdog.h"

#include <systemd/sd-daemon.h>

/* One late round or one late ping then costs nothing. */
#define CHECKS_PER_TIMEOUT 4

struct watchdog {
	struct capture *capture;
	uint64_t rounds; /* at the last ping */
	bool is_stalled;
	guint source;
};

static gboolean watchdog_check(void *data)
{
	struct watchdog *watchdog = data;
	uint64_t rounds = capture_prod(watchdog->capture);
	bool is_stalled = rounds == watchdog->rounds;

	if (!is_stalled)
		sd_notify(false, "WATCHDOG=1");
	else if (!watchdog->is_stalled)
		g_message("the capture thread has stalled; systemd restarts profd if that lasts");
	watchdog->rounds = rounds;
	watchdog->is_stalled = is_stalled;
	return G_SOURCE_CONTINUE;
}

struct watchdog *watchdog_new(struct capture *capture)
{
	uint64_t timeout_us;

	if (sd_watchdog_enabled(false, &timeout_us) <= 0)
		return NULL;

	struct watchdog *watchdog = g_new0(struct watchdog, 1);
	guint interval_ms = CLAMP(timeout_us / 1000 / CHECKS_PER_TIMEOUT, 1, G_MAXINT);

	watchdog->capture = capture;
	/* Ahead of the clients, who may keep the loop busy for good. */
	watchdog->source =
		g_timeout_add_full(G_PRIORITY_HIGH, interval_ms, watchdog_check, watchdog, NULL);
	return watchdog;
}

void watchdog_free(struct watchdog *watchdog)
{
	if (!watchdog)
		return;
	g_source_remove(watchdog->source);
	g_free(watchdog);
}
