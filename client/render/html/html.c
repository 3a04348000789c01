#include "client/render/html/html.h"

#include "client/render/html/assets.h"
#include "client/render/html/stack_table.h"

#include <string.h>

#define THREAD_LIMIT 24
#define SHA256_BYTES 32

json_t *html_build_report(const struct profile *profile, const struct report_origin *origin)
{
	struct report_options options;

	report_options_init(&options, true);
	options.thread_limit = THREAD_LIMIT;
	options.origin = *origin;
	return report_build(profile, &options);
}

/* Only "<" can end a script element or begin a comment in it, and JSON has it only in strings. */
static int write_without_tags(const char *text, size_t size, void *out)
{
	for (const char *tag; (tag = memchr(text, '<', size)); text = tag + 1) {
		fwrite(text, 1, tag - text, out);
		fputs("\\u003c", out);
		size -= tag + 1 - text;
	}
	fwrite(text, 1, size, out);
	return 0;
}

/* How a Content-Security-Policy names an inline script or style. */
static char *hash_source(const char *source)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[SHA256_BYTES];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)source, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* Copies the page from @text up to @placeholder, and returns what follows that. */
static const char *write_until(const char *text, const char *placeholder, FILE *out)
{
	const char *found = strstr(text, placeholder);

	g_assert(found);
	fwrite(text, 1, found - text, out);
	return found + strlen(placeholder);
}

static void write_page(const char *key, const json_t *document, const struct stack_table *table,
		       FILE *out)
{
	json_auto_t *data = json_pack("{sO sO}", key, document, "stacks", table->legend);
	g_autofree char *script_hash = hash_source(html_script);
	g_autofree char *style_hash = hash_source(html_style);
	const char *const parts[][2] = {
		{"{{script-hash}}", script_hash}, {"{{style-hash}}", style_hash},
		{"{{style}}", html_style},	  {"{{nodes}}", table->nodes},
		{"{{entries}}", table->entries},  {"{{script}}", html_script},
	};
	const char *rest = html_page;

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		rest = write_until(rest, parts[i][0], out);
		fputs(parts[i][1], out);
	}
	rest = write_until(rest, "{{data}}", out);
	json_dump_callback(data, write_without_tags, out, JSON_COMPACT | JSON_REAL_PRECISION(12));
	fputs(rest, out);
}

void html_write_profile(const struct profile *profile, const json_t *report, FILE *out)
{
	struct stack_table table = stack_table_of_profile(profile);

	write_page("report", report, &table, out);
	stack_table_clear(&table);
}

void html_write_diff(const struct profile *base, const struct profile *current, const json_t *diff,
		     uint32_t states, FILE *out)
{
	struct stack_table table = stack_table_of_pair(base, current, states);

	write_page("diff", diff, &table, out);
	stack_table_clear(&table);
}
