#include "symbolizer/worker/probes/body.h"

#include "symbolizer/worker/cfi_program.h"
#include "symbolizer/worker/function_table.h"
#include "symbolizer/worker/layout.h"
#include "symbolizer/worker/range_index.h"

#include <inttypes.h>

enum {
	MAX_PART_BYTES = 1 << 20,
	MAX_INSTRUCTIONS = 1 << 18,
	MAX_UNNAMED_COLD_BYTES = 16 << 10,
	RETURN_ADDRESS_BYTES = 8,
};

void body_reader_init(struct body_reader *reader, struct module *module, size_t max_inflated_bytes)
{
	reader->module = module_contents(module);
	reader->decoder = decoder_new(reader->module.binary);
	reader->cfi[0] = cfi_section_eh_frame(reader->module.binary);
	reader->cfi[1] = cfi_section_debug_frame(reader->module.binary, max_inflated_bytes);
	for (size_t i = 0; i < G_N_ELEMENTS(reader->cfi); i++)
		reader->described[i] = cfi_section_index(&reader->cfi[i]);
}

void body_reader_clear(struct body_reader *reader)
{
	decoder_free(reader->decoder);
	for (size_t i = 0; i < G_N_ELEMENTS(reader->cfi); i++)
		g_array_unref(reader->described[i]);
}

void body_init(struct body *body, struct body_reader *reader)
{
	*body = (struct body){
		.reader = reader,
		.instructions = g_array_new(false, false, sizeof(struct instruction)),
	};
}

void body_clear(struct body *body)
{
	g_array_unref(body->instructions);
	g_free(body->refusal);
}

bool body_refuse(struct body *body, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!body->refusal)
		body->refusal = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return false;
}

const struct body_part *body_find_part(const struct body *body, uint64_t elf_vaddr)
{
	for (const struct body_part *part = body->parts; part < body->parts + body->n_parts; part++)
		if (elf_vaddr >= part->low_vaddr && elf_vaddr < part->high_vaddr)
			return part;
	return NULL;
}

static int compare_address(const void *key, const void *element)
{
	uint64_t wanted = *(const uint64_t *)key;
	uint64_t elf_vaddr = ((const struct instruction *)element)->elf_vaddr;

	return (wanted > elf_vaddr) - (wanted < elf_vaddr);
}

struct instruction *body_find(const struct body *body, uint64_t elf_vaddr)
{
	const struct body_part *part = body_find_part(body, elf_vaddr);

	return part ? bsearch(&elf_vaddr, body_at(body, part->first), part->count,
			      sizeof(struct instruction), compare_address)
		    : NULL;
}

size_t symbol_owner_length(const char *symbol)
{
	const char *suffix = strstr(symbol, ".part.") ?: strstr(symbol, ".__part.")
				     ?: strstr(symbol, ".cold");

	return suffix ? suffix - symbol : 0;
}

/* The section that describes the frames at @elf_vaddr, or NULL. */
static const struct cfi_section *find_description(const struct body_reader *reader,
						  uint64_t elf_vaddr, struct cfi_function *function)
{
	for (size_t i = 0; i < G_N_ELEMENTS(reader->cfi); i++) {
		const struct range *range = range_index_find(reader->described[i], elf_vaddr);

		if (range && cfi_section_read(&reader->cfi[i], range->value, function))
			return &reader->cfi[i];
	}
	return NULL;
}

static bool add_part(struct body *body, uint64_t low_vaddr, uint64_t high_vaddr)
{
	guint first = body->instructions->len;

	if (body->n_parts == BODY_MAX_PARTS || high_vaddr - low_vaddr > MAX_PART_BYTES ||
	    first > MAX_INSTRUCTIONS)
		return body_refuse(body, "it is too large to examine");
	for (size_t i = 0; i < body->n_parts; i++)
		if (low_vaddr < body->parts[i].high_vaddr && body->parts[i].low_vaddr < high_vaddr)
			return body_refuse(body, "its unwind rules overlap");
	if (!layout_code_offset(body->reader->module.binary, low_vaddr, high_vaddr - low_vaddr))
		return body_refuse(body, "it lies outside the file's code");

	uint64_t end_vaddr =
		decoder_run(body->reader->decoder, low_vaddr, high_vaddr, body->instructions);

	if (end_vaddr != high_vaddr)
		return body_refuse(body,
				   "it has data or an unknown instruction at 0x%" PRIx64
				   "; trace its callers",
				   end_vaddr);
	body->parts[body->n_parts++] =
		(struct body_part){low_vaddr, high_vaddr, first, body->instructions->len - first};
	return true;
}

static int32_t frame_bytes_of(const struct unwind_rule *rule)
{
	if (!rule || unwind_rule_is_outermost(rule))
		return FRAME_UNKNOWN;
	if (rule->cfa_reg != UNWIND_SP)
		return FRAME_DYNAMIC;
	if (rule->cfa_operand < RETURN_ADDRESS_BYTES)
		return FRAME_UNKNOWN;
	return rule->cfa_operand - RETURN_ADDRESS_BYTES;
}

