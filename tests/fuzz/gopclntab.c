/* Go's table, to names and to unwind rules. The pieces are a loaded image and its relocations. */
#include "symbolizer/worker/go/go_rules.h"
#include "tests/fuzz/support/fuzz.h"

#define IMAGE_VADDR 0x1000
#define MAX_FUNCTIONS 64
#define MAX_RUNS 16

static void check_function(const struct go_table *table, const struct go_function *function)
{
	g_autoptr(GHashTable) inlined =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct go_series run = go_function_frame_sizes(table, function);
	uint64_t end_vaddr = function->low_vaddr;

	CHECK(*function->name && function->low_vaddr <= function->high_vaddr);
	go_function_list_inlined(table, function, inlined);
	for (int i = 0; i < MAX_RUNS && go_series_next(&run); i++) {
		struct symbol_frame frames[3];
		struct go_function found;
		size_t count = go_function_frames(table, function, run.low_vaddr, frames,
						  G_N_ELEMENTS(frames));

		CHECK(run.low_vaddr == end_vaddr && run.high_vaddr <= function->high_vaddr);
		CHECK(go_table_find(table, run.low_vaddr, &found) && found.name == function->name);
		CHECK(count == 0 || frames[count - 1].function == function->name);
		for (size_t j = 0; j < count; j++)
			CHECK(strlen(frames[j].function) && strlen(frames[j].file ?: "?"));
		end_vaddr = run.high_vaddr;
	}
}

void fuzz_run(unsigned int choices, struct cursor input)
{
	g_autoptr(GBytes) bytes = bytes_copy(piece_take(&input));
	struct go_segment segment = {IMAGE_VADDR, bytes_cursor(bytes), true};
	GElf_Phdr load = {PT_LOAD, .p_vaddr = IMAGE_VADDR, .p_filesz = segment.bytes.left};
	struct elf_file file = {.image = segment.bytes, .segments = &load, .n_segments = 1};
	struct go_table *table = go_table_new(
		&(struct go_image){&segment, 1, input, choose(&choices, 2) ? IMAGE_VADDR : 0});

	if (!table)
		return;

	struct table_builder *builder = table_builder_new();
	g_autoptr(GByteArray) payload = g_byte_array_new();
	struct go_function function;

	for (uint32_t i = 0; i < MIN(go_table_count(table), MAX_FUNCTIONS); i++) {
		if (!go_table_function(table, i, &function))
			continue;
		check_function(table, &function);
		go_rules_add(&file, table, &function, builder);
	}
	table_builder_write(builder, payload);

	struct cursor reply = array_cursor(payload);
	struct unwind_table *rules = unwind_table_decode(&reply);

	CHECK(rules && cursor_done(&reply));
	unwind_table_free(rules);
	table_builder_free(builder);
	go_table_free(table);
}

/* The seeds' image. A real one, with its runtime, would be a megabyte. */
#define NAMES "main.f\0runtime.sigtramp\0crosscall2\0runtime.goexit"
#define N_FUNCTIONS 4
#define FUNCTION_BYTES 32
/* From offset 1: frame sizes. From 8: file or line 0. From 11: inlined calls. */
#define SERIES "\0\x02\x08\x20\x10\x1f\x08\0\x02\x20\0\x00\x08\x02\x08\x01\x10"

struct image {
	uint64_t header[9];
	char names[56];
	uint32_t unit_files[2];
	char files[8];
	char series[24];
	uint8_t functions[480];
	uint32_t call[6];
	uint64_t module[40];
	uint8_t text[N_FUNCTIONS * FUNCTION_BYTES];
};

#define AT(member) offsetof(struct image, member)

static void write_functions(struct image *image, unsigned int version)
{
	static const uint32_t names[N_FUNCTIONS] = {0, 7, 24, 35};
	size_t width = version >= 18 ? 4 : 8;
	uint64_t text = version >= 18 ? 0 : IMAGE_VADDR + AT(text);
	uint64_t tree = version >= 18 ? 0 : IMAGE_VADDR + AT(call);
	g_autoptr(GByteArray) out = g_byte_array_new();

	g_byte_array_set_size(out, (2 * N_FUNCTIONS + 1) * width);
	for (size_t i = 0; i <= N_FUNCTIONS; i++) {
		uint64_t entry = text + i * FUNCTION_BYTES, offset = out->len;

		memcpy(out->data + 2 * i * width, &entry, width);
		if (i == N_FUNCTIONS)
			break;
		memcpy(out->data + (2 * i + 1) * width, &offset, width);
		payload_add(out, &entry, width);
		payload_add(out, (uint32_t[9]){names[i], 0, 0, 1, 8, 8, 3},
			    version >= 20 ? 36 : 32);
		/* Flags and four data, then the offsets of three series. */
		payload_add(out, (uint32_t[]){4 << 24 | (i ? 0 : 2 << 8), 0, 0, 11}, 16);
		for (int datum = 0; datum < 4; datum++)
			payload_add(out, &tree, width);
	}
	CHECK(out->len <= sizeof(image->functions));
	memcpy(image->functions, out->data, out->len);
}

static void write_seed(const char *directory, uint32_t magic, unsigned int version)
{
	const uint64_t parts[] = {AT(names), AT(unit_files), AT(files), AT(series), AT(functions)};
	const uint64_t relocation[] = {IMAGE_VADDR + AT(module), 8, IMAGE_VADDR};
	struct image image = {{magic | 0x0801ULL << 48, N_FUNCTIONS, 1}, NAMES, {0}, "a.s", SERIES,
			      .text = {0x55, 0x48, 0x89, 0xe5}};
	g_autoptr(GByteArray) out = g_byte_array_new();

	memcpy(&image.header[version >= 18 ? 4 : 3], parts, sizeof(parts));
	write_functions(&image, version);
	image.call[version >= 20 ? 1 : 3] = 24;
	image.module[0] = version == 18 ? 0 : IMAGE_VADDR;
	image.module[1] = IMAGE_VADDR + AT(names);
	image.module[20] = image.module[22] = IMAGE_VADDR + AT(text);
	image.module[21] = IMAGE_VADDR + sizeof(image);
	image.module[38] = IMAGE_VADDR + AT(call);

	struct go_segment segment = {IMAGE_VADDR, cursor_over(&image, sizeof(image)), true};
	struct cursor relocations = cursor_over(relocation, version == 18 ? sizeof(relocation) : 0);
	struct go_table *table = go_table_new(&(struct go_image){&segment, 1, relocations});
	struct go_function first;
	struct symbol_frame frames[3];

	CHECK(table && go_table_function(table, 0, &first));
	CHECK(go_function_frames(table, &first, first.low_vaddr + 8, frames, 3) == 2);
	go_table_free(table);
	payload_add(out, &image, sizeof(image));
	piece_end(out);
	payload_add(out, relocations.next, relocations.left);
	seed_write(directory, version == 20, array_cursor(out));
}

void fuzz_write_seeds(const char *directory)
{
	write_seed(directory, 0xfffffff1, 20);
	write_seed(directory, 0xfffffff0, 18);
	write_seed(directory, 0xfffffffa, 16);
}
