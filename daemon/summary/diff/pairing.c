#include "daemon/summary/diff/pairing.h"

/* The names of the modules that are another build in each profile. */
static GHashTable *find_rebuilt_modules(const struct profile *base, const struct profile *current)
{
	g_autoptr(GHashTable) build_ids = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *rebuilt = g_hash_table_new(g_str_hash, g_str_equal);
	uint32_t count;
	const struct profile_module *modules = profile_modules(base, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (modules[i].build_id)
			g_hash_table_insert(build_ids, (void *)modules[i].name,
					    (void *)modules[i].build_id);
	}
	modules = profile_modules(current, &count);
	for (uint32_t i = 0; i < count; i++) {
		const char *other = g_hash_table_lookup(build_ids, modules[i].name);

		if (other && modules[i].build_id && !g_str_equal(other, modules[i].build_id))
			g_hash_table_add(rebuilt, (void *)modules[i].name);
	}
	return rebuilt;
}

static bool has_script_files(const struct profile *profile)
{
	uint32_t count;
	const struct profile_function *functions = profile_functions(profile, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (functions[i].kind == FUNCTION_JIT && functions[i].file)
			return true;
	}
	return false;
}

struct matcher {
	struct pairing *pairing;
	GHashTable *rebuilt;
	GHashTable *numbers[2]; /* by name, from 1; the kernel's apart, for it has a read() too */
	bool by_script;		/* both sides tell which script a function is from */
};

static uint32_t match_function(const struct matcher *matcher, const struct view_function *function)
{
	GArray *functions = matcher->pairing->functions;
	GHashTable *numbers = matcher->numbers[function->kind == FUNCTION_KERNEL];
	struct paired_function paired = {function_name_without_tier(function->kind, function->name),
					 function->module};

	/* An offset in one build says nothing about the other. */
	if (function->unnamed && g_hash_table_contains(matcher->rebuilt, function->module)) {
		g_autofree char *name = g_strconcat(function->module, "+0x?", NULL);

		paired.name = g_string_chunk_insert_const(matcher->pairing->names, name);
	}

	const char *key = paired.name;

	/* Not by path or line, which the next release changes. */
	if (matcher->by_script && function->kind == FUNCTION_JIT && function->file) {
		g_autofree char *qualified = g_strconcat(function->module, "\n", key, NULL);

		key = g_string_chunk_insert_const(matcher->pairing->names, qualified);
	}

	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, key));

	if (!number) {
		number = g_array_append_val(functions, paired)->len;
		g_hash_table_insert(numbers, (void *)key, GUINT_TO_POINTER(number));
	}
	return number - 1;
}

static void pair_side(const struct matcher *matcher, struct paired_view *side,
		      const struct profile *profile)
{
	const struct view *view = &side->view;
	uint32_t n_stacks;

	view_init(&side->view, profile, false, &(struct report_origin){0});
	profile_stacks(profile, &n_stacks);
	side->functions = g_new(uint32_t, view->n_functions);
	side->path_hashes = g_new(uint64_t, n_stacks);
	for (uint32_t i = 0; i < view->n_functions; i++)
		side->functions[i] = match_function(matcher, &view->functions[i]);
	side->path_hashes[STACK_EMPTY] = hash_mix(1);
	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++)
		side->path_hashes[i] = hash_mix(side->path_hashes[view->calls[i].caller] +
						paired_view_function_at(side, i));
}

void pairing_init(struct pairing *pairing, const struct profile *base,
		  const struct profile *current)
{
	g_autoptr(GHashTable) rebuilt = find_rebuilt_modules(base, current);
	g_autoptr(GHashTable) user = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) kernel = g_hash_table_new(g_str_hash, g_str_equal);
	struct matcher matcher = {pairing,
				  rebuilt,
				  {user, kernel},
				  has_script_files(base) && has_script_files(current)};

	pairing->functions = g_array_new(false, false, sizeof(struct paired_function));
	pairing->names = g_string_chunk_new(256);
	pair_side(&matcher, &pairing->sides[SIDE_CURRENT], current);
	pair_side(&matcher, &pairing->sides[SIDE_BASE], base);
}

void pairing_clear(struct pairing *pairing)
{
	for (enum side side = 0; side < N_SIDES; side++) {
		view_clear(&pairing->sides[side].view);
		g_free(pairing->sides[side].functions);
		g_free(pairing->sides[side].path_hashes);
	}
	g_array_unref(pairing->functions);
	g_string_chunk_free(pairing->names);
}
