/* Spells things for a command line that a person may paste into a shell. */
#pragma once

#include "daemon/profile/selection.h"

/* A copy of @word, quoted only if a shell would make something else of it. */
char *spell_word(const char *word);

/* The options that pick the threads of @selection, each after a space; "" if it picks all. */
char *spell_selection(const struct selection *selection);

/* The same for --focus and --skip. */
char *spell_pruning(const struct selection *selection);
