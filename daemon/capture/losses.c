#include "daemon/capture/losses.h"

static const struct capture_counter descriptions[N_LOSSES] = {
	[LOSS_SAMPLES] = {"samples", "CPU samples that found the ring full"},
	[LOSS_EVENTS] = {"events", "fork, exec and exit events that were missed"},
	[LOSS_CUT_SNAPSHOTS] = {"cut_snapshots", "stacks cut short to save room in the ring"},
	[LOSS_THREADS] = {"threads", "times the kernel had no storage for a thread"},
	[LOSS_MAPPINGS] = {"mappings", "mapping records lost, and made up for from /proc"},
	/* Programs that read the status may ask for it by name. */
	[LOSS_KERNEL_STACKS] = {"walked_stacks", "always 0: these stacks travel in their samples"},
	[LOSS_RACED] = {"raced", "threads that woke while their stack was being copied"},
	[LOSS_UNAVAILABLE] = {"unavailable", "stacks whose memory was locked"},
	[LOSS_HUNG_COPIES] = {"hung_copies", "stack copies that overran their deadline"},
	[LOSS_PUT_OFF] = {"put_off", "times a process's stacks were left to a later sweep"},
	[LOSS_LATE_QUERIES] = {"late_queries", "queries answered before all their stacks were in"},
	[LOSS_HURRIED] = {"hurried", "stacks that could wait no longer for a file"},
	[LOSS_FILES] = {"files", "mapped files that could not be opened or read"},
	[LOSS_WORKERS] = {"worker_restarts", "symbolizer workers that died or were stopped"},
	[LOSS_HISTORY] = {"history_evictions", "stretches of history dropped early for room"},
	[LOSS_SHED_TIMELINE] = {"shed_timeline",
				"stretches of samples dropped from memory for memory_budget"},
	[LOSS_SHED_TABLES] = {"shed_tables", "idle unwind tables dropped for memory_budget"},
	[LOSS_JIT_CONTESTED] = {"jit_contested", "JIT frames in code that was just being replaced"},
	[LOSS_JIT_LIMITS] = {"jit_limits", "JIT frames left unnamed by a limit on time or memory"},
	[LOSS_PYTHON_FRAMES] = {"python_frames", "stacks whose Python frames could not be read"},
	[LOSS_TRUNCATED + TRUNCATION_STACK_LIMIT] = {"truncated_stack_limit",
						     "stacks deeper than their snapshot"},
	[LOSS_TRUNCATED + TRUNCATION_NO_MAPPING] = {"truncated_no_mapping",
						    "stacks that led outside every mapping"},
	[LOSS_TRUNCATED + TRUNCATION_NO_FILE] = {"truncated_no_file",
						 "stacks that led into an unreadable file"},
	[LOSS_TRUNCATED + TRUNCATION_NO_RULE] = {"truncated_no_rule",
						 "stacks that led into code without unwind rules"},
	[LOSS_TRUNCATED + TRUNCATION_BAD_RULE] = {"truncated_bad_rule",
						  "stacks whose unwind rule could not be followed"},
	[LOSS_TRUNCATED +
		TRUNCATION_UNSUPPORTED] = {"truncated_unsupported", "stacks of 32-bit processes"},
};

void losses_describe(const struct losses *losses, struct capture_status *status)
{
	G_STATIC_ASSERT(N_LOSSES <= G_N_ELEMENTS(status->losses));

	status->n_losses = N_LOSSES;
	for (int i = 0; i < N_LOSSES; i++) {
		status->losses[i] = descriptions[i];
		status->losses[i].value = losses->count[i];
	}
}
