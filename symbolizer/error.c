#include "symbolizer/error.h"

bool symbolizer_fail(GError **error, enum symbolizer_error code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error, g_error_new_valist(SYMBOLIZER_ERROR, code, format, args));
	va_end(args);
	return false;
}

bool symbolizer_fail_reply(GError **error)
{
	return symbolizer_fail(error, SYMBOLIZER_ERROR_BAD_REPLY,
			       "the symbolizer's worker sent a malformed reply");
}
