/* The bearer token (RFC 6750). Only its digest is kept, and no message quotes it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct token {
	uint8_t digest[32];
};

bool token_read(const char *path, struct token *token, GError **error);

/* @authorization is that header, or NULL. The time taken tells nothing about the token. */
bool token_accepts(const struct token *token, const char *authorization);
