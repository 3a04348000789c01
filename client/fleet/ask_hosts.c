#include "client/fleet/ask.h"
#include "client/fleet/sums.h"
#include "daemon/profile/prune.h"
#include "daemon/summary/header.h"

/* The hosts' times, counted again for the stacks in focus alone. */
struct recount {
	const struct question *question;
	struct census *census;
	enum thread_state state; /* of the stacks that are being counted */
	uint64_t stackless_ns;
};

/* A profile of the stacks in focus, where a thread's TID is its stack's place in @sums, plus 1. */
static struct profile *recount_find_focus(struct recount *recount, const struct sums *sums,
					  GError **error)
{
	const struct selection *selection = recount->question->selection;
	struct profile *profile = sums->profile;
	uint32_t process = profile_add_process(profile, &(struct profile_process){.comm = ""});

	for (guint i = 0; i < recount->census->hosts->len; i++)
		recount->stackless_ns += times_total(
			&((struct fleet_host *)recount->census->hosts->pdata[i])->times);
	for (guint i = 0; i < sums->stacks->len; i++) {
		const struct stack_sum *sum = &g_array_index(sums->stacks, struct stack_sum, i);
		const struct named_stack *stack = sums_find(sums, sum->id);

		recount->stackless_ns -= stack ? sum->ns : 0;
		if (!stack || !selection_matches_state(selection, stack->entry.state))
			continue;

		struct profile_entry entry = stack->entry;

		entry.thread =
			profile_add_thread(profile, &(struct profile_thread){process, i + 1, ""});
		entry.samples = entry.ns = 1;
		profile_add_entry(profile, &entry);
	}
	return profile_prune(profile, selection, error);
}

static bool read_share(struct row_cursor *cursor, void *data)
{
	const struct recount *recount = data;
	struct fleet_host *host = census_get_host(recount->census, cursor);

	if (!host)
		return false;
	host->times.samples += row_get_integer(cursor, 8);
	host->times.weights[recount->state] += row_get_integer(cursor, 8);
	return true;
}

static bool recount_add(struct recount *recount, const GArray *ids, GError **error)
{
	const struct question *question = recount->question;

	for (guint first = 0; first < ids->len; first += QUESTION_MAX_IDS) {
		g_autofree char *list = question_list_ids(&g_array_index(ids, uint64_t, first),
							  MIN(ids->len - first, QUESTION_MAX_IDS));

		if (!question_select(
			    question, read_share, recount, error,
			    "host, sum(arraySum(arrayFilter((n, kept) -> kept, entry_samples, "
			    "arrayMap(stack -> stack IN %s, entry_stacks) AS in_focus))), "
			    "sum(arraySum(arrayFilter((ns, kept) -> kept, entry_ns, in_focus))) "
			    "FROM %s.samples WHERE %s GROUP BY host",
			    list, question->database, question->samples))
			return false;
	}
	return true;
}

static GArray *list_ids(const struct sums *sums, const struct profile *focus,
			enum thread_state state)
{
	GArray *ids = g_array_new(false, false, sizeof(uint64_t));
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(focus, &n_entries);
	const struct profile_thread *threads = profile_threads(focus, NULL);

	for (uint32_t i = 0; i < n_entries; i++) {
		uint32_t place = threads[entries[i].thread].tid - 1;

		if (entries[i].state == state)
			g_array_append_val(ids,
					   g_array_index(sums->stacks, struct stack_sum, place).id);
	}
	return ids;
}

static bool recount_run(struct recount *recount, GError **error)
{
	g_autoptr(sums_t) sums = sums_gather(recount->question, recount->census, error);
	g_autoptr(profile_t) focus = sums ? recount_find_focus(recount, sums, error) : NULL;

	if (!focus)
		return false;
	for (guint i = 0; i < recount->census->hosts->len; i++)
		((struct fleet_host *)recount->census->hosts->pdata[i])->times = (struct times){0};
	for (recount->state = 0; recount->state < N_THREAD_STATES; recount->state++) {
		g_autoptr(GArray) ids = list_ids(sums, focus, recount->state);

		if (!recount_add(recount, ids, error))
			return false;
	}
	return true;
}

json_t *fleet_ask_hosts(const struct source *source, GError **error)
{
	const struct selection *selection = &source->selection;
	g_autoptr(question_t) question = question_new(source, error);
	g_autoptr(census_t) census = question ? census_take(question, error) : NULL;
	struct recount recount = {question, census};

	if (!census || !(selection->focus ? recount_run(&recount, error)
					  : census_add_stalls(census, question, error)))
		return NULL;

	g_autoptr(profile_t) period = profile_new();
	json_t *fleet = census_describe(census, selection);

	profile_set_info(period,
			 &(struct profile_info){census->since_unix_ns, census->until_unix_ns});
	put_integer(fleet, "stackless_ns", recount.stackless_ns);

	json_t *list = json_pack("{si so so}", "version", REPORT_VERSION, "window",
				 header_describe_window(period), "fleet", fleet);

	header_put_states(list, "states", selection->states);
	header_put_pruning(list, period, &(struct report_origin){selection});
	return list;
}
