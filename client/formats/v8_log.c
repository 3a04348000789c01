#include "client/formats/v8_log.h"

#include "client/formats/importing.h"
#include "client/formats/lines.h"
#include "client/formats/v8_log_native.h"
#include "symbolizer/jit/code_map.h"

#include <inttypes.h>
#include <string.h>

#define SIGNATURE "v8-version,"
#define UNACCOUNTED "[unaccounted]"
#define MAX_CODE_BYTES ((size_t)512 << 20)
#define MAX_TICK_FRAMES 4096
#define MAX_NAME_LINES 16
#define V8_MAX_CALLERS 255 /* TickSample::kMaxFramesCount */

/* Of v8::StateTag. Before V8 had the first, that was the number of the second. */
#define VM_ATOMICS_WAIT 7
#define VM_IDLE 8

/* The tag under which every function is kept, whichever the log gave it. */
#define FUNCTION_TAG "JS:"

struct reader {
	struct profile *profile;
	struct code_map *code; /* a piece's data is its frame plus one */
	struct v8_binaries *binaries;
	struct lines lines;
	GArray *addrs; /* of the tick being read, leaf first */

	uint64_t n_ticks;
	uint64_t last_us;
	uint64_t running_us; /* the gaps before running ticks */
	uint64_t n_running_gaps;
	bool has_times;
	uint64_t n_unaccounted;
	uint64_t n_unknown_callers;
	uint64_t n_overflows;
	uint64_t n_damaged;
	size_t first_damaged;
};

/* A number, decimal or with 0x, and the comma after it unless the line ends. */
static bool take_number(char **text, uint64_t *value)
{
	char *end;

	if (!g_ascii_isdigit(**text))
		return false;
	*value = g_ascii_strtoull(*text, &end, g_str_has_prefix(*text, "0x") ? 16 : 10);
	*text = end + (*end == ',');
	return *end == ',' || !*end;
}

/* Cuts the last field off @text. NULL if it has only one. */
static char *take_last(char *text)
{
	char *comma = strrchr(text, ',');

	if (comma)
		*comma++ = '\0';
	return comma;
}

static bool take_hex_digits(const char **text, const char *prefix, int n_digits, gunichar *value)
{
	const char *next = *text;

	if (!g_str_has_prefix(next, prefix))
		return false;
	next += strlen(prefix);
	for (*value = 0; n_digits-- > 0; next++) {
		if (!g_ascii_isxdigit(*next))
			return false;
		*value = *value << 4 | g_ascii_xdigit_value(*next);
	}
	*text = next;
	return true;
}

/* V8 escapes scripts' names and regular expressions, by UTF-16 unit, but not functions' names. */
static void append_unescaped(GString *out, const char *text)
{
	gunichar unit, low;

	while (*text && out->len < CODE_NAME_MAX) {
		if (take_hex_digits(&text, "\\x", 2, &unit) ||
		    take_hex_digits(&text, "\\u", 4, &unit)) {
			if ((unit & 0xfc00) == 0xd800 && take_hex_digits(&text, "\\u", 4, &low))
				unit = 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
			g_string_append_unichar(out, unit ?: ' ');
		} else if (text[0] == '\\' && (text[1] == '\\' || text[1] == 'n')) {
			g_string_append_c(out, text[1] == 'n' ? '\n' : '\\');
			text += 2;
		} else {
			g_string_append_c(out, *text++);
		}
	}
}

/* shared-library,PATH,START,END,SLIDE */
static bool read_library(struct reader *reader, char *fields)
{
	char *slide = take_last(fields), *end_text = take_last(fields);
	char *start_text = take_last(fields);
	g_autoptr(GString) path = g_string_new(NULL);
	uint64_t start, end;

	if (!slide || !start_text || !take_number(&start_text, &start) ||
	    !take_number(&end_text, &end))
		return false;
	/* A path is escaped byte by byte. */
	for (const char *next = fields; *next;) {
		gunichar byte;

		if (!take_hex_digits(&next, "\\x", 2, &byte))
			byte = (unsigned char)*next++;
		g_string_append_c(path, (char)byte);
	}
	return v8_binaries_add(reader->binaries, path->str, start, end);
}

