#include "tests/fuzz/support/profiles.h"

/* A stretch of sheets that its length precedes. */
struct block {
	struct cursor before; /* from the start of what holds it, up to that length */
	struct cursor content;
	struct cursor after;
};

/* Picks one of the sheets or columns in @holder, which start at @items. False if there is none. */
static bool block_pick(struct cursor holder, struct cursor items, GRand *random,
		       struct block *block)
{
	int count = 0;

	while (items.left) {
		cursor_string(&items);
		cursor_uleb(&items);

		struct cursor before = cursor_over(holder.next, holder.left - items.left);
		struct cursor content = cursor_split(&items, cursor_uleb(&items));

		if (!items.failed && content.left && g_rand_int_range(random, 0, ++count) == 0)
			*block = (struct block){before, content, items};
	}
	return count > 0;
}

static void number_add(GByteArray *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		payload_add(out, &(uint8_t){value | 0x80}, 1);
	payload_add(out, &(uint8_t){value}, 1);
}

/* What holds @block, with @content in its place. Frees @content. */
static GByteArray *block_replace(const struct block *block, GByteArray *content)
{
	GByteArray *out = g_byte_array_new();

	payload_add(out, block->before.next, block->before.left);
	number_add(out, content->len);
	payload_add(out, content->data, content->len);
	payload_add(out, block->after.next, block->after.left);
	g_byte_array_unref(content);
	return out;
}

static GByteArray *column_mutate(struct cursor column, GRand *random)
{
	size_t left_at_change = g_rand_int_range(random, 1, (int)column.left + 1);
	GByteArray *out = g_byte_array_new();

	while (column.left) {
		uint64_t value = cursor_uleb(&column);

		if (column.left < left_at_change) {
			if (g_rand_boolean(random))
				value = UINT64_MAX >> g_rand_int_range(random, 0, 64);
			else if (g_rand_boolean(random))
				value = g_rand_int_range(random, 0, 16);
			else
				LLVMFuzzerMutate((uint8_t *)&value, sizeof(value), sizeof(value));
			left_at_change = 0;
		}
		number_add(out, value);
	}
	return out;
}

size_t sheets_mutate(uint8_t *data, size_t total, size_t max_total, size_t offset, size_t size,
		     GRand *random)
{
	struct cursor whole = cursor_over(data + offset, size), sheets = whole;
	struct block sheet, column;

	cursor_take(&sheets, cursor_uleb(&sheets));
	if (!block_pick(whole, sheets, random, &sheet) ||
	    !block_pick(sheet.content, sheet.content, random, &column))
		return 0;

	g_autoptr(GByteArray) changed = block_replace(
		&sheet, block_replace(&column, column_mutate(column.content, random)));

	payload_add(changed, data + offset + size, total - offset - size);
	if (offset + changed->len > max_total)
		return 0;
	memcpy(data + offset, changed->data, changed->len);
	return offset + changed->len;
}
