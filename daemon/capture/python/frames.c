#include "daemon/capture/python/frames.h"

struct merge {
	const struct unwinding *unwinding;
	GPtrArray *merged;
	GPtrArray *group; /* the frames of one call of the evaluator; borrowed */
	size_t next;	  /* the first native frame not yet dealt with */
};

void python_frames_learn(struct python_codes *codes, const struct record *record)
{
	for (const struct segment *segment = record->python;
	     segment && segment->type != SEGMENT_PYTHON_END;
	     segment = record_next_segment(record, segment))
		if (segment->type == SEGMENT_PYTHON_CODE)
			python_codes_add(codes, segment, record->status->header.time_ns);
}

static bool site_is_evaluator(const struct site *site)
{
	const struct code_layout *layout = site->module->layout;

	return layout &&
	       site->addr - layout->cpython.evaluator_vaddr < layout->cpython.evaluator_size;
}

/*
 * The native frame that holds @stack_addr, or the count of frames. The evaluator's symbol is only a
 * last resort, since it leaves out the parts that the compiler thought cold.
 */
static size_t merge_find_evaluator(const struct merge *merge, uint64_t stack_addr)
{
	const GPtrArray *sites = merge->unwinding->sites;
	const GArray *pointers = merge->unwinding->stack_pointers;
	const uint64_t *sp = (const uint64_t *)pointers->data;

	for (size_t i = merge->next; i + 1 < MIN(sites->len, pointers->len); i++)
		if (sp[i] <= stack_addr && stack_addr < sp[i + 1] &&
		    ((const struct site *)sites->pdata[i])->module->is_cpython)
			return i;
	for (size_t i = merge->next; i < sites->len; i++)
		if (site_is_evaluator(sites->pdata[i]) &&
		    (!stack_addr || i + 1 >= pointers->len || !sp[i + 1]))
			return i;
	return sites->len;
}

static void merge_take_native(struct merge *merge, size_t end)
{
	while (merge->next < end)
		g_ptr_array_add(merge->merged,
				site_ref(merge->unwinding->sites->pdata[merge->next++]));
}

/* With a @stack_addr of 0, the group's outer end was not reached. */
static bool merge_place_group(struct merge *merge, uint64_t stack_addr)
{
	size_t evaluator = merge_find_evaluator(merge, stack_addr);
	bool found = evaluator < merge->unwinding->sites->len;

	if (!found && stack_addr && merge->unwinding->whole)
		return false;
	/* Where the native stack gave out, the Python frames go on. */
	if (found || !merge->unwinding->whole)
		merge_take_native(merge, evaluator);
	merge->next += found;
	for (size_t i = 0; i < merge->group->len; i++)
		g_ptr_array_add(merge->merged, site_ref(merge->group->pdata[i]));
	g_ptr_array_set_size(merge->group, 0);
	return true;
}

static enum python_end merge_run(struct merge *merge, struct python_codes *codes,
				 const struct record *record)
{
	for (const struct segment *segment = record->python; segment;
	     segment = record_next_segment(record, segment)) {
		struct site *site = NULL;

		if (segment->type == SEGMENT_PYTHON_END)
			return segment->value;
		if (segment->type == SEGMENT_PYTHON_ENTRY &&
		    !merge_place_group(merge, segment->value))
			break;
		if (segment->type == SEGMENT_PYTHON_FRAME &&
		    !python_codes_locate(codes, segment, record->status->header.time_ns, &site))
			break;
		if (site)
			g_ptr_array_add(merge->group, site);
	}
	return PYTHON_END_BROKEN;
}

bool python_frames_merge(struct python_codes *codes, const struct record *record,
			 struct unwinding *unwinding)
{
	g_autoptr(GPtrArray) merged = g_ptr_array_new_full(unwinding->sites->len, site_unref);
	g_autoptr(GPtrArray) group = g_ptr_array_new();
	struct merge merge = {unwinding, merged, group};
	enum python_end end = merge_run(&merge, codes, record);

	if (end == PYTHON_END_BROKEN)
		return false;
	if (group->len)
		merge_place_group(&merge, 0);
	if (end == PYTHON_END_WHOLE) {
		merge_take_native(&merge, unwinding->sites->len);
	} else {
		unwinding->whole = false;
		unwinding->truncation = TRUNCATION_STACK_LIMIT;
	}
	g_ptr_array_set_size(unwinding->sites, 0);
	g_ptr_array_extend_and_steal(unwinding->sites, g_steal_pointer(&merged));
	return true;
}
