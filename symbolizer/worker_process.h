/* The life of the worker as a child process: started on demand, killed without ceremony. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct worker_process;

/* Copies @argv and starts nothing. */
struct worker_process *worker_process_new(char *const *argv);
void worker_process_free(struct worker_process *worker);

bool worker_process_start(struct worker_process *worker, GError **error);
void worker_process_stop(struct worker_process *worker);

/* The socket to the worker; -1 when it is stopped. */
int worker_process_socket(const struct worker_process *worker);

/* Between calls: whether a started worker has gone, or has spoken out of turn. */
bool worker_process_is_lost(const struct worker_process *worker);

/* 0 when it is stopped. For any thread. */
pid_t worker_process_pid(const struct worker_process *worker);
