#include "client/formats/folded.h"

#include "client/formats/importing.h"
#include "client/formats/json_cursor.h"
#include "client/formats/lines.h"
#include "daemon/profile/duration.h"

#include <string.h>

#define MAX_TOTAL_WEIGHT (INT64_MAX / (int64_t)NS_PER_US)
#define BYTES_SNIFFED 4096
#define BYTES_QUOTED 24

struct reader {
	struct profile *profile;
	const struct format_options *options;
	GHashTable *frames;  /* by their text */
	GHashTable *threads; /* by name */
	GArray *entries;     /* their weights wait in .samples until the unit is known */
	uint32_t process;
	uint64_t total_weight;
	bool saw_own_frame; /* a state or a marker: only profd writes those */
	bool saw_mark;	    /* a suffix, which other tools write too */
	size_t n_two_weights;
};

bool folded_recognise(GBytes *content)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	return size == 0 ||
	       (!memchr(bytes, '\0', MIN(size, BYTES_SNIFFED)) && !json_recognise(content));
}

static uint32_t intern_function_frame(struct reader *reader, const char *text)
{
	bool marked = folded_has_mark(text);
	g_autofree char *name = g_strndup(text, strlen(text) - (marked ? FOLDED_MARK_LENGTH : 0));
	g_autofree char *module = g_strndup(name, folded_unnamed_module_length(name));
	struct profile_function function = {.name = *name ? name : "[unknown]", .unnamed = *module};

	if (g_str_has_suffix(text, FOLDED_KERNEL_MARK))
		function.kind = FUNCTION_KERNEL;
	else if (g_str_has_suffix(text, FOLDED_JIT_MARK))
		function.kind = FUNCTION_JIT;
	function.module = profile_intern_module(
		reader->profile,
		&(struct profile_module){function.kind == FUNCTION_KERNEL ? "kernel" : module});
	reader->saw_mark |= marked;

	struct profile_frame frame = {
		.function = profile_intern_function(reader->profile, &function),
		.inlined = g_str_has_suffix(text, FOLDED_INLINED_MARK),
	};

	return profile_intern_frame(reader->profile, &frame);
}

static uint32_t find_frame(struct reader *reader, const char *text)
{
	uint32_t frame;

	if (text_index_find(reader->frames, text, &frame))
		return frame;

	bool marker = folded_is_marker(text);

	reader->saw_own_frame |= marker;
	frame = marker ? profile_intern_marker(reader->profile, text)
		       : intern_function_frame(reader, text);
	return text_index_add(reader->frames, text, frame);
}

static uint32_t find_thread(struct reader *reader, const char *name)
{
	struct profile_thread thread = {.process = reader->process, .name = name};
	uint32_t index;

	if (text_index_find(reader->threads, name, &index))
		return index;
	return text_index_add(reader->threads, name, profile_add_thread(reader->profile, &thread));
}

static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !g_ascii_isspace(word[-1]))
		word--;
	return word;
}

static bool is_number(const char *word)
{
	return *word && !word[strspn(word, G_CSET_DIGITS)];
}

/* Removes the weight from the end of @line. */
static bool take_weight(struct reader *reader, char *line, guint64 *weight, GError **error)
{
	char *word = last_word(line);

	if (word == line || !is_number(word)) {
		size_t length = strlen(word);
		g_autofree char *tail =
			g_strescape(word + length - MIN(length, BYTES_QUOTED), NULL);

		return IMPORT_FAIL(
			error,
			"it ends in '%s', not in a space and a whole number; folded stacks "
			"look like 'thread;main;work 120'",
			tail);
	}
	if (!g_ascii_string_to_unsigned(word, 10, 0, MAX_TOTAL_WEIGHT - reader->total_weight,
					weight, NULL))
		return IMPORT_FAIL(error,
				   "the weights add up to more than %" G_GINT64_FORMAT
				   "; scale them down",
				   MAX_TOTAL_WEIGHT);
	reader->total_weight += *weight;
	*word = '\0';
	word = last_word(g_strchomp(line));
	reader->n_two_weights += word > line && is_number(word);
	return true;
}

