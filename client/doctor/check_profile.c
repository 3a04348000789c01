/* What the recent profile lacks: names for busy code, and whole stacks. */
#include "client/doctor/checks.h"
#include "client/render/text.h"
#include "daemon/profile/duration.h"

#define MAX_MODULES 3
/* On an idle host, a large share of the running time is still nothing worth naming. */
#define MIN_UNNAMED_NS (250 * NS_PER_MS)
#define MIN_PERCENT_OF_A_CPU 1.0
#define MIN_TRUNCATED 50
#define MIN_TRUNCATED_PERCENT 5.0

static const char *const runtime_findings[] = {"unnamed-jit", "jvm-frame-pointers", "native-python",
					       NULL};

static const struct cut {
	const char *cause;
	const char *meaning;
	const char *remedy;
} cuts[] = {
	{"stack_limit", "are deeper than a snapshot",
	 "Build that program and its libraries with -fno-omit-frame-pointer"},
	{"no_rule", "lead into code without unwind rules",
	 "Build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
	{"bad_rule", "have an unwind rule that cannot be followed",
	 "Correct the .cfi directives of that code, which is usually assembly"},
	{"no_mapping", "lead outside every mapping",
	 "Look for coroutines or assembly that switch stacks without .cfi directives"},
	{"no_file", "lead into a file that could not be read",
	 "Put that file on a file system that the daemon can read"},
	{"unsupported", "belong to 32-bit processes", "Run a 64-bit build of that program"},
};

/* The text of the first finding of @kind that has @words in it, or NULL. */
static const char *find_finding(const json_t *report, const char *kind, const char *words)
{
	const json_t *finding;
	size_t i;

	json_array_foreach(json_object_get(report, "findings"), i, finding) {
		const char *text = get_string(finding, "text");

		if (g_str_equal(get_string(finding, "kind"), kind) && strstr(text, words))
			return text;
	}
	return NULL;
}

/* A finding's last sentences are its remedy, where it has one. */
static void add_finding(struct exam *exam, const json_t *finding)
{
	const char *text = get_string(finding, "text");
	const char *subject = strstr(text, "(PID ");
	const char *end = strstr(subject ?: text, ". ");

	exam->name = get_string(finding, "kind");
	if (end)
		row_set_remedy(exam_add(exam, VERDICT_WARNING, "%.*s.", (int)(end - text), text),
			       "%s", end + 2);
	else
		row_set_remedy(exam_add(exam, VERDICT_WARNING, "%s", text),
			       "Run it on a supported CPython.");
}

void check_runtimes(struct exam *exam)
{
	const json_t *finding;
	bool readable = true;
	size_t i;

	json_array_foreach(json_object_get(exam->patient->report, "findings"), i, finding) {
		if (!g_strv_contains(runtime_findings, get_string(finding, "kind")))
			continue;
		add_finding(exam, finding);
		readable = false;
	}
	if (readable)
		exam_add(exam, VERDICT_OK, "runtimes");
}

static bool module_matters(const json_t *report, const json_t *module)
{
	double unnamed_ns = get_number(json_object_get(report, "totals"), "running_ns") *
			    get_number(module, "percent_of_running") / 100;
	double period_ns = get_number(json_object_get(report, "window"), "covered_ns");

	return unnamed_ns >= MIN_UNNAMED_NS && 100 * unnamed_ns >= MIN_PERCENT_OF_A_CPU * period_ns;
}

static void add_module(struct exam *exam, const json_t *module, const char *period)
{
	const char *path = get_string(module, "path"), *name = get_string(module, "name");
	const char *title = *path == '/' ? path : name;
	bool fetchable = *get_string(module, "build_id") && !*get_string(module, "problem");
	g_autofree char *remedy = text_format_naming_remedy(module);
	json_t *row = exam_add(exam, VERDICT_WARNING,
			       "%s lacks names for %.0f%% of the running time of the last %s.",
			       *title ? title : "Code in no known module",
			       get_number(module, "percent_of_running"), period);

	if (*remedy)
		row_set_remedy(row, "%s%s", remedy,
			       fetchable ? " (Or add a server that has it to debuginfod_urls in "
					   "/etc/profd.conf.)"
					 : "");
}

void check_names(struct exam *exam)
{
	const json_t *report = exam->patient->report, *module;
	g_autofree char *period =
		duration_format(get_integer(json_object_get(report, "window"), "covered_ns"));
	size_t count = 0, i;

	json_array_foreach(json_object_get(report, "unnamed_modules"), i, module) {
		if (module_matters(report, module) && !text_finding_explains(report, module) &&
		    count++ < MAX_MODULES)
			add_module(exam, module, period);
	}
	if (count > MAX_MODULES)
		row_set_remedy(exam_add(exam, VERDICT_NOTE, "More busy modules lack names: %zu.",
					count - MAX_MODULES),
			       "See unnamed_modules in profctl report --all --format json.");
	if (count == 0)
		exam_add(exam, VERDICT_OK, "busy modules of the last %s have names", period);
}

/* Code of a JVM without frame pointers has no rule and leads anywhere; its finding says so. */
static const struct cut *find_commonest_cut(const json_t *counts, bool besides_jvm)
{
	const struct cut *commonest = NULL;

	for (const struct cut *cut = cuts; cut < cuts + G_N_ELEMENTS(cuts); cut++) {
		if (besides_jvm &&
		    (g_str_equal(cut->cause, "no_rule") || g_str_equal(cut->cause, "no_mapping")))
			continue;
		if (get_integer(counts, cut->cause) >
		    (commonest ? get_integer(counts, commonest->cause) : 0))
			commonest = cut;
	}
	return commonest;
}

/* The counts include sleeping threads, which can hide a busy one; poor-data weighs running time. */
void check_truncation(struct exam *exam)
{
	const json_t *report = exam->patient->report, *quality = json_object_get(report, "quality");
	const json_t *counts = json_object_get(quality, "truncated_by");
	const char *finding = find_finding(report, "poor-data", "has a truncated stack");
	bool jvm = find_finding(report, "jvm-frame-pointers", "");
	const struct cut *cut = find_commonest_cut(counts, jvm);
	double count = cut ? get_number(counts, cut->cause) : 0;
	double percent = 100 * count / MAX(get_number(quality, "samples"), 1);
	json_t *row = NULL;

	if (cut && finding)
		row = exam_add(exam, VERDICT_WARNING, "%s The commonest cause: they %s.", finding,
			       cut->meaning);
	else if (cut && count >= MIN_TRUNCATED && percent >= MIN_TRUNCATED_PERCENT)
		row = exam_add(exam, VERDICT_WARNING,
			       "%.0f%% of recent stacks are truncated because they %s.", percent,
			       cut->meaning);
	else if (!jvm)
		exam_add(exam, VERDICT_OK, "few or no truncated stacks");
	if (row)
		row_set_remedy(row,
			       "%s. To find it, look for [truncated] in profctl report --all "
			       "--section paths.",
			       cut->remedy);
}
