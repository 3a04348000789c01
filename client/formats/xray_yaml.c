#include "client/formats/xray.h"
#include "client/formats/yaml_cursor.h"

#define SNIFF_BYTES 65536

enum {
	FIELD_KIND,
	FIELD_ID,
	FIELD_NAME,
	FIELD_THREAD,
	FIELD_PROCESS,
	FIELD_TSC,
	N_FIELDS
};

static bool is_either(const char *text, const char *one, const char *other)
{
	return g_str_equal(text, one) || g_str_equal(text, other);
}

static bool is_false(const struct yaml_field *field)
{
	return field->value && g_ascii_strcasecmp(field->value, "false") == 0;
}

static void read_header(struct yaml_cursor *cursor, struct xray_log *log)
{
	struct yaml_field fields[] = {
		{"cycle-frequency"},
		{"constant-tsc", .optional = true},
		{"nonstop-tsc", .optional = true},
	};

	if (!yaml_cursor_read_fields(cursor, "the header", fields, G_N_ELEMENTS(fields)))
		return;
	log->ticks_per_second = yaml_cursor_number(cursor, &fields[0], UINT64_MAX);
	log->clock_varies = is_false(&fields[1]) || is_false(&fields[2]);
}

static void add_event(struct yaml_cursor *cursor, struct xray_log *log,
		      const struct yaml_field *fields, enum call_event_kind kind)
{
	g_autoptr(GError) error = NULL;
	uint32_t pid = yaml_cursor_number(cursor, &fields[FIELD_PROCESS], UINT32_MAX);
	uint32_t tid = yaml_cursor_number(cursor, &fields[FIELD_THREAD], UINT32_MAX);
	struct call_thread thread = call_thread_of(pid, tid);
	struct call_event event = {.kind = kind};

	event.function = yaml_cursor_number(cursor, &fields[FIELD_ID], UINT32_MAX);
	event.ticks = yaml_cursor_number(cursor, &fields[FIELD_TSC], UINT64_MAX);
	if (!fields[FIELD_ID].value)
		yaml_cursor_fail(cursor, "this record has no func-id; add it");
	if (cursor->error)
		return;
	xray_map_suggest(log->map, event.function, fields[FIELD_NAME].value);
	if (!call_account_add(log->account, &thread, &event, &error))
		yaml_cursor_fail(cursor, "%s", error->message);
}

static void read_record(struct yaml_cursor *cursor, struct xray_log *log)
{
	struct yaml_field fields[N_FIELDS] = {
		[FIELD_KIND] = {"kind"},
		[FIELD_ID] = {"func-id", .optional = true},
		[FIELD_NAME] = {"function", .optional = true},
		[FIELD_THREAD] = {"thread", .optional = true},
		[FIELD_PROCESS] = {"process", .optional = true},
		[FIELD_TSC] = {"tsc"},
	};

	if (!yaml_cursor_read_fields(cursor, "this record", fields, N_FIELDS))
		return;

	const char *kind = fields[FIELD_KIND].value;

	if (is_either(kind, "function-enter", "function-enter-arg"))
		add_event(cursor, log, fields, CALL_ENTRY);
	else if (is_either(kind, "function-exit", "function-tail-exit"))
		add_event(cursor, log, fields, CALL_EXIT);
	else if (!is_either(kind, "custom-event", "typed-event"))
		yaml_cursor_reject(cursor, &fields[FIELD_KIND],
				   "function-enter, function-enter-arg, function-exit, "
				   "function-tail-exit, custom-event or typed-event");
}

static void read_records(struct yaml_cursor *cursor, struct xray_log *log)
{
	yaml_cursor_enter_list(cursor, "records");
	while (yaml_cursor_next_item(cursor))
		read_record(cursor, log);
}

bool xray_yaml_recognise(GBytes *content)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);
	g_autoptr(GRegex) part =
		g_regex_new("^(\xef\xbb\xbf)?[-{ \t]*[\"']?(header|records)[\"']? *:",
			    G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	gssize length = (gssize)MIN(size, SNIFF_BYTES);

	return size > 0 &&
	       (g_strstr_len(bytes, length, "cycle-frequency") ||
		g_strstr_len(bytes, length, "func-id")) &&
	       g_regex_match_full(part, bytes, length, 0, 0, NULL, NULL);
}

bool xray_yaml_read(GBytes *content, struct xray_log *log, GError **error)
{
	g_auto(yaml_cursor) cursor;
	unsigned int n_headers = 0, n_lists = 0;

	yaml_cursor_open(&cursor, content);
	yaml_cursor_enter_mapping(&cursor, "the log");
	for (char *key; (key = yaml_cursor_next_key(&cursor)); g_free(key)) {
		if (!is_either(key, "header", "records"))
			yaml_cursor_skip(&cursor);
		else if (g_str_equal(key, "header") && n_headers++ == 0)
			read_header(&cursor, log);
		else if (g_str_equal(key, "records") && n_lists++ == 0)
			read_records(&cursor, log);
		else
			yaml_cursor_fail(&cursor,
					 "%s is given twice; give each log a file of its own", key);
	}
	if (n_headers == 0 || n_lists == 0)
		yaml_cursor_fail(&cursor, "the log has no %s; write it with llvm-xray convert",
				 n_headers ? "records" : "header");
	return yaml_cursor_finish(&cursor, error);
}
