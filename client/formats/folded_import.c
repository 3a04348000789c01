#include "client/formats/folded.h"

#include "client/formats/json_cursor.h"
#include "daemon/profile/duration.h"

#include <string.h>

#define MAX_TOTAL_WEIGHT (INT64_MAX / (int64_t)NS_PER_US)
#define MAX_LINE_BYTES (4 << 20)
#define MAX_NAMES 2000000
#define MAX_STACKS 10000000
#define BYTES_SNIFFED 4096
#define BYTES_QUOTED 24
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	struct profile *profile;
	const struct format_options *options;
	GHashTable *frames;  /* text -> frame + 1 */
	GHashTable *threads; /* name -> thread + 1 */
	GArray *entries;     /* their weights wait in .samples until the unit is known */
	uint32_t process;
	uint64_t total_weight;
	bool saw_own_frame; /* a state or a marker: only profd writes those */
	bool saw_mark;	    /* a suffix, which other tools write too */
	size_t n_two_weights;
};

#define FAIL(error, ...) \
	(g_set_error(error, PROFILE_ERROR, PROFILE_ERROR_INVALID, __VA_ARGS__), false)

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
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(reader->frames, text));

	if (found)
		return found - 1;

	bool marker = folded_is_marker(text);
	uint32_t frame = marker ? profile_intern_marker(reader->profile, text)
				: intern_function_frame(reader, text);

	reader->saw_own_frame |= marker;
	g_hash_table_insert(reader->frames, g_strdup(text), GUINT_TO_POINTER(frame + 1));
	return frame;
}

static uint32_t find_thread(struct reader *reader, const char *name)
{
	uint32_t found = GPOINTER_TO_UINT(g_hash_table_lookup(reader->threads, name));

	if (found)
		return found - 1;

	uint32_t thread = profile_add_thread(
		reader->profile,
		&(struct profile_thread){.process = reader->process, .name = name});

	g_hash_table_insert(reader->threads, g_strdup(name), GUINT_TO_POINTER(thread + 1));
	return thread;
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

		return FAIL(error,
			    "it ends in '%s', not in a space and a whole number; folded stacks "
			    "look like 'thread;main;work 120'",
			    tail);
	}
	if (!g_ascii_string_to_unsigned(word, 10, 0, MAX_TOTAL_WEIGHT - reader->total_weight,
					weight, NULL))
		return FAIL(error,
			    "the weights add up to more than %" G_GINT64_FORMAT "; scale them down",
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
	if (g_hash_table_size(reader->frames) + g_hash_table_size(reader->threads) > MAX_NAMES)
		return FAIL(error, "the file has more than %d names; split it", MAX_NAMES);
	if (n_stacks > MAX_STACKS || reader->entries->len > MAX_STACKS)
		return FAIL(error, "the file has more than %d stacks; split it", MAX_STACKS);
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

/* The length of the line at @at; *@next is where the next one starts, after LF, CRLF or CR. */
static size_t measure_line(const char *at, const char *end, const char **next)
{
	const char *stop = at;

	while (stop < end && *stop != '\n' && *stop != '\r')
		stop++;
	*next = stop + (stop < end) + (stop + 1 < end && stop[0] == '\r' && stop[1] == '\n');
	return stop - at;
}

static bool read_raw_line(struct reader *reader, const char *bytes, size_t length, GError **error)
{
	if (length > MAX_LINE_BYTES)
		return FAIL(error, "it is longer than %d MiB; is this a file of folded stacks?",
			    MAX_LINE_BYTES >> 20);
	if (memchr(bytes, '\0', length))
		return FAIL(error, "it holds a NUL byte, so the file is damaged; copy it again");

	g_autofree char *line = g_strndup(bytes, length);

	/* On any line, because files get concatenated. */
	return read_line(
		reader,
		line + (g_str_has_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0),
		error);
}

static bool read_lines(struct reader *reader, GBytes *content, GError **error)
{
	size_t size, number = 1;
	const char *at = g_bytes_get_data(content, &size), *end = size ? at + size : at;

	for (const char *next; at < end; at = next, number++) {
		if (!read_raw_line(reader, at, measure_line(at, end, &next), error)) {
			g_prefix_error(error, "line %zu: ", number);
			return false;
		}
	}
	return reader->entries->len > 0 ||
	       FAIL(error, "it holds no stacks; check the command that wrote it");
}

static const char *find_warning(const struct reader *reader)
{
	if (reader->n_two_weights == reader->entries->len)
		return "every line ends in two numbers, as in a differential file; the last is "
		       "taken "
		       "as the weight";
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
	g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) threads =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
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
