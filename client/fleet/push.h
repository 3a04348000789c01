/* profctl push, in the program that has the network. */
#pragma once

#include "client/cli/arguments.h"

bool push_run(const struct arguments *arguments, GError **error);
