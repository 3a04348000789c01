#include "symbolizer/jit/perf_map.h"

#include <string.h>

#include "symbolizer/jit/code_name.h"

/* Two numbers like 0x0123456789abcdef, each with its space, and a name. The rest is dropped. */
#define MAX_LINE (2 * 19 + CODE_NAME_MAX)

struct perf_map {
	struct code_map *map;
	struct perf_map_counts counts;
	uint64_t position;
	GString *line; /* so far */

	/* The latest entry. V8 does not escape newlines, so its name may go on in the next line. */
	uint64_t start;
	uint64_t size;
	GString *name;
	uint64_t moment;
};

struct perf_map *perf_map_new(struct code_map *map)
{
	struct perf_map *reader = g_new0(struct perf_map, 1);

	reader->map = map;
	reader->line = g_string_new(NULL);
	reader->name = g_string_new(NULL);
	return reader;
}

void perf_map_free(struct perf_map *reader)
{
	if (!reader)
		return;
	g_string_free(reader->line, true);
	g_string_free(reader->name, true);
	g_free(reader);
}

/* A number and the blanks that must follow it. */
static bool take_hex(const char **text, uint64_t *value)
{
	const char *digits = *text + (g_str_has_prefix(*text, "0x") ? 2 : 0);
	const char *next = digits;

	for (*value = 0; g_ascii_isxdigit(*next) && next - digits < 16; next++)
		*value = *value << 4 | g_ascii_xdigit_value(*next);
	*text = next + strspn(next, " \t");
	return next > digits && *text > next;
}

static void add_latest(struct perf_map *reader)
{
	code_map_add(reader->map, reader->moment, reader->start,
		     &(struct code){.size = reader->size, .name = reader->name->str});
}

static void read_line(struct perf_map *reader, uint64_t moment)
{
	const char *text = reader->line->str;
	bool in_v8_name = code_name_is_v8(reader->name->str);
	uint64_t start, size;

	/* No code lies in the first page, whereas a name may well go on with "a b c". */
	if (take_hex(&text, &start) && take_hex(&text, &size) && *text &&
	    (start >= 4096 || !in_v8_name)) {
		reader->start = start;
		reader->size = size;
		reader->moment = moment;
		g_string_assign(reader->name, text);
		reader->counts.entries++;
		add_latest(reader);
	} else if (in_v8_name && reader->name->len < CODE_NAME_MAX &&
		   !code_name_is_complete(reader->name->str)) {
		g_string_append_c(reader->name, '\n');
		g_string_append(reader->name, reader->line->str);
		add_latest(reader);
	} else if (reader->line->len) {
		reader->counts.malformed++;
	}
}

void perf_map_feed(struct perf_map *reader, uint64_t moment, const void *bytes, size_t size)
{
	const char *next = bytes;

	while (size) {
		const char *newline = memchr(next, '\n', size);
		size_t length = newline ? (size_t)(newline - next) : size;
		size_t used = length + (newline != NULL);

		g_string_append_len(reader->line, next,
				    (gssize)MIN(length, MAX_LINE - reader->line->len));
		next += used;
		size -= used;
		reader->position += used;
		if (newline) {
			read_line(reader,
				  moment == PERF_MAP_BY_POSITION ? reader->position : moment);
			g_string_truncate(reader->line, 0);
		}
	}
}

void perf_map_restart(struct perf_map *reader, uint64_t moment)
{
	/* A lookup as of the old file's size must still see the old file. */
	if (moment == PERF_MAP_BY_POSITION)
		moment = reader->position + 1;
	code_map_delete_range(reader->map, moment, 0, UINT64_MAX);
	g_string_truncate(reader->line, 0);
	g_string_truncate(reader->name, 0);
}

uint64_t perf_map_position(const struct perf_map *reader)
{
	return reader->position;
}

const struct perf_map_counts *perf_map_counts(const struct perf_map *reader)
{
	return &reader->counts;
}
