#include "symbolizer/worker/table_builder.h"

#include "symbolizer/channel.h"

struct table_builder {
	uint64_t base_vaddr;
	uint64_t last_vaddr;
	GArray *pages;
	GArray *rows;
	GArray *rules;
	GArray *saves;
	GByteArray *expressions;
	GHashTable *rule_indexes;	/* struct packed_rule → index */
	GHashTable *expression_offsets; /* GBytes → offset */
};

/* A rule and its saves side by side, without padding, to be compared as bytes. */
struct packed_rule {
	struct unwind_rule rule;
	struct unwind_save saves[UNWIND_N_REGS];
};

static size_t packed_size(const struct packed_rule *packed)
{
	return sizeof(packed->rule) + packed->rule.n_saves * sizeof(packed->saves[0]);
}

static guint hash_packed(const void *key)
{
	const struct packed_rule *packed = key;
	guint hash = packed->rule.cfa_operand * 31u + packed->rule.cfa_reg;

	for (unsigned int i = 0; i < packed->rule.n_saves; i++)
		hash = (hash * 31u + packed->saves[i].reg) * 131u + packed->saves[i].operand;
	return hash;
}

static gboolean equal_packed(const void *a, const void *b)
{
	return packed_size(a) == packed_size(b) && memcmp(a, b, packed_size(a)) == 0;
}

struct table_builder *table_builder_new(void)
{
	struct table_builder *builder = g_new0(struct table_builder, 1);

	builder->pages = g_array_new(false, false, sizeof(uint32_t));
	builder->rows = g_array_new(false, false, sizeof(uint32_t));
	builder->rules = g_array_new(false, true, sizeof(struct unwind_rule));
	builder->saves = g_array_new(false, false, sizeof(struct unwind_save));
	builder->expressions = g_byte_array_new();
	builder->rule_indexes = g_hash_table_new_full(hash_packed, equal_packed, g_free, NULL);
	builder->expression_offsets = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							    (GDestroyNotify)g_bytes_unref, NULL);
	g_array_set_size(builder->rules, 1);
	return builder;
}

void table_builder_free(struct table_builder *builder)
{
	if (!builder)
		return;
	g_array_unref(builder->pages);
	g_array_unref(builder->rows);
	g_array_unref(builder->rules);
	g_array_unref(builder->saves);
	g_byte_array_unref(builder->expressions);
	g_hash_table_unref(builder->rule_indexes);
	g_hash_table_unref(builder->expression_offsets);
	g_free(builder);
}

int32_t table_builder_add_expression(struct table_builder *builder, struct cursor code)
{
	if (code.left > UINT8_MAX)
		return -1;

	g_autoptr(GBytes) key = g_bytes_new(code.next, code.left);
	guint offset = builder->expressions->len;
	uint8_t length = code.left;
	void *known;

	if (g_hash_table_lookup_extended(builder->expression_offsets, key, NULL, &known))
		return GPOINTER_TO_INT(known);
	if (offset + sizeof(length) + length > UNWIND_MAX_EXPRESSION_BYTES)
		return -1;
	payload_add(builder->expressions, &length, sizeof(length));
	payload_add(builder->expressions, code.next, length);
	g_hash_table_insert(builder->expression_offsets, g_steal_pointer(&key),
			    GUINT_TO_POINTER(offset));
	return offset;
}

static bool is_saved_at(const struct unwind_save *save, int32_t offset)
{
	return save->kind == UNWIND_SAVE_AT_OFFSET && save->operand == offset;
}

