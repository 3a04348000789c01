/*
 * The program of "profctl report -- COMMAND". It is forked and held, so that the daemon can attach
 * to its PID before its first instruction.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct child;

/* Its standard output will be profctl's standard error. @argv must outlive it. */
struct child *child_new(char *const *argv, char *const *environment, GError **error);

/* A child that is still held ends without having run. One that runs is left running. */
void child_free(struct child *child);
typedef struct child child_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(child_t, child_free)

pid_t child_get_pid(const struct child *child);

/* A descriptor that becomes readable when the child has ended. */
int child_get_fd(const struct child *child);

/* Lets it run its program. Fails if that cannot be run. */
bool child_release(struct child *child, GError **error);

/* Its two halves, for a tracer, which must keep the child going between them. */
void child_open_gate(const struct child *child);
bool child_confirm_exec(struct child *child, GError **error);

/* Gives a child that has had a signal a moment to end. */
void child_allow_to_end(const struct child *child);

/* Does not block. Says on stderr how it ended or that it has not, unless it succeeded. */
void child_report_end(const struct child *child);
