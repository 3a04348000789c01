/* A command line, read against tables of options. The same tables give --help. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct option_row {
	const char *name;
	const char *value_name; /* NULL for a switch */
	const char *help;	/* a newline continues it in the same column; NULL: unlisted */
	char letter;		/* 0 for none */
	bool repeats;		/* it may be given more than once */
	bool gathers;		/* it repeats, and the words after its value are values too */
};

struct option_group {
	const char *title;
	const struct option_row *rows; /* up to one without a name */
};

struct arguments;

/* @groups and @words end with NULL. What follows "--" is kept as a command to run. */
struct arguments *arguments_parse(const struct option_group *const *groups, char *const *words,
				  GError **error);
void arguments_free(struct arguments *arguments);
typedef struct arguments arguments_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arguments_t, arguments_free)

/* Whether the command has such an option. */
bool arguments_accept(const struct arguments *arguments, const char *name);

/* The option's value, "" for a switch, or NULL if it was not given. */
const char *arguments_get(const struct arguments *arguments, const char *name);

/* Every value of an option that repeats, or NULL if it was not given. */
char *const *arguments_get_all(const struct arguments *arguments, const char *name);

/* NULL without a "--". */
char *const *arguments_get_command(const struct arguments *arguments);

/* These leave their result alone when the option was not given. */
bool arguments_get_number(const struct arguments *arguments, const char *name, uint32_t max,
			  uint32_t *number, GError **error);
bool arguments_get_limit(const struct arguments *arguments, const char *name, uint32_t *limit,
			 GError **error); /* "all" is UINT32_MAX */
bool arguments_get_duration(const struct arguments *arguments, const char *name,
			    uint64_t *duration_ns, GError **error);

void option_groups_print(const struct option_group *const *groups, FILE *out);
