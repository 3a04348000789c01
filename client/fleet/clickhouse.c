#include "client/fleet/clickhouse.h"

#include "client/cli/errors.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_DATABASE "profd"
#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 300L
#define MAX_ANSWER_BYTES ((size_t)1 << 30)
#define MAX_CREDENTIALS_BYTES 4096
#define MAX_REASON_CHARACTERS 300

/* From ClickHouse's ErrorCodes.cpp. */
#define UNKNOWN_TABLE 60
#define UNKNOWN_DATABASE 81
#define READONLY 164

/* Without wait_end_of_query, an error can follow half an answer under the status 200. */
static const char settings[] =
	"wait_end_of_query=1&buffer_size=67108864&insert_distributed_sync=1"
	"&skip_unavailable_shards=0&fallback_to_stale_replicas_for_distributed_queries=0"
	"&read_overflow_mode=throw&group_by_overflow_mode=throw&sort_overflow_mode=throw"
	"&result_overflow_mode=throw&timeout_overflow_mode=throw&set_overflow_mode=throw"
	"&transfer_overflow_mode=throw&distinct_overflow_mode=throw&join_overflow_mode=throw"
	"&max_query_size=268435456";

struct clickhouse {
	CURL *curl;
	struct curl_slist *headers;
	char *url; /* without its query */
	char *database;
	char *password;
	char reason[CURL_ERROR_SIZE];
	bool (*gives_up)(void *data);
	void *watch_data;
};

G_DEFINE_QUARK(profd_clickhouse_error, clickhouse_error)

static const char *option_or_variable(const struct arguments *arguments, const char *option,
				      const char *variable)
{
	const char *value = g_getenv(variable);

	return arguments_get(arguments, option) ?: (value && *value ? value : NULL);
}

struct clickhouse_options clickhouse_options_read(const char *url,
						  const struct arguments *arguments)
{
	return (struct clickhouse_options){
		url,
		option_or_variable(arguments, "credentials", "PROFD_FLEET_CREDENTIALS"),
		option_or_variable(arguments, "ca-file", "PROFD_FLEET_CA_FILE"),
	};
}

static bool sql_is_identifier(const char *name)
{
	return g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", name, G_REGEX_DOLLAR_ENDONLY, 0);
}

void sql_append_string(GString *sql, const char *text)
{
	g_string_append_c(sql, '\'');
	for (const char *at = text; *at; at++) {
		if (g_ascii_isprint(*at) && *at != '\'' && *at != '\\')
			g_string_append_c(sql, *at);
		else
			g_string_append_printf(sql, "\\x%02X", (unsigned char)*at);
	}
	g_string_append_c(sql, '\'');
}

/* No error repeats the URL, since a wrong one may hold a password. */
static bool clickhouse_set_url(struct clickhouse *clickhouse, const char *url, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
	const char *scheme = uri ? g_uri_get_scheme(uri) : "";

	if (strchr(url, '@'))
		return fail_usage(error, "the URL holds credentials, which every user can read in "
					 "ps; put USER:PASSWORD in a file for --credentials");
	if ((!g_str_equal(scheme, "http") && !g_str_equal(scheme, "https")) ||
	    !g_uri_get_host(uri) || !*g_uri_get_host(uri) || g_uri_get_fragment(uri))
		return fail_usage(error, "that is not the URL of ClickHouse's HTTP port; give one "
					 "like https://clickhouse.example.com:8443");

	const char *query = g_uri_get_query(uri) ?: "database=" DEFAULT_DATABASE;

	if (!g_str_has_prefix(query, "database=") || !sql_is_identifier(strchr(query, '=') + 1))
		return fail_usage(error,
				  "the URL's only parameter can be database=NAME, of letters, "
				  "digits and _; a password goes in a file for --credentials");
	clickhouse->database = g_strdup(strchr(query, '=') + 1);
	clickhouse->url = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, g_uri_get_host(uri),
				     g_uri_get_port(uri), g_uri_get_path(uri), NULL, NULL);
	return true;
}

