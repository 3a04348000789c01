#include "client/doctor/doctor.h"

#include "client/cli/errors.h"
#include "client/commands/commands.h"
#include "client/output/presenter.h"
#include "client/remote/remote.h"
#include "client/render/doctor.h"
#include "client/render/document.h"
#include "daemon/profile/duration.h"

#define DEFAULT_LAST_NS (5 * NS_PER_MINUTE)

static const struct option_row rows[] = {
	{"last", "DURATION", "how far back to look for code without names (5m)"},
	{"format", "FORMAT", "text or json"},
	{NULL},
};

static const struct option_group options = {"Options", rows};
static const struct option_group *const groups[] = {&options, &common_options, NULL};

static render_function *find_renderer(const char *name, GError **error)
{
	if (g_str_equal(name, "text"))
		return render_doctor_text;
	if (g_str_equal(name, "json"))
		return render_format_find(name, error)->render;
	fail_usage(error, "--format cannot be \"%s\"; use text or json", name);
	return NULL;
}

static bool doctor_run(const struct arguments *arguments, GError **error)
{
	render_function *render =
		find_renderer(arguments_get(arguments, "format") ?: "text", error);
	uint64_t last_ns = DEFAULT_LAST_NS;

	if (!render || !arguments_get_duration(arguments, "last", &last_ns, error))
		return false;
	if (arguments_get_command(arguments))
		return fail_usage(error, "doctor runs no command; use profctl report -- COMMAND");

	g_autoptr(output_t) output = output_new(arguments_get(arguments, "output"), error);
	g_auto(patient_t) patient = {0};

	if (!output)
		return false;
	patient_gather(&patient, remote_choose_socket(arguments_get(arguments, "socket")), last_ns);

	json_auto_t *document = doctor_examine(&patient);

	if (!presenter_show(&(struct presenter){0}, render, document, output, error))
		return false;
	/* The worst comes first. */
	return get_flag(document, "healthy") ||
	       fail(error, "the check \"%s\" failed",
		    get_string(json_array_get(json_object_get(document, "checks"), 0), "name"));
}

const struct command doctor_command = {
	.name = "doctor",
	.summary = "what on this host spoils profiles, and the remedies",
	.usage = "Usage: profctl doctor [OPTION...]\n"
		 "\n"
		 "Checks the kernel, sysctls, privileges, the daemon's health, and whether busy "
		 "code has names.\n"
		 "It needs neither the daemon nor root, and changes nothing. The exit status is 1 "
		 "if something\n"
		 "is broken; warnings alone leave it 0.\n",
	.examples = "  profctl doctor\n"
		    "  profctl doctor --last 1h\n"
		    "  profctl doctor --format json | jq '.checks[] | select(.state != \"ok\")'\n",
	.groups = groups,
	.run = doctor_run,
};
