/* The lines of profctl status about reloads, and about the include and exclude rules. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Prints nothing where there is nothing to say. */
void status_print_settings(const json_t *status, int label_width, FILE *out);
