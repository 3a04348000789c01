#include "client/completion/values.h"

#include <glob.h>
#include <stdbool.h>
#include <unistd.h>

/* The first row that fits counts. A test compares these with what each option accepts. */
static const struct choice {
	const char *command; /* NULL for any; "" for profctl alone */
	const char *option;
	const char *words;
	bool is_list; /* several may be given, with commas between them */
} choices[] = {
	{"", "format", "text json"},
	{"calls", "sort", "sum exclusive count min med 90p 99p max funcid func"},
	{"diff", "format", "text json csv html"},
	{"doctor", "format", "text json"},
	{"export", "format", "folded html pprof speedscope profd"},
	{"status", "format", "text json csv prometheus"},
	{NULL, "format", "text json csv"},
	{NULL, "sort", "busy time running runnable blocked spinning waiting samples name"},
	{NULL, "group-by", "thread thread-name process comm title unit service all"},
	{NULL, "percent-of", "thread process"},
	{NULL, "weight", "us samples"},
	{NULL, "state", "running runnable blocked spinning waiting", true},
	{NULL, "section",
	 "findings threads timeline stalls modules functions details locks paths graph index "
	 "top-down bottom-up flat top entries all",
	 true},
	{NULL, "fail-on",
	 "deadlock stopped contention gil stall uninterruptible spinning cpu-starvation "
	 "hot-function poor-data native-python unnamed-jit jvm-frame-pointers any",
	 true},
};

#define NAME "(?s)^(?<value>.*)\n$"
#define ID "(?s)^Name:\t(?<description>[^\n]*).*?\nPid:\t(?<value>\\d+)"
#define IN_CGROUP "(?m)^0::"

/*
 * From /proc and not from the daemon, so that Tab works without one. None of these files waits for
 * a process that is stuck, as cmdline can.
 */
static const struct live_value {
	const char *option;
	const char *file;
	const char *pattern;
	bool of_threads;
} live_values[] = {
	{"pid", "status", ID},
	{"comm", "comm", NAME},
	{"unit", "cgroup", IN_CGROUP ".*/(?<value>[^/\n]+\\.(service|scope))(/|$)"},
	{"cgroup", "cgroup", IN_CGROUP "(?<value>/.*)"},
	{"container", "cgroup", IN_CGROUP ".*?[/-](?<value>[0-9a-f]{12})[0-9a-f]{52}\\b"},
	{"tid", "status", ID, true},
	{"thread", "comm", NAME, true},
};

static void offer_choice(struct offer *offer, const struct choice *choice)
{
	g_auto(GStrv) words = g_strsplit(choice->words, " ", -1);
	g_auto(GStrv) given = g_strsplit(offer->word + offer->kept, ",", -1);

	for (char **item = given; choice->is_list && item[0] && item[1]; item++) {
		offer->kept += strlen(*item) + strlen(",");
		g_hash_table_add(offer->seen, g_strdup(*item));
	}
	for (char **word = words; *word; word++)
		offer_add(offer, *word, NULL);
}

static void offer_from_file(struct offer *offer, const char *path, const GRegex *regex)
{
	g_autofree char *text = NULL;
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !g_regex_match(regex, text, 0, &match))
		return;

	g_autofree char *value = g_match_info_fetch_named(match, "value");
	g_autofree char *description = g_match_info_fetch_named(match, "description");

	offer_add(offer, value, description);
}

static void offer_live(struct offer *offer, const struct live_value *live, const char *pid)
{
	bool one = live->of_threads && pid &&
		   g_ascii_string_to_unsigned(pid, 10, 1, G_MAXINT32, NULL, NULL);
	g_autofree char *files = g_strdup_printf("/proc/%s/%s%s", one ? pid : "[0-9]*",
						 live->of_threads ? "task/*/" : "", live->file);
	g_autoptr(GRegex) regex = g_regex_new(live->pattern, G_REGEX_RAW, 0, NULL);
	g_autofree char *own = g_strdup_printf("/proc/%d/", getpid());
	glob_t found = {0};

	if (glob(files, GLOB_NOSORT, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (!g_str_has_prefix(found.gl_pathv[i], own))
				offer_from_file(offer, found.gl_pathv[i], regex);
	globfree(&found);
}

void values_offer(struct offer *offer, const char *command, const char *option, const char *pid)
{
	if (g_str_has_prefix(option, "base-"))
		option += strlen("base-");
	for (size_t i = 0; i < G_N_ELEMENTS(live_values); i++)
		if (g_str_equal(live_values[i].option, option))
			offer_live(offer, &live_values[i], pid);
	for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
		const struct choice *choice = &choices[i];

		if (g_str_equal(choice->option, option) &&
		    (!choice->command || g_str_equal(choice->command, command))) {
			offer_choice(offer, choice);
			return;
		}
	}
}