/* Cuts ",FUNCTION_ADDRESS,STATE" off @name, if it ends so. */
static bool take_state(GString *name, char *tier)
{
	const char *state = strrchr(name->str, ',');
	const char *addr = state ? memrchr(name->str, ',', state - name->str) : NULL;

	if (!addr || !g_str_has_prefix(addr, ",0x") || state[1 + strspn(state + 1, "~^+*'o")])
		return false;
	*tier = *(strpbrk(state, "~^+*") ?: "");
	g_string_truncate(name, addr - name->str);
	return true;
}

/* A newline in a function's name breaks its record into several lines. */
static bool take_function(struct reader *reader, GString *name, char *tier)
{
	g_autoptr(GString) line = g_string_new(NULL);
	struct lines ahead = reader->lines;

	for (int i = 0; !take_state(name, tier); i++) {
		if (i == MAX_NAME_LINES || !lines_next(&ahead, line) ||
		    g_str_has_prefix(line->str, "code-") || g_str_has_prefix(line->str, "tick,"))
			return false;
		g_string_append_printf(name, "\n%s", line->str);
	}
	reader->lines = ahead;
	return true;
}

static bool is_function_type(const char *type)
{
	static const char *const types[] = {
		"JS", "Eval", "Script", "Function", "LazyCompile", "InterpretedFunction", NULL,
	};

	return g_strv_contains(types, type);
}

/* code-creation,TYPE,KIND,TIME,START,SIZE,NAME[,FUNCTION_ADDRESS,STATE] */
static bool read_creation(struct reader *reader, char *fields)
{
	const char *type = strsep(&fields, ",");
	uint64_t time_us, start, size;
	char tier[2] = "";

	strsep(&fields, ",");
	if (!fields || !take_number(&fields, &time_us) || !take_number(&fields, &start) ||
	    !take_number(&fields, &size))
		return false;
	/* A mark on the first byte of a C++ function, which has a name of its own. */
	if (g_str_equal(type, "Callback") && v8_binaries_hold(reader->binaries, start))
		return true;

	g_autoptr(GString) name = g_string_new(fields);
	g_autoptr(GString) written = g_string_new(NULL);

	if (!is_function_type(type)) {
		g_string_printf(written, "%s:", type);
	} else if (take_function(reader, name, tier)) {
		g_string_printf(written, FUNCTION_TAG "%s", tier);
	} else {
		code_map_delete_range(reader->code, 0, start, start + size);
		return false;
	}
	append_unescaped(written, name->str);
	code_map_add(reader->code, 0, start, &(struct code){.size = size, .name = written->str});
	return true;
}

static bool read_move(struct reader *reader, char *fields)
{
	uint64_t from, to;

	if (!take_number(&fields, &from) || !take_number(&fields, &to))
		return false;
	code_map_move(reader->code, 0, from, to);
	return true;
}

static bool read_delete(struct reader *reader, char *fields)
{
	uint64_t start;

	if (!take_number(&fields, &start))
		return false;
	code_map_delete(reader->code, 0, start);
	return true;
}

static uint32_t frame_of_code(struct profile *profile, struct code *code)
{
	if (!code->data) {
		g_auto(code_name) name = {0};

		code_name_parse(&name, code->name, CODE_RUNTIME_V8);
		code->data =
			GUINT_TO_POINTER(import_script_frame(profile, &name, FUNCTION_JIT) + 1);
	}
	return GPOINTER_TO_UINT(code->data) - 1;
}

static uint32_t unaccounted_frame(struct profile *profile)
{
	struct profile_module module = {UNACCOUNTED, .problem = "the log lists no code there"};
	struct profile_function function = {
		UNACCOUNTED, .module = profile_intern_module(profile, &module), .unnamed = true};

	return profile_intern_frame(
		profile, &(struct profile_frame){profile_intern_function(profile, &function)});
}

