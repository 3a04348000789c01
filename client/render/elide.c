#include "client/render/elide.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH 3
#define MAX_DEPTH_KEPT 2

static size_t character_width(const char *text)
{
	if ((unsigned char)*text < 0x80)
		return 1;

	gunichar character = g_utf8_get_char(text);

	return g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += character_width(text);
	return width;
}

static const char *end_of_head(const char *text, size_t width)
{
	for (; *text && character_width(text) <= width; text = g_utf8_next_char(text))
		width -= character_width(text);
	return text;
}

static const char *start_of_tail(const char *text, size_t width)
{
	for (size_t left = text_width(text); left > width; text = g_utf8_next_char(text))
		left -= character_width(text);
	return text;
}

/* Keeps @head_percent of the room for the start of @text, and the rest for its end. */
static char *cut(const char *text, size_t width, size_t head_percent)
{
	if (text_width(text) <= width)
		return g_strdup(text);

	size_t room = MAX(width, ELLIPSIS_WIDTH) - ELLIPSIS_WIDTH, head = room * head_percent / 100;

	return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(end_of_head(text, head) - text), text,
			       start_of_tail(text, room - head));
}

char *elide_end(const char *text, size_t width)
{
	return cut(text, width, 100);
}

/* The length of a token at @text whose brackets do not nest: "operator<<", "->". Else 0. */
static size_t operator_length(const char *text)
{
	static const char *const tokens[] = {
		"operator()", "operator<=>", "operator<<", "operator>>",
		"operator->", "operator<",   "operator>",  "->",
	};

	for (size_t i = 0; (*text == 'o' || *text == '-') && i < G_N_ELEMENTS(tokens); i++) {
		if (g_str_has_prefix(text, tokens[i]))
			return strlen(tokens[i]);
	}
	return 0;
}

/* Replaces what lies within more than @max_depth brackets, unless it is as short as "...". */
static char *empty_brackets(const char *name, int max_depth)
{
	GString *result = g_string_new(NULL);
	size_t opened_at = 0;
	int depth = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(at);
		bool closes = !length && (*at == '>' || *at == ')') && depth > 0;

		if (closes && --depth == max_depth && result->len - opened_at > ELLIPSIS_WIDTH) {
			g_string_truncate(result, opened_at);
			g_string_append(result, ELLIPSIS);
		}
		g_string_append_len(result, at, MAX(length, 1));
		if (!length && (*at == '<' || *at == '(') && depth++ == max_depth)
			opened_at = result->len;
		at += MAX(length, 1);
	}
	return g_string_free(result, false);
}

/* Removes the emptied brackets, and the inline namespaces of libstdc++ and libc++. */
static char *drop_noise(const char *name)
{
	static const char *const noise[] = {"<" ELLIPSIS ">", "(" ELLIPSIS ") const",
					    "(" ELLIPSIS ")", "__cxx11::", "__1::"};
	GString *bare = g_string_new(name);

	/* What is left of "(anonymous namespace)". */
	g_string_replace(bare, "::(" ELLIPSIS ")::", "::", 0);
	for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
		g_string_replace(bare, noise[i], "", 0);
	if (g_str_has_prefix(bare->str, "::"))
		g_string_prepend(bare, ELLIPSIS);
	return g_string_free(bare, false);
}

/* What tells a qualified name from its neighbours is at its end, so outer scopes go first. */
static char *drop_scopes(const char *name, size_t width)
{
	if (text_width(name) <= width || width <= ELLIPSIS_WIDTH)
		return cut(name, width, 0);

	const char *scope = strstr(start_of_tail(name, width - ELLIPSIS_WIDTH), "::");

	return scope ? g_strconcat(ELLIPSIS, scope, NULL) : cut(name, width, 30);
}

char *elide_name(const char *name, size_t width)
{
	g_autofree char *shorter = g_strdup(name);

	for (int depth = MAX_DEPTH_KEPT; depth >= 0 && text_width(shorter) > width; depth--) {
		g_free(shorter);
		shorter = empty_brackets(name, depth);
	}
	if (text_width(shorter) <= width)
		return g_steal_pointer(&shorter);

	g_autofree char *bare = drop_noise(shorter);

	return drop_scopes(bare, width);
}
