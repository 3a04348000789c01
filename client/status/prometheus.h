/* The reply of the method Status in Prometheus's text exposition format, version 0.0.4. No I/O. */
#pragma once

#include <jansson.h>

/* A field that the reply lacks gives no sample. Free the text with g_free(). */
char *status_to_prometheus(const json_t *status);
