#include "tests/fuzz/support/profiles.h"

#include "client/formats/importing.h"
#include "client/render/html/html.h"
#include "daemon/profile/binary.h"
#include "daemon/summary/processes.h"
#include "daemon/summary/snapshot/snapshot.h"

const struct render_format *choose_format(unsigned int *choices)
{
	static const char *const names[] = {"text", "csv", "json"};

	return render_format_find(names[choose(choices, G_N_ELEMENTS(names))], NULL);
}

void check_rendering(render_function *render, const json_t *document)
{
	g_autofree char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	CHECK(document);
	render(document, &(struct render_options){.unicode = true}, out);
	fclose(out);
	CHECK(g_utf8_validate_len(text, size, NULL) && !memchr(text, '\033', size));
}

static void check_round_trip(const struct profile *profile)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GBytes) saved = profile_to_binary(profile);
	g_autoptr(profile_t) read =
		profile_from_binary(g_bytes_get_data(saved, NULL), g_bytes_get_size(saved), &error);

	g_assert_no_error(error);

	g_autoptr(GBytes) saved_again = profile_to_binary(read);

	CHECK(g_bytes_equal(saved, saved_again));
}

static void exercise_report(const struct profile *profile, unsigned int choices)
{
	const struct render_format *format = choose_format(&choices);
	struct report_options options;

	report_options_init(&options, format->abridged);
	if (choose(&choices, 2))
		options.sections = (1U << N_SECTIONS) - 1;
	options.group_by = choose(&choices, GROUP_BY_ALL + 1);
	options.sort = choose(&choices, SORT_NAME + 1);

	json_t *report = report_build(profile, &options);

	CHECK(report_check(report, NULL));
	check_rendering(format->render, report);
	json_decref(report);
}

static void exercise_lists(const struct profile *profile, unsigned int choices)
{
	const struct render_format *format = choose_format(&choices);
	struct report_options options;

	report_options_init(&options, format->abridged);

	json_t *processes = processes_build(profile, &options);
	json_t *stacks = snapshot_build(
		profile, &(struct snapshot_options){.abridged = format->abridged}, NULL);

	check_rendering(format->render_processes, processes);
	if (stacks && format->render_stacks)
		check_rendering(format->render_stacks, stacks);
	json_decref(processes);
	json_decref(stacks);
}

static void exercise_export(const struct profile *profile, unsigned int choices)
{
	static const char *const names[] = {"folded", "pprof", "speedscope", "html"};
	const struct exporter *exporter =
		exporter_find(names[choose(&choices, G_N_ELEMENTS(names))], NULL);
	json_t *report = exporter->has_report
				 ? html_build_report(profile, &(struct report_origin){0})
				 : NULL;
	g_autoptr(GError) error = NULL;
	g_autofree char *bytes = NULL;
	size_t size;
	FILE *out = open_memstream(&bytes, &size);
	bool written =
		exporter->write(profile, &(struct format_options){.report = report}, out, &error);

	fclose(out);
	json_decref(report);
	CHECK(written ? !error : error && size == 0);
}

void profile_exercise(const struct profile *profile, unsigned int choices)
{
	static void (*const exercises[])(const struct profile *profile, unsigned int choices) = {
		exercise_report, exercise_lists, exercise_export};
	unsigned int exercise = choose(&choices, G_N_ELEMENTS(exercises));

	/* Only files are held to this limit. The daemon's own sums are taken on trust. */
	if (!import_check_totals(profile, NULL))
		return;
	check_round_trip(profile);
	exercises[exercise](profile, choices);
}
