#include "daemon/capture/jit/sites.h"

#include "daemon/capture/clock.h"

#define REGION_BYTES ((uint64_t)1 << 20)
#define MAX_SPOTS 32768
#define MAX_SPOTS_IN_ALL 131072

/* An address that no stack has had for this long may well hold other code by now. */
#define LATE_REACH_NS (120 * NS_PER_S)

#define CONTESTED "other code took its place at about that time"

struct spot {
	uint64_t addr;
	struct site *site;
	void *identity; /* of its code; NULL while it has no name */
	uint64_t first_ns;
	uint64_t last_ns;
	bool admitted;
	bool provisional;
};

struct jit_sites {
	struct jit_site_pool *pool;
	GHashTable *latest; /* spots by address */
	GPtrArray *spots;   /* those, and earlier ones that may yet be named or corrected */
	size_t last_identity;
};

static void spot_free(void *data)
{
	struct spot *spot = data;

	site_unref(spot->site);
	g_free(spot);
}

struct jit_sites *jit_sites_new(struct jit_site_pool *pool)
{
	struct jit_sites sites = {pool, g_hash_table_new(g_int64_hash, g_int64_equal),
				  g_ptr_array_new_with_free_func(spot_free)};

	return g_memdup2(&sites, sizeof(sites));
}

void jit_sites_free(struct jit_sites *sites)
{
	if (!sites)
		return;
	sites->pool->n_spots -= sites->spots->len;
	g_hash_table_unref(sites->latest);
	g_ptr_array_unref(sites->spots);
	g_free(sites);
}

static uint64_t region_of(uint64_t addr)
{
	return addr & ~(REGION_BYTES - 1);
}

static struct module *anonymous_module(struct modules *modules, const char *problem)
{
	return modules_intern_opaque(modules, "[anon]", problem);
}

struct site *jit_site_nameless(struct modules *modules, uint64_t addr, const char *problem)
{
	return module_get_site(anonymous_module(modules, problem), region_of(addr), true);
}

/* Unlike its address, this is never that of later code. */
static void *sites_identify(struct jit_sites *sites, struct code *code)
{
	if (code && !code->data)
		code->data = GSIZE_TO_POINTER(++sites->last_identity);
	return code ? code->data : NULL;
}

static struct site_name *sites_make_name(struct jit_sites *sites, const struct jit_match *match,
					 struct module **module)
{
	g_auto(code_name) name = {0};

	code_name_parse(&name, match->code->name, match->runtime);

	struct symbol_frame frame = {.function = name.function,
				     .file = name.file,
				     .decl_file = name.definition,
				     .line = match->line ?: name.line};

	*module = modules_intern_script(sites->pool->modules, name.module, name.file);
	return site_name_new(sites->pool->context->texts,
			     &(struct symbol){.frames = &frame, .n_frames = 1});
}

static struct site *sites_make_site(struct jit_sites *sites, uint64_t addr,
				    const struct jit_match *match, struct module *module)
{
	struct site_name *name = match->code ? sites_make_name(sites, match, &module) : NULL;
	struct site *site = module_new_named_site(module, name);

	site->addr = region_of(addr);
	return site;
}

static bool sites_are_full(const struct jit_sites *sites)
{
	return sites->spots->len >= MAX_SPOTS || sites->pool->n_spots >= MAX_SPOTS_IN_ALL;
}

static void sites_remove(struct jit_sites *sites, size_t index)
{
	struct spot *spot = sites->spots->pdata[index];

	if (g_hash_table_lookup(sites->latest, &spot->addr) == spot)
		g_hash_table_remove(sites->latest, &spot->addr);
	g_ptr_array_remove_index_fast(sites->spots, index);
	sites->pool->n_spots--;
}

/* Drops half of the spots, for a named one. Returns whether there is room now. */
static bool sites_make_room(struct jit_sites *sites)
{
	for (size_t i = sites->spots->len; i-- > 0;)
		if (i % 2)
			sites_remove(sites, i);
	return !sites_are_full(sites);
}

static bool spot_serves(const struct spot *spot, const void *identity, const struct module *module,
			uint64_t time_ns)
{
	if (spot->identity != identity)
		return false;
	return identity || (spot->site->module == module && !spot->site->name &&
			    time_ns < spot->last_ns + LATE_REACH_NS);
}

