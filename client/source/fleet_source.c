#include "client/source/fleet_source.h"

#include "client/cli/errors.h"
#include "client/source/network.h"
#include "daemon/profile/spelling.h"

static const struct option_row rows[] = {
	{"fleet", "URL", "ask the ClickHouse that profctl push fills (default: the last 5m)"},
	{"host", "GLOB", "hosts by name"},
	{"label", "NAME=GLOB", "hosts by a label that they push; repeatable", .repeats = true},
	{"credentials", "FILE", "holds USER:PASSWORD (default: $PROFD_FLEET_CREDENTIALS)"},
	{"ca-file", "FILE", "the authority to trust (default: $PROFD_FLEET_CA_FILE)"},
	{NULL},
};

const struct option_group fleet_source_options = {"Fleet", rows};

#define BY_NUMBER \
	"its number names something else on each host; choose by --unit, --comm or --thread"
#define ONLY_PAST "the fleet's store has only the past; run that on one host"

/* An option, or some of the words that it takes. */
static const struct refusal {
	const char *option;
	const char *words; /* with bars between them; NULL for any value */
	const char *reason;
} refusals[] = {
	{"pid", NULL, BY_NUMBER},
	{"tid", NULL, BY_NUMBER},
	{"base-pid", NULL, BY_NUMBER},
	{"children", NULL, "the fleet's store has no parents; choose by --unit or --cgroup"},
	{"duration", NULL, ONLY_PAST},
	{"freq", NULL, ONLY_PAST},
	{"input", NULL, "each is a source of its own; leave one out"},
	{"socket", NULL, "each is a source of its own; leave one out"},
	{"group-by", "process|title|service",
	 "processes of one name are added up; group by comm or unit, or run profctl ps --fleet"},
	{"section", "timeline|stalls",
	 "hosts are added up over the period; profctl ps --fleet shows which host to ask"},
	{"section", "details", "the fleet's store has no lines or addresses; run it on one host"},
	{"fail-on", "deadlock|stopped|gil|stall|native-python|unnamed-jit|jvm-frame-pointers",
	 "that finding is about one process; run it on each host"},
};

static bool check_refusal(const struct refusal *refusal, const struct arguments *arguments,
			  GError **error)
{
	const char *value = arguments_get(arguments, refusal->option);

	if (!value)
		return true;
	if (!refusal->words)
		return fail_usage(error, "--%s does not go with --fleet: %s", refusal->option,
				  refusal->reason);

	g_auto(GStrv) given = g_strsplit(value, ",", -1);
	g_auto(GStrv) refused = g_strsplit(refusal->words, "|", -1);

	for (char **word = given; *word; word++)
		if (g_strv_contains((const char *const *)refused, g_strstrip(*word)))
			return fail_usage(error, "--%s %s does not go with --fleet: %s",
					  refusal->option, *word, refusal->reason);
	return true;
}

static bool check_hosts(const struct fleet_source *fleet, GError **error)
{
	if (fleet->host && !g_utf8_validate(fleet->host, -1, NULL))
		return fail_usage(error, "--host is not valid UTF-8; write * for the odd bytes");
	for (char *const *label = fleet->labels; label && *label; label++)
		if (**label == '=' || !strchr(*label, '=') || !g_utf8_validate(*label, -1, NULL))
			return fail_usage(
				error, "--label cannot be \"%s\"; give NAME=GLOB, as in zone=eu-*",
				*label);
	return true;
}

bool fleet_source_read(struct fleet_source *fleet, const struct arguments *arguments,
		       GError **error)
{
	if (!arguments_accept(arguments, "fleet"))
		return true;
	*fleet = (struct fleet_source){
		.url = arguments_get(arguments, "fleet"),
		.arguments = arguments,
		.host = arguments_get(arguments, "host"),
		.labels = arguments_get_all(arguments, "label"),
		.by_unit = g_strcmp0(arguments_get(arguments, "group-by"), "unit") == 0,
	};
	if (!fleet->url) {
		for (const struct option_row *row = rows; row->name; row++)
			if (arguments_get(arguments, row->name))
				return fail_usage(error,
						  "--%s means nothing alone; add --fleet URL",
						  row->name);
		return true;
	}
	if (arguments_get_command(arguments))
		return fail_usage(error, "a command does not go with --fleet: " ONLY_PAST);
	for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
		if (!check_refusal(&refusals[i], arguments, error))
			return false;
	return check_hosts(fleet, error) && network_require(error);
}

static void append_option(GString *words, const char *name, const char *value)
{
	g_autofree char *valid = value ? g_utf8_make_valid(value, -1) : NULL;
	g_autofree char *word = valid ? spell_word(valid) : NULL;

	if (word)
		g_string_append_printf(words, " --%s %s", name, word);
}

void fleet_source_spell(const struct fleet_source *fleet, bool to_connect, GString *words)
{
	append_option(words, "fleet", fleet->url);
	append_option(words, "host", fleet->host);
	for (char *const *label = fleet->labels; label && *label; label++)
		append_option(words, "label", *label);
	if (!to_connect)
		return;
	append_option(words, "credentials", arguments_get(fleet->arguments, "credentials"));
	append_option(words, "ca-file", arguments_get(fleet->arguments, "ca-file"));
}
