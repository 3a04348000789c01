/*
 * The text of the socket's replies. jansson takes some 200 instructions for each byte, which was a
 * quarter of a report's time. These do the containers, plain ASCII and short decimals themselves,
 * and hand every other value to jansson, so text and values are exactly what it would make.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Fifteen digits give back a rounded percentage as it was written. */
#define JSON_TEXT_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))

/* Appends @value, which has no cycle. False if @text grows past @limit bytes, or it is not UTF-8.
 */
bool json_text_write(GString *text, json_t *value, size_t limit);

/* As json_loads() without flags: NULL unless @text is one object or array. */
json_t *json_text_read(const char *text);
