/* unnamed-jit and jvm-frame-pointers: what Node or a JVM must be told for its stacks to be read. */
#include "daemon/summary/findings/phrases.h"
#include "daemon/summary/runtimes.h"

#include <string.h>

#define MIN_RUNNING_NS (250 * NS_PER_MS)
#define MIN_PERCENT_OF_A_CPU 5.0
#define MIN_PERCENT 10.0

#define NODE_FLAGS "NODE_OPTIONS='--perf-basic-prof --interpreted-frames-native-stack'"

/* What a stack shows. The flaws come first. */
enum trait {
	TRAIT_UNNAMED,	   /* its innermost code of a runtime is in no code map */
	TRAIT_INTERPRETED, /* that code is the entry that all of V8's interpreted functions share */
	TRAIT_CUT,	   /* it is truncated at code of a runtime */
	N_FLAWS,
	TRAIT_NODE = N_FLAWS,
	TRAIT_JVM,
	TRAIT_SCRIPT,
};

#define BIT(trait) (1U << (trait))

struct tenant {
	unsigned int traits;
	uint64_t running;
	uint64_t flawed[N_FLAWS];
	const struct profile_entry *heaviest[N_FLAWS];
};

struct survey {
	uint8_t *traits;	/* for each stack */
	struct tenant *tenants; /* for each process */
	uint32_t n_tenants;
};

static unsigned int function_traits(const struct view_function *function)
{
	if (function_is_unnamed_jit(function))
		return BIT(TRAIT_UNNAMED);
	if (function->kind == FUNCTION_JIT)
		return BIT(TRAIT_SCRIPT);
	if (g_str_equal(function->module, "libjvm.so"))
		return BIT(TRAIT_JVM);
	if (function_is_v8_interpreter(function))
		return BIT(TRAIT_INTERPRETED);
	if (function_is_of_node(function))
		return BIT(TRAIT_NODE);
	return 0;
}

/* NULL where no function is of either runtime. */
static uint8_t *classify_stacks(const struct view *view)
{
	const unsigned int innermost = BIT(TRAIT_UNNAMED) | BIT(TRAIT_INTERPRETED);
	g_autofree uint8_t *of_function = g_new(uint8_t, view->n_functions);
	unsigned int all = 0;
	uint32_t n_stacks;

	for (uint32_t i = 0; i < view->n_functions; i++)
		all |= of_function[i] = function_traits(&view->functions[i]);
	if (!(all & (BIT(TRAIT_NODE) | BIT(TRAIT_JVM))))
		return NULL;
	profile_stacks(view->profile, &n_stacks);

	uint8_t *traits = g_new0(uint8_t, n_stacks);

	for (uint32_t stack = 1; stack < n_stacks; stack++) {
		uint32_t caller = view->calls[stack].caller;
		unsigned int own = of_function[view->calls[stack].function];

		traits[stack] = traits[caller] | own;
		if (!(own & (innermost | BIT(TRAIT_SCRIPT))))
			continue;
		traits[stack] = (traits[caller] & ~innermost) | own;
		if (view_function_at(view, caller)->kind == FUNCTION_MARKER &&
		    g_str_equal(view_function_at(view, caller)->name, MARKER_TRUNCATED))
			traits[stack] |= BIT(TRAIT_CUT);
	}
	return traits;
}

static struct survey survey_take(const struct view *view)
{
	struct survey survey = {classify_stacks(view)};
	uint32_t n_entries;
	const struct profile_entry *entries = profile_entries(view->profile, &n_entries);

	if (!survey.traits)
		return survey;
	profile_processes(view->profile, &survey.n_tenants);
	survey.tenants = g_new0(struct tenant, survey.n_tenants);
	for (uint32_t at = 0; at < n_entries; at++) {
		const struct profile_entry *entry = &entries[at];
		struct tenant *tenant = &survey.tenants[view_thread(view, entry->thread)->process];
		uint64_t weight = view_weight(view, entry);

		tenant->traits |= survey.traits[entry->stack];
		if (!thread_state_is_on_cpu(entry->state))
			continue;
		tenant->running += weight;
		for (int flaw = 0; flaw < N_FLAWS; flaw++) {
			if (!(survey.traits[entry->stack] & BIT(flaw)))
				continue;
			tenant->flawed[flaw] += weight;
			if (!tenant->heaviest[flaw] ||
			    weight > view_weight(view, tenant->heaviest[flaw]))
				tenant->heaviest[flaw] = entry;
		}
	}
	return survey;
}

static void survey_clear(struct survey *survey)
{
	g_free(survey->traits);
	g_free(survey->tenants);
}

