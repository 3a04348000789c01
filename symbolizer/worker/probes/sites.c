#include "symbolizer/worker/probes/sites.h"

#include "symbolizer/worker/layout.h"

#include <inttypes.h>

enum {
	MAX_ENTRY_DISTANCE = 8, /* in instructions, as the next */
	MAX_STACK_CHECK = 8,
	MAX_ENTRY_FRAME_BYTES = 1 << 20,
};

static bool refuse_at(struct body *body, const char *what, const struct instruction *instruction)
{
	return body_refuse(body, "%s at 0x%" PRIx64 "; trace its callers", what,
			   instruction->elf_vaddr);
}

static bool goes_on(const struct instruction *instruction)
{
	return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_PADDING ||
	       instruction->flow == FLOW_CALL || instruction->flow == FLOW_BRANCH;
}

/* NULL at the end of a part. */
static struct instruction *next_of(const struct body *body, struct instruction *instruction)
{
	const struct body_part *part = body_find_part(body, instruction->elf_vaddr);

	return instruction->elf_vaddr + instruction->size < part->high_vaddr ? instruction + 1
									     : NULL;
}

/* glibc jumps over a lock prefix while it has one thread. No probe goes on a locked instruction. */
static struct instruction *find_target(const struct body *body, const struct instruction *jump)
{
	struct instruction *before = body_find(body, jump->target_vaddr - 1);

	return before && before->is_locked ? before : body_find(body, jump->target_vaddr);
}

/* A tail jump needs an empty frame. Without one, or with a table of our own labels, it is a switch.
 */
static bool is_switch(const struct body *body, const struct instruction *jump)
{
	if (jump->flow != FLOW_INDIRECT)
		return jump->flow == FLOW_TABLE;
	return jump->frame_bytes != 0 || (jump->target_vaddr != body->parts[0].low_vaddr &&
					  body_find(body, jump->target_vaddr));
}

/* A jump to the entry is a call if the frame is built anew there; if not, it closes a loop. */
static bool is_call_of_self(const struct body *body, const struct instruction *jump)
{
	const struct instruction *first = body_at(body, 0);

	return !body->is_go && jump->target_vaddr == first->elf_vaddr &&
	       (first->is_landing_mark || first->moves_sp);
}

static bool is_exit(const struct body *body, const struct instruction *instruction)
{
	if (instruction->flow == FLOW_INDIRECT)
		return !is_switch(body, instruction);
	if (!is_direct_jump(instruction))
		return instruction->flow == FLOW_RETURN;
	if (body_find_part(body, instruction->target_vaddr))
		return is_call_of_self(body, instruction);
	/* What cannot happen is compiled to a jump to the function's very end. */
	return instruction->frame_bytes == 0 ||
	       instruction->target_vaddr !=
		       body_find_part(body, instruction->elf_vaddr)->high_vaddr;
}

static bool check_instruction(struct body *body, const struct instruction *instruction)
{
	uint64_t target_vaddr = instruction->target_vaddr;
	bool is_internal = body_find_part(body, target_vaddr);

	if (instruction->flow == FLOW_FOREIGN ||
	    (!instruction->only_takes_address && body_find_part(body, instruction->operand_vaddr)))
		return refuse_at(body, "it seems to have data among its code", instruction);
	if (instruction->forks_stack || (instruction->loads_sp && instruction->frame_bytes >= 0))
		return refuse_at(body, "it switches stacks", instruction);
	if (instruction->frame_bytes == FRAME_UNKNOWN)
		return refuse_at(body, "its unwind rules show no caller", instruction);
	if (!is_internal)
		return true;

	struct instruction *target = find_target(body, instruction);

	if (!target)
		return refuse_at(body, "it branches into the middle of an instruction",
				 instruction);
	if (instruction->flow == FLOW_CALL &&
	    target_vaddr != body_find_part(body, target_vaddr)->low_vaddr)
		return refuse_at(body, "it calls into its own middle", instruction);
	target->is_target |= instruction->flow != FLOW_CALL && !is_call_of_self(body, instruction);
	return true;
}

