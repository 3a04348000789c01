/*
 * What is mapped where in one process, at one moment.
 *
 * An address space is copied before it is changed if anyone else holds it, so a sample that waits
 * for a file is later unwound with the mappings of its own time. A fork shares its parent's.
 */
#pragma once

#include "daemon/capture/code/file_finder.h"

enum backing {
	BACKING_FILE,
	BACKING_ANONYMOUS,
	BACKING_VDSO,
};

/* What lies behind mappings. A file is tied to its module once it has been opened. */
struct mapped_file {
	unsigned int refs;
	enum backing backing;
	struct file_clue clue;
	struct module *module; /* NULL until opened */
	bool opening;
	uint32_t failed_pid; /* through which it last could not be opened */
	unsigned int failures;
	uint64_t retry_ns;
	const char *problem; /* static */
};

struct mapping {
	uint64_t start_addr;
	uint64_t end_addr;
	uint64_t file_offset;
	struct mapped_file *file;
	bool was_missing; /* from /proc, at the last look */
};

/* What all the address spaces that descend from one exec have in common. */
struct image {
	unsigned int refs;
	bool complete; /* followed from its exec on, or listed from /proc */
	bool listing;
	uint64_t list_again_ns;
	unsigned int listings;
	GArray *listed; /* struct mapping: from /proc, less whatever the kernel has announced */
	struct mapped_file *program; /* may be NULL */
};

struct address_space {
	unsigned int refs;
	GArray *announced; /* struct mapping */
	struct image *image;
};

struct mapped_file *mapped_file_new(const struct file_clue *clue);
struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(void *data);

struct address_space *address_space_new(bool complete);
struct address_space *address_space_ref(struct address_space *space);
void address_space_unref(void *data);

/* Adds @mapping over whatever was there. Trades the reference to @space for the one returned. */
struct address_space *address_space_map(struct address_space *space, const struct mapping *mapping);

/* Sets what /proc lists (struct listed_mapping), having seen every announcement up to then. */
void address_space_set_listed(struct address_space *space, GArray *listed);

/*
 * Unmapping leaves no record, so this drops the announced files that @listed, read at @listed_ns,
 * lacks for the second time running: by then no sample in them is on its way. Sets @look_again if
 * any is missing for the first time. Trades references as address_space_map() does.
 */
struct address_space *address_space_drop_unmapped(struct address_space *space, GArray *listed,
						  uint64_t listed_ns, bool *look_again);

const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr);

/* Visits the file of each mapping, even of one that another has since covered. */
void address_space_for_each_file(const struct address_space *space,
				 void (*visit)(void *data, const struct mapped_file *file),
				 void *data);

/* The highest mapping that starts below @runtime_addr, or NULL. */
const struct mapping *address_space_find_below(const struct address_space *space,
					       uint64_t runtime_addr);