struct site *jit_sites_get(struct jit_sites *sites, uint64_t addr, uint64_t time_ns,
			   const struct jit_match *match, const char *problem)
{
	struct jit_site_pool *pool = sites->pool;

	if (match->contested) {
		pool->context->losses->count[LOSS_JIT_CONTESTED]++;
		return jit_site_nameless(pool->modules, addr, CONTESTED);
	}

	struct spot *spot = g_hash_table_lookup(sites->latest, &addr);
	void *identity = sites_identify(sites, match->code);
	struct module *module = identity ? NULL : anonymous_module(pool->modules, problem);

	if (!spot || !spot_serves(spot, identity, module, time_ns)) {
		if (sites_are_full(sites) && !identity) {
			pool->context->losses->count[LOSS_JIT_LIMITS]++;
			return jit_site_nameless(pool->modules, addr, problem);
		}

		struct spot fresh = {addr, sites_make_site(sites, addr, match, module), identity,
				     time_ns, time_ns};

		if (sites_are_full(sites) && !sites_make_room(sites))
			return fresh.site;
		spot = g_memdup2(&fresh, sizeof(fresh));
		g_hash_table_replace(sites->latest, &spot->addr, spot);
		g_ptr_array_add(sites->spots, spot);
		pool->n_spots++;
	}
	spot->first_ns = MIN(spot->first_ns, time_ns);
	spot->last_ns = MAX(spot->last_ns, time_ns);
	spot->provisional |= match->provisional;
	return site_ref(spot->site);
}

/* Changes what every stack that has the site says. */
static void spot_rename(struct jit_sites *sites, struct spot *spot, const struct jit_match *match)
{
	const struct code_context *context = sites->pool->context;
	struct site_name *name, *old = spot->site->name;
	struct module *module;

	if (match->code) {
		name = sites_make_name(sites, match, &module);
	} else {
		module = anonymous_module(sites->pool->modules, CONTESTED);
		name = site_name_new(context->texts,
				     &(struct symbol){.function_vaddr = region_of(spot->addr),
						      .frames = &(struct symbol_frame){0},
						      .n_frames = 1});
		context->losses->count[LOSS_JIT_CONTESTED]++;
	}
	name->module = module_ref(module);
	g_mutex_lock(context->labels);
	spot->site->name = name;
	g_mutex_unlock(context->labels);
	site_name_free(old);
	spot->identity = sites_identify(sites, match->code);
	spot->admitted = false;
}

void jit_sites_touch(struct jit_sites *sites, GHashTable *in_use, uint64_t now_ns)
{
	for (size_t i = 0; i < sites->spots->len; i++) {
		struct spot *spot = sites->spots->pdata[i];

		if (!spot->identity && g_hash_table_contains(in_use, spot->site))
			spot->last_ns = now_ns;
	}
}

void jit_sites_admit_edition(struct jit_sites *sites, uint64_t now_ns)
{
	for (size_t i = 0; i < sites->spots->len; i++) {
		struct spot *spot = sites->spots->pdata[i];

		spot->admitted = !spot->site->name && now_ns < spot->last_ns + LATE_REACH_NS;
	}
}

void jit_sites_name_admitted(struct jit_sites *sites, const struct jit_listing *listing)
{
	for (size_t i = 0; i < sites->spots->len; i++) {
		struct spot *spot = sites->spots->pdata[i];

		if (!spot->admitted)
			continue;

		struct jit_match match = jit_listing_find_undated(listing, spot->addr);

		if (match.code)
			spot_rename(sites, spot, &match);
	}
}

void jit_sites_review(struct jit_sites *sites, const struct jit_listing *listing, uint64_t since_ns)
{
	for (size_t i = 0; i < sites->spots->len; i++) {
		struct spot *spot = sites->spots->pdata[i];

		if (spot->last_ns <= since_ns || (spot->site->name && !spot->provisional))
			continue;

		struct jit_match last = jit_listing_find_dumped(listing, spot->addr, spot->last_ns);

		spot->provisional = last.provisional;
		if (!last.code || sites_identify(sites, last.code) == spot->identity)
			continue;
		if (jit_listing_find_dumped(listing, spot->addr, spot->first_ns).code ==
		    last.code) {
			spot_rename(sites, spot, &last);
		} else if (spot->identity) {
			/* It has samples of the old code and of the new. */
			spot_rename(sites, spot, &(struct jit_match){0});
			spot->provisional = false;
		}
	}
}

void jit_sites_trim(struct jit_sites *sites)
{
	for (size_t i = sites->spots->len; i-- > 0;) {
		const struct spot *spot = sites->spots->pdata[i];
		bool is_settled = spot->site->name && !spot->provisional;

		if (spot->site->refs == 1 ||
		    (is_settled && g_hash_table_lookup(sites->latest, &spot->addr) != spot))
			sites_remove(sites, i);
	}
}
