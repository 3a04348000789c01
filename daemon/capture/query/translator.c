#include "daemon/capture/query/translator.h"

#include "daemon/capture/clock.h"
#include "daemon/capture/python/plumbing.h"
#include "daemon/profile/hash.h"
#include "daemon/profile/row_index.h"

#include <inttypes.h>

#define LOOKAHEAD 4

struct translator {
	struct translator_options with;
	GHashTable *modules;  /* to their index in the profile, plus one */
	GArray *sites;	      /* of struct site_summary */
	GHashTable *plumbing; /* sites, to their site_find_plumbing() */
	GArray *frames;	      /* for each site a count, then its frames, outermost first */
	GPtrArray *rules;     /* by function in the profile, as far as they have been looked up */
	GArray *clues;	      /* of struct path_clues; the first is empty */
	struct row_index site_index;
};

/* What a block's nodes need of one of its sites, so that they do not each go to it. */
struct site_summary {
	const struct site *site;
	uint32_t place; /* in the translator's frames, of its count */
	uint32_t clues; /* of its frames alone; 0 in the kernel, which gives none */
	bool is_left_out;
	bool is_script;
	uint8_t truncation;
};

struct translator *translator_new(const struct translator_options *options)
{
	struct translator translator = {
		*options,
		g_hash_table_new(NULL, NULL),
		g_array_new(false, false, sizeof(struct site_summary)),
		g_hash_table_new(NULL, NULL),
		g_array_new(false, false, sizeof(uint32_t)),
		g_ptr_array_new(),
		g_array_set_size(g_array_new(false, true, sizeof(struct path_clues)), 1),
	};

	return g_memdup2(&translator, sizeof(translator));
}

void translator_free(struct translator *translator)
{
	if (!translator)
		return;
	g_hash_table_unref(translator->modules);
	g_array_unref(translator->sites);
	row_index_clear(&translator->site_index);
	g_hash_table_unref(translator->plumbing);
	g_array_unref(translator->frames);
	g_ptr_array_unref(translator->rules);
	g_array_unref(translator->clues);
	g_free(translator);
}

/* Hold the labels lock. */
static const struct module *site_shown_module(const struct site *site)
{
	return site->name && site->name->module ? site->name->module : site->module;
}

static uint32_t translate_module(struct translator *translator, const struct site *site)
{
	const struct module *module = site_shown_module(site);
	const char *kernel_module = site->name ? site->name->kernel_module : NULL;
	const void *key = kernel_module ? (const void *)kernel_module : module;
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(translator->modules, key));
	struct profile_module described = {kernel_module ? kernel_module : module->name,
					   module->path, module->build_id, module->problem};

	if (index)
		return index - 1;
	if (!described.problem && !kernel_module &&
	    g_hash_table_contains(translator->with.late, module))
		described.problem = "its names were still being read when this was asked";
	index = profile_intern_module(translator->with.profile, &described);
	g_hash_table_insert(translator->modules, (void *)key, GUINT_TO_POINTER(index + 1));
	return index;
}

static enum function_kind function_kind_of(const struct module *module)
{
	if (module->kind == MODULE_KERNEL)
		return FUNCTION_KERNEL;
	return module->kind == MODULE_SCRIPT ? FUNCTION_JIT : FUNCTION_NATIVE;
}

static uint32_t translate_function(struct translator *translator, const struct site *site,
				   const struct site_frame *frame)
{
	bool in_kernel = site->module->kind == MODULE_KERNEL;
	struct profile_function function = {
		.name = frame->function,
		.file = frame->decl_file,
		.module = translate_module(translator, site),
		.kind = function_kind_of(site_shown_module(site)),
		.unnamed = !frame->function,
	};
	uint64_t addr = site->name ? site->name->function_addr : site->addr;
	g_autofree char *made_up = NULL;

	/* A kernel address would give away where the kernel is loaded. */
	if (function.unnamed)
		made_up = in_kernel ? g_strdup("[unknown]")
				    : g_strdup_printf("%s+0x%" PRIx64,
						      site_shown_module(site)->name, addr);
	function.name = function.unnamed ? made_up : function.name;
	return profile_intern_function(translator->with.profile, &function);
}