static bool clickhouse_set_credentials(struct clickhouse *clickhouse, const char *path,
				       GError **error)
{
	char text[MAX_CREDENTIALS_BYTES + 1] = "";
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, MAX_CREDENTIALS_BYTES, file) : 0;
	int cause = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (cause)
		return fail(error, "cannot read the credentials in %s: %s; check --credentials",
			    path, g_strerror(cause));

	char *line = g_str_has_prefix(text, "\xEF\xBB\xBF") ? text + 3 : text;
	char *end = line + strcspn(line, "\r\n");
	char *colon = memchr(line, ':', end - line);

	if (!colon || colon == line || size == MAX_CREDENTIALS_BYTES ||
	    end + strspn(end, " \t\r\n") != text + size)
		return fail(error, "%s does not hold credentials; write one line, USER:PASSWORD",
			    path);
	*colon = *end = '\0';
	clickhouse->password = g_strdup(colon + 1);
	curl_easy_setopt(clickhouse->curl, CURLOPT_USERNAME, line);
	curl_easy_setopt(clickhouse->curl, CURLOPT_PASSWORD, clickhouse->password);
	return true;
}

static size_t answer_append(char *bytes, G_GNUC_UNUSED size_t one, size_t size, void *data)
{
	GString *answer = data;

	if (answer->len + size > MAX_ANSWER_BYTES)
		return 0;
	g_string_append_len(answer, bytes, (gssize)size);
	return size;
}

static int clickhouse_watch(void *data, G_GNUC_UNUSED curl_off_t to_get,
			    G_GNUC_UNUSED curl_off_t got, G_GNUC_UNUSED curl_off_t to_send,
			    G_GNUC_UNUSED curl_off_t sent)
{
	const struct clickhouse *clickhouse = data;

	return clickhouse->gives_up && clickhouse->gives_up(clickhouse->watch_data);
}

static void clickhouse_configure(struct clickhouse *clickhouse, const char *ca_file)
{
	CURL *curl = clickhouse->curl;

	/* ClickHouse would read a body of the default type as a form. */
	clickhouse->headers = curl_slist_append(NULL, "Content-Type: application/octet-stream");
	clickhouse->headers = curl_slist_append(clickhouse->headers, "Expect:");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, clickhouse->headers);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "profctl/" PROFD_VERSION);
	curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 1L);
	curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 2L);
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, clickhouse->reason);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, answer_append);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, clickhouse_watch);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, clickhouse);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	/* A proxy that the environment names for other purposes would get the password. */
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	if (ca_file) {
		curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
		curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
	}
}

struct clickhouse *clickhouse_new(const struct clickhouse_options *options, GError **error)
{
	g_autoptr(clickhouse_t) clickhouse = g_new0(struct clickhouse, 1);

	if (!clickhouse_set_url(clickhouse, options->url, error))
		return NULL;
	clickhouse->curl = curl_easy_init();
	if (!clickhouse->curl) {
		fail(error, "libcurl cannot start; check its installation");
		return NULL;
	}
	clickhouse_configure(clickhouse, options->ca_file);
	if (options->credentials &&
	    !clickhouse_set_credentials(clickhouse, options->credentials, error))
		return NULL;
	return g_steal_pointer(&clickhouse);
}

void clickhouse_free(struct clickhouse *clickhouse)
{
	if (!clickhouse)
		return;
	curl_easy_cleanup(clickhouse->curl);
	curl_slist_free_all(clickhouse->headers);
	g_free(clickhouse->url);
	g_free(clickhouse->database);
	g_free(clickhouse->password);
	g_free(clickhouse);
}

const char *clickhouse_get_database(const struct clickhouse *clickhouse)
{
	return clickhouse->database;
}

const char *clickhouse_get_name(const struct clickhouse *clickhouse)
{
	return clickhouse->url;
}

void clickhouse_set_watch(struct clickhouse *clickhouse, bool (*gives_up)(void *data), void *data)
{
	clickhouse->gives_up = gives_up;
	clickhouse->watch_data = data;
}

static void clickhouse_explain_failure(const struct clickhouse *clickhouse, CURLcode code,
				       GError **error)
{
	const char *reason = *clickhouse->reason ? clickhouse->reason : curl_easy_strerror(code);
	const char *remedy = "check the URL, and that the server runs";

	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		remedy = "check the name in the URL, and give its authority with --ca-file";
	if (code == CURLE_SSL_CONNECT_ERROR)
		remedy = "check that this is its port for HTTPS, usually 8443";
	if (code == CURLE_ABORTED_BY_CALLBACK)
		reason = "there was no more time to wait";
	if (code == CURLE_WRITE_ERROR) {
		reason = "it is over 1 GiB";
		remedy = "ask for less";
	}
	g_set_error(error, CLICKHOUSE_ERROR, CLICKHOUSE_ERROR_FAILED,
		    "no answer from ClickHouse at %s: %s; %s", clickhouse->url, reason, remedy);
}

