#include "client/source/next_commands.h"

#include "client/remote/remote.h"
#include "daemon/profile/duration.h"
#include "daemon/profile/spelling.h"

#include <inttypes.h>

static void append_word(GString *command, const char *before, const char *word)
{
	g_autofree char *valid = g_utf8_make_valid(word, -1);
	g_autofree char *spelled = spell_word(valid);

	g_string_append_printf(command, "%s %s", before, spelled);
}

static void append_file(GString *command, const struct source *source)
{
	g_autoptr(GRegex) period = g_regex_new(" --last [0-9]+s", 0, 0, NULL);
	g_autofree char *rest = g_regex_replace_literal(period, command->str, -1, 0, "", 0, NULL);

	/* That one is for the host that the file came from. */
	if (g_str_equal(rest, "profctl status"))
		return;
	g_string_assign(command, rest);
	append_word(command, " --input", source->input);
	if (source->weight)
		append_word(command, " --weight", source->weight);
	if (source->format.no_thread_frame)
		g_string_append(command, " --no-thread-frame");
}

/* Nothing remembers the command's PIDs, so it has to run again. */
static void repeat_command(GString *command, const struct source *source)
{
	g_autoptr(GRegex) past =
		g_regex_new(" --(pid [0-9]+( --children)?|last [0-9]+s)", 0, 0, NULL);
	g_autofree char *rest = g_regex_replace_literal(past, command->str, -1, 0, "", 0, NULL);

	if (g_str_equal(rest, command->str))
		return;
	g_string_printf(command, "%s%s --", rest, source->as_typed ? " --no-runtime-flags" : "");
	for (char *const *word = source->command; *word; word++)
		append_word(command, "", *word);
}

/* The stacks of a past instant are only in the memory of a daemon that goes on running. */
static void replace_instant(GString *command)
{
	g_autoptr(GRegex) instant = g_regex_new("^profctl stacks (.*) --at \\S+$", 0, 0, NULL);
	g_autofree char *replaced = g_regex_replace(instant, command->str, -1, 0,
						    "profctl report \\1 --section stalls", 0, NULL);

	g_string_assign(command, replaced);
}

/* Without a period it would mean the fleet's default, which is not the reports'. */
static void append_fleet(GString *command, const struct source *source)
{
	uint64_t last_ns = source->selection.last_ns;

	if (g_str_equal(command->str, "profctl status"))
		return;
	if (last_ns && !strstr(command->str, " --last ") && !strstr(command->str, " --since "))
		g_string_append_printf(command, " --last %" PRIu64 "s",
				       (last_ns + NS_PER_S - 1) / NS_PER_S);
	fleet_source_spell(&source->fleet, true, command);
}

static void adapt(GString *command, const struct source *source)
{
	if (source->fleet.url) {
		append_fleet(command, source);
		return;
	}
	if (source->input || source->asked_private_daemon)
		replace_instant(command);
	if (source->input) {
		append_file(command, source);
		return;
	}
	/* Without a daemon there is no status to show, and only a lower rate can help. */
	if (source->asked_private_daemon && g_str_equal(command->str, "profctl status")) {
		g_autofree char *target = spell_selection(&source->selection);

		g_string_printf(command, "profctl report%s%s --freq 49",
				*target ? target : " --all",
				source->command ? "" : " --duration 10s");
	}
	if (!g_str_equal(source->socket_path, remote_choose_socket(NULL)))
		append_word(command, " --socket", source->socket_path);
	if (source->asked_private_daemon && source->command &&
	    g_str_has_prefix(command->str, "profctl report"))
		repeat_command(command, source);
}

void next_commands_adapt_rows(json_t *rows, const struct source *source)
{
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		g_autoptr(GString) command =
			g_string_new(json_string_value(json_object_get(row, "next_command")));

		adapt(command, source);
		json_object_set_new(row, "next_command", json_string(command->str));
	}
}

void next_commands_adapt(json_t *document, const struct source *source)
{
	next_commands_adapt_rows(json_object_get(document, "findings"), source);
}
