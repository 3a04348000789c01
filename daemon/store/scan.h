/*
 * Reads the parts of some windows that a request needs, checked, with each thread judged. Over many
 * windows one thread reads while another takes what was read.
 */
#pragma once

#include "daemon/store/reader.h"
#include "daemon/store/window.h"

enum role {
	ROLE_NONE,
	ROLE_SELECTED,
	ROLE_CHILD, /* of the selected process, and only counted */
};

/* All but the role and @visible is zero, for the taker to use. */
struct part_process {
	enum role role;
	bool visible;
	uint32_t copy; /* its index in the sum plus one, or 0 */
};

struct part_thread {
	enum role role;
	uint32_t copy;
	uint64_t ns[N_THREAD_STATES];
	uint64_t samples[N_THREAD_STATES];
};

struct scanned_part {
	const struct window *window;
	const struct tables *names; /* NULL for totals; good until a part comes with new ones */
	bool has_new_names;
	struct tables tables;
	struct profile_entry *entries; /* those of @tables, which the taker may overwrite */
	struct part_process *processes;
	struct part_thread *threads;
};

/* It is called for one part at a time, in order, in any thread. Returns whether to go on. */
typedef bool part_taker(void *data, struct scanned_part *part);

/*
 * Marks the windows that it finds damaged. The period begins at @since_unix_ns. Returns whether the
 * selection picks something that the viewer may not see.
 */
bool windows_scan(struct database *database, GArray *windows, const struct store_request *request,
		  int64_t since_unix_ns, part_taker *take, void *data);
