#include "symbolizer/worker/probes/list.h"

#include "symbolizer/channel.h"
#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/debug_info.h"
#include "symbolizer/worker/elf_symbols.h"
#include "symbolizer/worker/function_name.h"
#include "symbolizer/worker/layout.h"
#include "symbolizer/worker/probes/sites.h"

#include <fnmatch.h>

enum {
	INLINED_SEARCH_MS = 500,
	MAX_ONLY_INLINED =
		16, /* a wide glob matches thousands, and they would crowd out the rest */
	MAX_IMPLEMENTATIONS = 6,
	MAX_RESOLVER_BYTES = 4096,
};

struct match {
	char *name;
	const char *symbol; /* NULL for a function of Go's */
	uint64_t elf_vaddr;
	uint64_t size;
	bool is_ifunc;
	bool breaks_stack;
	uint64_t cold_vaddr;
};

struct search {
	struct module_contents module;
	GPtrArray *globs; /* as fnmatch() takes them */
	uint32_t limit;
	uint32_t n_matches;
	GArray *matches;
	GHashTable *names;   /* of all matches, each to the number of those that are listed */
	GHashTable *cold;    /* from a symbol to the one of its cold part; to NULL if several */
	GHashTable *inlined; /* a set of names */
	bool go_has_register_abi;
};

/* Brackets are common in names, so they stand for themselves. */
static char *escape_glob(const char *glob)
{
	GString *escaped = g_string_new(NULL);

	for (; *glob; glob++) {
		if (*glob == '[' || *glob == '\\')
			g_string_append_c(escaped, '\\');
		g_string_append_c(escaped, *glob);
	}
	return g_string_free(escaped, false);
}

static bool name_matches(const struct search *search, const char *name)
{
	for (guint i = 0; i < search->globs->len; i++)
		if (fnmatch(search->globs->pdata[i], name, 0) == 0)
			return true;
	return false;
}

/* "*Request*" is not meant to find all that takes a Request: other spellings must be asked for. */
static bool symbol_matches(const struct search *search, const char *symbol)
{
	g_autofree char *name = function_name_new(symbol);
	g_autofree char *signature = NULL;

	for (guint i = 0; i < search->globs->len; i++) {
		const char *glob = search->globs->pdata[i];

		if ((function_name_is_mangled(glob) || strchr(glob, '.')) &&
		    fnmatch(glob, symbol, 0) == 0)
			return true;
		if (!strchr(glob, '('))
			continue;
		signature = signature ?: function_signature_new(symbol);
		if (signature && fnmatch(glob, signature, 0) == 0)
			return true;
	}
	return name_matches(search, name);
}

/* These return twice, or on another stack. A program's own static clone() is none of them. */
static bool breaks_stack(const struct elf_symbol *symbol)
{
	static const char *const names[] = {
		"setjmp",	 "sigsetjmp",	   "longjmp",	  "siglongjmp",	   "longjmp_chk",
		"getcontext",	 "setcontext",	   "swapcontext", "start_context", "vfork",
		"clone",	 "clone3",	   "restore_rt",  "sigreturn",	   "morestack",
		"jump_fcontext", "ontop_fcontext", NULL};
	g_autofree char *bare = g_strndup(symbol->name, strcspn(symbol->name, "@"));

	return (symbol->binding != STB_LOCAL || *bare == '_') &&
	       g_strv_contains(names, bare + strspn(bare, "_"));
}

static void add_match(struct search *search, struct match match)
{
	size_t n_listed = GPOINTER_TO_SIZE(g_hash_table_lookup(search->names, match.name));

	if (search->n_matches++ >= search->limit) {
		g_free(match.name);
		return;
	}
	g_hash_table_insert(search->names, g_strdup(match.name), GSIZE_TO_POINTER(n_listed + 1));
	g_array_append_val(search->matches, match);
}

/* The head of a function that was split in two is what gets inlined. */
static void note_piece(struct search *search, const struct elf_symbol *piece)
{
	if (!g_str_has_suffix(piece->name, ".cold")) {
		if (strstr(piece->name, ".part."))
			g_hash_table_add(search->inlined, function_name_new(piece->name));
		return;
	}

	char *owner = g_strndup(piece->name, strlen(piece->name) - strlen(".cold"));

	g_hash_table_insert(search->cold, owner,
			    g_hash_table_contains(search->cold, owner) ? NULL : (void *)piece);
}

