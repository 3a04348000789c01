#include "symbolizer/worker/layout.h"

#include "symbolizer/channel.h"
#include "symbolizer/symbolizer.h"
#include "symbolizer/worker/arch.h"
#include "symbolizer/worker/cfi_program.h"
#include "symbolizer/worker/cpython.h"
#include "symbolizer/worker/go/go_rules.h"
#include "symbolizer/worker/range_index.h"

/* Where rules come from, best first. */
enum source {
	EH_FRAME,
	DEBUG_FRAME,
	PLT,
	GO_TABLE, /* which is the only source for the code that it covers */
	N_SOURCES,
};

struct sources {
	struct cfi_section cfi[PLT];
	GArray *stubs;
	const struct elf_file *file;
	const struct go_table *go; /* or NULL */
	GArray *ranges[N_SOURCES];
	guint n_taken[N_SOURCES];
};

/* Loadable segments are in address order (ELF gABI, "Program Header"); any others are left out. */
static GArray *list_code_segments(const struct elf_file *file)
{
	GArray *segments = g_array_new(false, false, sizeof(struct code_segment));
	uint64_t end_vaddr = 0;

	for (size_t i = 0; i < file->n_segments && segments->len < WIRE_MAX_SEGMENTS; i++) {
		const GElf_Phdr *header = &file->segments[i];
		struct code_segment segment = {header->p_offset, header->p_vaddr, header->p_filesz};

		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X) || !segment.size ||
		    segment.elf_vaddr < end_vaddr ||
		    segment.size > UINT64_MAX - MAX(segment.elf_vaddr, segment.file_offset))
			continue;
		g_array_append_val(segments, segment);
		end_vaddr = segment.elf_vaddr + segment.size;
	}
	return segments;
}

void layout_write_segments(const struct elf_file *file, GByteArray *payload)
{
	g_autoptr(GArray) segments = list_code_segments(file);

	payload_add_u32(payload, segments->len);
	payload_add_array(payload, segments);
}

uint64_t layout_code_offset(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size)
{
	g_autoptr(GArray) segments = list_code_segments(file);
	struct cursor bytes = elf_file_at(file, elf_vaddr);

	for (guint i = 0; i < segments->len && size && size <= bytes.left; i++) {
		const struct code_segment *code = &g_array_index(segments, struct code_segment, i);
		uint64_t offset = elf_vaddr - code->elf_vaddr;

		/* Where segments overlap, the bytes that we read may not be those that run. */
		if (offset < code->size && size <= code->size - offset &&
		    code->file_offset + offset == (uint64_t)(bytes.next - file->image.next))
			return code->file_offset + offset;
	}
	return 0;
}

static uint64_t loaded_end_vaddr(const struct elf_file *file)
{
	uint64_t end_vaddr = 0;

	for (size_t i = 0; i < file->n_segments; i++)
		if (file->segments[i].p_type == PT_LOAD)
			end_vaddr = MAX(end_vaddr,
					file->segments[i].p_vaddr + file->segments[i].p_memsz);
	return end_vaddr;
}

static bool is_code(const GArray *segments, const struct range *range)
{
	for (guint i = 0; i < segments->len; i++) {
		const struct code_segment *code = &g_array_index(segments, struct code_segment, i);

		if (range->low >= code->elf_vaddr && range->high - code->elf_vaddr <= code->size)
			return true;
	}
	return false;
}

static GArray *index_go_functions(const struct go_table *go)
{
	GArray *ranges = range_index_new();
	struct go_function function;

	for (uint32_t i = 0; go && i < go_table_count(go); i++) {
		if (!go_table_function(go, i, &function))
			continue;

		struct go_series run = go_function_frame_sizes(go, &function);

		while (go_series_next(&run))
			continue;
		range_index_add(ranges, function.low_vaddr, run.high_vaddr, i);
	}
	range_index_seal(ranges);
	return ranges;
}

static void sources_init(struct sources *sources, struct elf_file *file, const struct go_table *go,
			 size_t max_inflated_bytes)
{
	*sources = (struct sources){.stubs = arch_find_plt_stubs(file), .file = file, .go = go};
	sources->ranges[GO_TABLE] = index_go_functions(go);
	sources->cfi[EH_FRAME] = cfi_section_eh_frame(file);
	sources->cfi[DEBUG_FRAME] = cfi_section_debug_frame(file, max_inflated_bytes);
	sources->ranges[EH_FRAME] = cfi_section_index(&sources->cfi[EH_FRAME]);
	sources->ranges[DEBUG_FRAME] = cfi_section_index(&sources->cfi[DEBUG_FRAME]);
	sources->ranges[PLT] = range_index_new();
	for (guint i = 0; i < sources->stubs->len; i++) {
		const struct plt_stub *stub = &g_array_index(sources->stubs, struct plt_stub, i);

		range_index_add(sources->ranges[PLT], stub->low_vaddr, stub->high_vaddr, i);
	}
	range_index_seal(sources->ranges[PLT]);
}

static void sources_clear(struct sources *sources)
{
	for (enum source source = 0; source < N_SOURCES; source++)
		g_array_unref(sources->ranges[source]);
	g_array_unref(sources->stubs);
}

/* The lowest range not taken yet; of equals, that of the best source. */
static const struct range *sources_take(struct sources *sources, enum source *taken_from)
{
	const struct range *lowest = NULL;

	for (enum source source = 0; source < N_SOURCES; source++) {
		guint next = sources->n_taken[source];

		if (next == sources->ranges[source]->len)
			continue;

		const struct range *range =
			&g_array_index(sources->ranges[source], struct range, next);

		if (!lowest || range->low < lowest->low ||
		    (source == GO_TABLE && range->low == lowest->low)) {
			lowest = range;
			*taken_from = source;
		}
	}
	if (lowest)
		sources->n_taken[*taken_from]++;
	return lowest;
}

static void add_rules(struct sources *sources, const GArray *segments,
		      struct table_builder *builder)
{
	enum source source = EH_FRAME;
	struct cfi_function function;
	struct go_function go_function;
	const struct range *range;
	uint64_t end_vaddr = 0;

	while ((range = sources_take(sources, &source))) {
		if (range->low < end_vaddr || !is_code(segments, range))
			continue;
		if (source == GO_TABLE) {
			if (go_table_function(sources->go, range->value, &go_function))
				go_rules_add(sources->file, sources->go, &go_function, builder);
		} else if (source == PLT) {
			arch_add_plt_rows(
				&g_array_index(sources->stubs, struct plt_stub, range->value),
				builder);
		} else if (cfi_section_read(&sources->cfi[source], range->value, &function)) {
			cfi_program_run(&sources->cfi[source], &function, builder);
		}
		end_vaddr = range->high;
	}
}

void layout_write(struct elf_file *file, size_t max_inflated_bytes, GByteArray *payload)
{
	g_autoptr(GArray) segments = list_code_segments(file);
	struct table_builder *builder = table_builder_new();
	struct go_table *go = go_file_read_table(file);
	struct wire_layout header = {
		.end_vaddr = loaded_end_vaddr(file),
		.keeps_frame_pointers = arch_is_native(file) && elf_file_is_go(file) && !go,
		.cpython = cpython_detect(file),
		.n_segments = segments->len,
	};

	if (arch_is_native(file)) {
		struct sources sources;

		sources_init(&sources, file, go, max_inflated_bytes);
		add_rules(&sources, segments, builder);
		sources_clear(&sources);
	}
	payload_add(payload, &header, sizeof(header));
	payload_add_array(payload, segments);
	table_builder_write(builder, payload);
	table_builder_free(builder);
	go_table_free(go);
}
