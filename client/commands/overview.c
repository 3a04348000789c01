/* profctl without a command: a report on everything, by service, cut down to one screen. */
#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/query/query.h"
#include "client/render/document.h"
#include "client/source/next_commands.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/spelling.h"

#define DEFAULT_LAST "15m"
#define DEFAULT_LAST_NS (15 * NS_PER_MINUTE)

static const struct option_group *const groups[] = {&source_when_options, &presenter_options,
						    &common_options, NULL};

/* @keys end with NULL. Those that @from lacks are passed over. */
static json_t *copy_keys(json_t *to, const json_t *from, const char *const *keys)
{
	for (; *keys; keys++) {
		if (json_object_get(from, *keys))
			json_object_set(to, *keys, json_object_get(from, *keys));
	}
	return to;
}

/* The options that choose the same period again, each after a space; "" for the default. */
static char *spell_period(const struct arguments *arguments)
{
	static const char *const names[] = {"last", "since", "until", "around", "duration"};
	GString *words = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		const char *value = arguments_get(arguments, names[i]);
		g_autofree char *word = value ? spell_word(value) : NULL;

		if (word)
			g_string_append_printf(words, " --%s %s", names[i], word);
	}
	return g_string_free(words, false);
}

/* A target chooses its name, so one is repeated only if it means nothing to a shell or a glob. */
static bool name_is_plain(const char *name)
{
	return *name && *name != '-' &&
	       !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.@:/")];
}

static char *spell_service(const char *kind, const char *name, json_int_t pid)
{
	if (pid && (g_str_equal(kind, "comm") || !name_is_plain(name)))
		return g_strdup_printf("--pid %lld", pid);
	if (!name_is_plain(name))
		return g_strdup("--all --group-by service");
	return g_strdup_printf("--%s %.*s", kind,
			       g_str_equal(kind, "container") ? SHORT_CONTAINER_ID : INT_MAX, name);
}

static json_t *describe_service(const struct report_row *row, const char *period)
{
	static const char *const keys[] = {"n_processes", "n_threads", "running_in", NULL};
	const char *name = get_string(row->thread, "name");
	const char *kind = *get_string(row->process, "container") ? "container"
			   : *get_string(row->process, "unit")	  ? "unit"
								  : "comm";
	json_int_t pid = get_integer(row->process, "pid");
	g_autofree char *who = spell_service(kind, name, pid);

	return copy_keys(json_pack("{ss ss sI so}", "name", name, "kind", kind, "pid", pid,
				   "next_command",
				   json_sprintf("profctl report %s%s", who, period)),
			 row->thread, keys);
}

/* Sets all times, as an abridged report leaves out zeros, and a share of a CPU over the period. */
static json_t *put_usage(json_t *to, const json_t *from, const json_t *report)
{
	static const char *const keys[] = {"running_ns", "runnable_ns", "blocked_ns"};
	double covered_ns = get_number(json_object_get(report, "window"), "covered_ns");

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		json_object_set_new(to, keys[i], json_integer(get_integer(from, keys[i])));
	json_object_set_new(
		to, "cpu_percent",
		json_real(covered_ns > 0 ? 100 * get_number(from, "running_ns") / covered_ns : 0));
	return to;
}

static json_t *overview_build(const json_t *report, const struct source *source, const char *period)
{
	static const char *const keys[] = {"version",  "window",	   "quality",	 "totals",
					   "findings", "findings_omitted", "exclusions", NULL};
	const json_t *omitted = json_object_get(report, "omitted");
	json_t *overview = copy_keys(json_object(), report, keys), *services = json_array();
	json_auto_t *itself = json_pack("[O]", overview);
	g_autoptr(GArray) rows = report_rows(report);

	for (guint i = 0; i < rows->len; i++) {
		const struct report_row *row = &g_array_index(rows, struct report_row, i);

		json_array_append_new(
			services, put_usage(describe_service(row, period), row->thread, report));
	}
	json_object_set_new(overview, "next_command",
			    json_sprintf("profctl report --all --brief%s", period));
	next_commands_adapt_rows(itself, source);
	next_commands_adapt_rows(services, source);
	json_object_set_new(overview, "services", services);
	if (omitted) {
		json_t *rest = json_pack("{sI}", "n_services", get_integer(omitted, "n_rows"));

		json_object_set_new(overview, "omitted", put_usage(rest, omitted, report));
	}
	if (source->asked_private_daemon)
		json_object_set_new(overview, "private_daemon", json_true());
	return overview;
}

static json_t *overview_ask(struct source *source, const struct arguments *arguments,
			    GError **error)
{
	g_autofree char *period = spell_period(arguments);
	struct report_options options;

	report_options_init(&options, true);
	options.sections = 1U << SECTION_FINDINGS;
	options.group_by = GROUP_BY_SERVICE;
	options.sort = SORT_RUNNING;
	if (!*period)
		source->selection.last_ns = DEFAULT_LAST_NS;

	json_auto_t *report = query_report(source, &options, error);
	const char *usual = source->asked_private_daemon ? "" : " --last " DEFAULT_LAST;

	return report ? overview_build(report, source, *period ? period : usual) : NULL;
}

static bool overview_run(const struct arguments *arguments, GError **error)
{
	struct presenter presenter;

	if (!presenter_init(&presenter, arguments, error))
		return false;
	if (!presenter.format->render_overview)
		return fail_usage(error,
				  "--format %s needs a command; use text or json, or profctl ps",
				  presenter.format->name);
	presenter.page = false;

	g_autoptr(source_t) source = source_new_or_all(arguments, error);

	if (!source)
		return false;

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	json_auto_t *overview = output ? overview_ask(source, arguments, error) : NULL;

	return overview && presenter_show(&presenter, presenter.format->render_overview, overview,
					  output, error);
}

const struct command overview_command = {.name = "", .groups = groups, .run = overview_run};
