/* The replies that say where breakpoints go. */
#include "symbolizer/protocol.h"
#include "symbolizer/pt_regs_x86_64.h"
#include "symbolizer/replies.h"

enum {
	MAX_STACK_BYTES = 1 << 30,
};

/* Where a site may lie. */
struct bounds {
	struct cursor segments;
	uint64_t file_size;
};

struct owned_probes {
	struct probe_list list;
	struct probe_function *functions;
	GStringChunk *strings;
};

struct owned_usdt {
	struct usdt_list list;
	struct usdt_probe *probes;
	GStringChunk *strings;
};

static struct bounds take_bounds(struct cursor *reply, uint64_t file_size)
{
	uint32_t n_segments = cursor_u32(reply);

	if (n_segments > WIRE_MAX_SEGMENTS)
		cursor_fail(reply);
	return (struct bounds){cursor_split(reply, n_segments * sizeof(struct code_segment)),
			       file_size};
}

static bool is_code(struct bounds bounds, uint64_t file_offset)
{
	struct code_segment segment;

	while (file_offset < bounds.file_size &&
	       cursor_copy(&bounds.segments, &segment, sizeof(segment)))
		if (file_offset >= segment.file_offset &&
		    file_offset - segment.file_offset < segment.size)
			return true;
	return false;
}

/* NULL for an empty one. */
static const char *take_string(struct cursor *reply, GStringChunk *strings)
{
	const char *string = cursor_string(reply);

	if (strlen(string) > PROBE_MAX_NAME)
		cursor_fail(reply);
	return *string && !reply->failed ? g_string_chunk_insert_const(strings, string) : NULL;
}

static bool site_is_sound(const struct probe_site *site, struct bounds bounds)
{
	return is_code(bounds, site->file_offset) && site->stack_bytes <= MAX_STACK_BYTES &&
	       site->kind <= PROBE_TAIL_JUMP && site->is_emulated <= 1 &&
	       (site->condition == PROBE_ALWAYS ||
		(site->kind == PROBE_TAIL_JUMP && site->condition < PROBE_ALWAYS));
}

static bool decode_function(struct cursor *reply, struct bounds bounds, GStringChunk *strings,
			    struct probe_function *function)
{
	struct wire_function wire;

	cursor_copy(reply, &wire, sizeof(wire));
	function->name = take_string(reply, strings);
	function->refusal = take_string(reply, strings);
	function->elf_vaddr = wire.elf_vaddr;
	function->is_go = wire.is_go;
	function->loops_to_entry = wire.loops_to_entry;
	function->is_also_inlined = wire.is_also_inlined;
	if (reply->failed || !function->name)
		return false;
	if (function->refusal)
		return wire.n_exits == 0;
	if (wire.n_exits < 1 || wire.n_exits > PROBE_MAX_EXITS || wire.entry.kind != PROBE_ENTRY ||
	    !site_is_sound(&wire.entry, bounds))
		return false;

	struct probe_site *exits = g_new(struct probe_site, wire.n_exits);

	function->entry = wire.entry;
	function->exits = exits;
	function->n_exits = wire.n_exits;
	for (size_t i = 0; i < wire.n_exits; i++)
		if (!cursor_copy(reply, &exits[i], sizeof(*exits)) ||
		    exits[i].kind == PROBE_ENTRY || !site_is_sound(&exits[i], bounds))
			return false;
	return true;
}

void probe_list_free(struct probe_list *list)
{
	struct owned_probes *owned = (struct owned_probes *)list;

	if (!owned)
		return;
	for (size_t i = 0; i < list->n_functions; i++)
		g_free((void *)owned->functions[i].exits);
	g_free(owned->functions);
	g_string_chunk_free(owned->strings);
	g_free(owned);
}

struct probe_list *probe_list_decode(struct cursor reply, size_t max_functions, uint64_t file_size)
{
	struct bounds bounds = take_bounds(&reply, file_size);
	struct wire_probes header;

	if (!cursor_copy(&reply, &header, sizeof(header)) || header.source > SYMBOL_SOURCE_DWARF ||
	    header.n_functions > MIN(max_functions, header.n_matches))
		return NULL;

	struct owned_probes *owned = g_new0(struct owned_probes, 1);
	g_autoptr(probe_list) list = &owned->list;

	owned->functions = g_new0(struct probe_function, header.n_functions);
	owned->strings = g_string_chunk_new(PROBE_MAX_NAME);
	*list = (struct probe_list){header.source, header.n_matches, header.n_functions,
				    owned->functions};
	for (size_t i = 0; i < header.n_functions; i++)
		if (!decode_function(&reply, bounds, owned->strings, &owned->functions[i]))
			return NULL;
	return cursor_done(&reply) ? g_steal_pointer(&list) : NULL;
}

static bool decode_argument(struct cursor *reply, struct usdt_argument *argument)
{
	if (!cursor_copy(reply, argument, sizeof(*argument)) || argument->place > USDT_MEMORY ||
	    argument->reg >= PT_REGS_N_GENERAL || argument->is_signed > 1 ||
	    argument->size > sizeof(uint64_t) || __builtin_popcount(argument->size) != 1)
		return false;
	argument->regs_offset = pt_regs_offset(argument->reg);
	return true;
}

static bool decode_usdt(struct cursor *reply, struct bounds bounds, GStringChunk *strings,
			struct usdt_probe *probe)
{
	struct wire_usdt wire;

	cursor_copy(reply, &wire, sizeof(wire));
	probe->provider = take_string(reply, strings);
	probe->name = take_string(reply, strings);
	probe->file_offset = wire.file_offset;
	probe->semaphore_offset = wire.semaphore_offset;
	probe->n_arguments = wire.n_arguments;
	if (!probe->provider || !probe->name || wire.n_arguments > USDT_MAX_ARGUMENTS ||
	    !is_code(bounds, wire.file_offset) || wire.semaphore_offset >= bounds.file_size ||
	    wire.semaphore_offset % sizeof(uint16_t))
		return false;
	for (size_t i = 0; i < wire.n_arguments; i++)
		if (!decode_argument(reply, &probe->arguments[i]))
			return false;
	return true;
}

void usdt_list_free(struct usdt_list *list)
{
	struct owned_usdt *owned = (struct owned_usdt *)list;

	if (!owned)
		return;
	g_free(owned->probes);
	g_string_chunk_free(owned->strings);
	g_free(owned);
}

struct usdt_list *usdt_list_decode(struct cursor reply, uint64_t file_size)
{
	struct bounds bounds = take_bounds(&reply, file_size);
	uint32_t n_probes = cursor_u32(&reply);

	if (n_probes > USDT_MAX_PROBES)
		return NULL;

	struct owned_usdt *owned = g_new0(struct owned_usdt, 1);
	g_autoptr(usdt_list) list = &owned->list;

	owned->probes = g_new0(struct usdt_probe, n_probes);
	owned->strings = g_string_chunk_new(PROBE_MAX_NAME);
	*list = (struct usdt_list){n_probes, owned->probes};
	for (size_t i = 0; i < n_probes; i++)
		if (!decode_usdt(&reply, bounds, owned->strings, &owned->probes[i]))
			return NULL;
	return cursor_done(&reply) ? g_steal_pointer(&list) : NULL;
}
