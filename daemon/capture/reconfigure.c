/* New settings for a capture that is running. */
#include "daemon/capture/engine.h"

#define SWEEP_NS (2 * NS_PER_S)

struct reconfiguration {
	struct capture *capture;
	const struct capture_options *wanted;
	uint64_t ticket;
};

static void reconfigure_apply(struct capture *capture, const struct capture_options *wanted)
{
	struct capture_options *options = &capture->options;

	options->frequency_hz = wanted->frequency_hz;
	options->sweep_hz = wanted->sweep_hz;
	options->timeline_bytes = wanted->timeline_bytes;
	options->budgets = wanted->budgets;
	options->record_command_lines = wanted->record_command_lines;

	capture->bpf->bss->settings.record_titles = options->record_command_lines;
	gate_set_rules(capture->gate, wanted->filter_rules);
	wait_rules_unref(capture->rules);
	capture->rules = wait_rules_new(wanted->wait_rules);
	timeline_set_max_bytes(capture->timeline, options->timeline_bytes);
	sweeper_set_max_hz(capture->sweeper, options->sweep_hz);
	leases_review(capture->leases);
	pins_configure(capture->pins, wanted);
}

/* A sweep of all threads finds those that the new rules leave out or let in. */
static bool reconfigure_step(void *data, bool time_is_up)
{
	struct reconfiguration *change = data;
	struct capture *capture = change->capture;

	if (!change->ticket) {
		reconfigure_apply(capture, change->wanted);
		if (!capture->options.record_command_lines)
			tracker_forget_titles(capture->tracker);
		change->ticket = sweeper_request(capture->sweeper, &(uint32_t){0}, 1);
	}
	if (capture->sweeps.tickets_served < change->ticket && !time_is_up)
		return false;
	/* Some were on their way when the setting changed. */
	if (!capture->options.record_command_lines)
		tracker_forget_titles(capture->tracker);
	tracker_link_ancestors(capture->tracker);
	return true;
}

void capture_reconfigure(struct capture *capture, const struct capture_options *options)
{
	mailbox_await(capture->mailbox, reconfigure_step,
		      &(struct reconfiguration){capture, options}, clock_now_ns() + SWEEP_NS);
}
