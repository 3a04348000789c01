/* Taking and ending a lease, from another thread. */
#include "daemon/capture/query/refresh.h"

#define ATTACH_NS (2 * NS_PER_S)

struct attach {
	struct capture_lease *lease;
	struct refresh refresh;
	GError *error;
};

static bool attach_step(void *data, bool time_is_up)
{
	struct attach *attach = data;
	struct capture_lease *lease = attach->lease;

	if (!lease->frequency_hz)
		lease->frequency_hz = lease->capture->options.frequency_hz;
	if (!attach->refresh.ticket && !leases_add(lease->capture->leases, lease, &attach->error))
		return true;
	if (!refresh_step(&attach->refresh, time_is_up))
		return false;
	lease->since_ns = clock_now_ns();
	return true;
}

static void lease_end(void *data)
{
	struct capture_lease *lease = data;

	leases_remove(lease->capture->leases, lease);
	selection_clear(&lease->selection);
	g_free(lease);
}

struct capture_lease *capture_attach(struct capture *capture, const struct selection *selection,
				     const struct viewer *viewer, unsigned int frequency_hz,
				     GError **error)
{
	if ((selection->pid || selection->tid) &&
	    gate_find(capture->gate, selection, viewer, error))
		return NULL;

	struct capture_lease *lease = g_new0(struct capture_lease, 1);
	struct attach attach = {lease, {capture, &lease->scope}};

	lease->capture = capture;
	selection_copy(&lease->selection, selection);
	lease->scope = (struct scope){&lease->selection, *viewer, .since_ns = clock_now_ns()};
	lease->frequency_hz = MIN(frequency_hz, CAPTURE_MAX_HZ);
	mailbox_await(capture->mailbox, attach_step, &attach, clock_now_ns() + ATTACH_NS);
	if (!attach.error)
		return lease;
	g_propagate_error(error, attach.error);
	capture_lease_free(lease);
	return NULL;
}

void capture_lease_free(struct capture_lease *lease)
{
	if (lease)
		mailbox_post(lease->capture->mailbox, lease_end, lease);
}

bool capture_lease_is_alive(const struct capture_lease *lease)
{
	return lease->alive;
}
