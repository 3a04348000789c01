#include "client/formats/perf_line.h"

#include <glib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define BLANKS " \t"
#define MAX_WORDS 24
/* Of a field and the spaces before it. */
#define IP_WIDTH 17
#define PERIOD_WIDTH 11
#define TID_WIDTH 6

struct word {
	char *text;
	size_t length, width;
};

static bool is_made_of(const struct word *word, const char *characters)
{
	return strspn(word->text, characters) == word->length;
}

static bool is_time(const struct word *word)
{
	size_t whole = strspn(word->text, G_CSET_DIGITS);

	return whole > 0 && word->text[whole] == '.' && word->text[word->length - 1] == ':' &&
	       whole + strspn(word->text + whole + 1, G_CSET_DIGITS) + 2 == word->length;
}

static bool is_ip(const struct word *word)
{
	return word->width >= IP_WIDTH && word->length <= 16 && is_made_of(word, HEX_DIGITS);
}

static int split(char *line, struct word *words)
{
	int count = 0;

	for (int i = 0; i < MAX_WORDS; i++)
		words[i] = (struct word){line};
	for (; count < MAX_WORDS; count++) {
		size_t padding = strspn(line, BLANKS), length = strcspn(line + padding, BLANKS);

		if (length == 0)
			break;
		words[count] = (struct word){line + padding, length, padding + length};
		line += padding + length;
	}
	return count;
}

/* A name can end in a colon too, as in "tmux: server". */
static bool is_event(const struct word *words, int index, int count)
{
	const struct word *word = &words[index];

	return word->text[word->length - 1] == ':' &&
	       (index + 1 == count || is_ip(word + 1) ||
		(index > 0 && is_made_of(word - 1, G_CSET_DIGITS "/[]")));
}

/* Reads backwards through the @count words that come before the time, period and event. */
static void parse_task(const struct word *words, int count, struct perf_heading *heading)
{
	if (count > 2 && is_made_of(&words[count - 1], "KUHGg")) /* -F misc */
		count--;
	if (count > 0 && *words[count - 1].text == '[' &&
	    is_made_of(&words[count - 1], G_CSET_DIGITS "[]-"))
		count--;
	if (count > 0 && is_made_of(&words[count - 1], G_CSET_DIGITS "/-") &&
	    (heading->has_time || count == 1 || words[count - 1].width >= TID_WIDTH)) {
		char *rest;
		gint64 first = g_ascii_strtoll(words[--count].text, &rest, 10);
		gint64 tid = *rest == '/' ? g_ascii_strtoll(rest + 1, NULL, 10) : first;

		heading->pid = *rest == '/' ? CLAMP(first, 0, UINT32_MAX) : 0;
		heading->tid = CLAMP(tid, 0, UINT32_MAX);
	}
	if (count > 0) {
		words[count - 1].text[words[count - 1].length] = '\0';
		heading->comm = words[0].text;
	}
}

void perf_parse_heading(char *line, struct perf_heading *heading)
{
	struct word words[MAX_WORDS];
	int count = split(line, words), time = 0, at = 0;

	while (time < count && !is_time(&words[time]))
		time++;
	*heading = (struct perf_heading){.comm = "", .event = "", .has_time = time < count};
	if (heading->has_time)
		at = time + 1 +
		     (time + 1 < count && !is_ip(&words[time + 1]) &&
		      is_made_of(&words[time + 1], G_CSET_DIGITS));
	while (!heading->has_time && at < count && !is_ip(&words[at]) &&
	       !is_event(words, at, count))
		at++;
	heading->has_period = at > 0 && is_made_of(&words[at - 1], G_CSET_DIGITS) &&
			      (heading->has_time || words[at - 1].width >= PERIOD_WIDTH);
	if (heading->has_period)
		heading->period = g_ascii_strtoull(words[at - 1].text, NULL, 10);

	int n_task_words = heading->has_time ? time : at - heading->has_period;

	if (at < count && !is_made_of(&words[at], HEX_DIGITS)) {
		heading->event = words[at].text;
		words[at].text[words[at].length - (words[at].text[words[at].length - 1] == ':')] =
			'\0';
		at++;
	}
	/* A tracepoint's own text comes before the address. */
	for (int i = at; i < count && !heading->frame; i++) {
		if (is_ip(&words[i]) || (i == at && is_made_of(&words[i], HEX_DIGITS) &&
					 g_str_has_suffix(words[i].text, ")")))
			heading->frame = words[i].text;
	}
	parse_task(words, n_task_words, heading);
}

bool perf_starts_with_address(const char *text)
{
	text += strspn(text, BLANKS);

	size_t length = strspn(text, HEX_DIGITS);

	return length > 0 && length <= 16 && strchr(BLANKS, text[length]);
}

/* Cuts " (DSO)" from the end. A symbol can end in parentheses too, and a path can hold them. */
static const char *take_dso(char *text)
{
	size_t length = strlen(text), depth = 0;

	for (size_t i = length; i > 1 && text[length - 1] == ')'; i--) {
		depth += (text[i - 1] == ')') - (text[i - 1] == '(');
		if (depth > 0)
			continue;
		if (text[i - 2] != ' ')
			break;
		text[i - 2] = text[length - 1] = '\0';
		return text + i;
	}
	return "";
}

void perf_parse_frame(char *text, struct perf_frame *frame)
{
	*frame = (struct perf_frame){.ip = g_ascii_strtoull(text, &text, 16)};

	const char *dso = take_dso(text);
	char *offset = g_strrstr(text, "+0x");

	if (offset && !offset[3 + strspn(offset + 3, HEX_DIGITS)])
		*offset = '\0';
	g_strstrip(text);
	frame->inlined = g_str_equal(dso, "inlined");
	frame->dso = frame->inlined || g_str_equal(dso, "[unknown]") ? "" : dso;
	frame->symbol = *text && !g_str_equal(text, "[unknown]") ? text : NULL;
}
