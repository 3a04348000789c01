/* Why a call on a symbolizer failed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SYMBOLIZER_ERROR g_quark_from_static_string("profd-symbolizer-error")

enum symbolizer_error {
	SYMBOLIZER_ERROR_SYSTEM, /* nothing to do with the file: a later call may succeed */
	SYMBOLIZER_ERROR_BAD_FILE,
	SYMBOLIZER_ERROR_BAD_REPLY,
	SYMBOLIZER_ERROR_DIED,
	SYMBOLIZER_ERROR_TIMEOUT,
	SYMBOLIZER_ERROR_INTERRUPTED,
};

/* These set @error and return false. */
bool symbolizer_fail(GError **error, enum symbolizer_error code, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
bool symbolizer_fail_reply(GError **error);