static void consider_aliases(struct search *search, const struct elf_symbol *aliases, size_t count)
{
	struct match match = {.elf_vaddr = aliases->elf_vaddr};
	struct go_function in_go;
	bool is_match = false;

	if (search->module.go && go_table_find(search->module.go, match.elf_vaddr, &in_go))
		return;
	for (const struct elf_symbol *alias = aliases; alias < aliases + count; alias++)
		is_match = is_match || (alias->is_typed && !symbol_owner_length(alias->name) &&
					symbol_matches(search, alias->name));
	if (!is_match)
		return;
	for (const struct elf_symbol *alias = aliases; alias < aliases + count; alias++) {
		const struct elf_symbol *cold = g_hash_table_lookup(search->cold, alias->name);

		match.size = MAX(match.size, alias->size);
		match.is_ifunc |= alias->is_ifunc;
		match.breaks_stack |= breaks_stack(alias);
		match.cold_vaddr = cold ? cold->elf_vaddr : match.cold_vaddr;
	}

	struct function named = function_table_find(search->module.functions, match.elf_vaddr);

	match.symbol =
		named.symbol && named.elf_vaddr == match.elf_vaddr ? named.symbol : aliases->name;
	match.name = function_name_new(match.symbol);
	add_match(search, match);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	return (a->elf_vaddr > b->elf_vaddr) - (a->elf_vaddr < b->elf_vaddr);
}

/* Static functions may share a symbol, and then it does not tell whose a cold part is. */
static void forget_shared_cold(struct search *search, const struct elf_symbol *symbols, guint count)
{
	g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t at = 0; at < count; at++) {
		const struct elf_symbol *symbol = &symbols[at];

		if (!g_hash_table_contains(search->cold, symbol->name))
			continue;

		const struct elf_symbol *other = g_hash_table_lookup(owners, symbol->name);

		if (other && other->elf_vaddr != symbol->elf_vaddr)
			g_hash_table_remove(search->cold, symbol->name);
		g_hash_table_insert(owners, (void *)symbol->name, (void *)symbol);
	}
}

static void search_symbols(struct search *search)
{
	g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct elf_symbol));

	elf_symbols_read_exports(search->module.binary, found);
	if (!elf_symbols_read_full(search->module.binary, found) && search->module.debug)
		elf_symbols_read_full(search->module.debug, found);
	g_array_sort(found, compare_symbols);

	const struct elf_symbol *symbols = (const struct elf_symbol *)found->data;

	for (guint i = 0; i < found->len; i++)
		note_piece(search, &symbols[i]);
	if (found->len)
		forget_shared_cold(search, symbols, found->len);
	for (guint i = 0, next = 0; i < found->len; i = next) {
		while (next < found->len && symbols[next].elf_vaddr == symbols[i].elf_vaddr)
			next++;
		consider_aliases(search, &symbols[i], next - i);
	}
	g_hash_table_remove_all(search->cold);
}

static void search_go(struct search *search, gint64 inlined_deadline_us)
{
	const struct go_table *go = search->module.go;
	struct go_function function;

	for (uint32_t i = 0; i < go_table_count(go); i++) {
		if (!go_table_function(go, i, &function))
			continue;
		/* It came with Go 1.17, as did the goroutine in a register. */
		search->go_has_register_abi |= function.writes_sp;
		if (name_matches(search, function.name))
			add_match(search, (struct match){g_strdup(function.name),
							 .elf_vaddr = function.low_vaddr});
		if (g_get_monotonic_time() < inlined_deadline_us)
			go_function_list_inlined(go, &function, search->inlined);
	}
}

static void search_inlined(struct search *search)
{
	g_autoptr(GList) names =
		g_list_sort(g_hash_table_get_keys(search->inlined), (GCompareFunc)strcmp);
	uint32_t limit = MIN(search->limit, search->n_matches + MAX_ONLY_INLINED);

	for (const GList *name = names; name && search->n_matches < limit; name = name->next)
		if (!g_hash_table_contains(search->names, name->data) &&
		    name_matches(search, name->data))
			add_match(search, (struct match){g_strdup(name->data)});
}

/* A resolver takes the address of each function that it may choose. */
static void refuse_ifunc(struct body *body, const struct match *match)
{
	g_autoptr(GString) names = g_string_new(NULL);
	int n_names = 0;

	decoder_run(body->reader->decoder, match->elf_vaddr,
		    match->elf_vaddr + MIN(match->size, MAX_RESOLVER_BYTES), body->instructions);
	for (guint i = 0; i < body->instructions->len && n_names < MAX_IMPLEMENTATIONS; i++) {
		uint64_t elf_vaddr = body_at(body, i)->operand_vaddr;
		struct function chosen =
			function_table_find(body->reader->module.functions, elf_vaddr);

		if (!elf_vaddr || !chosen.symbol || chosen.elf_vaddr != elf_vaddr)
			continue;

		g_autofree char *name = function_name_new(chosen.symbol);

		if (!strstr(names->str, name))
			g_string_append_printf(names, "%s%s", n_names++ ? ", " : "such as ", name);
	}
	body_refuse(body, "it is an IFUNC, which only picks an implementation; trace those, %s",
		    n_names ? names->str : "whose names are in the file's debug symbols");
}

