#include "symbolizer/jit/code_name.h"

#include <string.h>

/* V8's tags for code that has a script, then for code that has none. */
static const char *const script_tags[] = {
	"JS:",	 "LazyCompile:",       "Function:",	  "Script:",	   "InterpretedFunction:",
	"Eval:", "NativeLazyCompile:", "NativeFunction:", "NativeScript:", NULL,
};
static const char *const stub_tags[] = {
	"Builtin:", "BytecodeHandler:", "RegExp:",   "RegExp.<", "RegExp.>",
	"Stub:",    "Handler:",		"Callback:", NULL,
};

static const char *const java_primitives[] = {
	"void ", "boolean ", "byte ", "char ", "short ", "int ", "long ", "float ", "double ", NULL,
};

/* The length of the one of @prefixes that starts @text, or 0. */
static size_t prefix_length(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return strlen(*prefixes);
	return 0;
}

bool code_name_is_v8(const char *written)
{
	return prefix_length(written, script_tags) || prefix_length(written, stub_tags);
}

/* Where a final ":123" starts in the first @length bytes of @text, or NULL. */
static const char *final_number(const char *text, size_t length, uint32_t *number)
{
	size_t start = length;

	while (start && g_ascii_isdigit(text[start - 1]))
		start--;
	if (!start || start == length || length - start > 9 || text[start - 1] != ':')
		return NULL;
	*number = g_ascii_strtoull(text + start, NULL, 10);
	return text + start - 1;
}

bool code_name_is_complete(const char *written)
{
	uint32_t number;
	const char *column = final_number(written, strlen(written), &number);

	return prefix_length(written, script_tags) && column &&
	       final_number(written, column - written, &number);
}

static char *module_of(const char *file)
{
	const char *base = strrchr(file, '/');

	if (!base || !base[1] || g_str_has_prefix(file, "node:"))
		return g_strdup(file);
	if (!g_str_has_prefix(base, "/index."))
		return g_strdup(base + 1);
	while (base > file && base[-1] != '/')
		base--;
	return g_strdup(base);
}

static char *file_of(const char *url)
{
	g_autofree char *path = NULL;

	if (g_str_has_prefix(url, "file:///"))
		path = g_uri_unescape_string(url + strlen("file://"), NULL);
	return g_utf8_make_valid(path ?: url, -1);
}

static char *spell_position(uint32_t line, uint32_t column)
{
	if (!line)
		return g_strdup("");
	return column ? g_strdup_printf(":%u:%u", line, column) : g_strdup_printf(":%u", line);
}

void code_name_of_script(struct code_name *name, enum code_tier tier, const char *function,
			 const char *url, uint32_t line, uint32_t column)
{
	g_autofree char *plain = g_utf8_make_valid(function, -1);
	g_autofree char *position = spell_position(line, column);
	const char mark[] = {(char)tier, '\0'};

	*name = (struct code_name){
		.line = line, .column = column, .tier = tier, .runtime = CODE_RUNTIME_V8};
	name->function = *plain ? g_strconcat(mark, plain, NULL)
				: g_strdup_printf("%s(anonymous%s)", mark, position);
	name->file = *url ? file_of(url) : NULL;
	name->definition = name->file ? g_strconcat(name->file, position, NULL) : NULL;
	name->module = name->file ? module_of(name->file) : g_strdup(line ? "[eval]" : "[v8]");
}

static bool starts_location(const char *text)
{
	const char *after_scheme = text + strspn(text, "abcdefghijklmnopqrstuvwxyz-");

	return *text == '/' || g_str_has_prefix(text, "node:") ||
	       g_str_has_prefix(after_scheme, "://");
}

/* Both the function ("get size") and the path may hold spaces. NULL if there is no space. */
static char *space_before_location(char *text)
{
	for (char *space = strchr(text, ' '); space; space = strchr(space + 1, ' '))
		if (starts_location(space + 1))
			return space;
	return strrchr(text, ' ');
}

/* "*name file:line:column"; older versions have no column, and a whole script has neither. */
static void parse_script(struct code_name *name, const char *after_tag)
{
	enum code_tier tier = *after_tag && strchr("~^+*", *after_tag) ? *after_tag : 0;
	g_autofree char *text = g_strdup(after_tag + (tier != CODE_TIER_NONE));
	uint32_t line = 0, column = 0;
	const char *last = final_number(text, strlen(text), &column);
	char *space;

	if (last) {
		const char *first = final_number(text, last - text, &line);

		if (!first) {
			line = column;
			column = 0;
		}
		text[(first ?: last) - text] = '\0';
	}
	space = space_before_location(text);
	if (space && !last && space != text && !starts_location(space + 1))
		space = NULL;
	if (space)
		*space = '\0';
	code_name_of_script(name, tier, text, space ? space + 1 : "", line, column);
}

/* What follows the return type in "type pkg.Class.method(args)", or NULL for other text. */
static const char *java_method(const char *written, enum code_runtime runtime)
{
	const char *space = strchr(written, ' '), *open = strchr(written, '(');
	size_t length;

	if (!space || !open || open < space || !g_str_has_suffix(open, ")"))
		return NULL;
	length = open - space - 1;
	if (!memchr(space + 1, '.', length) || memchr(space + 1, ' ', length) ||
	    memchr(written, ':', open - written))
		return NULL;
	if (runtime == CODE_RUNTIME_JVM || prefix_length(written, java_primitives) ||
	    memchr(written, '.', space - written) || (space > written && space[-1] == ']'))
		return space + 1;
	return NULL;
}

void code_name_parse(struct code_name *name, const char *written, enum code_runtime runtime)
{
	static const char *const modules[] = {
		[CODE_RUNTIME_UNKNOWN] = "[jit]",
		[CODE_RUNTIME_V8] = "[v8]",
		[CODE_RUNTIME_JVM] = "[java]",
	};
	size_t tag_length = prefix_length(written, script_tags);
	const char *method;

	if (tag_length) {
		parse_script(name, written + tag_length);
		return;
	}
	if (prefix_length(written, stub_tags)) {
		runtime = CODE_RUNTIME_V8;
	} else if (runtime != CODE_RUNTIME_V8 && (method = java_method(written, runtime))) {
		runtime = CODE_RUNTIME_JVM;
		written = method;
	}
	*name = (struct code_name){
		.function = g_utf8_make_valid(*written ? written : "(anonymous)", -1),
		.module = g_strdup(modules[runtime]),
		.runtime = runtime,
	};
}

void code_name_clear(struct code_name *name)
{
	g_free(name->function);
	g_free(name->module);
	g_free(name->file);
	g_free(name->definition);
	*name = (struct code_name){0};
}