static uint16_t rule_flags(const struct frame_rule *rule)
{
	uint16_t flags = rule->is_signal_frame ? UNWIND_RULE_SIGNAL_FRAME : 0;

	flags |= rule->go << UNWIND_RULE_GO_SHIFT;
	if (rule->saves[UNWIND_PC].kind == UNWIND_SAVE_UNDEFINED)
		flags |= UNWIND_RULE_OUTERMOST;
	if (rule->cfa_reg == UNWIND_FP && rule->cfa_operand == -UNWIND_RECORD_FP_OFFSET &&
	    is_saved_at(&rule->saves[UNWIND_PC], UNWIND_RECORD_PC_OFFSET) &&
	    is_saved_at(&rule->saves[UNWIND_FP], UNWIND_RECORD_FP_OFFSET))
		flags |= UNWIND_RULE_FRAME_POINTER;
	return flags;
}

static uint32_t intern_rule(struct table_builder *builder, const struct frame_rule *rule)
{
	struct packed_rule packed = {
		.rule.flags = rule_flags(rule),
		.rule.cfa_reg = rule->cfa_reg,
		.rule.cfa_operand = rule->cfa_operand,
	};

	for (unsigned int reg = 0; reg < UNWIND_N_REGS; reg++) {
		const struct unwind_save *save = &rule->saves[reg];

		if (save->kind != UNWIND_SAVE_DEFAULT)
			packed.saves[packed.rule.n_saves++] =
				(struct unwind_save){reg, save->kind, save->operand};
	}

	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(builder->rule_indexes, &packed));

	if (index || builder->rules->len == UNWIND_MAX_RULES)
		return index;
	index = builder->rules->len;
	g_hash_table_insert(builder->rule_indexes, g_memdup2(&packed, sizeof(packed)),
			    GUINT_TO_POINTER(index));
	packed.rule.first_save = builder->saves->len;
	g_array_append_val(builder->rules, packed.rule);
	g_array_append_vals(builder->saves, packed.saves, packed.rule.n_saves);
	return index;
}

void table_builder_add_row(struct table_builder *builder, uint64_t elf_vaddr,
			   const struct frame_rule *rule, bool starts_function)
{
	GArray *rows = builder->rows;

	if (rows->len == 0)
		builder->base_vaddr = builder->last_vaddr = elf_vaddr;

	uint64_t offset = elf_vaddr - builder->base_vaddr;
	uint64_t page = offset >> UNWIND_PAGE_BITS;

	if (elf_vaddr < builder->last_vaddr || page >= UNWIND_MAX_PAGES ||
	    rows->len == UNWIND_MAX_ROWS)
		return;

	/* The last row that fits ends the table, or its rule would apply to what is left out. */
	uint32_t index = rule && rows->len + 1 < UNWIND_MAX_ROWS ? intern_rule(builder, rule) : 0;
	uint32_t row = (uint32_t)(offset << UNWIND_ROW_OFFSET_SHIFT) | index |
		       (starts_function ? UNWIND_ROW_STARTS_FUNCTION : 0);
	uint32_t *last = rows->len ? &g_array_index(rows, uint32_t, rows->len - 1) : NULL;

	if (last && elf_vaddr == builder->last_vaddr) {
		*last = row;
	} else if (!last || starts_function || index != (*last & UNWIND_ROW_RULE_MASK)) {
		while (builder->pages->len <= page)
			g_array_append_val(builder->pages, rows->len);
		g_array_append_val(rows, row);
		builder->last_vaddr = elf_vaddr;
	}
}

void table_builder_write(struct table_builder *builder, GByteArray *payload)
{
	struct unwind_header header = {
		.base_vaddr = builder->base_vaddr,
		.n_pages = builder->pages->len + 1,
		.n_rows = builder->rows->len,
		.n_rules = builder->rules->len,
		.n_saves = builder->saves->len,
		.n_expression_bytes = builder->expressions->len,
	};

	payload_add(payload, &header, sizeof(header));
	payload_add_array(payload, builder->pages);
	payload_add_u32(payload, header.n_rows);
	payload_add_array(payload, builder->rows);
	payload_add_array(payload, builder->rules);
	payload_add_array(payload, builder->saves);
	payload_add(payload, builder->expressions->data, builder->expressions->len);
}
