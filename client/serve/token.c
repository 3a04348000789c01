#include "client/serve/token.h"

#include "client/cli/errors.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#define MIN_BYTES 16
#define MAX_BYTES 4096
#define SCHEME "Bearer "
#define REMEDY "make one with: (umask 077; head -c 24 /dev/urandom | base64 >FILE)"

static struct token token_of(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	struct token token;
	size_t size = sizeof(token.digest);

	g_checksum_update(checksum, (const uint8_t *)text, -1);
	g_checksum_get_digest(checksum, token.digest, &size);
	return token;
}

static bool is_one_word(const char *text)
{
	while (g_ascii_isgraph(*text))
		text++;
	return !*text;
}

bool token_read(const char *path, struct token *token, GError **error)
{
	char text[MAX_BYTES + 2] = "";
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, MAX_BYTES + 1, file) : 0;
	struct stat status = {0};
	int cause = !file || ferror(file) || fstat(fileno(file), &status) < 0 ? errno : 0;

	if (file)
		fclose(file);
	if (cause)
		return fail(error, "cannot read the token in %s: %s; check --token-file", path,
			    g_strerror(cause));

	char *word = g_str_has_prefix(text, "\xEF\xBB\xBF") ? text + 3 : text;

	if (size > MAX_BYTES || strlen(text) != size || !is_one_word(g_strstrip(word)) ||
	    strlen(word) < MIN_BYTES)
		return fail(error, "%s must hold one word of %d to %d ASCII characters; " REMEDY,
			    path, MIN_BYTES, MAX_BYTES);
	if (status.st_mode & S_IROTH)
		notice("every user may read the token in %s; run chmod o= on it", path);
	*token = token_of(word);
	explicit_bzero(text, sizeof(text));
	return true;
}

bool token_accepts(const struct token *token, const char *authorization)
{
	if (!authorization || g_ascii_strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
		return false;

	g_autofree char *text = g_strdup(authorization + strlen(SCHEME));
	struct token offered = token_of(g_strstrip(text));
	volatile uint8_t difference = 0;

	for (size_t i = 0; i < sizeof(token->digest); i++)
		difference |= token->digest[i] ^ offered.digest[i];
	return difference == 0;
}
