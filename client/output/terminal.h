/* What a descriptor's terminal, if it has one, can be used for. */
#pragma once

#include <stdbool.h>

/* Whether @fd is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* In columns; 0 when unknown. */
unsigned int terminal_get_width(int fd);

/* By the name of the locale, which over ssh is often one that this host does not have. */
bool terminal_speaks_utf8(void);

/* Whether $NO_COLOR is set; see https://no-color.org. */
bool terminal_refuses_colour(void);
