/*
 * The code objects that the BPF programs have sent, by ID, and a site for each of their lines that
 * a stack has been at. One that is dropped, for room or from disuse, is simply sent again.
 */
#pragma once

#include "bpf/shared.h"
#include "daemon/capture/code/modules.h"

struct python_codes;

/* @map_fd is the BPF map that says which need not be sent. */
struct python_codes *python_codes_new(int map_fd, struct modules *modules, struct texts *texts);
void python_codes_free(struct python_codes *codes);

void python_codes_add(struct python_codes *codes, const struct segment *segment, uint64_t now_ns);

/* False if the frame's code is unknown. Else @site is borrowed, or NULL for a frame not to show. */
bool python_codes_locate(struct python_codes *codes, const struct segment *frame, uint64_t now_ns,
			 struct site **site);

void python_codes_maintain(struct python_codes *codes, uint64_t now_ns);