/* The start of @answer as one line. A proxy's page may repeat the request, credentials and all. */
static char *clickhouse_quote(const struct clickhouse *clickhouse, GString *answer)
{
	if (!g_str_has_prefix(answer->str, "Code: "))
		return g_strdup("the answer is not ClickHouse's");
	if (clickhouse->password && *clickhouse->password)
		g_string_replace(answer, clickhouse->password, "***", 0);

	g_autofree char *valid = g_utf8_make_valid(answer->str, -1);
	g_autoptr(GRegex) noise = g_regex_new("(e\\.displayText\\(\\) = |DB::\\w*Exception: |\\.?, "
					      "e\\.what\\(\\) = [\\w:]*|\\s)+",
					      0, 0, NULL);
	g_autofree char *line = g_regex_replace_literal(noise, valid, -1, 0, " ", 0, NULL);

	return g_strchomp(
		g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), MAX_REASON_CHARACTERS)));
}

static void clickhouse_explain_refusal(const struct clickhouse *clickhouse, long status,
				       GString *answer, GError **error)
{
	long code = g_str_has_prefix(answer->str, "Code: ") ? strtol(answer->str + 6, NULL, 10) : 0;
	g_autofree char *reason = clickhouse_quote(clickhouse, answer);
	const char *remedy = "check that server and every shard";
	bool is_missing = code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE;

	if (status / 100 == 3)
		remedy = "redirects are not followed, so give the final URL";
	else if ((status == 401 || status == 403) &&
		 g_str_has_suffix(clickhouse->password ?: "", " "))
		remedy = "check --credentials, whose password ends with a space";
	else if (status == 401 || status == 403)
		remedy = "check --credentials, and that user's rights";
	else if (code == READONLY)
		remedy = "check --credentials: push needs readonly=0, and --fleet 0 or 2";
	else if (!code && status / 100 == 4)
		remedy = "check that the URL is its port for HTTP, usually 8123 or 8443";
	else if (is_missing)
		remedy = "run profctl push --create-schema on every server";
	g_set_error(error, CLICKHOUSE_ERROR,
		    is_missing ? CLICKHOUSE_ERROR_NO_TABLE : CLICKHOUSE_ERROR_FAILED,
		    "ClickHouse at %s answered with status %ld: %s; %s", clickhouse->url, status,
		    reason, remedy);
}

/* @statement, if there is one, comes before @body. */
static GBytes *clickhouse_post(struct clickhouse *clickhouse, const char *statement,
			       const char *body, size_t size, GError **error)
{
	g_autoptr(GString) url = g_string_new(clickhouse->url);
	g_autoptr(GString) answer = g_string_new(NULL);
	long status = 0;

	g_string_append_printf(url, "?%s", settings);
	if (statement)
		g_string_append_uri_escaped(g_string_append(url, "&query="), statement, NULL,
					    false);
	curl_easy_setopt(clickhouse->curl, CURLOPT_URL, url->str);
	curl_easy_setopt(clickhouse->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(clickhouse->curl, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(clickhouse->curl, CURLOPT_WRITEDATA, answer);

	CURLcode code = curl_easy_perform(clickhouse->curl);

	curl_easy_getinfo(clickhouse->curl, CURLINFO_RESPONSE_CODE, &status);
	if (code == CURLE_OK && status == 200)
		return g_string_free_to_bytes(g_steal_pointer(&answer));
	if (status >= 300)
		clickhouse_explain_refusal(clickhouse, status, answer, error);
	else
		clickhouse_explain_failure(clickhouse, code ?: CURLE_WEIRD_SERVER_REPLY, error);
	return NULL;
}

GBytes *clickhouse_query(struct clickhouse *clickhouse, const char *sql, GError **error)
{
	return clickhouse_post(clickhouse, NULL, sql, strlen(sql), error);
}

bool clickhouse_insert(struct clickhouse *clickhouse, const char *statement, const GString *rows,
		       GError **error)
{
	g_autoptr(GBytes) answer =
		clickhouse_post(clickhouse, statement, rows->str, rows->len, error);

	if (!answer)
		return false;
	/* ClickHouse says nothing. A proxy's page of apology may have the status 200 too. */
	return !g_bytes_get_size(answer) ||
	       fail(error,
		    "%s answered an INSERT with a page, which ClickHouse never does; check the "
		    "proxy before it",
		    clickhouse->url);
}
