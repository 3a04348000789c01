/*
 * What code lay where, and when, in one process: the code map of V8's tick processor, with a past.
 *
 * Libraries and static code stay. Dynamic code is added, moved and deleted, and new code evicts
 * all that it overlaps. Each change has a moment, on any scale that does not run backwards: a
 * timestamp, or a position in a log. A lookup is as of a moment and sees the changes up to and
 * including it, so code that is gone is still found until code_map_expire() forgets it. A change
 * dated before the one that preceded it takes that one's moment.
 *
 * Over its memory limit the map forgets code that is gone, oldest first, then the oldest that is
 * there. Its addresses then have no name; they never get a wrong one. A map belongs to one thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CODE_MAP_NOW UINT64_MAX
/* Longer names are cut. */
#define CODE_NAME_MAX 1024

/* Where kinds overlap, the first one here is found. */
enum code_kind {
	CODE_DYNAMIC,
	CODE_STATIC,
	CODE_LIBRARY,
	CODE_KINDS
};

/* From @offset on, the code belongs to @line of the file that its name gives; 0 if unknown. */
struct code_line {
	uint32_t offset;
	uint32_t line;
};

/* One piece of code. It stays the same piece when it moves. */
struct code {
	enum code_kind kind;
	uint64_t size;
	/* As the runtime wrote it, with the tier: see code_name.h. Any bytes but NUL. */
	const char *name;
	const struct code_line *lines; /* by offset */
	size_t n_lines;
	void *data; /* the caller's; NULL at first */
};

struct code_map_options {
	size_t max_bytes; /* not counting what @data points to */
	/* Called for a piece's @data, if set, when the piece is forgotten. It must not use the map.
	 */
	GDestroyNotify free_data;
};

struct code_map_counts {
	size_t bytes;
	size_t present; /* pieces that are there now */
	size_t past;	/* places that code has left, not yet expired */
	uint64_t added;
	uint64_t invalid; /* empty, or wrapping around the address space */
	uint64_t unknown_moves;
	uint64_t unknown_deletes;
	uint64_t dropped_past; /* for the memory limit */
	uint64_t dropped_present;
};

struct code_map *code_map_new(const struct code_map_options *options);
void code_map_free(struct code_map *map);
typedef struct code_map code_map;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_map, code_map_free)

/* Adds a copy of @code, and takes its @data. Code evicts only code of its own kind. */
void code_map_add(struct code_map *map, uint64_t moment, uint64_t start, const struct code *code);

/* For the dynamic code that starts at @from or @start. If there is none: counted, and false. */
bool code_map_move(struct code_map *map, uint64_t moment, uint64_t from, uint64_t to);
bool code_map_delete(struct code_map *map, uint64_t moment, uint64_t start);
/* Deletes the dynamic code that overlaps [@start, @end), as when it is unmapped or listed anew. */
void code_map_delete_range(struct code_map *map, uint64_t moment, uint64_t start, uint64_t end);

/*
 * The code that held @addr at @moment, or NULL. It lives until the map is next changed, and only
 * its @data may be written. @offset, if given, receives how far into it @addr was.
 */
struct code *code_map_find(const struct code_map *map, uint64_t moment, uint64_t addr,
			   uint64_t *offset);
/*
 * For a moment that is only known to be from @since to @until: the dynamic code that held @addr
 * then; of several with one name, the newest. NULL if there was none, or, with *@contested set, if
 * there may have been several names.
 */
struct code *code_map_find_sole(const struct code_map *map, uint64_t since, uint64_t until,
				uint64_t addr, bool *contested);

/* Forgets what no lookup at @moment or later can find. */
void code_map_expire(struct code_map *map, uint64_t moment);

const struct code_map_counts *code_map_counts(const struct code_map *map);

/* The source line at @offset in @code, or 0. */
uint32_t code_line_at(const struct code *code, uint64_t offset);