static void translate_code(struct translator *translator, const struct site *site)
{
	static const struct site_frame nameless = {0};
	const struct site_name *name = site->name;
	uint32_t n_frames = name ? name->n_frames : 1;

	g_array_append_val(translator->frames, n_frames);
	for (uint32_t i = n_frames; i-- > 0;) {
		const struct site_frame *source = name ? &name->frames[i] : &nameless;
		struct profile_frame frame = {
			.function = translate_function(translator, site, source),
			.inlined = i + 1 < n_frames,
			.file = source->file,
			.line = source->line,
		};

		/* Callers that differ only in their address would just multiply the stacks. */
		if (i == 0 && name && site->starts_instruction &&
		    site->module->kind == MODULE_FILE) {
			frame.elf_vaddr = site->addr;
			frame.offset = sub_or_zero(site->addr, name->function_addr);
			frame.instruction = name->instruction;
		}

		uint32_t index = profile_intern_frame(translator->with.profile, &frame);

		g_array_append_val(translator->frames, index);
	}
}

/* The place in @frames of a count, which that many frames follow. */
static uint32_t translate_site(struct translator *translator, const struct site *site)
{
	uint32_t place = translator->frames->len;

	if (site->module->kind == MODULE_MARKERS) {
		const char *marker =
			site->addr == MARK_UNAVAILABLE ? MARKER_UNAVAILABLE : MARKER_TRUNCATED;
		uint32_t entry[] = {1, profile_intern_marker(translator->with.profile, marker)};

		g_array_append_vals(translator->frames, entry, G_N_ELEMENTS(entry));
	} else {
		g_mutex_lock(translator->with.labels);
		translate_code(translator, site);
		g_mutex_unlock(translator->with.labels);
	}
	return place;
}

static void translate_clues(struct translator *translator, struct path_clues *clues,
			    const struct site *site, uint32_t frame)
{
	const struct profile *profile = translator->with.profile;
	const struct profile_function *functions = profile_functions(profile, NULL);
	uint32_t index = profile_frames(profile, NULL)[frame].function;

	while (translator->rules->len <= index) {
		const struct profile_function *next = &functions[translator->rules->len];
		bool applies = next->kind == FUNCTION_NATIVE;

		g_ptr_array_add(
			translator->rules,
			applies ? (void *)wait_rules_find(translator->with.rules, next->name)
				: NULL);
	}
	path_clues_add(clues, site->module, functions[index].name, translator->rules->pdata[index]);
}

/* A bit for each frame of @site, outermost first, that is left out below a script's frame. */
static uint32_t site_find_plumbing(struct translator *translator, const struct site *site)
{
	void *known;

	if (g_hash_table_lookup_extended(translator->plumbing, site, NULL, &known))
		return GPOINTER_TO_UINT(known);
	g_mutex_lock(translator->with.labels);

	uint32_t plumbing = python_find_plumbing(site);

	g_mutex_unlock(translator->with.labels);
	g_hash_table_insert(translator->plumbing, (void *)site, GUINT_TO_POINTER(plumbing));
	return plumbing;
}

static uint32_t translator_keep_clues(struct translator *translator, const struct path_clues *clues)
{
	g_array_append_vals(translator->clues, clues, 1);
	return translator->clues->len - 1;
}

const struct path_clues *translator_clues(const struct translator *translator,
					  const struct translated_node *node)
{
	return &g_array_index(translator->clues, struct path_clues, node->clues);
}

static struct site_summary site_summarise(struct translator *translator, const struct site *site)
{
	enum module_kind kind = site->module->kind;
	struct site_summary summary = {
		.site = site,
		.is_left_out = kind == MODULE_KERNEL && !translator->with.with_kernel,
		.is_script = kind == MODULE_SCRIPT,
		.truncation =
			kind == MODULE_MARKERS && site->addr < N_TRUNCATIONS ? site->addr + 1 : 0,
	};
	struct path_clues clues = {0};

	if (summary.is_left_out)
		return summary;
	summary.place = translate_site(translator, site);

	const uint32_t *frames = &g_array_index(translator->frames, uint32_t, summary.place);

	for (uint32_t i = 1; kind != MODULE_KERNEL && i <= frames[0]; i++)
		translate_clues(translator, &clues, site, frames[i]);
	if (clues.module)
		summary.clues = translator_keep_clues(translator, &clues);
	return summary;
}

struct site_search {
	const struct site_summary *summaries;
	const struct site *site;
};

static bool site_matches(const void *data, uint32_t position)
{
	const struct site_search *search = data;

	return search->summaries[position].site == search->site;
}

