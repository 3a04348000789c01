/*
 * The socket's place in the file system, taken in two steps: the claim, which settles that no other
 * daemon has the path, comes before any costly work; the socket appears when that work is done.
 */
#pragma once

#include <glib.h>

struct listener;

/* Locks PATH.lock and removes a stale socket. Anything else at @path is an error, and stays. */
struct listener *listener_claim(const char *path, GError **error);

/* Creates the socket, for every user. Returns a descriptor that stays the listener's, or -1. */
int listener_open(struct listener *listener, GError **error);

/* Removes the socket and the lock. */
void listener_free(struct listener *listener);
typedef struct listener listener_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listener_t, listener_free)
