#include "daemon/capture/code/unwinder.h"

#include "daemon/capture/code/frame_x86_64.h"
#include "daemon/capture/code/go_frames.h"
#include "daemon/capture/code/hotspot_x86_64.h"
#include "daemon/capture/code/prologue_x86_64.h"

/* A snapshot has room for no more return addresses, so only a loop could exceed it. */
#define MAX_FRAMES (SNAPSHOT_MAX_BYTES / 8)

/* What _start may push before its first call. */
#define ENTRY_FRAME_BYTES 32

/* The largest frame that a frameless leaf is believed to have been called from. */
#define CALLER_FRAME_BYTES (16 << 10)

struct cursor {
	struct unwind_regs regs;
	enum address_kind kind;
};

static bool end_whole(struct unwinding *unwinding)
{
	unwinding->whole = true;
	return false;
}

static bool end_truncated(struct unwinding *unwinding, enum truncation why)
{
	unwinding->whole = false;
	unwinding->truncation = why;
	return false;
}

static bool site_keeps_pointers(const struct site *site)
{
	return site->module->layout && site->module->layout->keeps_frame_pointers;
}

static bool site_is_jit(const struct site *site)
{
	return site->module->kind == MODULE_SCRIPT ||
	       (site->module->kind == MODULE_OPAQUE && !site->module->path);
}

/* Adds the frame at @addr. NULL ends the walk; only a leaf is added without a mapping. */
static struct site *frame_add(struct unwinding *unwinding, uint64_t addr, enum address_kind kind,
			      bool is_leaf)
{
	struct locator *locator = unwinding->locator;
	struct site *site = locator_find(locator, addr, kind);

	if (site) {
		g_ptr_array_add(unwinding->sites, site);
		return site;
	}
	if (is_leaf && !locator->busy) {
		struct module *unknown = modules_intern_opaque(locator->modules, "[unknown]",
							       "no mapping was known there");

		g_ptr_array_add(unwinding->sites, module_get_site(unknown, addr, true));
	}
	end_truncated(unwinding,
		      kind == ADDRESS_GUESS ? TRUNCATION_NO_RULE : TRUNCATION_NO_MAPPING);
	return NULL;
}

/* A return address that was planted, not pushed by a call, stands for itself. */
static void frame_rename_as_planted(struct unwinding *unwinding, struct site *site)
{
	struct site *planted = module_get_site(site->module, site->addr + 1, true);

	g_ptr_array_remove_index(unwinding->sites, unwinding->sites->len - 1);
	g_ptr_array_add(unwinding->sites, planted);
}

static void note_pointers(struct unwinding *unwinding, const struct site *site,
			  const struct unwind_rule *rule, bool is_leaf)
{
	if (rule && unwind_rule_go(rule)) {
		/* With cgo, any stack may pass through C that keeps none. */
		if (unwinding->evidence != POINTERS_OMITTED)
			unwinding->evidence =
				unwinding->go.has_libc ? POINTERS_OMITTED : POINTERS_PROMISED;
	} else if (site_keeps_pointers(site)) {
		if (unwinding->evidence != POINTERS_OMITTED)
			unwinding->evidence = POINTERS_PROMISED;
	} else if (site_is_jit(site) || (!is_leaf && rule && !unwind_rule_is_outermost(rule) &&
					 !unwind_rule_follows_frame_pointer(rule))) {
		/* Only a snapshot shows whether code made at run time keeps them. */
		unwinding->evidence = POINTERS_OMITTED;
	}
}

static bool end_at_step(struct unwinding *unwinding, enum unwind_step step)
{
	if (step == UNWIND_STEP_OUTERMOST)
		return end_whole(unwinding);
	return end_truncated(unwinding, step == UNWIND_STEP_NO_MEMORY ? TRUNCATION_STACK_LIMIT
								      : TRUNCATION_BAD_RULE);
}

