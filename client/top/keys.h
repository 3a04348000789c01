/* What each key does to the model. */
#pragma once

#include "client/top/model.h"

/* Acts on every key that is waiting. */
void top_keys_read(struct top_model *model);
