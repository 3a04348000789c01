/*
 * Keeps a block of memory compressed in small pieces, so that its pages can be given back and any
 * part of it soon restored in place.
 */
#pragma once

#include "symbolizer/cursor.h"

struct stowage;

/* @block must be writable, and outlast the stowage. NULL if there is no memory to compress it. */
struct stowage *stowage_new(struct cursor block);
void stowage_free(struct stowage *stowage);

/* Gives the block's pages back. */
void stowage_empty(struct stowage *stowage);

/* Makes so many bytes at @offset readable, as far as the block reaches. False if that failed. */
bool stowage_restore(struct stowage *stowage, uint64_t offset, size_t size);