/* Marks what direct jumps lead to from the entry. */
static bool mark_reached(struct body *body)
{
	g_autoptr(GPtrArray) pending = g_ptr_array_new();

	g_ptr_array_add(pending, body_at(body, 0));
	while (pending->len) {
		struct instruction *at = g_ptr_array_steal_index(pending, pending->len - 1);
		bool may_go_on = true; /* a call may be of a function that does not return */

		for (; at && !at->is_reached; at = next_of(body, at)) {
			at->is_reached = true;
			if (is_direct_jump(at))
				g_ptr_array_add(pending, find_target(body, at));
			if (!goes_on(at))
				break;
			if (at->flow != FLOW_PADDING)
				may_go_on = at->flow != FLOW_CALL && at->frame_bytes == 0;
			if (may_go_on && !next_of(body, at))
				return refuse_at(body, "it runs on into the next function", at);
		}
	}
	return true;
}

static bool has_switch(const struct body *body)
{
	for (guint i = 0; i < body->instructions->len; i++)
		if (body_at(body, i)->is_reached && is_switch(body, body_at(body, i)))
			return true;
	return false;
}

/* Bytes that nothing leads to may be data, and a jump that seems to leave may lead to them. */
static bool check_unreached(struct body *body)
{
	const struct instruction *stray = NULL, *indirect = NULL;
	bool may_catch =
		body->is_go || elf_file_section(body->reader->module.binary, ".gcc_except_table");
	bool may_be_case = has_switch(body), is_handler = false;

	for (guint i = 0; i < body->instructions->len; i++) {
		const struct instruction *at = body_at(body, i);
		const struct instruction *label = body_find(body, at->operand_vaddr);

		if (body_find_part(body, at->operand_vaddr) && !(label && label->is_reached))
			return refuse_at(
				body, "it takes an address that may be of data among its code", at);
		if (at->flow == FLOW_INDIRECT && !at->operand_vaddr && is_exit(body, at))
			indirect = at;
		/* An exception lands in the frame of a call, and the handler runs on from there. */
		is_handler = !at->is_reached && may_catch && (is_handler || at->frame_bytes != 0);
		if (at->is_reached || may_be_case || is_handler || at->flow == FLOW_PADDING ||
		    at->flow == FLOW_TRAP)
			continue;
		if (!stray || is_exit(body, at))
			stray = at;
	}
	if (stray && indirect)
		return refuse_at(body, "it has a jump that may or may not leave it", indirect);
	if (stray && is_exit(body, stray))
		return refuse_at(body, "it has data, or code that nothing leads to,", stray);
	return true;
}

static struct probe_site site_at(const struct body *body, const struct instruction *instruction,
				 enum probe_kind kind)
{
	return (struct probe_site){
		.file_offset = layout_code_offset(body->reader->module.binary,
						  instruction->elf_vaddr, instruction->size),
		.stack_bytes = instruction->frame_bytes,
		.kind = kind,
		.condition = kind == PROBE_TAIL_JUMP ? instruction->condition : PROBE_ALWAYS,
		.is_emulated = instruction->probing == PROBING_EMULATED,
	};
}

static bool find_exits(struct body *body, GArray *exits)
{
	for (guint i = 0; i < body->instructions->len; i++) {
		const struct instruction *at = body_at(body, i);

		if (!is_exit(body, at))
			continue;
		if (at->frame_bytes != 0)
			return refuse_at(body, "it leaves with its frame still on the stack", at);
		if (at->probing == PROBING_UNSAFE)
			return refuse_at(body, "the kernel cannot probe its exit", at);

		struct probe_site site =
			site_at(body, at, at->flow == FLOW_RETURN ? PROBE_RETURN : PROBE_TAIL_JUMP);

		g_array_append_val(exits, site);
	}
	if (exits->len > PROBE_MAX_EXITS)
		return body_refuse(body, "it has more than %d exits", PROBE_MAX_EXITS);
	return exits->len || body_refuse(body, "it never returns; trace what it calls");
}

