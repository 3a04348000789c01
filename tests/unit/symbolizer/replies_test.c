/* Replies from a worker that has been taken over. A sanitizer sees what the checks let through. */
#include "symbolizer/replies.h"
#include "symbolizer/worker/batch.h"
#include "symbolizer/worker/layout.h"
#include "tests/unit/symbolizer/support.h"

SCRATCH_SUITE(replies);

/* Decodes a reply and uses all of it. False if it is rejected. */
typedef bool consumer(struct cursor reply, uint64_t elf_vaddr);

static bool read_zero(void *context G_GNUC_UNUSED, uint64_t addr G_GNUC_UNUSED, uint64_t *word)
{
	*word = 0;
	return true;
}

static bool consume_layout(struct cursor reply, uint64_t elf_vaddr)
{
	struct code_layout *layout = code_layout_decode(reply);

	for (uint64_t pc = elf_vaddr - 16; layout && pc < elf_vaddr + 32; pc++) {
		const struct unwind_rule *rule = unwind_table_find(layout->table, pc);
		struct unwind_regs regs = {.known = UINT32_MAX};

		if (rule)
			unwind_rule_step(layout->table, rule, &(struct unwind_memory){read_zero},
					 &regs);
	}

	bool is_accepted = layout;

	code_layout_free(layout);
	return is_accepted;
}

static bool consume_batch(struct cursor reply, uint64_t elf_vaddr G_GNUC_UNUSED)
{
	struct symbol_batch *batch = symbol_batch_decode(reply, 1);

	if (!batch)
		return false;

	const struct symbol *symbol = batch->symbols;
	size_t longest = strlen(symbol->instruction ?: "");

	for (const struct symbol_frame *frame = symbol->frames;
	     frame < symbol->frames + symbol->n_frames; frame++)
		longest = MAX(longest, strlen(frame->function ?: "") + strlen(frame->file ?: "") +
					       strlen(frame->decl_file ?: ""));
	if (symbol->n_frames < 1 || batch->source > SYMBOL_SOURCE_DWARF || longest > 3 * reply.left)
		cr_assert_fail("an impossible batch was accepted");
	symbol_batch_free(batch);
	return true;
}

static void check_every_damage(GByteArray *reply, consumer *consume, uint64_t elf_vaddr)
{
	size_t n_rejected = 0;

	cr_assert(consume(cursor_over(reply->data, reply->len), elf_vaddr));
	for (guint length = 0; length < reply->len; length++)
		cr_assert_not(consume(cursor_over(reply->data, length), elf_vaddr));
	for (guint bit = 0; bit < reply->len * 8; bit++) {
		g_autofree uint8_t *copy = g_memdup2(reply->data, reply->len);

		copy[bit / 8] ^= 1 << bit % 8;
		n_rejected += !consume(cursor_over(copy, reply->len), elf_vaddr);
	}
	cr_assert_gt(n_rejected, 300);
}

Test(replies, with_a_damaged_layout_are_rejected_or_harmless)
{
	shell("gcc -nostdlib -static '" FIXTURES "/rules_x86_64.s' -o app");

	g_autoptr(subject) self = subject_new("app");
	g_autoptr(elf_file) file = elf_file_open(self->file.fd, NULL);
	g_autoptr(GByteArray) reply = g_byte_array_new();

	layout_write(file, 0, reply);
	check_every_damage(reply, consume_layout, address_of("app", "framed"));
}

Test(replies, with_damaged_names_are_rejected_or_harmless)
{
	struct wire_request request = {build_sample("gcc -g"), .disassemble = true};
	g_autoptr(subject) self = subject_new("app");
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct module *module = module_open(
		self->file.fd, &(struct module_options){.memory_limit_bytes = 1 << 20}, NULL);

	batch_write(module, cursor_over(&request, sizeof(request)), G_MAXINT64, reply);
	module_free(module);
	check_every_damage(reply, consume_batch, 0);
}
