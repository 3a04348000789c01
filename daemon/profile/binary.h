/* A whole profile as compact bytes that later versions can read. docs/storage.md has the format. */
#pragma once

#include "daemon/profile/profile.h"

GBytes *profile_to_binary(const struct profile *profile);

/* Whether @bytes begin as such a profile does, of whatever version. */
bool profile_is_binary(const void *bytes, size_t size);

/* Trusts nothing: fails with PROFILE_ERROR_INVALID on damage, or on a version from the future. */
struct profile *profile_from_binary(const void *bytes, size_t size, GError **error);
