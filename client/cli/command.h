/* A command of profctl, as the dispatcher, --help and completion see it. */
#pragma once

#include "client/cli/arguments.h"

struct command {
	const char *name;
	const char *summary; /* its line in the list of commands */
	const char *usage;   /* its --help, above the options */
	const char *examples;
	const struct option_group *const *groups; /* ends with NULL */
	bool (*run)(const struct arguments *arguments, GError **error);
};