static bool step_by_rule(struct unwinding *unwinding, struct cursor *cursor, struct site *site,
			 const struct unwind_rule *rule)
{
	uint64_t sp = cursor->regs.value[UNWIND_SP];
	uint64_t initial_sp = unwinding->locator->context->initial_sp;
	bool is_signal = unwind_rule_is_signal_frame(rule);
	enum unwind_step step = unwind_rule_step(site->module->layout->table, rule,
						 unwinding->memory, &cursor->regs);

	if (is_signal && !site->starts_instruction)
		frame_rename_as_planted(unwinding, site);
	if (step != UNWIND_STEP_OK)
		return end_at_step(unwinding, step);

	uint64_t caller_sp = cursor->regs.value[UNWIND_SP];

	/* An entry point written in C has ordinary rules, which lead to argc. */
	if (!is_signal && initial_sp - sp < SNAPSHOT_MAX_BYTES && caller_sp == initial_sp + 8)
		return end_whole(unwinding);
	/* vfork() keeps its return address in a register, so a leaf may have no frame at all. */
	if (!is_signal && caller_sp < sp + (cursor->kind != ADDRESS_INSTRUCTION))
		return end_truncated(unwinding, TRUNCATION_BAD_RULE);
	cursor->kind = is_signal ? ADDRESS_INSTRUCTION : ADDRESS_RETURN;
	return true;
}

static bool step_in_go(struct unwinding *unwinding, struct cursor *cursor, const struct site *site,
		       const struct unwind_rule *rule)
{
	enum unwind_step step = go_frame_step(&unwinding->go, site->module->layout->table, rule,
					      cursor->kind == ADDRESS_INSTRUCTION,
					      unwinding->memory, &cursor->regs);

	if (step != UNWIND_STEP_OK)
		return end_at_step(unwinding, step);
	cursor->kind =
		unwind_rule_go(rule) == UNWIND_GO_INTERRUPTS ? ADDRESS_INSTRUCTION : ADDRESS_RETURN;
	return true;
}

static bool step_by_pointer(struct unwinding *unwinding, struct cursor *cursor,
			    const struct site *site)
{
	if (site_keeps_pointers(site) && cursor->regs.value[UNWIND_FP] == 0)
		return end_whole(unwinding);
	/* A goroutine's stack may lie below the system stack. */
	if (site_keeps_pointers(site) && cursor->regs.value[UNWIND_SP] >= unwinding->go.stack_high)
		cursor->regs.value[UNWIND_SP] =
			MIN(cursor->regs.value[UNWIND_SP], cursor->regs.value[UNWIND_FP]);
	if (!frame_step_by_pointer(unwinding->memory, &cursor->regs))
		return end_truncated(unwinding, TRUNCATION_NO_RULE);
	cursor->kind = ADDRESS_GUESS;
	return true;
}

/*
 * Whether the leaf has yet to set up its frame pointer, or has none; then @regs become the
 * caller's. Go's rules give the frame's size, but not where the frame pointer is saved.
 */
static bool leaf_step_if_frameless(struct unwinding *unwinding, struct site *leaf,
				   struct unwind_regs *regs)
{
	const struct unwind_rule *rule = site_rule(leaf);
	struct unwind_regs caller = *regs;

	if (!rule || unwind_rule_follows_frame_pointer(rule) ||
	    unwind_rule_step(leaf->module->layout->table, rule, unwinding->memory, &caller) !=
		    UNWIND_STEP_OK ||
	    caller.value[UNWIND_SP] == regs->value[UNWIND_FP] + FRAME_RECORD_BYTES)
		return false;
	/* Where Go's runtime has switched stacks, its rules describe the old one. */
	if (site_keeps_pointers(leaf) && regs->value[UNWIND_FP] &&
	    regs->value[UNWIND_FP] - caller.value[UNWIND_SP] > CALLER_FRAME_BYTES)
		return false;
	*regs = caller;
	return true;
}

