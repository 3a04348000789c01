#include "client/completion/completion.h"

#include "client/completion/values.h"

/* What the words before the partial one have settled. */
struct line {
	const struct command *const *commands;
	size_t n_commands;
	const struct command *bare;	  /* what runs when none is named */
	const struct command *command;	  /* NULL until one is named, or an option rules that out */
	const struct option_row *pending; /* the option whose value comes next */
	const char *pid;
	bool wants_help;
};

/* The option that @word spells, as "-n", "--name" or "--name=value"; else NULL. */
static const struct option_row *line_find_option(const struct line *line, const char *word)
{
	const struct option_group *const *groups = (line->command ?: line->bare)->groups;
	g_autofree char *spelling = g_strndup(word, strcspn(word, "="));

	for (; *groups && word[0] == '-' && word[1]; groups++)
		for (const struct option_row *row = (*groups)->rows; row->name; row++)
			if (word[1] == '-' ? g_str_equal(spelling + strlen("--"), row->name)
					   : word[1] == row->letter && !word[2])
				return row;
	return NULL;
}

static bool may_precede_command(const struct option_row *row)
{
	return g_str_equal(row->name, "socket") || g_str_equal(row->name, "help");
}

static void line_read(struct line *line, const char *word)
{
	const struct option_row *row = line->pending ?: line_find_option(line, word);
	const char *equals = strchr(word, '=');
	const char *value = line->pending ? word : equals ? equals + 1 : NULL;

	line->pending = row && row->value_name && !value ? row : NULL;
	if (row && g_str_equal(row->name, "pid"))
		line->pid = value;
	if (row && !line->command && !may_precede_command(row))
		line->command = line->bare;
	if (row || line->command)
		return;
	line->wants_help |= g_str_equal(word, "help");
	for (size_t i = 0; i < line->n_commands; i++)
		if (g_str_equal(word, line->commands[i]->name))
			line->command = line->commands[i];
}

static void offer_options(struct offer *offer, const struct command *command)
{
	for (const struct option_group *const *group = command->groups; *group; group++) {
		for (const struct option_row *row = (*group)->rows; row->name; row++) {
			g_autofree char *spelling = g_strconcat("--", row->name, NULL);
			g_autofree char *help = g_strdup(row->help);

			if (help)
				offer_add(offer, spelling, g_strdelimit(help, "\n", ' '));
		}
	}
}

static void offer_first_words(struct offer *offer, const struct line *line)
{
	if (*offer->word == '-') {
		offer_options(offer, line->bare);
		offer_add(offer, "--version", "print the version");
	}
	for (size_t i = 0; i < line->n_commands; i++)
		offer_add(offer, line->commands[i]->name, line->commands[i]->summary);
}

static bool takes_file(const struct option_row *row)
{
	return g_str_equal(row->value_name, "FILE") || g_str_equal(row->name, "socket");
}

static void line_complete(const struct line *line, const char *word, FILE *out)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct offer offer = {.word = word, .seen = seen, .out = out};
	const struct option_row *row = line->pending;

	if (!row && strchr(word, '=')) {
		row = line_find_option(line, word);
		offer.kept = row ? strcspn(word, "=") + 1 : 0;
	}
	if (row && row->value_name && takes_file(row)) {
		fprintf(out, "files %zu\n", offer.kept);
		return;
	}
	fputs("words\n", out);
	if (row)
		values_offer(&offer, (line->command ?: line->bare)->name, row->name, line->pid);
	else if (!line->command)
		offer_first_words(&offer, line);
	else if (!line->wants_help)
		offer_options(&offer, line->command);
}

void completion_print(const struct command *const *commands, size_t n_commands,
		      const struct command *bare, char *const *words, FILE *out)
{
	struct line line = {commands, n_commands, bare};
	size_t n = 0;

	for (; words[n] && words[n + 1]; n++) {
		if (g_str_equal(words[n], "--")) {
			fprintf(out, "command %zu\n", n + 2);
			return;
		}
		line_read(&line, words[n]);
	}
	line_complete(&line, words[n] ?: "", out);
}
