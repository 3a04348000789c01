/*
 * The names of XRay's function IDs: from the instrumented binary, from the YAML that
 * `llvm-xray extract --symbolize` makes of it, or from a log that holds names. Of a binary, only
 * the section table and the map's own section are read here; the sandboxed worker does the naming.
 */
#pragma once

#include "daemon/profile/calls.h"

#define XRAY_MAP_MAX_FUNCTIONS 2000000

typedef struct xray_map xray_map;

/* An empty map for a NULL @path. An error starts with the path. */
struct xray_map *xray_map_open(const char *path, GError **error);
void xray_map_free(struct xray_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(xray_map, xray_map_free)

/* What a log calls the function. The map's own name comes first. @name may be NULL. */
void xray_map_suggest(struct xray_map *map, uint32_t id, const char *name);

/* The describe() of an account. A function without a name is "#ID". */
void xray_map_describe(struct call_row *row, void *data);

/* Says why functions that were described have no name. */
void xray_map_add_notes(const struct xray_map *map, struct call_table *table);
