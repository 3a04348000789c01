#include "symbolizer/jit/jitdump.h"

#include "symbolizer/cursor.h"
#include "symbolizer/jit/code_name.h"

#define MAGIC 0x4a695444
#define FLAG_ARCH_TIMESTAMP 1
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define LOAD_FIELDS_SIZE 40
#define MOVE_FIELDS_SIZE 48
#define MAX_PADDING 7
#define MAX_DEBUG_INFO_SIZE (256 << 10)

/* V8 signs the header's reserved field. */
#define V8_PADDING 0xdeadbeef
/* V8 shifts the addresses of lines by the ELF header that `perf inject` once put before code. */
#define V8_LINE_SHIFT 0x40

enum record_id {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_DEBUG_INFO
};

/* Each state collects @wanted bytes, then skips @skipped, then acts. */
enum state {
	IN_FILE_HEADER,
	IN_RECORD_HEADER,
	IN_RECORD
};

struct jitdump {
	struct code_map *map;
	struct jitdump_counts counts;
	const char *failure;
	bool from_v8;

	enum state state;
	GByteArray *held;
	size_t wanted;
	size_t skipped;
	uint32_t id;
	uint64_t moment;
	GByteArray *debug_info; /* the record that awaits its code, or NULL */
};

static void expect(struct jitdump *reader, enum state state, size_t wanted, size_t skipped)
{
	reader->state = state;
	reader->wanted = wanted;
	reader->skipped = skipped;
	g_byte_array_set_size(reader->held, 0);
}

struct jitdump *jitdump_new(struct code_map *map)
{
	struct jitdump *reader = g_new0(struct jitdump, 1);

	reader->map = map;
	reader->held = g_byte_array_new();
	expect(reader, IN_FILE_HEADER, FILE_HEADER_SIZE, 0);
	return reader;
}

void jitdump_free(struct jitdump *reader)
{
	if (!reader)
		return;
	g_byte_array_unref(reader->held);
	g_clear_pointer(&reader->debug_info, g_byte_array_unref);
	g_free(reader);
}

static void read_file_header(struct jitdump *reader, struct cursor header)
{
	uint32_t magic = cursor_u32(&header), version = cursor_u32(&header);
	uint32_t size = cursor_u32(&header);

	cursor_u32(&header); /* machine */
	reader->from_v8 = cursor_u32(&header) == V8_PADDING;
	cursor_take(&header, 12); /* pid, timestamp */
	if (magic != MAGIC || size < FILE_HEADER_SIZE)
		reader->failure = "it is not a jitdump file of this machine";
	else if (version < 1 || version > 2)
		reader->failure = "its version is unknown";
	else if (cursor_u64(&header) & FLAG_ARCH_TIMESTAMP)
		reader->failure = "its timestamps count CPU cycles";
	/* The rest of a longer header is skipped like a record of an unknown kind. */
	reader->id = UINT32_MAX;
	expect(reader, IN_RECORD, 0, size - FILE_HEADER_SIZE);
}

static void read_record_header(struct jitdump *reader, struct cursor header)
{
	uint32_t size, wanted = 0;

	reader->id = cursor_u32(&header);
	size = cursor_u32(&header);
	reader->moment = cursor_u64(&header);
	if (size < RECORD_HEADER_SIZE) {
		reader->failure = "a record is shorter than its header";
		return;
	}
	size -= RECORD_HEADER_SIZE;
	if (reader->id == RECORD_LOAD)
		wanted = MIN(size, LOAD_FIELDS_SIZE + CODE_NAME_MAX);
	else if (reader->id == RECORD_MOVE)
		wanted = MIN(size, MOVE_FIELDS_SIZE);
	else if (reader->id == RECORD_DEBUG_INFO && size <= MAX_DEBUG_INFO_SIZE)
		wanted = size;
	expect(reader, IN_RECORD, wanted, size - wanted);
}

/* Whether an entry for one of the @size bytes from @base, or for their end, is next. */
static bool at_entry(struct cursor entries, uint64_t base, uint64_t size)
{
	return cursor_u64(&entries) - base <= size && !entries.failed;
}

/*
 * Takes an entry's file name, and returns its length. Node 20 writes freed memory in its place:
 * as many bytes as the name has, NULs among them. So a name ends at the first NUL before
 * something that can be an entry, and the last one is known only to within the record's padding.
 */
static size_t take_file(struct cursor *entries, uint64_t base, uint64_t size)
{
	size_t left = entries->left;

	do
		cursor_string(entries);
	while (!entries->failed && !at_entry(*entries, base, size));
	return left - entries->left - 1;
}

static bool is_text(const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (g_ascii_iscntrl(bytes[i]))
			return false;
	return g_utf8_validate_len(bytes, length, NULL);
}

/*
 * Whether an entry is about @file, rather than a file whose code was inlined. Its name is the
 * @length bytes at @name, of which up to @slack may be padding.
 */
static bool is_in_file(const char *file, const char *name, size_t length, size_t slack)
{
	size_t expected = strlen(file);

	if (expected > length || expected + slack < length || name[expected])
		return false;
	return !memcmp(name, file, expected) || !is_text(name, expected);
}

