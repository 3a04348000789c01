/* What replies say about the settings: how the last reload went, and what the rules leave out. */
#pragma once

#include "daemon/capture/capture.h"

#include <jansson.h>

/* It belongs to the main loop. */
struct reload_status {
	unsigned int count;  /* of good ones */
	char *error;	     /* why the last was refused; NULL after a good one */
	GStrv needs_restart; /* the keys whose new values are not in use; may be NULL */
};

/* Adds the config_* and filter_* fields to the reply of Status. */
void settings_put_status(json_t *reply, const struct reload_status *reloads,
			 struct capture *capture, const struct viewer *viewer);

/* Adds "exclusions" to @document, which it returns, if rules may have thinned out @selection. */
json_t *settings_put_exclusions(json_t *document, struct capture *capture,
				const struct selection *selection, const struct viewer *viewer);