static void walk(struct unwinding *unwinding, struct cursor cursor, bool may_speculate);

/*
 * Hand-written code without rules often has no frame either. That is taken to be so only if the
 * word on top of the stack leads all the way to the thread's entry point.
 */
static bool walk_as_frameless(struct unwinding *unwinding, struct cursor cursor)
{
	unsigned int depth = unwinding->sites->len;

	if (!frame_step_from_entry(unwinding->memory, &cursor.regs))
		return false;
	cursor.kind = ADDRESS_GUESS;
	walk(unwinding, cursor, false);
	if (unwinding->whole || unwinding->locator->busy)
		return true;
	g_ptr_array_set_size(unwinding->sites, depth);
	return false;
}

/* V8's copy of its interpreter's entry, for one function. Its frame holds no stale words. */
static bool site_interprets(const struct site *site)
{
	return site->module->kind == MODULE_SCRIPT && site->name && site->name->n_frames &&
	       site->name->frames[0].function && site->name->frames[0].function[0] == '~';
}

/* V8's bytecode handlers have no rules and no frame, and run on a stack of any alignment. */
static bool step_if_in_handler(struct unwinding *unwinding, struct cursor *cursor)
{
	struct unwind_regs caller = cursor->regs;

	if (!frame_step_from_slot(unwinding->memory, &caller, caller.value[UNWIND_SP]))
		return false;

	const struct mapping *code =
		address_space_find(unwinding->locator->space, caller.value[UNWIND_PC]);

	if (!code || code->file->backing != BACKING_ANONYMOUS)
		return false;

	struct site *site =
		locator_find(unwinding->locator, caller.value[UNWIND_PC], ADDRESS_GUESS);
	bool interprets = site && site_interprets(site);

	if (site)
		site_unref(site);
	if (interprets)
		*cursor = (struct cursor){caller, ADDRESS_GUESS};
	return interprets;
}

static bool step_if_at_edge(struct unwinding *unwinding, struct cursor *cursor,
			    const struct site *leaf)
{
	int slot = site_interprets(leaf)
			   ? 0
			   : prologue_find_return_slot(unwinding->locator->context->leaf_code);
	struct unwind_regs caller = cursor->regs;

	if (slot < 0 ||
	    !frame_step_from_slot(unwinding->memory, &caller, caller.value[UNWIND_SP] + slot) ||
	    !address_space_find(unwinding->locator->space, caller.value[UNWIND_PC]))
		return false;
	*cursor = (struct cursor){caller, ADDRESS_GUESS};
	return true;
}

static bool step_in_jit(struct unwinding *unwinding, struct cursor *cursor, const struct site *site)
{
	uint64_t sp = cursor->regs.value[UNWIND_SP], fp = cursor->regs.value[UNWIND_FP];

	if (unwinding->sites->len == 1 && step_if_at_edge(unwinding, cursor, site))
		return true;
	if (!step_by_pointer(unwinding, cursor, site))
		return false;

	const struct mapping *caller =
		address_space_find(unwinding->locator->space, cursor->regs.value[UNWIND_PC]);
	bool called_by_vm = caller && caller->file->backing == BACKING_FILE &&
			    g_str_has_suffix(caller->file->clue.path, "/libjvm.so");

	return !hotspot_hides_frames(unwinding->memory, sp, fp, called_by_vm) ||
	       end_truncated(unwinding, TRUNCATION_NO_RULE);
}

