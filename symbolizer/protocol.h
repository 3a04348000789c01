/*
 * What the library and its worker say to each other. They come from one build, so records travel
 * as they lie in memory.
 *
 * The library sends a request. The worker may then ask for files, each WIRE_OPEN being answered
 * by a WIRE_GRANT, and ends the exchange with WIRE_REPLY or WIRE_ERROR.
 *
 * The worker is started as: profd-symbolizer MEMORY_LIMIT_BYTES CALL_TIMEOUT_MS DEBUG_DIR...
 */
#pragma once

#include "symbolizer/cpython.h"
#include "symbolizer/probes.h"

#include <stdint.h>

enum {
	WIRE_WORKER_FD = 3, /* the worker's end of the socket */
	WIRE_MAX_BYTES = 48 << 20,
	WIRE_MAX_REQUESTS = 1 << 20,
	WIRE_MAX_SEGMENTS = 256,
	WIRE_MAX_FRAMES = 128, /* at one address */
	WIRE_MAX_STRING = 1024,
};

enum wire_type {
	WIRE_LAYOUT, /* the descriptor → wire_layout, code_segment[], an unwind table */
	WIRE_NAME, /* the descriptor, wire_file, path, wire_request[] → wire_batch and its arrays */
	WIRE_RESCAN, /* the descriptor, wire_file, path → u32 symbol_source */
	WIRE_FORGET, /* u64 file ID → nothing */
	WIRE_TRIM,   /* u32 idle milliseconds, u32 whether to digest → u32 files still held */
	WIRE_PROBES, /* the descriptor, wire_file, path, u32 limit, globs → wire_probes */
	WIRE_USDT,   /* the descriptor → segments, u32 count, a wire_usdt each */
	WIRE_GRANT,  /* a descriptor, or none for a refusal */

	WIRE_OPEN, /* u32 wire_place, string */
	WIRE_REPLY,
	WIRE_ERROR, /* string */
};

enum wire_place {
	WIRE_PLACE_TARGET,     /* an absolute path in the target's root */
	WIRE_PLACE_HOST,       /* an absolute path under one of the host's debug directories */
	WIRE_PLACE_DEBUGINFOD, /* a build ID in hex */
	WIRE_PLACE_SPLIT_UNIT, /* a .dwo file: in the target's root, else beside the binary */
};

struct wire_file {
	uint64_t id;
	uint32_t skip_dwarf;
	uint32_t foreign_root; /* the target's root may not be the host's */
};

struct wire_request {
	uint64_t elf_vaddr;
	uint32_t disassemble;
	uint32_t is_data;
};

struct wire_layout {
	uint64_t end_vaddr;
	struct cpython_build cpython;
	uint32_t keeps_frame_pointers;
	uint32_t n_segments;
};

/*
 * Followed by a wire_symbol for each request, by the frames, and by the strings. A string is given
 * by its offset among those; offset 0 stands for none.
 */
struct wire_batch {
	uint32_t source;
	uint32_t build_id;
	uint32_t n_frames;
	uint32_t strings_size;
};

struct wire_symbol {
	uint64_t function_vaddr;
	uint32_t instruction;
	uint32_t first_frame;
	uint64_t n_frames;
};

struct wire_frame {
	uint32_t function;
	uint32_t file;
	uint32_t line;
	uint32_t decl_file;
};

/* Comes after the segments, which are a u32 count and code_segment[]. A wire_function each follows.
 */
struct wire_probes {
	uint32_t source;
	uint32_t n_matches;
	uint32_t n_functions;
};

/* Followed by its name, its refusal or an empty string, and its exits. */
struct wire_function {
	uint64_t elf_vaddr;
	struct probe_site entry;
	uint32_t n_exits;
	uint8_t is_go;
	uint8_t loops_to_entry;
	uint8_t is_also_inlined;
	uint8_t unused;
};

/* Followed by its provider, its name and its arguments. */
struct wire_usdt {
	uint64_t file_offset;
	uint64_t semaphore_offset;
	uint64_t n_arguments;
};
