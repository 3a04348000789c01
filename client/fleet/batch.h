/* A profile of one host as rows of the fleet's tables (schema.h). No I/O. */
#pragma once

#include "client/fleet/schema.h"
#include "daemon/profile/profile.h"

/* The stacks and frames that the server has for one day. Zeros are an empty one. */
struct sent_names {
	uint32_t day;
	GHashTable *ids;
};

void sent_names_clear(struct sent_names *sent);

struct batch_label {
	const char *host;
	char *const *labels; /* "NAME=VALUE" up to a NULL; may be NULL */
	uint64_t source;
	uint64_t number; /* never used before */
	int64_t begin_ns;
	int64_t end_ns;
};

/* RowBinary for each table, to be inserted in this order. */
struct batch {
	GString *rows[N_FLEET_TABLES];
};

/* Leaves out the names in @sent, and adds the others to it: clear it if they do not arrive. */
struct batch *batch_new(const struct profile *profile, const struct batch_label *label,
			struct sent_names *sent);
void batch_free(struct batch *batch);
typedef struct batch batch_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(batch_t, batch_free)
