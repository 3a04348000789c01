/* A process's executable mappings according to /proc. Reading them waits for its memory lock. */
#pragma once

#include "daemon/capture/code/file_finder.h"

struct listed_mapping {
	struct file_clue clue; /* its path is "" where there is none */
	uint64_t file_offset;
};

/* An array of struct listed_mapping, by address. Empty if the thread is gone. */
GArray *proc_maps_read(const char *proc_root, uint32_t tid);

/* The program that the thread runs. Its path, to be freed, is NULL if the thread is gone. */
struct file_clue proc_maps_read_program(const char *proc_root, uint32_t tid);
