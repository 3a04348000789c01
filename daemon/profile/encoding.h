/*
 * Profiles and selections as JSON, for the socket. Decoding trusts nothing: it checks every type
 * and index, and fails with PROFILE_ERROR_INVALID and the name of what is wrong.
 */
#pragma once

#include "daemon/profile/selection.h"

#include <jansson.h>

json_t *profile_to_json(const struct profile *profile);
struct profile *profile_from_json(const json_t *json, GError **error);

/* Keys are the struct's fields, left out when unset; "states" is an array of names. */
json_t *selection_to_json(const struct selection *selection);

/* NULL and null select everything. @selection is written on success only; clear it after use. */
bool selection_from_json(const json_t *json, struct selection *selection, GError **error);
