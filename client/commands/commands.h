/* profctl's commands. Each is a file here and a row in the table of commands.c. */
#pragma once

#include "client/cli/command.h"

extern const struct command overview_command; /* runs when none is named */
extern const struct command report_command;
extern const struct command stacks_command;
extern const struct command ps_command;
extern const struct command top_command;
extern const struct command diff_command;
extern const struct command calls_command;
extern const struct command export_command;
extern const struct command status_command;
extern const struct command doctor_command;
extern const struct command push_command;
extern const struct command serve_command;

/* -o, --socket and --help, which every command lists last. */
extern const struct option_group common_options;

/* Does what @words, the command line after the program's name, asks for. */
bool commands_dispatch(char **words, GError **error);
