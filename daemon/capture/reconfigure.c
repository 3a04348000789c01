/* New settings for a capture that is running. */
#include "daemon/capture/engine.h"

struct reconfiguration {
	struct capture *capture;
	const struct capture_options *wanted;
};

static bool reconfigure_step(void *data, G_GNUC_UNUSED bool time_is_up)
{
	struct capture *capture = ((struct reconfiguration *)data)->capture;
	const struct capture_options *wanted = ((struct reconfiguration *)data)->wanted;
	struct capture_options *options = &capture->options;

	options->frequency_hz = wanted->frequency_hz;
	options->sweep_hz = wanted->sweep_hz;
	options->timeline_bytes = wanted->timeline_bytes;
	options->record_command_lines = wanted->record_command_lines;

	capture->bpf->bss->settings.record_titles = options->record_command_lines;
	wait_rules_free(capture->rules);
	capture->rules = wait_rules_new(wanted->wait_rules);
	timeline_set_max_bytes(capture->timeline, options->timeline_bytes);
	sweeper_set_max_hz(capture->sweeper, options->sweep_hz);
	leases_review(capture->leases);
	return true;
}

void capture_reconfigure(struct capture *capture, const struct capture_options *options)
{
	mailbox_await(capture->mailbox, reconfigure_step,
		      &(struct reconfiguration){capture, options}, 0);
}
