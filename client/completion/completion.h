/*
 * "profctl --complete WORD... PARTIAL", which the scripts for bash and zsh ask what PARTIAL may
 * become. It reads the tables of commands and options, so the scripts know neither.
 *
 * The first line of the answer is one of:
 *
 *   words      a candidate follows on each line, perhaps with a tab and a description
 *   files N    a file's name, after the first N characters of PARTIAL
 *   command N  another program's command line begins at the Nth WORD, counting from 1
 */
#pragma once

#include "client/cli/command.h"

/* @bare runs when none of @commands is named. @words end with NULL. */
void completion_print(const struct command *const *commands, size_t n_commands,
		      const struct command *bare, char *const *words, FILE *out);
