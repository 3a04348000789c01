#include "client/render/render.h"

/* Format characters include the bidirectional controls, which reorder what follows them. */
static bool can_steer(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
	       type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *render_escape(const char *text)
{
	GString *safe = g_string_new(NULL);

	while (*text) {
		if (g_ascii_isprint(*text)) {
			g_string_append_c(safe, *text++);
			continue;
		}

		gunichar character = g_utf8_get_char_validated(text, -1);

		if (character < 0x80 || !g_unichar_validate(character)) {
			g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
			continue;
		}
		if (can_steer(character))
			g_string_append_printf(safe, "\\u{%x}", character);
		else
			g_string_append_unichar(safe, character);
		text = g_utf8_next_char(text);
	}
	return g_string_free(safe, false);
}
