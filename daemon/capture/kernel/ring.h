/*
 * Reads a BPF ring buffer in place. libbpf's reader frees each record as it hands it over, and
 * records must stay put while those of several rings are sorted together.
 */
#pragma once

#include "bpf/shared.h"

#include <bpf/libbpf.h>
#include <glib.h>

struct ring;

struct ring *ring_new(const struct bpf_map *map, GError **error);
void ring_free(struct ring *ring);

/* The next record, unless it is later than @until_ns. It stays valid until ring_release(). */
const struct record_header *ring_next(struct ring *ring, uint64_t until_ns, uint32_t *size);
void ring_release(struct ring *ring);
