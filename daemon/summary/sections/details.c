/* Function Details: the time of hot functions by source line, and of each line by instruction. */
#include "daemon/summary/sections/sections.h"

#include <inttypes.h>

/* The samples of one row of the level above. */
struct span {
	const struct sample **samples;
	uint32_t count;
};

/* How one level of the section tells its rows apart, orders and describes them. */
struct level {
	uint64_t (*key)(const struct view *view, uint32_t leaf);
	GCompareDataFunc order; /* of the rows listed; NULL keeps that of --sort */
	void (*describe)(struct subject *subject, json_t *row, uint32_t leaf);
	const char *child_name;
	const struct level *child;
};

static const struct profile_frame *row_frame(const struct view *view, const struct tally_row *row)
{
	return view_frame_at(view, row->heaviest->leaf);
}

static uint64_t instruction_key(const struct view *view, uint32_t leaf)
{
	const struct profile_frame *frame = view_frame_at(view, leaf);

	return hash_mix(frame->elf_vaddr) + frame->offset;
}

static int compare_instructions(const void *a, const void *b, void *view)
{
	return compare_descending(row_frame(view, b)->offset, row_frame(view, a)->offset);
}

static void describe_instruction(struct subject *subject, json_t *row, uint32_t leaf)
{
	const struct profile_frame *frame = view_frame_at(subject->view, leaf);
	char address[sizeof("0x") + 16];

	g_snprintf(address, sizeof(address), "0x%" PRIx64, frame->elf_vaddr);
	put_integer(row, "offset", frame->offset);
	put_string(row, "address", frame->elf_vaddr ? address : NULL);
	put_string(row, "text", frame->instruction);
}

static uint64_t line_key(const struct view *view, uint32_t leaf)
{
	const struct profile_frame *frame = view_frame_at(view, leaf);

	return hash_mix((uintptr_t)frame->file) + frame->line;
}

static int compare_lines(const void *left, const void *right, void *view)
{
	const struct profile_frame *a = row_frame(view, left), *b = row_frame(view, right);
	int order = g_strcmp0(a->file, b->file);

	return order ? order : compare_descending(b->line, a->line);
}

static void describe_line(struct subject *subject, json_t *row, uint32_t leaf)
{
	const struct profile_frame *frame = view_frame_at(subject->view, leaf);

	put_string(row, "file", frame->file);
	put_integer(row, "line", frame->line);
}

static uint64_t function_key(const struct view *view, uint32_t leaf)
{
	return view->calls[leaf].function;
}

static void describe_function(struct subject *subject, json_t *row, uint32_t leaf)
{
	const struct view *view = subject->view;

	subject_put_function(subject, row, view->calls[leaf].function);
	put_string(row, "file", view_function_at(view, leaf)->file);
	put_string(row, "module_path", view_module_at(view, leaf)->path);
	if (view_frame_at(view, leaf)->inlined)
		json_object_set_new_nocheck(row, "inlined", json_true());
}

static const struct level instructions = {instruction_key, compare_instructions,
					  describe_instruction};
static const struct level lines = {line_key, compare_lines, describe_line, "instructions",
				   &instructions};
static const struct level functions = {function_key, NULL, describe_function, "lines", &lines};

/* Deals the samples of @span out to the first @n_listed of @rows: an array of them for each. */
static GPtrArray *split_span(const struct view *view, const struct level *level, struct span span,
			     const struct tally *rows, uint32_t n_listed)
{
	GPtrArray *parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);

	for (uint32_t i = 0; i < n_listed; i++) {
		g_ptr_array_add(parts, g_ptr_array_new());
		g_hash_table_insert(by_key, (void *)rows->rows[i].key, parts->pdata[i]);
	}
	for (uint32_t i = 0; i < span.count; i++) {
		GPtrArray *part = g_hash_table_lookup(
			by_key, (void *)level->key(view, span.samples[i]->leaf));

		if (part)
			g_ptr_array_add(part, (void *)span.samples[i]);
	}
	return parts;
}

static struct span span_of(const GPtrArray *samples)
{
	return (struct span){(const struct sample **)samples->pdata, samples->len};
}

static json_t *build_level(struct subject *subject, const struct level *level, struct span span,
			   const struct cutoff *cutoff, uint32_t *n_omitted)
{
	const struct view *view = subject->view;
	g_auto(tally_t) tally = {0};
	json_t *rows = json_array();

	for (uint32_t i = 0; i < span.count; i++)
		tally_add(&tally, level->key(view, span.samples[i]->leaf), view, span.samples[i]);

	uint32_t n_listed = tally_cut(&tally, subject->options->sort, cutoff, subject->whole);

	if (level->order)
		g_qsort_with_data(tally.rows, n_listed, sizeof(*tally.rows), level->order,
				  (void *)view);

	g_autoptr(GPtrArray) parts =
		level->child ? split_span(view, level, span, &tally, n_listed) : NULL;

	for (uint32_t i = 0; i < n_listed; i++) {
		const struct times *times = &tally.rows[i].times;
		json_t *row = json_object();
		uint32_t n_omitted_below;

		level->describe(subject, row, tally.rows[i].heaviest->leaf);
		view_put_times(view, row, times);
		put_percent(row, "percent", times_total(times), times_total(subject->whole));
		if (parts)
			json_object_set_new_nocheck(row, level->child_name,
						    build_level(subject, level->child,
								span_of(parts->pdata[i]), cutoff,
								&n_omitted_below));
		json_array_append_new(rows, row);
	}
	*n_omitted = tally.n_rows - n_listed;
	return rows;
}

json_t *section_build_details(struct subject *subject, const struct cutoff *cutoff,
			      uint32_t *n_omitted)
{
	g_autoptr(GPtrArray) located = g_ptr_array_new();

	for (uint32_t i = 0; i < subject->n_samples; i++) {
		const struct profile_frame *frame =
			view_frame_at(subject->view, subject->samples[i].leaf);

		if (frame->line || frame->instruction || frame->elf_vaddr)
			g_ptr_array_add(located, &subject->samples[i]);
	}
	return build_level(subject, &functions, span_of(located), cutoff, n_omitted);
}
