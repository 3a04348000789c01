#include "client/render/csv.h"

#include <string.h>

/* RFC 4180, with the defence against formulas that OWASP gives under "CSV Injection". */
static void put_text(FILE *out, const char *text)
{
	g_autofree char *safe = render_escape(text);
	char first = safe[strspn(safe, " ")];
	/* Where the comma is a decimal mark, spreadsheets split at semicolons. */
	bool quoted = strpbrk(safe, ",;\"");

	fputs(quoted ? ",\"" : ",", out);
	if (first && strchr("=+-@", first))
		fputc('\'', out);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			fputc_unlocked('"', out);
		fputc_unlocked(*at, out);
	}
	if (quoted)
		fputc('"', out);
}

static void put_frames(FILE *out, const json_t *frames)
{
	g_autoptr(GString) joined = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(frames); i++) {
		g_string_append(joined, i ? " <- " : "");
		g_string_append(joined, json_string_value(json_array_get(frames, i)) ?: "");
	}
	put_text(out, joined->str);
}

void csv_put_value(FILE *out, const json_t *value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	if (json_is_integer(value))
		fprintf(out, ",%lld", json_integer_value(value));
	else if (json_is_real(value))
		fprintf(out, ",%s",
			g_ascii_formatd(number, sizeof(number), "%.4f", json_real_value(value)));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? ",true" : ",false", out);
	else if (json_is_string(value))
		put_text(out, json_string_value(value));
	else if (json_array_size(value) > 0)
		put_frames(out, value);
	else
		fputc(',', out);
}

void csv_print_headings(FILE *out, const char *first, const char *const *keys)
{
	fputs(first, out);
	for (; *keys; keys++)
		fprintf(out, ",%s", *keys);
	fputc('\n', out);
}

void csv_end_record(FILE *out, const json_t *values, const char *const *keys)
{
	for (; *keys; keys++)
		csv_put_value(out, json_object_get(values, *keys));
	fputc('\n', out);
}
