#include "symbolizer/replies.h"

#include "symbolizer/protocol.h"
#include "symbolizer/unwind_format.h"

struct owned_batch {
	struct symbol_batch batch;
	struct symbol *symbols;
	struct symbol_frame *frames;
	size_t n_frames;
	char *strings;
	size_t strings_size;
};

void code_layout_free(struct code_layout *layout)
{
	if (!layout)
		return;
	unwind_table_free(layout->table);
	g_free(layout->segments);
	g_free(layout);
}

static bool decode_segments(struct cursor *reply, struct code_layout *layout)
{
	uint64_t end_vaddr = 0;
	uint64_t end_offset;

	for (size_t i = 0; i < layout->n_segments; i++) {
		struct code_segment *segment = &layout->segments[i];

		if (!cursor_copy(reply, segment, sizeof(*segment)) ||
		    segment->elf_vaddr < end_vaddr ||
		    __builtin_add_overflow(segment->elf_vaddr, segment->size, &end_vaddr) ||
		    __builtin_add_overflow(segment->file_offset, segment->size, &end_offset))
			return false;
	}
	return true;
}

struct code_layout *code_layout_decode(struct cursor reply)
{
	struct wire_layout header;

	if (!cursor_copy(&reply, &header, sizeof(header)) || header.n_segments > WIRE_MAX_SEGMENTS)
		return NULL;

	struct code_layout *layout = g_new0(struct code_layout, 1);

	layout->end_vaddr = header.end_vaddr;
	layout->keeps_frame_pointers = header.keeps_frame_pointers;
	layout->cpython = header.cpython;
	layout->n_segments = header.n_segments;
	layout->segments = g_new(struct code_segment, header.n_segments);
	if (decode_segments(&reply, layout))
		layout->table = unwind_table_decode(&reply);
	if (layout->table && cursor_done(&reply))
		return layout;
	code_layout_free(layout);
	return NULL;
}

void symbol_batch_free(struct symbol_batch *batch)
{
	struct owned_batch *owned = (struct owned_batch *)batch;

	if (!owned)
		return;
	g_free(owned->symbols);
	g_free(owned->frames);
	g_free(owned->strings);
	g_free(owned);
}

static bool strings_are_bounded(struct cursor strings)
{
	while (strings.left)
		if (strlen(cursor_string(&strings)) > WIRE_MAX_STRING)
			return false;
	return !strings.failed;
}

static bool find_string(const struct owned_batch *owned, uint32_t offset, const char **string)
{
	if (offset >= owned->strings_size)
		return false;
	*string = offset ? owned->strings + offset : NULL;
	return true;
}

static bool decode_frames(struct owned_batch *owned, struct cursor frames)
{
	for (size_t i = 0; i < owned->n_frames; i++) {
		struct symbol_frame *frame = &owned->frames[i];
		struct wire_frame wire;

		if (!cursor_copy(&frames, &wire, sizeof(wire)) ||
		    !find_string(owned, wire.function, &frame->function) ||
		    !find_string(owned, wire.file, &frame->file) ||
		    !find_string(owned, wire.decl_file, &frame->decl_file))
			return false;
		frame->line = wire.line;
	}
	return true;
}

static bool decode_symbols(struct owned_batch *owned, struct cursor symbols)
{
	for (size_t i = 0; i < owned->batch.n_symbols; i++) {
		struct symbol *symbol = &owned->symbols[i];
		struct wire_symbol wire;

		if (!cursor_copy(&symbols, &wire, sizeof(wire)) || wire.n_frames < 1 ||
		    wire.n_frames > WIRE_MAX_FRAMES ||
		    wire.first_frame + wire.n_frames > owned->n_frames ||
		    !find_string(owned, wire.instruction, &symbol->instruction))
			return false;
		symbol->function_vaddr = wire.function_vaddr;
		symbol->n_frames = wire.n_frames;
		symbol->frames = owned->frames + wire.first_frame;
	}
	return true;
}

static bool decode_build_id(struct owned_batch *owned, uint32_t offset)
{
	const char **hex = &owned->batch.build_id;

	return find_string(owned, offset, hex) &&
	       (!*hex || strspn(*hex, "0123456789abcdef") == strlen(*hex));
}

struct symbol_batch *symbol_batch_decode(struct cursor reply, size_t n_requests)
{
	struct wire_batch header;

	cursor_copy(&reply, &header, sizeof(header));

	struct cursor symbols = cursor_split(&reply, sizeof(struct wire_symbol) * n_requests);
	struct cursor frames = cursor_split(&reply, sizeof(struct wire_frame) * header.n_frames);
	struct cursor strings = cursor_split(&reply, header.strings_size);

	if (!cursor_done(&reply) || header.source > SYMBOL_SOURCE_DWARF ||
	    !strings_are_bounded(strings))
		return NULL;

	struct owned_batch *owned = g_new0(struct owned_batch, 1);

	owned->symbols = g_new(struct symbol, n_requests);
	owned->frames = g_new(struct symbol_frame, header.n_frames);
	owned->n_frames = header.n_frames;
	owned->strings = g_memdup2(strings.next, strings.left);
	owned->strings_size = strings.left;
	owned->batch.source = header.source;
	owned->batch.n_symbols = n_requests;
	owned->batch.symbols = owned->symbols;
	if (decode_build_id(owned, header.build_id) && decode_frames(owned, frames) &&
	    decode_symbols(owned, symbols))
		return &owned->batch;
	symbol_batch_free(&owned->batch);
	return NULL;
}
