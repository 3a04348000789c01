/* The reply of the method Status, for a person. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void status_print_text(json_t *status, FILE *out);
