/* What a runtime needs in order to name its code. A new one is a file and a row in runtimes.c. */
#pragma once

#include "client/runtimes/runtimes.h"

/* Changes the launch's words or environment, if that can do the command no harm. */
typedef void runtime_prepare(struct launch *launch);

runtime_prepare node_prepare;
runtime_prepare java_prepare;

/* The last part of @path. */
const char *runtime_program_name(const char *path);

/* Whether @path is called what Node is. */
bool node_is_program(const char *path);

/* Whether any of @words has @part in it. */
bool runtime_words_mention(char *const *words, const char *part);

/* Runs @argv to its end with no input or output. False if it ran and failed, or hung. */
bool runtime_accepts(const char *const *argv, char **environment);

/*
 * Which files of a Node process exist only because of node_prepare(). It uses libc alone.
 * @arguments and @options are its command line and NODE_OPTIONS.
 */
struct node_leftovers {
	bool map;
	bool logs;
};

struct node_leftovers node_judge_leftovers(const char *arguments, const char *options);
