#include "client/formats/folded.h"
#include "client/render/render.h"
#include "daemon/profile/duration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct folder {
	const struct profile *profile;
	const struct format_options *options;
	GPtrArray *frame_labels; /* made on first use */
	GPtrArray *scratch;	 /* the labels of one stack, leaf first */
};

struct line {
	char *stack;
	uint64_t weight;
};

static void spell_byte_as_escape(GString *label, size_t position)
{
	char escape[sizeof("\\x00")];

	g_snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)label->str[position]);
	g_string_erase(label, position, 1);
	g_string_insert(label, position, escape);
}

/* The format has no quoting, so whatever a reader would act on is spelled another way. */
static GString *label_new(const char *name)
{
	g_autofree char *safe = render_escape(*name ? name : "[unknown]");
	GString *label = g_string_new(g_strdelimit(safe, ";", ':'));

	if (label->str[label->len - 1] == ' ')
		spell_byte_as_escape(label, label->len - 1);
	if (label->str[0] == '#' || label->str[0] == ' ')
		spell_byte_as_escape(label, 0);
	return label;
}

static char *format_frame(const struct profile *profile, const struct profile_frame *frame)
{
	const struct profile_function *function =
		&profile_functions(profile, NULL)[frame->function];
	GString *label = label_new(function->name);
	bool imitates_mark = folded_has_mark(label->str) || folded_is_marker(label->str) ||
			     folded_find_state(label->str) != STATE_RUNNING;

	if (imitates_mark && function->kind != FUNCTION_MARKER)
		spell_byte_as_escape(label, label->len - 1);
	if (function->kind == FUNCTION_KERNEL)
		g_string_append(label, FOLDED_KERNEL_MARK);
	else if (function->kind == FUNCTION_JIT)
		g_string_append(label, FOLDED_JIT_MARK);
	else if (frame->inlined)
		g_string_append(label, FOLDED_INLINED_MARK);
	return g_string_free(label, false);
}

static char *frame_label(struct folder *folder, uint32_t frame)
{
	void **label = &folder->frame_labels->pdata[frame];

	if (!*label)
		*label = format_frame(folder->profile,
				      &profile_frames(folder->profile, NULL)[frame]);
	return *label;
}

static char *format_stack(struct folder *folder, const struct profile_entry *entry)
{
	const struct profile_stack *stacks = profile_stacks(folder->profile, NULL);
	const char *thread = profile_threads(folder->profile, NULL)[entry->thread].name;
	bool has_thread = !folder->options->no_thread_frame || entry->stack == STACK_EMPTY;
	GString *line = has_thread ? label_new(thread) : g_string_new(NULL);

	g_ptr_array_set_size(folder->scratch, 0);
	for (uint32_t at = entry->stack; at != STACK_EMPTY; at = stacks[at].caller)
		g_ptr_array_add(folder->scratch, frame_label(folder, stacks[at].frame));
	for (guint i = folder->scratch->len; i-- > 0;) {
		if (line->len > 0)
			g_string_append_c(line, ';');
		g_string_append(line, folder->scratch->pdata[i]);
	}
	if (entry->state != STATE_RUNNING)
		g_string_append_printf(line, ";[%s]", thread_state_name(entry->state));
	return g_string_free(line, false);
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct line *)a)->stack, ((const struct line *)b)->stack);
}

/* A line for each entry, sorted. Entries that differ by address alone have the same text. */
static struct line *fold_entries(const struct profile *profile,
				 const struct format_options *options, bool by_samples,
				 uint32_t *n_lines)
{
	uint32_t n_frames;
	const struct profile_entry *entries = profile_entries(profile, n_lines);
	g_autoptr(GPtrArray) frame_labels = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) scratch = g_ptr_array_new();
	struct folder folder = {profile, options, frame_labels, scratch};
	struct line *lines = g_new(struct line, *n_lines);

	profile_frames(profile, &n_frames);
	g_ptr_array_set_size(frame_labels, n_frames);
	for (uint32_t i = 0; i < *n_lines; i++)
		lines[i] = (struct line){format_stack(&folder, &entries[i]),
					 by_samples ? entries[i].samples : entries[i].ns};
	if (lines)
		qsort(lines, *n_lines, sizeof(*lines), compare_lines);
	return lines;
}

bool folded_export(const struct profile *profile, const struct format_options *options, FILE *out,
		   GError **error)
{
	if (!export_check_weight(profile, options->weight, error))
		return false;

	bool by_samples =
		options->weight == WEIGHT_SAMPLES || profile_get_info(profile)->counts_only;
	uint32_t n_lines;
	g_autofree struct line *lines = fold_entries(profile, options, by_samples, &n_lines);
	uint64_t unit = by_samples ? 1 : NS_PER_US;
	/* What rounding takes from one line goes to the next, so that the total is kept. */
	uint64_t carried = unit / 2;

	for (uint32_t i = 0; i < n_lines; i++) {
		g_autofree char *stack = lines[i].stack;

		carried += lines[i].weight;
		if (i + 1 < n_lines && g_str_equal(stack, lines[i + 1].stack))
			continue;
		if (carried >= unit)
			fprintf(out, "%s %" PRIu64 "\n", stack, carried / unit);
		carried %= unit;
	}
	return true;
}
