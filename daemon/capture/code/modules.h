/* All the modules, one for each file, with their unwind tables loaded on first need. */
#pragma once

#include "daemon/capture/code/file_finder.h"
#include "daemon/capture/code/namer.h"

struct modules;

struct modules *modules_new(const struct code_context *context, struct namer *namer,
			    GError **error);
void modules_interrupt(struct modules *modules);
void modules_free(struct modules *modules);

/* The modules returned here are borrowed, and last at least until modules_maintain(). */
struct module *modules_kernel(struct modules *modules);
struct module *modules_markers(struct modules *modules);
struct module *modules_vdso(struct modules *modules); /* NULL if the kernel has none */

/*
 * Takes @found's descriptors. NULL when too many files are open. Those opened in case they are
 * deleted, before any sample has @needed them, may take only a part of the room.
 */
struct module *modules_intern_file(struct modules *modules, struct found_file *found,
				   const char *path, const struct target *target, bool needed);

/* Stands in for code that has no file, or whose file is of no use because of @problem. */
struct module *modules_intern_opaque(struct modules *modules, const char *path,
				     const char *problem);

/* A script's file, or with a NULL @path a kind of generated code. */
struct module *modules_intern_script(struct modules *modules, const char *name, const char *path);

/* Whether a mapped module has its layout, or never will. If not, it is now loading. */
bool modules_settle_layout(struct modules *modules, struct module *module);

/* Closes files that nobody maps, and drops tables and modules that nobody uses. */
void modules_maintain(struct modules *modules, uint64_t now_ns);

/* Drops the unwind tables not used for @idle_ns, and returns their number. */
unsigned int modules_shed(struct modules *modules, uint64_t idle_ns);

size_t modules_site_bytes(const struct modules *modules);
void modules_describe(const struct modules *modules, struct capture_status *status);
struct symbolizer_stats modules_get_stats(const struct modules *modules);
