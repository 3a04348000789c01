/* What the parts that follow code share. */
#pragma once

#include "daemon/capture/losses.h"
#include "daemon/capture/mailbox.h"
#include "daemon/capture/text.h"

struct code_context {
	const struct capture_options *options;
	const char *proc_root;
	struct mailbox *mailbox;
	struct losses *losses;
	GMutex *labels;
	struct texts *texts;
};
