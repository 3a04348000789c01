#include "client/formats/importing.h"

bool import_check_limits(const struct profile *profile, GError **error)
{
	uint32_t n_stacks, n_entries, n_frames, n_threads;

	profile_stacks(profile, &n_stacks);
	profile_entries(profile, &n_entries);
	profile_frames(profile, &n_frames);
	profile_threads(profile, &n_threads);
	if (n_frames + n_threads > IMPORT_MAX_NAMES)
		return IMPORT_FAIL(error, "the file has more than %d names; split it",
				   IMPORT_MAX_NAMES);
	return MAX(n_stacks, n_entries) <= IMPORT_MAX_STACKS ||
	       IMPORT_FAIL(error, "the file has more than %d stacks; split it", IMPORT_MAX_STACKS);
}

bool import_check_frames(const struct profile *profile, GError **error)
{
	uint32_t n_stacks, n_entries;
	const struct profile_stack *stacks = profile_stacks(profile, &n_stacks);
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	g_autofree uint32_t *depths = g_new0(uint32_t, n_stacks);
	uint64_t n_frames = 0;

	for (uint32_t i = STACK_EMPTY + 1; i < n_stacks; i++)
		depths[i] = depths[stacks[i].caller] + 1;
	for (uint32_t i = 0; i < n_entries; i++)
		n_frames += depths[entries[i].stack];
	return n_frames <= IMPORT_MAX_FRAMES ||
	       IMPORT_FAIL(error,
			   "its stacks have more than %d frames in all; check that its calls "
			   "end, or split it",
			   IMPORT_MAX_FRAMES);
}

bool import_add_to_total(uint64_t *total, uint64_t amount, GError **error)
{
	if (amount > INT64_MAX - *total)
		return IMPORT_FAIL(error, "its times or counts add up to more than 2^63; split it");
	*total += amount;
	return true;
}

bool import_check_totals(const struct profile *profile, GError **error)
{
	uint32_t n_entries, n_holdings, n_threads;
	const struct profile_entry *entries = profile_entries(profile, &n_entries);
	const struct profile_holding *holdings = profile_holdings(profile, &n_holdings);
	const struct profile_thread *threads = profile_threads(profile, &n_threads);
	uint64_t ns = 0, samples = 0, held_ns = 0, held_samples = 0;
	bool ok = true;

	for (uint32_t i = 0; ok && i < n_entries; i++)
		ok = import_add_to_total(&ns, entries[i].ns, error) &&
		     import_add_to_total(&samples, entries[i].samples, error);
	for (uint32_t i = 0; ok && i < n_holdings; i++)
		ok = import_add_to_total(&held_ns, holdings[i].ns, error) &&
		     import_add_to_total(&held_samples, holdings[i].samples, error);
	for (uint32_t i = 0; ok && i < n_threads; i++)
		ok = import_add_to_total(&samples, threads[i].lost, error);
	return ok;
}

GHashTable *text_index_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

bool text_index_find(GHashTable *table, const char *key, uint32_t *index)
{
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));

	if (found)
		*index = found - 1;
	return found;
}

uint32_t text_index_add(GHashTable *table, const char *key, uint32_t index)
{
	g_hash_table_insert(table, g_strdup(key), GUINT_TO_POINTER(index + 1));
	return index;
}

bool import_us_to_ns(double us, int64_t *ns)
{
	if (!(us >= -IMPORT_MAX_US && us <= IMPORT_MAX_US))
		return false;

	/* In two parts: a Unix time in nanoseconds has more digits than a double. */
	int64_t whole = (int64_t)us;

	*ns = whole * 1000 + (int64_t)((us - (double)whole) * 1000 + (us < 0 ? -0.5 : 0.5));
	return true;
}

uint32_t import_script_frame(struct profile *profile, const struct code_name *name,
			     enum function_kind kind)
{
	struct profile_module module = {name->module, name->file};
	struct profile_function function = {name->function, name->definition,
					    profile_intern_module(profile, &module), kind};
	struct profile_frame frame = {profile_intern_function(profile, &function),
				      .file = name->file};

	return profile_intern_frame(profile, &frame);
}

void import_warn(char **warning, const char *file_name, const char *format, ...)
{
	va_list arguments;

	if (!warning)
		return;
	va_start(arguments, format);

	g_autofree char *clause = g_strdup_vprintf(format, arguments);
	g_autofree char *before = *warning;

	va_end(arguments);
	*warning = g_strconcat(before ?: file_name, before ? "; " : ": ", clause, NULL);
}