/* The busy process with any of the traits @runtimes that loses the most time to @flaw, or NULL. */
static const struct tenant *find_worst(const struct inquiry *inquiry, const struct survey *survey,
				       unsigned int runtimes, enum trait flaw)
{
	uint64_t period_ns =
		inquiry->view->counts_only ? 0 : profile_covered_ns(inquiry->view->profile);
	const struct tenant *worst = NULL;

	for (uint32_t i = 0; i < survey->n_tenants; i++) {
		const struct tenant *tenant = &survey->tenants[i];
		int64_t start_ns = profile_processes(inquiry->view->profile, NULL)[i].start_unix_ns;
		int64_t age_ns = profile_get_info(inquiry->view->profile)->until_unix_ns - start_ns;
		uint64_t life_ns = MIN(period_ns, (uint64_t)MAX(age_ns, 0));

		if ((tenant->traits & runtimes) &&
		    inquiry_is_enough(inquiry, tenant->running, MIN_RUNNING_NS) &&
		    (!life_ns || percent_of(tenant->running, life_ns) >= MIN_PERCENT_OF_A_CPU) &&
		    percent_of(tenant->flawed[flaw], tenant->running) >= MIN_PERCENT &&
		    (!worst || tenant->flawed[flaw] > worst->flawed[flaw]))
			worst = tenant;
	}
	return worst;
}

static void report_flaw(struct inquiry *inquiry, const struct tenant *tenant, enum trait flaw,
			const char *what, const char *remedy)
{
	uint32_t thread = tenant->heaviest[flaw]->thread;
	const struct profile_process *process = view_process_of(inquiry->view, thread);

	finding_add(inquiry, SEVERITY_INFO, thread,
		    say(inquiry, "%.0f%% of the %s of %s (PID %u) %s. %s.",
			percent_of(tenant->flawed[flaw], tenant->running), say_measure(inquiry),
			say_name(inquiry, process->comm), process->pid, what, remedy),
		    say_report_command(inquiry, thread, false, "--state running --section paths"));
}

/* Why the daemon could not name the innermost unnamed code of @stack; "" if it does not say. */
static const char *find_problem(const struct view *view, uint32_t stack)
{
	while (!function_is_unnamed_jit(view_function_at(view, stack)))
		stack = view->calls[stack].caller;
	return view_module_at(view, stack)->problem ?: "";
}

static const char *say_jvm_remedy(struct inquiry *inquiry, const struct profile_entry *typical,
				  bool has_map)
{
	const struct profile_process *process = view_process_of(inquiry->view, typical->thread);

	if (process->exited)
		return "It has exited. Next time run jcmd PID Compiler.perfmap while it lives, or "
		       "start it with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
	return say(inquiry, "%s its user, run jcmd %u Compiler.perfmap%s and report again",
		   has_map ? "Its perf map is older than that code. As" : "It has no perf map. As",
		   process->pid, has_map ? " once more," : "");
}

static void report_unnamed(struct inquiry *inquiry, const struct tenant *tenant)
{
	const struct profile_entry *typical = tenant->heaviest[TRAIT_UNNAMED];
	const char *problem = find_problem(inquiry->view, typical->stack);
	bool is_jvm = tenant->traits & BIT(TRAIT_JVM);
	bool lacks_map = !*problem || strstr(problem, "has no perf map") ||
			 g_str_equal(problem, "it is code made at run time");
	const char *remedy = say(inquiry, "The cause: %s", problem);

	if (is_jvm && (lacks_map || strstr(problem, "not in the process's perf map")))
		remedy = say_jvm_remedy(inquiry, typical, !lacks_map);
	else if (lacks_map)
		remedy = "It writes no perf map; start it with " NODE_FLAGS;
	report_flaw(inquiry, tenant, TRAIT_UNNAMED,
		    is_jvm ? "is in Java code without names" : "is in JavaScript without names",
		    remedy);
	inquiry->explained_unnamed_jit = true;
}

void find_unnamed_jit(struct inquiry *inquiry)
{
	struct survey survey = survey_take(inquiry->view);
	const struct tenant *node = find_worst(inquiry, &survey, BIT(TRAIT_NODE), TRAIT_UNNAMED);
	const struct tenant *jvm = find_worst(inquiry, &survey, BIT(TRAIT_JVM), TRAIT_UNNAMED);
	const struct tenant *interpreter =
		find_worst(inquiry, &survey, BIT(TRAIT_NODE), TRAIT_INTERPRETED);

	if (node)
		report_unnamed(inquiry, node);
	if (jvm && jvm != node)
		report_unnamed(inquiry, jvm);
	if (interpreter && interpreter != node)
		report_flaw(inquiry, interpreter, TRAIT_INTERPRETED,
			    "is in interpreted JavaScript, which shows only as "
			    "Builtins_InterpreterEntryTrampoline",
			    "Start it with " NODE_FLAGS);
	survey_clear(&survey);
}

void find_jvm_without_pointers(struct inquiry *inquiry)
{
	struct survey survey = survey_take(inquiry->view);
	const struct tenant *jvm = find_worst(inquiry, &survey, BIT(TRAIT_JVM), TRAIT_CUT);

	if (jvm) {
		report_flaw(inquiry, jvm, TRAIT_CUT, "has a stack that ends at a compiled method",
			    "Self times are right; for callers, start it with "
			    "-XX:+PreserveFramePointer");
		inquiry->explained_truncation = true;
	}
	survey_clear(&survey);
}
