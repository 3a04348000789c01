/* A progress bar on stderr, drawn only while that is a terminal with profctl in its foreground. */
#pragma once

#include <stdint.h>

/* The bar's line, of fewer than @width columns. */
char *progress_format(const char *verb, uint64_t done_ns, uint64_t total_ns, unsigned int width);

void progress_draw(const char *verb, uint64_t done_ns, uint64_t total_ns);
void progress_erase(void);
