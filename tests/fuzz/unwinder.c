/*
 * A sample's way from the kernel's record to a list of sites. The pieces are a file's layout, the
 * registers, the record's segments, and a line table of CPython's.
 */
#include "daemon/capture/code/unwinder.h"

#include "daemon/capture/jit/jits.h"
#include "daemon/capture/kernel/record.h"
#include "daemon/capture/python/line_table.h"
#include "symbolizer/replies.h"
#include "symbolizer/worker/table_builder.h"
#include "tests/fuzz/support/fuzz.h"

/* Small addresses, so that a change of one byte often leads to another that means something. */
#define FILE_ADDR 0x1000
#define JIT_ADDR 0x2000
#define JVM_ADDR 0x3000
#define UNREADABLE_ADDR 0x4000
#define MAPPING_BYTES 0x1000
#define STACK_ADDR 0x8000

/* Stands for the daemon's modules. Every file is open and read already. */
struct world {
	struct module *file, *jit, *unreadable;
	struct site_pool site_pool;
};

typeof(spaces_settle_file) __wrap_spaces_settle_file;
bool __wrap_spaces_settle_file(struct spaces *spaces G_GNUC_UNUSED,
			       struct mapped_file *file G_GNUC_UNUSED,
			       const struct target *target G_GNUC_UNUSED)
{
	return true;
}

typeof(spaces_start_listing) __wrap_spaces_start_listing;
bool __wrap_spaces_start_listing(struct spaces *spaces G_GNUC_UNUSED,
				 struct address_space *space G_GNUC_UNUSED,
				 const struct target *target G_GNUC_UNUSED)
{
	return false;
}

typeof(modules_settle_layout) __wrap_modules_settle_layout;
bool __wrap_modules_settle_layout(struct modules *modules G_GNUC_UNUSED,
				  struct module *module G_GNUC_UNUSED)
{
	return true;
}

typeof(modules_intern_opaque) __wrap_modules_intern_opaque;
struct module *__wrap_modules_intern_opaque(struct modules *modules, const char *path G_GNUC_UNUSED,
					    const char *problem G_GNUC_UNUSED)
{
	return ((struct world *)modules)->unreadable;
}

typeof(jits_locate) __wrap_jits_locate;
struct site *__wrap_jits_locate(struct jits *jits, const struct jit_frame *frame)
{
	return module_get_site(((struct world *)jits)->jit, frame->addr, true);
}

static struct address_space *map(struct address_space *space, uint64_t addr, char *path,
				 struct module *module)
{
	struct mapped_file *file = mapped_file_new(&(struct file_clue){path});

	if (module) {
		file->module = module_ref(module);
		module->n_mapped++;
	}
	space = address_space_map(space, &(struct mapping){addr, addr + MAPPING_BYTES, 0, file});
	mapped_file_unref(file);
	return space;
}

static void unwind(struct world *world, struct cursor registers, struct record *record)
{
	struct address_space *space = map(address_space_new(true), FILE_ADDR, "/app", world->file);
	g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(site_unref);
	g_autoptr(GArray) stack_pointers = g_array_new(false, true, sizeof(uint64_t));
	struct user_context context;

	space = map(space, JIT_ADDR, "//anon", NULL);
	space = map(space, JVM_ADDR, "/libjvm.so", world->file);
	space = map(space, UNREADABLE_ADDR, "/gone", NULL);

	struct locator locator = {.modules = (struct modules *)world,
				  .space = space,
				  .context = &context,
				  .jits = (struct jits *)world};
	struct unwind_memory memory = {record_read_word, record};
	struct unwinding unwinding = {&locator, &memory, sites, .stack_pointers = stack_pointers};

	take_padded(&registers, &context, sizeof(context));
	take_padded(&registers, &unwinding.go, sizeof(unwinding.go));
	if (record->user_stack)
		unwind_chain(&unwinding, (const uint64_t *)record->user_stack->data,
			     record->user_stack->size / sizeof(uint64_t));
	else
		unwind_snapshot(&unwinding);
	CHECK(sites->len >= 1 && sites->len <= SNAPSHOT_MAX_BYTES / 2);
	CHECK(unwinding.whole || unwinding.truncation < N_TRUNCATIONS);
	address_space_unref(space);
}

static void read_labels(const struct record *record, struct cursor line_table)
{
	struct texts *texts = texts_new();
	text_t *title = record_title(record, texts), *name = record_thread_name(record, texts);
	g_autoptr(GArray) lines = python_lines_decode(line_table, 1);
	uint32_t start = 0;

	CHECK(!name || g_utf8_validate(name, -1, NULL));
	text_unref(title);
	text_unref(name);
	texts_free(texts);
	for (guint i = 0; i < lines->len; i++) {
		const struct python_line *line = &g_array_index(lines, struct python_line, i);

		CHECK(line->end_offset > start && python_lines_find(lines, start) == line->line);
		start = line->end_offset;
	}
}

