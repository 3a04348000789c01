/* A store in a scratch directory, on clocks that the test moves. */
#pragma once

#include "daemon/store/reader.h"
#include "tests/unit/profile/fixture/fixture.h"

#define SECOND STORE_SECOND_NS
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define EPOCH (20000 * DAY)
#define OWNER 1000

typedef struct rig {
	char *directory;
	struct store_options options; /* its two times are the clocks */
	struct store *store;
	int64_t slept_ns;
	GHashTable *damaged; /* the windows that the store and its readers have told of */
} rig_t;

/* The store is not open yet. */
struct rig *rig_new(void);
void rig_free(struct rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rig_t, rig_free)

/* Closes it first, if need be. */
void rig_open(struct rig *rig);
void rig_pass(struct rig *rig, int64_t ns);

/* The next boot, in which the wall clock is ahead by @pause_ns. The store is closed. */
void rig_reboot(struct rig *rig, const char *boot_id, int64_t pause_ns);

/* While the disk is full, no file of SQLite's can grow. */
void disk_set_full(bool is_full);

/* Takes @window, and stores it as the next @length_ns. */
void rig_append(struct rig *rig, struct profile *window, int64_t length_ns);

bool rig_try_append(struct rig *rig, struct profile *window, int64_t length_ns, GError **error);

/* Runs SQL on the file, and gives the first value. */
int64_t rig_sql(const struct rig *rig, const char *sql);

/* Unset parts of @request ask for everything. NULL if no window is in the period. */
struct profile *rig_read(const struct rig *rig, struct store_request request);

uint64_t rig_total_ms(const struct rig *rig, struct store_request request);

/* Adds a process of OWNER's, and returns its main thread. */
uint32_t window_process(struct profile *window, uint32_t pid, uint64_t id, const char *comm);

/* One process that ran for @ms in @stack. */
struct profile *window_simple(uint64_t ms, const char *stack);

/* Every kind of row and field that a window can have. */
struct profile *window_rich(void);

/* The time of the entries that have @function in their stack; of all, for NULL. */
uint64_t ms_in(const struct profile *profile, const char *function);