static uint32_t push_addr(struct reader *reader, uint32_t stack, uint64_t addr, bool is_leaf)
{
	struct profile *profile = reader->profile;
	struct code *code = code_map_find(reader->code, CODE_MAP_NOW, addr, NULL);

	if (code)
		return profile_intern_stack(profile, stack, frame_of_code(profile, code));
	if (v8_binaries_hold(reader->binaries, addr))
		return v8_binaries_push(reader->binaries, stack, addr);
	if (!is_leaf) {
		reader->n_unknown_callers++;
		return stack;
	}
	reader->n_unaccounted++;
	return profile_intern_stack(profile, stack, unaccounted_frame(profile));
}

static void add_tick(struct reader *reader, uint64_t time_us, uint64_t vm_state, bool truncated)
{
	struct profile_entry entry = {.samples = 1};
	bool is_first = reader->n_ticks++ == 0;
	uint64_t gap_us = is_first ? 0 : MAX(time_us, reader->last_us) - reader->last_us;

	if (truncated)
		entry.stack = profile_intern_stack(
			reader->profile, STACK_EMPTY,
			profile_intern_marker(reader->profile, MARKER_TRUNCATED));
	for (guint i = reader->addrs->len; i-- > 0;)
		entry.stack = push_addr(reader, entry.stack,
					g_array_index(reader->addrs, uint64_t, i), i == 0);
	/* libuv holds the signal back while it polls, so a whole wait has one tick, at its end. */
	if (vm_state == VM_IDLE || vm_state == VM_ATOMICS_WAIT) {
		entry.state = STATE_BLOCKED;
		entry.ns = gap_us * 1000;
	} else {
		reader->running_us += gap_us;
		reader->n_running_gaps += !is_first;
	}
	profile_add_entry(reader->profile, &entry);
	reader->has_times |= gap_us > 0;
	reader->last_us = MAX(reader->last_us, time_us);
}

static bool is_in_function(const struct reader *reader, uint64_t addr)
{
	const struct code *code = code_map_find(reader->code, CODE_MAP_NOW, addr, NULL);

	return code && g_str_has_prefix(code->name, FUNCTION_TAG);
}

/* tick,PC,TIME,IN_CALLBACK,CALLBACK_OR_TOP_OF_STACK,VM_STATE[,overflow][,CALLER...] */
static bool read_tick(struct reader *reader, char *fields)
{
	uint64_t pc, time_us, in_callback, top, vm_state, caller;
	unsigned int n_callers = 0;

	if (!take_number(&fields, &pc) || !take_number(&fields, &time_us) ||
	    !take_number(&fields, &in_callback) || !take_number(&fields, &top) ||
	    !take_number(&fields, &vm_state) || time_us > (uint64_t)IMPORT_MAX_US)
		return false;
	/* It says that ticks were lost before this one. */
	if (g_str_has_prefix(fields, "overflow")) {
		reader->n_overflows++;
		fields = strchrnul(fields, ',');
		fields += *fields == ',';
	}
	g_array_set_size(reader->addrs, 0);
	g_array_append_vals(reader->addrs, in_callback ? &top : &pc, 1);
	/* Code without a frame has its return address on top of the stack. */
	if (!in_callback && is_in_function(reader, top))
		g_array_append_val(reader->addrs, top);
	while (*fields) {
		if (++n_callers > MAX_TICK_FRAMES || !take_number(&fields, &caller))
			return false;
		g_array_append_val(reader->addrs, caller);
	}
	add_tick(reader, time_us, vm_state, n_callers == V8_MAX_CALLERS);
	return true;
}

static void read_line(struct reader *reader, char *line)
{
	static const struct {
		const char *prefix;
		bool (*read)(struct reader *reader, char *fields);
	} records[] = {
		{"tick,", read_tick},
		{"code-creation,", read_creation},
		{"code-move,", read_move},
		{"code-delete,", read_delete},
		{"shared-library,", read_library},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(records); i++) {
		if (g_str_has_prefix(line, records[i].prefix) &&
		    !records[i].read(reader, line + strlen(records[i].prefix)) &&
		    reader->n_damaged++ == 0)
			reader->first_damaged = reader->lines.number;
	}
}

