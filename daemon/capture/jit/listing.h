/*
 * What one process has said about its generated code, in a perf map, a jitdump or both.
 *
 * A listing belongs to one thread at a time: to a reader during jit_listing_update() and
 * jit_listing_free(), which may block, and otherwise to the capture thread.
 */
#pragma once

#include "daemon/capture/jit/map_file.h"
#include "symbolizer/jit/code_map.h"
#include "symbolizer/jit/code_name.h"

struct jit_listing;

struct jit_update {
	struct map_writer writer;
	struct file_clue jitdump; /* its path is NULL where none is mapped */
	enum code_runtime runtime;
	size_t allowance;  /* bytes that may be read; on return, what is left */
	uint64_t watch_ns; /* how long to go on noting the perf map's length */
};

struct jit_state {
	uint64_t read_ns;   /* all that was written before this has been read */
	bool lagging;	    /* the last update ran out of allowance */
	bool has_names;	    /* a file is in use */
	uint32_t editions;  /* perf maps read to their end, counting each rewrite */
	uint64_t dumped_ns; /* the jitdump's last record; later ones may be buffered */
	size_t bytes;
	char problem[160]; /* for code that has no name */
};

struct jit_match {
	struct code *code; /* NULL: none. Its data is the caller's, and is never freed */
	uint32_t line;	   /* 0 if unknown */
	enum code_runtime runtime;
	bool contested;	  /* the perf map has several names for about that time */
	bool provisional; /* a jitdump record that is yet to be written may say otherwise */
};

struct jit_listing *jit_listing_new(const char *proc_root);
void jit_listing_free(struct jit_listing *listing);

void jit_listing_update(struct jit_listing *listing, struct jit_update *update);
struct jit_state jit_listing_state(const struct jit_listing *listing);

/* The code at @addr at @time_ns, which must not be after the state's read_ns. */
struct jit_match jit_listing_find(const struct jit_listing *listing, uint64_t addr,
				  uint64_t time_ns);

/* By the jitdump alone. */
struct jit_match jit_listing_find_dumped(const struct jit_listing *listing, uint64_t addr,
					 uint64_t time_ns);

/* The only code that the present edition of the perf map has ever had at @addr. */
struct jit_match jit_listing_find_undated(const struct jit_listing *listing, uint64_t addr);

/* Forget what no lookup at @time_ns or later can find, in the perf map and in the jitdump. */
void jit_listing_expire_mapped(struct jit_listing *listing, uint64_t time_ns);
void jit_listing_expire_dumped(struct jit_listing *listing, uint64_t time_ns);