static bool add_described_part(struct body *body, const struct cfi_section *section,
			       const struct cfi_function *function)
{
	guint first = body->instructions->len;

	if (!add_part(body, function->low_vaddr, function->high_vaddr))
		return false;

	struct table_builder *builder = table_builder_new();
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	cfi_program_run(section, function, builder);
	table_builder_write(builder, bytes);
	table_builder_free(builder);

	struct cursor cursor = cursor_over(bytes->data, bytes->len);
	struct unwind_table *table = unwind_table_decode(&cursor);

	for (guint i = first; i < body->instructions->len; i++)
		body_at(body, i)->frame_bytes = frame_bytes_of(
			table ? unwind_table_find(table, body_at(body, i)->elf_vaddr) : NULL);
	unwind_table_free(table);
	return true;
}

static bool jumps_back(const struct body *body, const struct cfi_function *other)
{
	g_autoptr(GArray) code = g_array_new(false, false, sizeof(struct instruction));

	if (other->high_vaddr - other->low_vaddr <= MAX_UNNAMED_COLD_BYTES)
		decoder_run(body->reader->decoder, other->low_vaddr, other->high_vaddr, code);
	for (guint i = 0; i < code->len; i++) {
		const struct instruction *jump = &g_array_index(code, struct instruction, i);

		if (is_direct_jump(jump) && jump->target_vaddr != body->parts[0].low_vaddr &&
		    body_find_part(body, jump->target_vaddr))
			return true;
	}
	return false;
}

static bool is_piece_of(const char *piece, const char *whole)
{
	size_t length = symbol_owner_length(piece);

	return length && strncmp(piece, whole, length) == 0 && strchr(".@", whole[length]);
}

/* Whether @jump, to the code that @other describes, stays within the function. */
static bool leads_to_own_part(const struct body *body, const struct instruction *jump,
			      const struct cfi_function *other)
{
	struct function_table *functions = body->reader->module.functions;
	struct function own = function_table_find(functions, body->parts[0].low_vaddr);
	struct function target = function_table_find(functions, jump->target_vaddr);
	const struct elf_section *text = elf_file_section(body->reader->module.binary, ".text");

	if (target.is_plt_stub)
		return false;
	/* Only its own function jumps to a cold part, whichever alias that is named after. */
	if (target.symbol)
		return strstr(target.symbol, ".cold") ||
		       (own.symbol && (is_piece_of(target.symbol, own.symbol) ||
				       is_piece_of(target.symbol, function_table_public_name(
									  functions, own.symbol))));
	if (text && jump->target_vaddr < text->header.sh_addr)
		return jump->frame_bytes != 0;
	return jump->frame_bytes != 0 || jump->target_vaddr != other->low_vaddr ||
	       jumps_back(body, other);
}

/* The instructions grow as parts are found, so the jumps of those are followed too. */
static bool add_parts_jumped_to(struct body *body)
{
	for (guint i = 0; i < body->instructions->len; i++) {
		const struct instruction *jump = body_at(body, i);
		struct cfi_function other;

		if (!is_direct_jump(jump) || body_find_part(body, jump->target_vaddr))
			continue;

		const struct cfi_section *section =
			find_description(body->reader, jump->target_vaddr, &other);

		if (section && leads_to_own_part(body, jump, &other) &&
		    !add_described_part(body, section, &other))
			return false;
	}
	return true;
}

bool body_read(struct body *body, uint64_t elf_vaddr, uint64_t size, uint64_t cold_vaddr)
{
	struct cfi_function function;
	const struct cfi_section *section = find_description(body->reader, elf_vaddr, &function);

	if (!size)
		return body_refuse(body, "its symbol has no size; give it a .size directive");
	if (!section)
		return body_refuse(body, "it has no unwind rules; build it with "
					 "-fasynchronous-unwind-tables");
	if (function.is_signal_frame)
		return body_refuse(body, "it returns from a signal; trace the handler");
	if (function.low_vaddr != elf_vaddr || function.high_vaddr - elf_vaddr != size)
		return body_refuse(body,
				   "its symbol and its unwind rules disagree on where it lies; "
				   "check that the debug file is this build's");
	if (!add_described_part(body, section, &function))
		return false;
	section = cold_vaddr ? find_description(body->reader, cold_vaddr, &function) : NULL;
	if (section && !body_find_part(body, cold_vaddr) &&
	    !add_described_part(body, section, &function))
		return false;
	return add_parts_jumped_to(body);
}

bool body_read_go(struct body *body, const struct go_function *function)
{
	const struct go_series sizes = go_function_frame_sizes(body->reader->module.go, function);
	struct go_series run = sizes;

	body->is_go = true;
	while (go_series_next(&run))
		continue;
	if (!add_part(body, function->low_vaddr, run.high_vaddr))
		return false;
	run = sizes;
	for (guint i = 0; i < body->instructions->len; i++) {
		while (body_at(body, i)->elf_vaddr >= run.high_vaddr && go_series_next(&run))
			continue;
		body_at(body, i)->frame_bytes = MAX(run.value, FRAME_UNKNOWN);
	}
	return true;
}
