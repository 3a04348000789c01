#include "client/status/formats.h"

#include "client/cli/errors.h"
#include "client/render/document.h"
#include "client/render/render.h"
#include "client/status/prometheus.h"
#include "client/status/text.h"

static void print_json(json_t *status, FILE *out)
{
	json_dumpf(status, out, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	fputc('\n', out);
}

/* Names are identifiers and values are numbers, so nothing needs quoting. */
static void print_csv_row(const char *prefix, const char *name, const json_t *value, FILE *out)
{
	g_autofree char *identifier = g_strcanon(g_strdup(name), G_CSET_a_2_z G_CSET_DIGITS, '_');

	if (json_is_integer(value))
		fprintf(out, "%s%s,%" JSON_INTEGER_FORMAT "\n", prefix, identifier,
			json_integer_value(value));
	else if (json_is_real(value))
		fprintf(out, "%s%s,%g\n", prefix, identifier, json_real_value(value));
}

static void print_csv(json_t *status, FILE *out)
{
	const char *key;
	json_t *value;
	size_t i;

	fputs("name,value\n", out);
	json_object_foreach(status, key, value)
		print_csv_row("", key, value, out);
	json_array_foreach(json_object_get(status, "losses"), i, value) {
		g_autofree char *name = render_escape(get_string(value, "name"));

		print_csv_row("losses.", name, json_object_get(value, "value"), out);
	}
}

static void print_prometheus(json_t *status, FILE *out)
{
	g_autofree char *text = status_to_prometheus(status);

	fputs(text, out);
}

static const struct status_format formats[] = {
	{"text", status_print_text},
	{"json", print_json},
	{"csv", print_csv},
	{"prometheus", print_prometheus},
};

const struct status_format *status_format_find(const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (g_str_equal(name, formats[i].name))
			return &formats[i];
	fail_usage(error, "--format cannot be \"%s\"; use text, json, csv or prometheus", name);
	return NULL;
}