/* The file as @written spells it, which is how its line table does. */
static char *written_file(const char *written)
{
	const char *url = strstr(written, " file:///");
	g_auto(code_name) name = {0};

	if (url && code_name_is_complete(written)) {
		char *file = g_strdup(url + 1);

		*strrchr(file, ':') = '\0';
		*strrchr(file, ':') = '\0';
		return file;
	}
	code_name_parse(&name, written, CODE_RUNTIME_UNKNOWN);
	return g_steal_pointer(&name.file);
}

/* Fills @lines from the record that came before @code. False if it cannot be read. */
static bool read_lines(const struct jitdump *reader, uint64_t start, const struct code *code,
		       GArray *lines)
{
	struct cursor entries = cursor_over(reader->debug_info->data, reader->debug_info->len);
	uint64_t described = cursor_u64(&entries), count = cursor_u64(&entries);
	uint64_t base = start + (reader->from_v8 ? V8_LINE_SHIFT : 0);
	g_autofree char *file = written_file(code->name);
	uint32_t previous = 0;

	if (described != start || code->size > UINT32_MAX)
		return false;
	for (; count && file; count--) {
		uint64_t offset = cursor_u64(&entries) - base;
		struct code_line line = {.offset = offset, .line = cursor_u32(&entries)};
		const char *name;
		size_t length;

		cursor_u32(&entries); /* column */
		if (entries.failed || !entries.left || offset > code->size || offset < previous)
			return false;
		name = (const char *)entries.next;
		length = count > 1 ? take_file(&entries, base, code->size) : entries.left - 1;
		if (!is_in_file(file, name, length, count > 1 ? 0 : MAX_PADDING))
			line.line = 0;
		if (!lines->len ||
		    g_array_index(lines, struct code_line, lines->len - 1).line != line.line)
			g_array_append_val(lines, line);
		previous = line.offset;
	}
	return true;
}

static void read_load(struct jitdump *reader, struct cursor record)
{
	g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct code_line));
	g_autofree char *name = NULL;
	struct code code = {0};
	uint64_t start;

	cursor_take(&record, 16); /* pid, tid, vma */
	start = cursor_u64(&record);
	code.size = cursor_u64(&record);
	cursor_u64(&record); /* index */
	if (!record.left) {
		reader->counts.malformed++;
		return;
	}
	name = g_strndup((const char *)record.next, record.left);
	code.name = name;
	if (reader->debug_info && !read_lines(reader, start, &code, lines)) {
		reader->counts.lines_lost++;
		g_array_set_size(lines, 0);
	}
	g_clear_pointer(&reader->debug_info, g_byte_array_unref);
	code.lines = (const struct code_line *)lines->data;
	code.n_lines = lines->len;
	code_map_add(reader->map, reader->moment, start, &code);
	reader->counts.loads++;
}

static void read_move(struct jitdump *reader, struct cursor record)
{
	uint64_t from, to, size;

	cursor_take(&record, 16); /* pid, tid, vma */
	from = cursor_u64(&record);
	to = cursor_u64(&record);
	size = cursor_u64(&record);
	if (record.failed) {
		reader->counts.malformed++;
		return;
	}
	/* Unknown code still takes the place of what was there. */
	if (!code_map_move(reader->map, reader->moment, from, to))
		code_map_delete_range(reader->map, reader->moment, to, to + size);
	reader->counts.moves++;
}

static void read_record(struct jitdump *reader, struct cursor record)
{
	if (reader->id == RECORD_LOAD) {
		read_load(reader, record);
	} else if (reader->id == RECORD_MOVE) {
		read_move(reader, record);
	} else if (reader->id == RECORD_DEBUG_INFO) {
		g_clear_pointer(&reader->debug_info, g_byte_array_unref);
		if (record.left) {
			reader->debug_info = reader->held;
			reader->held = g_byte_array_new();
		} else {
			reader->counts.lines_lost++;
		}
	}
	reader->counts.last_moment = reader->moment;
	expect(reader, IN_RECORD_HEADER, RECORD_HEADER_SIZE, 0);
}

bool jitdump_feed(struct jitdump *reader, const void *bytes, size_t size)
{
	struct cursor chunk = cursor_over(bytes, size);

	while (!reader->failure) {
		size_t taken = MIN(reader->wanted, chunk.left), skipped;
		struct cursor held;

		if (taken)
			g_byte_array_append(reader->held, cursor_take(&chunk, taken), taken);
		skipped = MIN(reader->skipped, chunk.left);
		cursor_take(&chunk, skipped);
		reader->wanted -= taken;
		reader->skipped -= skipped;
		if (reader->wanted || reader->skipped)
			return true;
		held = cursor_over(reader->held->data, reader->held->len);
		if (reader->state == IN_FILE_HEADER)
			read_file_header(reader, held);
		else if (reader->state == IN_RECORD_HEADER)
			read_record_header(reader, held);
		else
			read_record(reader, held);
	}
	return false;
}

const char *jitdump_failure(const struct jitdump *reader)
{
	return reader->failure;
}

const struct jitdump_counts *jitdump_counts(const struct jitdump *reader)
{
	return &reader->counts;
}
