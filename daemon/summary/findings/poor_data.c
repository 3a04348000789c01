/* poor-data: so much is missing from a busy profile that its tables would mislead. */
#include "daemon/summary/findings/phrases.h"
#include "daemon/summary/runtimes.h"

#include <inttypes.h>

#define MIN_RUNNING_NS (500 * NS_PER_MS)
#define MIN_PERCENT_OF_A_CPU 10.0
#define MIN_LOST 50
#define MIN_LOST_PERCENT 10.0

static uint64_t running_key(const struct view *view G_GNUC_UNUSED,
			    const struct profile_entry *entry)
{
	return thread_state_is_on_cpu(entry->state);
}

static uint64_t unsampled_key(const struct view *view, const struct profile_entry *entry)
{
	return running_key(view, entry) &&
	       view_function_at(view, entry->stack)->kind == FUNCTION_MARKER;
}

static uint64_t unnamed_key(const struct view *view, const struct profile_entry *entry)
{
	return running_key(view, entry) && view_function_at(view, entry->stack)->unnamed;
}

static uint64_t truncated_key(const struct view *view, const struct profile_entry *entry)
{
	const char *root = view->functions[view->outermost[entry->stack]].name;

	return running_key(view, entry) && root[0] == MARKER_TRUNCATED[0] &&
	       g_str_equal(root, MARKER_TRUNCATED);
}

static const struct flaw {
	suspect_key *key;
	double percent; /* of the running time, from which it spoils the answer */
	const char *what;
	const char *meaning;
	const char *options; /* of the next command */
} flaws[] = {
	{unsampled_key, 50, "has no sample",
	 "The tables cannot say where it went; threads that run very briefly need a higher --freq",
	 "--group-by comm --brief"},
	{unnamed_key, 50, "is in code without names",
	 "The tables show only offsets until it has symbols", "--state running --section modules"},
	{truncated_key, 25, "has a truncated stack",
	 "Self times are right, but callers and inclusive times are too low",
	 "--state running --section paths"},
};

static void check_flaw(struct inquiry *inquiry, const struct flaw *flaw, uint64_t running)
{
	g_autoptr(GPtrArray) heaps = suspects_gather(inquiry->view, flaw->key);
	const struct suspect *flawed = heaps->len ? heaps->pdata[0] : NULL;
	double percent = flawed ? percent_of(times_total(&flawed->times), running) : 0;

	if (!flawed || percent < flaw->percent)
		return;

	const struct profile_entry *typical = flawed->heaviest;

	if ((flaw->key == truncated_key && inquiry->explained_truncation) ||
	    (flaw->key == unnamed_key && inquiry->explained_unnamed_jit &&
	     function_is_unnamed_jit(view_function_at(inquiry->view, typical->stack))))
		return;

	const char *module = view_function_at(inquiry->view, typical->stack)->module;
	const char *where = *module ? say(inquiry, ", as in %s", say_name(inquiry, module)) : "";

	finding_add(inquiry, SEVERITY_INFO, typical->thread,
		    say(inquiry, "%.0f%% of the %s %s%s. %s.", percent, say_measure(inquiry),
			flaw->what, where, flaw->meaning),
		    say_report_command(inquiry, typical->thread, flawed->several_processes,
				       flaw->options));
}

static void check_losses(struct inquiry *inquiry, uint32_t thread)
{
	const struct profile_quality *quality = &profile_get_info(inquiry->view->profile)->quality;
	double percent = percent_of(quality->lost, quality->lost + quality->samples);

	if (quality->lost >= MIN_LOST && percent >= MIN_LOST_PERCENT)
		finding_add(inquiry, SEVERITY_WARNING, thread,
			    say(inquiry,
				"%" PRIu64
				" samples were lost, %.0f%% of those taken. Total times are right, "
				"but their shares among functions may not be.",
				quality->lost, percent),
			    "profctl status");
}

void find_poor_data(struct inquiry *inquiry)
{
	g_autoptr(GPtrArray) heaps = suspects_gather(inquiry->view, running_key);

	if (heaps->len == 0)
		return;

	const struct suspect *all = heaps->pdata[0];
	uint64_t running = times_total(&all->times);

	check_losses(inquiry, all->heaviest->thread);
	if (!inquiry_is_enough(inquiry, running, MIN_RUNNING_NS) ||
	    percent_of(running, all->longest_life) < MIN_PERCENT_OF_A_CPU)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++)
		check_flaw(inquiry, &flaws[i], running);
}