/* V8 takes fewer ticks than it means to, so a running one stands for their mean gap. */
static void add_times(const struct reader *reader)
{
	uint64_t tick_ns = reader->running_us * 1000 / MAX(reader->n_running_gaps, 1);
	uint32_t count;

	profile_entries(reader->profile, &count);
	for (uint32_t i = 0; i < count; i++) {
		struct profile_entry entry = profile_entries(reader->profile, NULL)[i];

		entry.ns = entry.state == STATE_RUNNING ? entry.samples * tick_ns : 0;
		entry.samples = 0;
		profile_add_entry(reader->profile, &entry);
	}
	profile_set_info(reader->profile,
			 &(struct profile_info){.counts_only = !reader->has_times});
	profile_count_quality(reader->profile);
}

static void warn(const struct reader *reader, const char *file_name, char **warning)
{
	const struct code_map_counts *code = code_map_counts(reader->code);
	const struct {
		const char *what;
		uint64_t count;
	} losses[] = {
		{"ticks in unknown code, shown as " UNACCOUNTED, reader->n_unaccounted},
		{"callers in unknown code, left out", reader->n_unknown_callers},
		{"moves and deletions of unknown code",
		 code->unknown_moves + code->unknown_deletes},
		{"pieces of code forgotten for lack of memory", code->dropped_present},
		{"times that V8 lost ticks", reader->n_overflows},
	};

	if (reader->n_damaged > 0)
		import_warn(warning, file_name,
			    "damaged records left out: %" PRIu64 ", the first at line %zu",
			    reader->n_damaged, reader->first_damaged);
	for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
		if (losses[i].count > 0)
			import_warn(warning, file_name, "%s: %" PRIu64, losses[i].what,
				    losses[i].count);
	}
	v8_binaries_warn(reader->binaries, file_name, warning);
}

bool v8_log_recognise(GBytes *content)
{
	g_autoptr(GBytes) start =
		g_bytes_new_from_bytes(content, 0, MIN(g_bytes_get_size(content), 256));
	g_autoptr(GString) line = g_string_new(NULL);

	for (struct lines lines = lines_open(start); lines_next(&lines, line) && !line->len;)
		continue;
	return g_str_has_prefix(line->str, SIGNATURE);
}

/* A process that is killed, or still runs, leaves its last line unfinished. */
static GBytes *whole_lines(GBytes *content)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	while (size > 0 && bytes[size - 1] != '\n' && bytes[size - 1] != '\r')
		size--;
	return g_bytes_new_from_bytes(content, 0, size);
}

struct profile *v8_log_import(GBytes *content, const char *file_name,
			      const struct format_options *options G_GNUC_UNUSED, char **warning,
			      GError **error)
{
	g_autoptr(profile_t) profile = profile_new();
	g_autoptr(code_map) code = code_map_new(&(struct code_map_options){MAX_CODE_BYTES});
	g_autoptr(v8_binaries) binaries = v8_binaries_new(profile);
	g_autoptr(GArray) addrs = g_array_new(false, false, sizeof(uint64_t));
	g_autoptr(GString) line = g_string_new(NULL);
	g_autoptr(GBytes) text = whole_lines(content);
	struct reader reader = {profile, code, binaries, lines_open(text), addrs};
	struct profile_process process = {.comm = basename(file_name)};

	profile_add_thread(profile, &(struct profile_thread){profile_add_process(profile, &process),
							     .name = "JavaScript"});
	while (lines_next(&reader.lines, line)) {
		read_line(&reader, line->str);
		if (!import_check_limits(profile, error))
			return NULL;
	}
	if (reader.n_ticks == 0) {
		(void)IMPORT_FAIL(error, "it holds no ticks; run node with --prof, and for longer");
		return NULL;
	}
	if (!import_check_frames(profile, error))
		return NULL;
	add_times(&reader);
	warn(&reader, file_name, warning);
	if (g_bytes_get_size(text) < g_bytes_get_size(content))
		import_warn(warning, file_name, "its unfinished last line is left out");
	return g_steal_pointer(&profile);
}
