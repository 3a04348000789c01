/*
 * Addresses to names and unwind rules, for files that may be hostile.
 *
 * The caller never parses a file. It hands descriptors to a worker process without privileges,
 * and checks what comes back. A worker that dies or overruns its time is replaced on the next
 * call; only the call that it was serving fails.
 *
 * Calls block, for a bounded time. A symbolizer belongs to one thread at a time.
 */
#pragma once

#include "symbolizer/cpython.h"
#include "symbolizer/error.h"
#include "symbolizer/unwind_table.h"

#include <sys/types.h>

struct symbolizer;

struct symbolizer_options {
	const char *worker_path;       /* NULL: beside the running program, in PROFD_LIBEXEC */
	const char *const *debug_dirs; /* NULL: /usr/lib/debug */
	const char *debuginfod_cache;  /* where fetched debug files appear; NULL: none */
	size_t memory_limit_bytes;     /* of the worker; 0: the default */
	unsigned int call_timeout_ms;  /* 0: the default */
};

/* A file as one target sees it. The descriptors stay the caller's. */
struct symbolizer_file {
	uint64_t id;	  /* the caller's name for it, never reused: the worker caches under it */
	int fd;		  /* a regular file, open for reading */
	const char *path; /* inside the target's root; NULL when it has none */
	int root_fd;	  /* the target's root directory; -1 when that is the caller's own */
	uid_t uid;	  /* the rights with which paths that the target supplies are opened */
	gid_t gid;
};

/* A loadable, executable segment. */
struct code_segment {
	uint64_t file_offset;
	uint64_t elf_vaddr;
	uint64_t size;
};

/* What it takes to walk a stack through a file. */
struct code_layout {
	struct code_segment *segments; /* by address */
	size_t n_segments;
	uint64_t end_vaddr;	    /* of all that is loaded, data included */
	bool keeps_frame_pointers;  /* by its language's ABI: Go whose own table is unusable */
	struct unwind_table *table; /* never NULL; may be empty */
	struct cpython_build cpython;
};

struct symbol_frame {
	const char *function;  /* demangled; NULL when no name is certain */
	const char *file;      /* of the line below; NULL when unknown */
	uint32_t line;	       /* 0 when unknown */
	const char *decl_file; /* where the function is defined; NULL when unknown */
};

/* What is at one address. */
struct symbol {
	uint64_t function_vaddr; /* the enclosing function's start; the address itself if unknown */
	const char *instruction; /* disassembled, when asked for; else NULL */
	uint32_t n_frames;	 /* at least 1 */
	const struct symbol_frame *frames; /* innermost first; all but the last are inlined */
};

struct symbol_request {
	uint64_t elf_vaddr;
	bool disassemble; /* @elf_vaddr starts an instruction, and its text is wanted */
	bool is_data;	  /* the variable there is wanted, in place of a function */
};

/* The best source of names that a file has. */
enum symbol_source {
	SYMBOL_SOURCE_NONE,
	SYMBOL_SOURCE_EXPORTS, /* the dynamic symbols alone: the file is stripped */
	SYMBOL_SOURCE_SYMTAB,
	SYMBOL_SOURCE_DWARF,
};

/* Owns all that it points to. Its strings come from the file: any bytes, of bounded length. */
struct symbol_batch {
	const char *build_id; /* in hex; NULL when the file has none */
	enum symbol_source source;
	size_t n_symbols;
	const struct symbol *symbols; /* one for each request, in order */
};

struct symbolizer_stats {
	pid_t worker_pid; /* 0 when none runs */
	uint64_t worker_restarts;
};

/* The worker is started by the first call that needs it. Fails if its program is missing. */
struct symbolizer *symbolizer_new(const struct symbolizer_options *options, GError **error);
void symbolizer_free(struct symbolizer *symbolizer);

struct code_layout *symbolizer_read_layout(struct symbolizer *symbolizer,
					   const struct symbolizer_file *file, GError **error);
void code_layout_free(struct code_layout *layout);

/* A file without names is an outcome, not an error. */
struct symbol_batch *symbolizer_name(struct symbolizer *symbolizer,
				     const struct symbolizer_file *file,
				     const struct symbol_request *requests, size_t n_requests,
				     GError **error);
void symbol_batch_free(struct symbol_batch *batch);

/* Looks again for @file's debug files, and returns the source that naming would now use. */
enum symbol_source symbolizer_rescan(struct symbolizer *symbolizer,
				     const struct symbolizer_file *file);

/* Makes the worker let go of a file, so that its file system can be unmounted. */
void symbolizer_forget(struct symbolizer *symbolizer, uint64_t file_id);

/*
 * Gives back the memory of files not used for @idle_ms, and makes that of the others compact, which
 * may take a second. The worker ends when it holds none.
 */
void symbolizer_trim(struct symbolizer *symbolizer, unsigned int idle_ms);

/* These two may be called from any thread. After an interrupt every call fails at once. */
struct symbolizer_stats symbolizer_get_stats(const struct symbolizer *symbolizer);
void symbolizer_interrupt(struct symbolizer *symbolizer);