void fuzz_run(unsigned int choices G_GNUC_UNUSED, struct cursor input)
{
	struct world world = {0};
	struct code_layout *layout = code_layout_decode(piece_take(&input));
	struct cursor registers = piece_take(&input), segments = piece_take(&input);
	size_t size = sizeof(struct thread_status) + segments.left;
	g_autofree struct thread_status *status = g_malloc0(size);
	struct record record;

	take_padded(&segments, status + 1, segments.left);
	record_parse(&record, status, size);
	world.file = module_new(MODULE_FILE, "app", "/app", &world.site_pool);
	world.file->layout = layout;
	world.file->layout_serial++;
	world.jit = module_new(MODULE_OPAQUE, "[jit]", NULL, &world.site_pool);
	world.unreadable = module_new(MODULE_OPAQUE, "gone", "/gone", &world.site_pool);
	unwind(&world, registers, &record);
	read_labels(&record, input);
	CHECK(world.site_pool.count == 0);
	module_unref(world.file);
	module_unref(world.jit);
	module_unref(world.unreadable);
}

/* The seeds' file has a function with a rule of each kind, and one without. */
#define FUNCTION_BYTES 16
#define N_FUNCTIONS 13

static void write_layout(GByteArray *out)
{
	/* rsp + 16 by way of most of the operations that rules may use. */
	static const uint8_t cfa[] = {0x77, 8,	  0x31, 0x33, 0x24, 0x22, 0x12, 0x06, 0x13,
				      0x30, 0x21, 0x08, 1,    0x1e, 0x30, 0x28, 0,    0};
	struct table_builder *builder = table_builder_new();

	for (unsigned int i = 0; i < N_FUNCTIONS; i++) {
		struct frame_rule rule = {UNWIND_SP, .cfa_operand = 16};

		rule.saves[UNWIND_PC] = (struct unwind_save){0, UNWIND_SAVE_AT_OFFSET, -8};
		rule.saves[UNWIND_FP] = (struct unwind_save){0, UNWIND_SAVE_AT_OFFSET, -16};
		if (i == 1)
			rule.cfa_reg = UNWIND_FP;
		if (i == 2) {
			rule.cfa_reg = UNWIND_CFA_EXPRESSION;
			rule.cfa_operand = table_builder_add_expression(
				builder, cursor_over(cfa, sizeof(cfa)));
		}
		rule.is_signal_frame = i == 3;
		if (i > 4 && i <= 4 + UNWIND_GO_CALLBACK)
			rule.go = i - 4;
		if (i == N_FUNCTIONS - 1)
			rule.saves[UNWIND_PC].kind = UNWIND_SAVE_UNDEFINED;
		table_builder_add_row(builder, i * FUNCTION_BYTES, i == 4 ? NULL : &rule, true);
	}
	table_builder_add_row(builder, N_FUNCTIONS * FUNCTION_BYTES, NULL, false);
	payload_add(out, &(struct wire_layout){MAPPING_BYTES, .n_segments = 1},
		    sizeof(struct wire_layout));
	payload_add(out, &(struct code_segment){0, 0, MAPPING_BYTES}, sizeof(struct code_segment));
	table_builder_write(builder, out);
	table_builder_free(builder);
}

static void segment_add(GByteArray *out, enum segment_type type, uint64_t value, const void *data,
			uint32_t size)
{
	payload_add(out, &(struct segment){type, size, value}, sizeof(struct segment));
	payload_add(out, data, size);
}

static void write_seed(const char *directory, uint64_t pc, bool walked)
{
	enum {
		RBP = 4,
		RIP = 16,
		RSP = 19
	}; /* in struct pt_regs */
	struct user_context context = {
		{[RBP] = STACK_ADDR, [RIP] = pc, [RSP] = STACK_ADDR},
		.initial_sp = STACK_ADDR + 0x200,
		.leaf_code = {0x55, 0x48, 0x89, 0xe5},
	};
	struct go_context go = {STACK_ADDR + 32, STACK_ADDR + 96, STACK_ADDR + 48,
				FILE_ADDR + 85,	 STACK_ADDR + 16, STACK_ADDR + 32};
	const uint64_t callers[] = {FILE_ADDR + 20, FILE_ADDR + 36, FILE_ADDR + 52, JIT_ADDR + 4,
				    JVM_ADDR + 4,   FILE_ADDR + 68, FILE_ADDR + 196};
	uint64_t stack[2 * G_N_ELEMENTS(callers)];
	g_autoptr(GByteArray) out = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(callers); i++) {
		stack[2 * i] = STACK_ADDR + 16 * (i + 1);
		stack[2 * i + 1] = callers[i];
	}
	write_layout(out);
	piece_end(out);
	payload_add(out, &context, sizeof(context));
	payload_add(out, &go, pc >= FILE_ADDR + 5 * FUNCTION_BYTES ? sizeof(go) : 0);
	piece_end(out);
	segment_add(out, SEGMENT_MEMORY, STACK_ADDR, stack, sizeof(stack));
	segment_add(out, SEGMENT_TITLE, 7, "app\0-v\0", 8);
	segment_add(out, SEGMENT_THREAD_NAME, 2, "m\0a\0i\0n", 8);
	if (walked)
		segment_add(out, SEGMENT_USER_STACK, 0, callers, sizeof(callers));
	piece_end(out);
	payload_add(out, "\x80\x01\xd8\x01\x02\xe8\x04\xf0\x03\x01\x01\x01\xf8", 13);
	seed_write(directory, 0, array_cursor(out));
}

void fuzz_write_seeds(const char *directory)
{
	for (uint64_t i = 0; i <= N_FUNCTIONS; i++)
		for (int walked = 0; walked < 2; walked++)
			write_seed(directory,
				   i < N_FUNCTIONS ? FILE_ADDR + i * FUNCTION_BYTES + 4 : JIT_ADDR,
				   walked);
}
