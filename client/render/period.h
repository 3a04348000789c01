/* The "window" of a document, in local time. */
#pragma once

#include "client/render/canvas.h"
#include "client/render/document.h"

/* NULL if @key holds no time. */
GDateTime *get_local_time(const json_t *object, const char *key);

/* "4.030s", "15m", "2h 30m", "3d 4h". */
char *period_format_length(double ns);

/* "60.00s, from 2026-12-24 03:11:00 to 03:12:00 CET", or NULL if the period is unknown. */
char *period_format(const json_t *window);

/* What of the period asked for has no samples, as prose; NULL if there is no such part. */
char *period_format_gaps(const json_t *window);

/* A line for each of the two, with the text at @column. */
void period_print(struct canvas *canvas, const json_t *window, size_t column);
