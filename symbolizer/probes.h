/*
 * Where a file's functions can be probed, and the USDT probes that it declares.
 *
 * A breakpoint in the middle of an instruction corrupts its process, so a function either comes
 * with its entry and all of its exits, or with the reason why it has to be left alone. No site
 * needs a return probe. Every site was checked, on this side of the sandbox, to lie in an
 * executable segment that the worker reported and within the file.
 */
#pragma once

#include "symbolizer/symbolizer.h"

enum {
	PROBE_MAX_GLOBS = 256,
	PROBE_MAX_FUNCTIONS = 1 << 16,
	PROBE_MAX_EXITS = 512, /* of one function */
	PROBE_MAX_NAME = 1024,
	USDT_MAX_PROBES = 4096,
	USDT_MAX_ARGUMENTS = 12,
};

enum probe_kind {
	PROBE_ENTRY,
	PROBE_RETURN,
	PROBE_TAIL_JUMP, /* to another function, which will return in this one's place */
};

/* Conditions 0 to 15 are those of x86's Jcc, the low four bits of its opcode. */
enum {
	PROBE_ALWAYS = 16,
};

/* A probe fires before its instruction runs. */
struct probe_site {
	uint64_t file_offset;
	uint32_t
		stack_bytes; /* add to the stack pointer there to get the one at the call's start */
	uint8_t kind;	     /* enum probe_kind */
	uint8_t condition;   /* a tail jump is an exit only if the flags meet this */
	uint8_t is_emulated; /* by the kernel, which is far cheaper than a single step */
	uint8_t unused;
};

struct probe_function {
	const char *name;    /* as reports show it; overloads have their parameters too */
	const char *refusal; /* why it has no sites, as a clause: "it never returns"; or NULL */
	uint64_t elf_vaddr;  /* 0 for one that exists only inlined */

	/* Its stack may move, and R14 holds its goroutine. @entry lies after the stack check. */
	bool is_go;
	/* A loop leads back to @entry: a hit there in the frame of an open call is no new call. */
	bool loops_to_entry;
	/* The compiler also copied it into callers, and those calls pass no probe. */
	bool is_also_inlined;

	/* In a very short function, the entry and an exit may have the same offset. */
	struct probe_site entry;
	const struct probe_site *exits;
	size_t n_exits; /* at least 1 unless it is refused */
};

/* Owns all that it points to. Its strings come from the file: any bytes, of bounded length. */
struct probe_list {
	enum symbol_source source;
	size_t n_matches;   /* all that matched, which may be more than are listed */
	size_t n_functions; /* aliases are one function; a few that are only inlined come last */
	const struct probe_function *functions;
};

struct probe_query {
	/*
	 * Ends with NULL. '*' and '?' are wildcards. A glob is tried on a function's name, on that
	 * with its C++ parameters if it has a '(', and on its symbol if it is mangled or has a '.';
	 * and so for each alias.
	 */
	const char *const *globs;
	const char *module;   /* if not NULL, a glob may also start with this and "::" */
	size_t max_functions; /* to examine and list; at most PROBE_MAX_FUNCTIONS */
};

/* No match is an outcome, not an error. */
struct probe_list *symbolizer_find_probes(struct symbolizer *symbolizer,
					  const struct symbolizer_file *file,
					  const struct probe_query *query, GError **error);
void probe_list_free(struct probe_list *list);

typedef struct probe_list probe_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(probe_list, probe_list_free)

enum usdt_place {
	USDT_UNKNOWN,  /* an operand of another form, such as one with a symbol or an index */
	USDT_CONSTANT, /* @value */
	USDT_REGISTER, /* @reg */
	USDT_MEMORY,   /* at @reg + @value */
};

struct usdt_argument {
	int64_t value;
	uint8_t place; /* enum usdt_place */
	uint8_t size;  /* 1, 2, 4 or 8 bytes */
	uint8_t is_signed;
	uint8_t reg;	      /* DWARF's number, 0 to 15 */
	uint32_t regs_offset; /* of @reg in the kernel's struct pt_regs */
};

struct usdt_probe {
	const char *provider;
	const char *name;
	uint64_t file_offset;	   /* of a nop */
	uint64_t semaphore_offset; /* in the file, as a uprobe's ref_ctr_offset; 0 for none */
	size_t n_arguments;
	struct usdt_argument arguments[USDT_MAX_ARGUMENTS];
};

/* One name may have several sites. Notes that do not fit the file's code are left out. */
struct usdt_list {
	size_t n_probes;
	const struct usdt_probe *probes;
};

struct usdt_list *symbolizer_find_usdt(struct symbolizer *symbolizer,
				       const struct symbolizer_file *file, GError **error);
void usdt_list_free(struct usdt_list *list);

typedef struct usdt_list usdt_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(usdt_list, usdt_list_free)
