/*
 * A module is a body of code, and a site is an address in it at which some stack has been seen.
 * Stacks are lists of sites, so each address is looked up and named once.
 *
 * Both are counted and changed by the capture thread alone. Queries read them from other threads:
 * the fields marked "label" under the labels lock, and those that never change.
 */
#pragma once

#include "daemon/capture/text.h"
#include "daemon/profile/profile.h"
#include "symbolizer/symbolizer.h"

enum module_kind {
	MODULE_FILE,	/* addresses are ELF virtual addresses */
	MODULE_OPAQUE,	/* no names to be had: addresses are file offsets, or runtime ones */
	MODULE_KERNEL,	/* runtime addresses */
	MODULE_SCRIPT,	/* code of a runtime, whose sites come with their names and no address */
	MODULE_MARKERS, /* an address is an enum truncation, or MARK_UNAVAILABLE */
};

#define MARK_UNAVAILABLE N_TRUNCATIONS

/* A file, as seen from one root directory. */
struct file_key {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t ctime_ns;
	uint64_t root_device;
	uint64_t root_inode;
};

#define RECENT_SITES 4096

/* What the sites of all modules share. All zeros is empty. */
struct site_pool {
	size_t count;
	/* Spares most frames their module's table, and its misses of the cache. */
	struct site *recent[RECENT_SITES];
};

struct module {
	unsigned int refs;
	enum module_kind kind;
	char *name;
	char *path;	/* NULL where there is none */
	char *build_id; /* label */
	char *problem;	/* label */
	GHashTable *sites;
	struct site_pool *pool;

	struct file_key key;
	uint64_t mtime_ns;
	bool has_server;
	bool is_cpython;	     /* label: it holds an interpreter whose frames can be read */
	struct symbolizer_file file; /* its fd is -1 while closed */
	unsigned int n_mapped;
	uint64_t unmapped_ns;
	uint64_t used_ns;

	/* When its failures are forgiven; 0 if it has none. Each time takes twice as long. */
	uint64_t retry_ns;
	unsigned int retries;

	struct code_layout *layout;
	uint32_t layout_serial; /* changes whenever @layout does */
	bool loading;
	unsigned int load_failures;

	GPtrArray *unnamed; /* sites */
	uint64_t unnamed_since_ns;
	unsigned int naming_jobs;
	unsigned int naming_failures;
	bool named;
	enum symbol_source source;
	uint64_t rescanned_ns;
};

struct site_frame {
	text_t *function; /* may be NULL, like the next two */
	text_t *file;
	text_t *decl_file;
	uint32_t line;
};

struct site_name {
	uint64_t function_addr;
	text_t *instruction;   /* may be NULL */
	text_t *kernel_module; /* for a kernel site */
	struct module *module; /* a reference, if the name came late and is of another module */
	uint32_t n_frames;
	struct site_frame frames[]; /* innermost first */
};

struct site {
	uint64_t addr;
	struct module *module;
	struct site_name *name; /* label; NULL until it has been named */
	const struct unwind_rule *rule;
	uint32_t layout_serial; /* of @rule */
	uint32_t refs;
	uint32_t block_serial; /* the newest timeline block that lists it, and where */
	uint32_t block_index;
	bool starts_instruction; /* rather than being one before a return address */
	bool is_data;
	bool is_bytecode; /* a line of a script, rather than code compiled from one */
	bool naming_asked;
	bool is_no_spin_loop; /* by the name that it has now */
};

/* Roughly, with its name but for the texts. */
#define SITE_BYTES 170

struct module *module_new(enum module_kind kind, const char *name, const char *path,
			  struct site_pool *pool);
struct module *module_ref(struct module *module);
void module_unref(struct module *module);

/* Never blocks: with @has_server, another thread closes it. */
void module_close_file(struct symbolizer_file *file, bool has_server);

/* Records why the module has given up for now. Hold the labels lock. */
void module_give_up(struct module *module, const GError *cause, uint64_t now_ns);

/* These return a new reference. */
struct site *module_get_site(struct module *module, uint64_t addr, bool starts_instruction);
struct site *module_get_data_site(struct module *module, uint64_t addr);

/* A new reference to a site that takes @name. Only its maker can find it again. */
struct site *module_new_named_site(struct module *module, struct site_name *name);

/* Makes later stacks get new sites in place of those that @is_stale picks. */
void module_retire_sites(struct module *module,
			 bool (*is_stale)(const struct site *site, void *data), void *data);

struct site *site_ref(struct site *site);
void site_unref(void *data);

/* NULL where there is no rule, or the module has no layout at present. */
const struct unwind_rule *site_rule(struct site *site);

struct site_name *site_name_new(struct texts *texts, const struct symbol *symbol);
void site_name_free(struct site_name *name);
