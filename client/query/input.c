#include "client/query/input.h"

#include "client/cli/errors.h"
#include "client/formats/unpack.h"
#include "client/source/scope.h"
#include "daemon/profile/filter.h"

#include <errno.h>

const char *input_name(const char *path)
{
	return g_str_equal(path, "-") ? "standard input" : path;
}

GBytes *input_read_file(const char *path, GError **error)
{
	FILE *stream = g_str_equal(path, "-") ? stdin : fopen(path, "re");
	GBytes *content = stream ? import_read_stream(stream) : NULL;

	if (!content)
		fail(error, "cannot read %s: %s; give --input a file that you can read",
		     input_name(path), g_strerror(errno));
	if (stream && stream != stdin)
		fclose(stream);
	return content;
}

struct profile *input_read(const struct source *source, GError **error)
{
	const char *name = input_name(source->input);
	g_autoptr(GBytes) content = input_read_file(source->input, error);
	g_autofree char *warning = NULL;

	if (!content)
		return NULL;

	g_autoptr(profile_t) whole =
		profile_import(content, name, &source->format, &warning, error);
	struct profile *profile = whole ? profile_filter(whole, &source->selection, error) : NULL;

	if (whole && !profile)
		scope_explain_no_match(whole, name, error);
	if (profile && warning)
		notice("%s", warning);
	return profile;
}
