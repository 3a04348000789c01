/* What a comparison is against: the --base-* options, which start from the other profile's. */
#pragma once

#include "client/source/source.h"

extern const struct option_group baseline_options;

/* Gets @source's profile and its base. The caller frees both, even after a failure. */
bool baseline_query(const struct arguments *arguments, struct source *source, struct profile **base,
		    struct profile **current, GError **error);
