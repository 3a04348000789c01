/* What the daemon and the programs for Python's calls agree on. */
#pragma once

#include <linux/types.h>

#define PYTHON_CALL_FILE_BYTES 384
#define PYTHON_CALL_NAME_BYTES 128
#define PYTHON_MAX_GLOBS 32
#define PYTHON_GLOB_MAX_STEPS 63

/* All that the probes tell of a function. Both strings are padded with NULs. */
struct python_call_name {
	char file[PYTHON_CALL_FILE_BYTES];
	char function[PYTHON_CALL_NAME_BYTES];
};

/* A glob as an automaton. Bit i of a state: the text so far matches its first i characters. */
struct python_pattern {
	__u64 steps[256]; /* for each byte, the positions that it moves on from */
	__u64 stars;	  /* positions that stay on any byte */
	__u64 end;
};

struct python_glob {
	struct python_pattern file;
	struct python_pattern function;
};

/* In a path a star stops at a slash, and a match may begin after any slash. */
static inline __u64 python_pattern_step(const struct python_pattern *pattern, __u64 state,
					__u8 byte, int is_path)
{
	__u64 moved = (state & pattern->steps[byte]) << 1;

	return is_path && byte == '/' ? moved | 1 : moved | (state & pattern->stars);
}

/* A probe's cookie holds the offsets in struct pt_regs of its two strings: the file's above. */
#define PYTHON_COOKIE_SHIFT 16