/* The position of @site's summary, which an earlier block may have had made. */
static uint32_t translator_find_site(struct translator *translator, const struct site *site)
{
	GArray *sites = translator->sites;
	uint32_t position = row_index_intern(
		&translator->site_index, hash_word((uintptr_t)site), site_matches,
		&(struct site_search){(struct site_summary *)sites->data, site}, sites->len);

	if (position == sites->len) {
		struct site_summary summary = site_summarise(translator, site);

		g_array_append_val(sites, summary);
	}
	return position;
}

/* @node begins as its caller. */
static void node_extend(struct translator *translator, struct translated_node *node,
			const struct site_summary *summary)
{
	const uint32_t *frames = &g_array_index(translator->frames, uint32_t, summary->place);
	uint32_t hidden = node->in_script ? site_find_plumbing(translator, summary->site) : 0;
	struct path_clues clues = *translator_clues(translator, node);

	node->in_script |= summary->is_script;
	node->truncation = summary->truncation ?: node->truncation;
	for (uint32_t i = 0; i < frames[0]; i++)
		if (!((hidden >> MIN(i, PLUMBING_LAST_BIT)) & 1))
			node->stack = profile_intern_stack(translator->with.profile, node->stack,
							   frames[i + 1]);
	if (summary->clues &&
	    path_clues_extend(&clues,
			      &g_array_index(translator->clues, struct path_clues, summary->clues)))
		node->clues = translator_keep_clues(translator, &clues);
}

/* A site, its name and the name's texts are each a miss of the cache, and each needs the last. */
static void sites_prefetch(const struct translator *translator, const struct block_view *view,
			   const uint32_t *next, uint32_t n_left)
{
	if (n_left <= 3 * LOOKAHEAD)
		return;
	__builtin_prefetch(view->sites[next[3 * LOOKAHEAD]]);
	g_mutex_lock(translator->with.labels);

	const struct site_name *farther = view->sites[next[2 * LOOKAHEAD]]->name;
	const struct site_name *nearer = view->sites[next[LOOKAHEAD]]->name;

	if (farther) {
		__builtin_prefetch(farther);
		__builtin_prefetch(&farther->frames[0].line);
	}
	if (nearer) {
		__builtin_prefetch(nearer->instruction);
		__builtin_prefetch(nearer->frames[0].function);
	}
	g_mutex_unlock(translator->with.labels);
}

struct translated_node *translator_translate(struct translator *translator,
					     const struct block_view *view, const bool *used,
					     const uint32_t *sites, uint32_t n_sites)
{
	struct translated_node *nodes = g_new0(struct translated_node, view->n_nodes);
	g_autofree uint32_t *positions = g_new(uint32_t, view->n_sites);

	row_index_reserve(&translator->site_index, n_sites);
	for (uint32_t i = 0; i < n_sites; i++) {
		sites_prefetch(translator, view, sites + i, n_sites - i);
		positions[sites[i]] = translator_find_site(translator, view->sites[sites[i]]);
	}
	for (uint32_t i = 1; i < view->n_nodes; i++) {
		if (!used[i])
			continue;

		const struct site_summary *summary = &g_array_index(
			translator->sites, struct site_summary, positions[view->nodes[i].site]);

		nodes[i] = nodes[view->nodes[i].caller];
		if (!summary->is_left_out)
			node_extend(translator, &nodes[i], summary);
	}
	return nodes;
}

/* "symbol", or "symbol+0x28" for a lock inside a larger object. */
static char *symbol_describe(const struct site *site, const struct verdict *verdict)
{
	const struct site_name *name = site->name;

	if (!name || !name->frames[0].function)
		return NULL;

	uint64_t offset = sub_or_zero(site->addr - name->function_addr, verdict->futex_offset);

	return offset ? g_strdup_printf("%s+0x%" PRIx64, name->frames[0].function, offset)
		      : g_strdup(name->frames[0].function);
}

uint32_t translator_lock(struct translator *translator, const struct verdict *verdict,
			 const struct site *symbol, uint32_t pid)
{
	struct profile_lock lock = {verdict->kind, verdict->shared ? 0 : pid, verdict->address,
				    verdict->name};
	g_autofree char *described = NULL;

	if (verdict->kind == LOCK_NONE)
		return NO_LOCK;
	if (symbol && verdict->address) {
		g_mutex_lock(translator->with.labels);
		described = symbol_describe(symbol, verdict);
		g_mutex_unlock(translator->with.labels);
	}
	if (described)
		lock.name = described;
	return profile_intern_lock(translator->with.profile, &lock);
}
