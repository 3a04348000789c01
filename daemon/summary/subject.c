#include "daemon/summary/subject.h"

#define INDEXED_SECTIONS (1U << SECTION_PATHS | 1U << SECTION_GRAPH | 1U << SECTION_INDEX)
/* A group's entries lie scattered, so they are fetched into the cache this many ahead. */
#define LOOKAHEAD 16

void subject_init(struct subject *subject, const struct group *group,
		  const struct report_options *options, struct ranking *ranking)
{
	*subject = (struct subject){
		.view = ranking->view,
		.options = options,
		.group = group,
		.whole = options->percent_of_process ? &group->process_times : &group->times,
		.samples = g_new(struct sample, group->n_entries),
		.n_samples = group->n_entries,
		.ranking = ranking,
	};
	for (uint32_t i = 0; i < group->n_entries; i++) {
		__builtin_prefetch(group->entries[MIN(i + LOOKAHEAD, group->n_entries - 1)]);
		subject->samples[i] = view_sample(subject->view, group->entries[i]);
	}
}

void subject_clear(struct subject *subject)
{
	tally_clear(&subject->paths);
	g_free(subject->samples);
}

struct tally *subject_paths(struct subject *subject)
{
	const struct view *view = subject->view;

	if (subject->paths.n_rows > 0)
		return &subject->paths;
	tally_reserve(&subject->paths, subject->n_samples);
	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct sample *sample = &subject->samples[i];

		tally_add(&subject->paths, view->path_hashes[sample->leaf], view, sample);
	}
	return &subject->paths;
}

struct ranking *subject_ranking(struct subject *subject)
{
	if (!subject->ranked)
		ranking_fill(subject->ranking, subject_paths(subject));
	subject->ranked = true;
	return subject->ranking;
}

void subject_put_function(struct subject *subject, json_t *object, uint32_t function)
{
	if (subject->options->sections & INDEXED_SECTIONS)
		json_object_set_nocheck(object, "index",
					ranking_show(subject_ranking(subject), function));
	view_put_function(subject->view, object, function);
}

void subject_put_row(const struct subject *subject, json_t *object, const struct tally_row *row,
		     uint64_t *listed)
{
	*listed += times_total(&row->times);
	view_put_times(subject->view, object, &row->times);
	put_percent(object, "percent", times_total(&row->times), times_total(subject->whole));
	put_percent(object, "cumulative_percent", *listed, times_total(subject->whole));
}

void subject_put_self_and_total(const struct subject *subject, json_t *object,
				const struct self_and_total *figures)
{
	put_integer(object, "self_ns", view_weight_ns(subject->view, figures->self_weight));
	put_integer(object, "total_ns", view_weight_ns(subject->view, figures->total_weight));
	put_integer(object, "self_samples", figures->self_samples);
	put_integer(object, "total_samples", figures->total_samples);
	put_percent(object, "self_percent", figures->self_weight, times_total(subject->whole));
	put_percent(object, "total_percent", figures->total_weight, times_total(subject->whole));
}