static bool step_without_rule(struct unwinding *unwinding, struct cursor *cursor, struct site *site,
			      bool may_speculate)
{
	const struct code_layout *layout = site->module->layout;
	uint64_t initial_sp = unwinding->locator->context->initial_sp;

	if (site_is_unreadable(site))
		return end_truncated(unwinding, TRUNCATION_NO_FILE);
	if (site_is_jit(site))
		return step_in_jit(unwinding, cursor, site);
	if (layout && initial_sp - cursor->regs.value[UNWIND_SP] <= ENTRY_FRAME_BYTES)
		return end_whole(unwinding);
	if (layout && go_frame_step_from_stub(&unwinding->go, unwinding->memory, &cursor->regs)) {
		cursor->kind = ADDRESS_RETURN;
		return true;
	}
	/* No rule covers a clone() that switches stacks, since it would be wrong for one side. */
	if (layout && !layout->keeps_frame_pointers && unwinding->sites->len == 1 &&
	    frame_is_newborn(unwinding->locator->context))
		return end_whole(unwinding);
	/* makecontext() has its function return to the first instruction of a trampoline. */
	if (layout && cursor->kind == ADDRESS_RETURN &&
	    unwind_table_starts_function(layout->table, site->addr + 1)) {
		frame_rename_as_planted(unwinding, site);
		return end_whole(unwinding);
	}
	if (layout && unwinding->sites->len == 1 && !layout->keeps_frame_pointers &&
	    (step_if_at_edge(unwinding, cursor, site) || step_if_in_handler(unwinding, cursor)))
		return true;
	if (layout && may_speculate && cursor->kind == ADDRESS_INSTRUCTION &&
	    !layout->keeps_frame_pointers && walk_as_frameless(unwinding, *cursor))
		return false;
	return step_by_pointer(unwinding, cursor, site);
}

/* Moves @cursor from the frame of @site to its caller's. False when the walk has ended. */
static bool step(struct unwinding *unwinding, struct cursor *cursor, struct site *site,
		 bool may_speculate)
{
	const struct unwind_rule *rule = site_rule(site);
	bool is_leaf = cursor->kind == ADDRESS_INSTRUCTION;

	note_pointers(unwinding, site, rule, is_leaf);
	if (!rule)
		return step_without_rule(unwinding, cursor, site, may_speculate);
	if (unwind_rule_go(rule))
		return step_in_go(unwinding, cursor, site, rule);
	if (!site_keeps_pointers(site) || unwind_rule_is_outermost(rule))
		return step_by_rule(unwinding, cursor, site, rule);
	if (!is_leaf || !leaf_step_if_frameless(unwinding, site, &cursor->regs))
		return step_by_pointer(unwinding, cursor, site);
	cursor->kind = ADDRESS_RETURN;
	return true;
}

static void frame_note_stack_pointer(struct unwinding *unwinding, uint64_t sp)
{
	if (!unwinding->stack_pointers)
		return;
	g_array_set_size(unwinding->stack_pointers, unwinding->sites->len - 1);
	g_array_append_val(unwinding->stack_pointers, sp);
}

static void walk(struct unwinding *unwinding, struct cursor cursor, bool may_speculate)
{
	for (size_t depth = 0; depth < MAX_FRAMES; depth++) {
		struct site *site = frame_add(unwinding, cursor.regs.value[UNWIND_PC], cursor.kind,
					      may_speculate && depth == 0);

		if (site)
			frame_note_stack_pointer(unwinding, cursor.regs.value[UNWIND_SP]);
		if (!site || !step(unwinding, &cursor, site, may_speculate))
			return;
	}
	end_truncated(unwinding, TRUNCATION_BAD_RULE);
}

void unwind_snapshot(struct unwinding *unwinding)
{
	struct cursor cursor = {.kind = ADDRESS_INSTRUCTION};

	if (!frame_load_regs(unwinding->locator->context, &cursor.regs)) {
		frame_add(unwinding, cursor.regs.value[UNWIND_PC], cursor.kind, true);
		end_truncated(unwinding, TRUNCATION_UNSUPPORTED);
		return;
	}
	walk(unwinding, cursor, true);
	if (unwinding->whole && unwinding->evidence == POINTERS_UNCLEAR)
		unwinding->evidence = POINTERS_KEPT;
}

