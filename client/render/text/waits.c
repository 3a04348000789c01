/* The words for where a thread is and what it waits for, which reports, stacks and top share. */
#include "client/render/text.h"
#include "daemon/profile/duration.h"

#include <string.h>

/* "pipe:[12]", "epoll fd 5" and "any child" need no kind in front. */
static const char *name_lock(const json_t *lock)
{
	const char *kind = get_string(lock, "kind"), *name = get_string(lock, "name");
	bool is_plain = (g_str_equal(kind, "poll") && *name) ||
			(g_str_equal(kind, "pipe") && g_str_has_prefix(name, "pipe:")) ||
			(g_str_equal(kind, "child") && g_str_equal(name, "any child"));

	return is_plain ? name : get_string(lock, "label");
}

char *text_format_lock(const json_t *lock)
{
	json_int_t tid = get_integer(lock, "holder_tid");
	const char *name = get_string(lock, "holder_name");
	GString *text = g_string_new(name_lock(lock));

	if (tid && g_str_equal(get_string(lock, "kind"), "join"))
		g_string_printf(text, "join of thread %lld", tid);
	else if (get_flag(lock, "holder_varies"))
		return g_string_free(g_string_append(text, ", held by various threads"), false);
	else if (tid)
		g_string_append_printf(text, ", held by %lld", tid);
	else if (get_flag(lock, "contended") || g_str_equal(get_string(lock, "kind"), "futex"))
		g_string_append(text, ", holder unknown");
	if (get_flag(lock, "holder_gone"))
		g_string_append(text, " (gone)");
	else if (*name)
		g_string_append_printf(text, " (%s)", name);
	return g_string_free(text, false);
}

char *text_format_present(const json_t *present)
{
	json_int_t waited_ns = MAX(get_integer(present, "waited_ns"), 0);
	json_int_t shortest_ns = get_integer(present, "shortest_ns");
	const json_t *lock = json_object_get(present, "lock");
	g_autofree char *longest = duration_format(waited_ns), *awaited = text_format_lock(lock);
	g_autofree char *shortest = duration_format(MAX(shortest_ns, 0));
	GString *text = g_string_new(get_flag(present, "stopped") ? "stopped"
								  : get_string(present, "state"));

	if (get_flag(present, "uninterruptible"))
		g_string_append(text, " (uninterruptible)");
	if (get_flag(present, "throttled"))
		g_string_append(text, " (throttled)");
	if (waited_ns > 0) {
		g_string_append(text, " for ");
		if (json_object_get(present, "shortest_ns") && shortest_ns < waited_ns / 10 * 9)
			g_string_append_printf(text, "%s to ", shortest);
		g_string_append_printf(text, "%s%s",
				       get_flag(present, "at_least") ? "at least " : "", longest);
	}
	if (get_flag(present, "lock_varies"))
		g_string_append_printf(text, ", not all on the same %s", get_string(lock, "kind"));
	else if (*awaited)
		g_string_append_printf(text, " on %s", awaited);
	return g_string_free(text, false);
}

char *text_format_place(const json_t *place, bool first)
{
	const char *name = get_string(place, "name"), *caller = get_string(place, "caller");
	const char *syscall = get_string(place, "syscall");
	const char *wait = *syscall ? syscall : get_string(place, "wait_site");
	const json_t *lock = json_object_get(place, "lock");
	/* The kind alone, such as "poll", says no more than the call does. */
	bool is_telling = strchr(get_string(lock, "label"), '@') || get_flag(lock, "contended");
	g_autofree char *awaited = is_telling ? text_format_lock(lock) : NULL;
	GString *text = g_string_new(name);

	if (awaited && get_flag(lock, "contended")) {
		g_string_printf(text, "%s, in %s", awaited, *caller ? caller : name);
		return g_string_free(text, false);
	}
	if (g_str_equal(get_string(place, "module"), "kernel"))
		g_string_prepend(text, "kernel::");
	else if (get_flag(place, "in_kernel"))
		g_string_append(text, " (kernel)");
	/* "read (read)" says nothing more than "read". */
	if (*wait && !awaited && !strstr(name, wait) && (first || !*caller))
		g_string_append_printf(text, " (%s)", wait);
	if (*caller)
		g_string_append_printf(text, " from %s", caller);
	if (awaited)
		g_string_append_printf(text, ", on %s", awaited);
	return g_string_free(text, false);
}

char *text_format_remark(const json_t *row, bool inlined, bool with_wait_site)
{
	const char *syscall = get_string(row, "syscall"), *site = get_string(row, "wait_site");

	/* "read (in read)" says nothing. */
	if (*site && g_str_equal(syscall, get_string(row, "name")))
		syscall = "";
	if (*syscall && *site && with_wait_site)
		return g_strdup_printf("(%sin %s: %s)", inlined ? "inlined; " : "", syscall, site);
	if (*syscall || *site)
		return g_strdup_printf("(in %s)", *syscall ? syscall : site);
	return inlined ? g_strdup("(inlined)") : NULL;
}
