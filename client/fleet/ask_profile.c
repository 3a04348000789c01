#include "client/cli/errors.h"
#include "client/fleet/ask.h"
#include "client/fleet/sums.h"

struct assembly {
	const struct selection *selection;
	struct profile *profile;
	GHashTable *rows;  /* the index of each process and thread, by the addresses of its names */
	struct times left; /* of the hosts' time, what no entry has yet */
	uint64_t lost;
};

/* Names are interned. A process has no @thread. */
struct row_key {
	const char *unit, *comm, *thread;
};

static guint row_key_hash(const void *data)
{
	const struct row_key *key = data;

	return (g_direct_hash(key->unit) * 31 + g_direct_hash(key->comm)) * 31 +
	       g_direct_hash(key->thread);
}

static gboolean row_key_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct row_key)) == 0;
}

static uint32_t assembly_remember(struct assembly *assembly, struct row_key key, uint32_t index)
{
	g_hash_table_insert(assembly->rows, g_memdup2(&key, sizeof(key)), GUINT_TO_POINTER(index));
	return index;
}

static uint32_t assembly_find_process(struct assembly *assembly, struct row_key key)
{
	struct profile_process process = {.comm = key.comm, .unit = key.unit};
	void *index;

	key.thread = NULL;
	if (g_hash_table_lookup_extended(assembly->rows, &key, NULL, &index))
		return GPOINTER_TO_UINT(index);
	return assembly_remember(assembly, key, profile_add_process(assembly->profile, &process));
}

/* Losses are known only in sum, so the first thread has them all. */
static uint32_t assembly_find_thread(struct assembly *assembly, struct row_key key)
{
	void *index;

	if (g_hash_table_lookup_extended(assembly->rows, &key, NULL, &index))
		return GPOINTER_TO_UINT(index);

	struct profile_thread thread = {assembly_find_process(assembly, key), .name = key.thread,
					.lost = assembly->lost};

	assembly->lost = 0;
	return assembly_remember(assembly, key, profile_add_thread(assembly->profile, &thread));
}

static bool add_to_total(uint64_t *total, uint64_t amount)
{
	return g_uint64_checked_add(total, *total, amount) && *total <= INT64_MAX;
}

static bool assembly_expect(struct assembly *assembly, const struct census *census, GError **error)
{
	uint64_t total_ns = 0;
	bool fits = true;

	for (guint i = 0; i < census->hosts->len; i++) {
		const struct fleet_host *host = census->hosts->pdata[i];

		fits &= add_to_total(&assembly->left.samples, host->times.samples) &&
			add_to_total(&assembly->lost, host->lost);
		for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
			if (!selection_matches_state(assembly->selection, state))
				continue;
			assembly->left.weights[state] += host->times.weights[state];
			fits &= add_to_total(&total_ns, host->times.weights[state]);
		}
	}
	if (!fits)
		return fail(error,
			    "the threads' times add up to more than 292 years, which no report "
			    "holds; add --state running, or choose a shorter period");
	if (!total_ns)
		g_set_error(error, CLIENT_ERROR, CLIENT_ERROR_NO_MATCH,
			    "no thread of the selection spent time in those states; leave out "
			    "--state to see where it did");
	return total_ns > 0;
}

static bool assembly_add_stacks(struct assembly *assembly, const struct sums *sums, GError **error)
{
	for (guint i = 0; i < sums->stacks->len; i++) {
		const struct stack_sum *sum = &g_array_index(sums->stacks, struct stack_sum, i);
		const struct named_stack *stack = sums_find(sums, sum->id);

		if (!stack || !selection_matches_state(assembly->selection, stack->entry.state))
			continue;

		struct profile_entry entry = stack->entry;

		if (sum->ns > assembly->left.weights[entry.state] ||
		    sum->samples > assembly->left.samples)
			return fail(error,
				    "the fleet's stacks have more time than its hosts; check "
				    "that only profctl push writes to its tables");
		assembly->left.weights[entry.state] -= sum->ns;
		assembly->left.samples -= sum->samples;
		entry.thread = assembly_find_thread(
			assembly, (struct row_key){sum->unit, stack->comm, stack->thread});
		entry.samples = sum->samples;
		entry.ns = sum->ns;
		profile_add_entry(assembly->profile, &entry);
	}
	return true;
}

/* Totals stay right where stacks were too many to fetch, or their names are gone. */
static void assembly_add_rest(struct assembly *assembly)
{
	static const char other[] = MARKER_OTHER;
	struct profile *profile = assembly->profile;

	for (enum thread_state state = 0; state < N_THREAD_STATES; state++) {
		struct profile_entry entry = {.state = state, .ns = assembly->left.weights[state]};

		if (!entry.ns)
			continue;
		entry.thread = assembly_find_thread(assembly, (struct row_key){NULL, other, other});
		entry.stack = profile_intern_stack(profile, STACK_EMPTY,
						   profile_intern_marker(profile, other));
		profile_add_entry(profile, &entry);
	}
}

struct profile *fleet_ask_profile(struct source *source, GError **error)
{
	g_autoptr(question_t) question = question_new(source, error);
	g_autoptr(census_t) census = question ? census_take(question, error) : NULL;
	g_autoptr(GHashTable) rows =
		g_hash_table_new_full(row_key_hash, row_key_equal, g_free, NULL);
	struct assembly assembly = {&source->selection, .rows = rows};

	if (!census || !assembly_expect(&assembly, census, error))
		return NULL;

	g_autoptr(sums_t) sums = sums_gather(question, census, error);

	if (!sums)
		return NULL;
	assembly.profile = sums->profile;
	profile_set_info(sums->profile,
			 &(struct profile_info){census->since_unix_ns, census->until_unix_ns,
						.quality.lost = assembly.lost});
	if (!assembly_add_stacks(&assembly, sums, error))
		return NULL;
	assembly_add_rest(&assembly);
	profile_count_quality(sums->profile);
	json_decref(source->hosts);
	source->hosts = census_describe(census, &source->selection);
	put_integer(source->hosts, "stackless_ns", times_total(&assembly.left));
	return g_steal_pointer(&sums->profile);
}