static bool calls_morestack(const struct body *body, const struct instruction *call)
{
	struct go_function callee;

	return call->flow == FLOW_CALL &&
	       go_table_find(body->reader->module.go, call->target_vaddr, &callee) &&
	       g_str_has_prefix(callee.name, "runtime.morestack");
}

static bool leads_to_morestack(const struct body *body, const struct instruction *branch)
{
	struct instruction *at = body_find(body, branch->target_vaddr);

	while (at && (at->flow == FLOW_NEXT || at->flow == FLOW_PADDING))
		at = next_of(body, at);
	return at && calls_morestack(body, at);
}

/* A Go function that had to grow its stack starts over, so a call begins once the check has passed.
 */
static struct instruction *skip_stack_check(struct body *body)
{
	struct instruction *start = body_at(body, 0);
	bool has_called = false;

	for (guint i = 0; i < body->instructions->len; i++) {
		struct instruction *at = body_at(body, i);

		if (i < MAX_STACK_CHECK && at->flow == FLOW_BRANCH && leads_to_morestack(body, at))
			start = next_of(body, at) ?: start;
		if (at->reads_tls && !has_called) {
			body_refuse(
				body,
				"it is entered without its goroutine in a register, as wrappers "
				"for assembly are");
			return NULL;
		}
		if (start == body_at(body, 0) && calls_morestack(body, at)) {
			refuse_at(body, "it grows its stack in an unknown way", at);
			return NULL;
		}
		has_called |= at->flow == FLOW_CALL;
	}
	return start;
}

/* Lower is better. Under a shadow stack, a call that the kernel emulates could not return. */
static int entry_cost(const struct body *body, const struct instruction *at)
{
	if (at->probing == PROBING_UNSAFE || at->flow == FLOW_CALL)
		return INT_MAX;
	return is_exit(body, at) ? 3 : at->is_landing_mark ? 2 : at->probing != PROBING_EMULATED;
}

/* Any instruction that runs exactly once whenever @start does will do: the cheapest is taken. */
static const struct instruction *choose_entry(const struct body *body, struct instruction *start)
{
	struct instruction *best = start, *at = start;

	for (int i = 0;
	     i < MAX_ENTRY_DISTANCE && (at->flow == FLOW_NEXT || at->flow == FLOW_PADDING); i++) {
		struct instruction *next = next_of(body, at);

		if (!next || next->is_target || next->frame_bytes < 0 ||
		    next->frame_bytes > MAX_ENTRY_FRAME_BYTES ||
		    at->moves_sp != (next->frame_bytes != at->frame_bytes))
			break;
		at = next;
		if (entry_cost(body, at) < entry_cost(body, best))
			best = at;
	}
	return best;
}

bool sites_find(struct body *body, struct wire_function *function, GArray *exits)
{
	for (guint i = 0; i < body->instructions->len; i++)
		if (!check_instruction(body, body_at(body, i)))
			return false;
	if (!mark_reached(body) || !check_unreached(body) || !find_exits(body, exits))
		return false;

	struct instruction *start = body->is_go ? skip_stack_check(body) : body_at(body, 0);

	if (!start)
		return false;
	if (start->frame_bytes != 0)
		return body_refuse(body, "it is not entered by a call; trace what jumps to it");

	const struct instruction *entry = choose_entry(body, start);

	if (entry_cost(body, entry) == INT_MAX)
		return refuse_at(body, "the kernel cannot safely probe its first instruction",
				 entry);
	function->entry = site_at(body, entry, PROBE_ENTRY);
	function->loops_to_entry = start->is_target;
	return true;
}
