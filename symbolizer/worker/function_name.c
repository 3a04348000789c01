#include "symbolizer/worker/function_name.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

enum {
	/* The demanglers' stack grows with their input; their output can grow exponentially. */
	MAX_MANGLED_LENGTH = 8192,
	MAX_DEMANGLED_LENGTH = 64 << 10,
	READABLE_LENGTH = 80,
	MAX_KEPT_DEPTH = 2,
};

typedef int demangler(const char *mangled, int options, demangle_callbackref output, void *data);

struct sink {
	GString *text;
	jmp_buf overflow;
};

static void sink_append(const char *piece, size_t length, void *data)
{
	struct sink *sink = data;

	if (sink->text->len + length > MAX_DEMANGLED_LENGTH)
		longjmp(sink->overflow, 1);
	g_string_append_len(sink->text, piece, length);
}

static bool demangle_with(demangler *demangle, int options, const char *mangled, GString *text)
{
	struct sink sink = {.text = g_string_truncate(text, 0)};

	if (setjmp(sink.overflow))
		return false;
	return demangle(mangled, options, sink_append, &sink);
}

/* Rust goes first: its older mangling is valid C++, with a hash for a last component. */
static bool demangle(const char *mangled, GString *text)
{
	return function_name_is_mangled(mangled) && strlen(mangled) <= MAX_MANGLED_LENGTH &&
	       (demangle_with(rust_demangle_callback, DMGL_NO_OPTS, mangled, text) ||
		demangle_with(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, mangled, text));
}

bool function_name_is_mangled(const char *symbol)
{
	return g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R");
}

static bool is_clone_suffix(const char *suffix)
{
	static const char *const words[] = {"cold",	"isra",	  "part",	"constprop",
					    "lto_priv", "llvm",	  "__uniq",	"localalias",
					    "clone",	"__part", "specialized"};

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		size_t length = strlen(words[i]);

		if (strncmp(suffix, words[i], length) == 0 && strchr(".", suffix[length]))
			return true;
	}
	return false;
}

static void strip_decorations(char *symbol)
{
	symbol[strcspn(symbol, "@")] = '\0';
	for (char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		if (dot > symbol && is_clone_suffix(dot + 1)) {
			*dot = '\0';
			return;
		}
	}
}

static void remove_abi_tags(GString *name)
{
	for (char *tag = name->str; (tag = strstr(tag, "[abi:")) && strchr(tag, ']');)
		g_string_erase(name, tag - name->str, strchr(tag, ']') + 1 - tag);
}

/* The length of an arrow or an operator's name at @text, whose angles are not brackets; or 0. */
static size_t operator_length(const char *text)
{
	/* Longest first. The demangler writes "operator< <T>" where the two could be confused. */
	static const char *const spellings[] = {"operator<=>", "operator<<", "operator>>",
						"operator->",  "operator<",  "operator>",
						"->"};

	if (*text != 'o' && *text != '-')
		return 0;
	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (g_str_has_prefix(text, spellings[i]))
			return strlen(spellings[i]);
	return 0;
}

/* @name with the arguments below @kept_depth as "...". NULL if its brackets do not pair up. */
static char *elide_arguments(const char *name, int kept_depth)
{
	/* What opens Rust's <Type as Trait>::method is no list of arguments. */
	size_t n_qualifiers = strspn(name, "<");
	g_autoptr(GString) text = g_string_new_len(name, n_qualifiers);
	int depth = 0;

	for (const char *next = name + n_qualifiers; *next;) {
		size_t length = operator_length(next) ?: 1;

		if (*next == '>' && depth == 0 && n_qualifiers)
			n_qualifiers--;
		else if (*next == '>')
			depth--;
		if (depth <= kept_depth)
			g_string_append_len(text, next, length);
		if (*next == '<' && depth++ == kept_depth)
			g_string_append(text, "...");
		next += length;
	}
	return depth == 0 ? g_strdup(text->str) : NULL;
}

void function_name_shorten(GString *name)
{
	for (int depth = MAX_KEPT_DEPTH; depth >= 0 && name->len > READABLE_LENGTH; depth--) {
		g_autofree char *shorter = elide_arguments(name->str, depth);

		if (shorter && strlen(shorter) < name->len)
			g_string_assign(name, shorter);
	}
}

char *function_name_new(const char *symbol)
{
	while (g_str_has_prefix(symbol, "__GI_"))
		symbol += strlen("__GI_");

	g_autofree char *bare = g_strndup(symbol, strnlen(symbol, MAX_MANGLED_LENGTH + 1));
	g_autoptr(GString) name = g_string_new(NULL);

	strip_decorations(bare);
	if (!demangle(bare, name))
		return g_steal_pointer(&bare);
	remove_abi_tags(name);
	function_name_shorten(name);
	return g_strdup(name->str);
}

char *function_signature_new(const char *symbol)
{
	g_autofree char *bare = g_strndup(symbol, strnlen(symbol, MAX_MANGLED_LENGTH + 1));
	g_autoptr(GString) name = g_string_new(NULL);

	strip_decorations(bare);
	if (!g_str_has_prefix(bare, "_Z") || strlen(bare) > MAX_MANGLED_LENGTH ||
	    demangle_with(rust_demangle_callback, DMGL_NO_OPTS, bare, name) ||
	    !demangle_with(cplus_demangle_v3_callback,
			   DMGL_NO_RECURSE_LIMIT | DMGL_PARAMS | DMGL_RET_DROP, bare, name))
		return NULL;
	remove_abi_tags(name);
	return g_strdup(name->str);
}