/* Whether the chain from @leaf's frame pointer is that of its callers; adds one that it skips. */
static bool chain_begin(struct unwinding *unwinding, struct site *leaf, struct unwind_regs *regs)
{
	const struct unwind_rule *rule = site_rule(leaf);
	struct unwind_regs caller = *regs;
	uint64_t fp = regs->value[UNWIND_FP];

	if (!leaf_step_if_frameless(unwinding, leaf, regs)) {
		/* Left are frames that are set up, and those too large for the snapshot. */
		return !rule || site_keeps_pointers(leaf) ||
		       unwind_rule_follows_frame_pointer(rule) ||
		       unwind_rule_step(leaf->module->layout->table, rule, unwinding->memory,
					&caller) == UNWIND_STEP_OK;
	}

	struct site *skipped = frame_add(unwinding, regs->value[UNWIND_PC], ADDRESS_RETURN, false);

	if (skipped)
		note_pointers(unwinding, skipped, site_rule(skipped), false);
	return skipped && regs->value[UNWIND_FP] == fp;
}

/*
 * Go's leaves, and some of its assembly, have no frame and so hide their callers from the chain.
 * This goes by the rules as far as the top of the stack was copied. Returns how many of the chain's
 * addresses it has passed, and leaves the last frame in @site.
 */
static size_t chain_begin_in_go(struct unwinding *unwinding, struct site **site,
				struct unwind_regs regs)
{
	const struct unwind_memory *memory = unwinding->memory;
	struct cursor cursor = {regs, ADDRESS_INSTRUCTION};
	uint64_t fp = regs.value[UNWIND_FP];
	const struct unwind_rule *rule;
	size_t n_passed = 0;

	while (*site && (rule = site_rule(*site)) && unwind_rule_go(rule) &&
	       unwinding->sites->len < MAX_FRAMES && step_in_go(unwinding, &cursor, *site, rule)) {
		note_pointers(unwinding, *site, rule, false);
		if (cursor.regs.value[UNWIND_SP] == fp + FRAME_RECORD_BYTES) {
			if (!memory->read(memory->context, fp, &fp))
				break;
			n_passed++;
		}
		*site = frame_add(unwinding, cursor.regs.value[UNWIND_PC], cursor.kind, false);
	}
	return n_passed;
}

void unwind_chain(struct unwinding *unwinding, const uint64_t *return_addrs, size_t n_addrs)
{
	struct unwind_regs regs;

	frame_load_regs(unwinding->locator->context, &regs);

	struct site *site = frame_add(unwinding, regs.value[UNWIND_PC], ADDRESS_INSTRUCTION, true);

	if (site && site_rule(site) && unwind_rule_go(site_rule(site))) {
		size_t n_passed = chain_begin_in_go(unwinding, &site, regs);

		if (unwinding->whole)
			return;
		return_addrs += MIN(n_passed, n_addrs);
		n_addrs -= MIN(n_passed, n_addrs);
	} else if (site && !chain_begin(unwinding, site, &regs)) {
		if (!site_keeps_pointers(site))
			unwinding->evidence = POINTERS_OMITTED;
		end_truncated(unwinding, TRUNCATION_NO_RULE);
		return;
	}
	/* A frame that keeps no pointer hides its caller, so nothing above it can be trusted. */
	for (size_t i = 0; site && i < n_addrs && unwinding->evidence != POINTERS_OMITTED; i++) {
		if (site_is_unreadable(site)) {
			end_truncated(unwinding, TRUNCATION_NO_FILE);
			return;
		}
		site = frame_add(unwinding, return_addrs[i], ADDRESS_GUESS, false);
		if (site)
			note_pointers(unwinding, site, site_rule(site), false);
	}
	if (unwinding->evidence == POINTERS_OMITTED)
		end_truncated(unwinding, TRUNCATION_NO_RULE);
	else if (site)
		end_whole(unwinding);
}