static bool is_go_runtime(const char *name)
{
	static const char *const prefixes[] = {"runtime.",	   "runtime/internal/",
					       "runtime/cgo.",	   "internal/runtime/",
					       "syscall.runtime_", "syscall.forkAndExecInChild"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

static bool read_go(const struct search *search, const struct match *match, struct body *body)
{
	struct go_function function;

	if (!go_table_find(search->module.go, match->elf_vaddr, &function))
		return body_refuse(body, "Go's table of functions is damaged");
	if (is_go_runtime(function.name))
		return body_refuse(
			body,
			"it belongs to Go's runtime, which switches stacks; trace its callers");
	if (function.writes_sp || go_function_is_assembly(search->module.go, &function))
		return body_refuse(body, "it is written in Go's assembly; trace its callers");
	if (!search->go_has_register_abi)
		return body_refuse(body, "it was built by a Go older than 1.17; rebuild it");
	return body_read_go(body, &function);
}

static bool read_match(const struct search *search, const struct match *match, struct body *body)
{
	if (!arch_is_native(search->module.binary))
		return body_refuse(body, "it is not x86-64 code; only that can be traced");
	if (!match->elf_vaddr)
		return body_refuse(
			body, "it exists only inlined; trace its callers, or mark it noinline");
	if (!match->symbol)
		return read_go(search, match, body);
	if (!search->module.go && elf_file_is_go(search->module.binary))
		return body_refuse(body,
				   "it is in a Go program whose table of functions cannot be read");
	if (match->breaks_stack)
		return body_refuse(body, "it switches stacks or returns twice; trace its callers");
	if (match->is_ifunc) {
		refuse_ifunc(body, match);
		return false;
	}
	return body_read(body, match->elf_vaddr, match->size, match->cold_vaddr);
}

static void write_text(GByteArray *payload, const char *text)
{
	g_autofree char *cut = g_strndup(text, PROBE_MAX_NAME);

	payload_add_string(payload, cut);
}

static void write_function(const struct search *search, const struct match *match,
			   struct body_reader *reader, GByteArray *payload)
{
	g_autoptr(GArray) exits = g_array_new(false, false, sizeof(struct probe_site));
	bool is_overloaded = GPOINTER_TO_SIZE(g_hash_table_lookup(search->names, match->name)) > 1;
	g_autofree char *signature =
		is_overloaded && match->symbol ? function_signature_new(match->symbol) : NULL;
	struct wire_function wire = {
		.elf_vaddr = match->elf_vaddr,
		.is_go = match->elf_vaddr && !match->symbol,
		.is_also_inlined =
			match->elf_vaddr && g_hash_table_contains(search->inlined, match->name),
	};
	struct body body;

	body_init(&body, reader);
	if (!read_match(search, match, &body) || !sites_find(&body, &wire, exits))
		g_array_set_size(exits, 0);
	wire.n_exits = exits->len;
	payload_add(payload, &wire, sizeof(wire));
	write_text(payload, signature ?: *match->name ? match->name : "?");
	write_text(payload, body.refusal ?: "");
	payload_add_array(payload, exits);
	body_clear(&body);
}

static void write_matches(const struct search *search, struct module *module,
			  size_t max_inflated_bytes, GByteArray *payload)
{
	struct wire_probes header = {module_source(module), search->n_matches,
				     search->matches->len};
	struct body_reader reader;

	layout_write_segments(search->module.binary, payload);
	payload_add(payload, &header, sizeof(header));
	if (!search->matches->len)
		return;
	body_reader_init(&reader, module, max_inflated_bytes);
	for (guint i = 0; i < search->matches->len; i++)
		write_function(search, &g_array_index(search->matches, struct match, i), &reader,
			       payload);
	body_reader_clear(&reader);
}

static void match_clear(void *match)
{
	g_free(((struct match *)match)->name);
}

static gint64 inlined_deadline_us(void)
{
	return g_get_monotonic_time() + INLINED_SEARCH_MS * G_TIME_SPAN_MILLISECOND;
}

void probe_list_write(struct module *module, struct cursor query, size_t max_inflated_bytes,
		      GByteArray *payload)
{
	g_autoptr(GPtrArray) globs = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) matches = g_array_new(false, false, sizeof(struct match));
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) cold = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) inlined =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct search search = {
		.module = module_contents(module),
		.globs = globs,
		.limit = cursor_u32(&query),
		.matches = matches,
		.names = names,
		.cold = cold,
		.inlined = inlined,
	};

	g_array_set_clear_func(matches, match_clear);
	while (query.left)
		g_ptr_array_add(globs, escape_glob(cursor_string(&query)));
	if (search.module.go)
		search_go(&search, inlined_deadline_us());
	search_symbols(&search);
	if (search.module.dwarf)
		debug_info_list_inlined(search.module.dwarf, inlined_deadline_us(), inlined);
	search_inlined(&search);
	write_matches(&search, module, max_inflated_bytes, payload);
}
