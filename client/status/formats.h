/* Prints the reply of the method Status. A missing or mistyped field reads as 0. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

struct status_format {
	const char *name;
	void (*print)(json_t *status, FILE *out);
};

/* For an unknown name, a usage error. */
const struct status_format *status_format_find(const char *name, GError **error);