static bool check_limits(const struct reader *reader, GError **error)
{
	uint32_t n_stacks;

	profile_stacks(reader->profile, &n_stacks);
	if (g_hash_table_size(reader->frames) + g_hash_table_size(reader->threads) >
	    IMPORT_MAX_NAMES)
		return IMPORT_FAIL(error, "the file has more than %d names; split it",
				   IMPORT_MAX_NAMES);
	if (n_stacks > IMPORT_MAX_STACKS || reader->entries->len > IMPORT_MAX_STACKS)
		return IMPORT_FAIL(error, "the file has more than %d stacks; split it",
				   IMPORT_MAX_STACKS);
	return true;
}

static bool read_line(struct reader *reader, char *line, GError **error)
{
	struct profile_entry entry = {0};
	char *rest = g_strstrip(line);

	if (!*rest || *rest == '#')
		return true;
	if (!take_weight(reader, rest, &entry.samples, error))
		return false;
	entry.thread = find_thread(reader, reader->options->no_thread_frame
						   ? "[all]"
						   : g_strstrip(strsep(&rest, ";")));
	while (rest) {
		const char *frame = g_strstrip(strsep(&rest, ";"));

		entry.state = rest ? STATE_RUNNING : folded_find_state(frame);
		if (entry.state != STATE_RUNNING)
			reader->saw_own_frame = true;
		else if (*frame || rest)
			entry.stack = profile_intern_stack(reader->profile, entry.stack,
							   find_frame(reader, frame));
	}
	g_array_append_val(reader->entries, entry);
	return check_limits(reader, error);
}

static bool read_lines(struct reader *reader, GBytes *content, GError **error)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (struct lines lines = lines_open(content); lines_next(&lines, line);) {
		if (!line_check(line, "a file of folded stacks", error) ||
		    !read_line(reader, line->str, error)) {
			g_prefix_error(error, "line %zu: ", lines.number);
			return false;
		}
	}
	return reader->entries->len > 0 ||
	       IMPORT_FAIL(error, "it holds no stacks; check the command that wrote it");
}

static const char *find_warning(const struct reader *reader)
{
	if (reader->n_two_weights == reader->entries->len)
		return "every line ends in two numbers, as in a differential file; the last is "
		       "taken as the weight";
	if (reader->options->weight == WEIGHT_AUTO && reader->saw_mark && !reader->saw_own_frame)
		return "its weights are taken as microseconds; if they are counts, add --weight "
		       "samples";
	return NULL;
}

static void add_entries(const struct reader *reader)
{
	enum weight_unit unit = reader->options->weight;
	bool timed = unit == WEIGHT_MICROSECONDS ||
		     (unit == WEIGHT_AUTO && (reader->saw_own_frame || reader->saw_mark));

	for (guint i = 0; i < reader->entries->len; i++) {
		struct profile_entry entry =
			g_array_index(reader->entries, struct profile_entry, i);

		if (timed) {
			entry.ns = entry.samples * NS_PER_US;
			entry.samples = 0;
		}
		profile_add_entry(reader->profile, &entry);
	}
	profile_set_info(reader->profile, &(struct profile_info){.counts_only = !timed});
	profile_count_quality(reader->profile);
}

struct profile *folded_import(GBytes *content, const char *file_name,
			      const struct format_options *options, char **warning, GError **error)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(GHashTable) frames = text_index_new();
	g_autoptr(GHashTable) threads = text_index_new();
	g_autoptr(GArray) entries = g_array_new(false, false, sizeof(struct profile_entry));
	struct reader reader = {profile, options, frames, threads, entries};

	reader.process = profile_add_process(
		profile, &(struct profile_process){.comm = basename(file_name)});
	if (!read_lines(&reader, content, error))
		return NULL;
	add_entries(&reader);
	if (warning && find_warning(&reader))
		*warning = g_strdup_printf("%s: %s", file_name, find_warning(&reader));
	return g_steal_pointer(&profile);
}
