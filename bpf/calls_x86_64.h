/* Probes on the first and last instructions of native functions. */
#pragma once

#include "bpf/calls_stack.h"

#include <asm/processor-flags.h>
#include <asm/ptrace.h>

#define USER_CODE_SEGMENT_64 0x33
#define OWNER_GOROUTINE (1ULL << 63)

/* Since Linux 6.18, a program that moves the instruction pointer spares the single step. */
const volatile bool performs_returns;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct call_site);
} sites SEC(".maps");

struct thread_struct___shadow {
	struct {
		__u64 base;
	} shstk;
} __attribute__((preserve_access_index));

/* Jcc's conditions come in pairs, of which the odd one is the negation (Intel SDM, B.1.4.7). */
__noinline int condition_holds(__u32 condition, __u64 flags)
{
	__u64 carry = flags >> X86_EFLAGS_CF_BIT & 1, zero = flags >> X86_EFLAGS_ZF_BIT & 1;
	__u64 sign = flags >> X86_EFLAGS_SF_BIT & 1, overflow = flags >> X86_EFLAGS_OF_BIT & 1;
	__u64 parity = flags >> X86_EFLAGS_PF_BIT & 1, less = sign ^ overflow;
	__u64 pairs = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		      parity << 5 | less << 6 | (less | zero) << 7;

	return condition >= SITE_ALWAYS || ((pairs >> (condition / 2) ^ condition) & 1);
}

/* A goroutine's stack moves, so a position in it is measured from its end. */
static __always_inline bool event_place_in_goroutine(struct call_event *event, __u64 g_addr)
{
	struct {
		__u64 low, high;
	} stack;

	if (bpf_probe_read_user(&stack, sizeof(stack), (void *)g_addr) ||
	    event->position < stack.low || event->position >= stack.high)
		return false;
	event->owner = g_addr | OWNER_GOROUTINE;
	event->position -= stack.high;
	return true;
}

static __always_inline bool has_shadow_stack(void)
{
	struct thread_struct___shadow *thread = (void *)&bpf_get_current_task_btf()->thread;

	return bpf_core_field_exists(thread->shstk) && BPF_CORE_READ(thread, shstk.base);
}

/* Does what the `ret` would, unless a debugger or a shadow stack has to see the real one. */
static __always_inline bool return_perform(struct pt_regs *regs)
{
	__u64 sp = regs->rsp, return_addr;

	if ((__u16)regs->cs != USER_CODE_SEGMENT_64 || regs->eflags & X86_EFLAGS_TF ||
	    has_shadow_stack() || bpf_probe_read_user(&return_addr, 8, (void *)sp) ||
	    return_addr == regs->rip)
		return false;
	regs->rip = return_addr;
	regs->rsp = sp + 8;
	return true;
}

SEC("uprobe")
int hit_site(struct pt_regs *regs)
{
	__u32 index = bpf_get_attach_cookie(regs);
	struct call_site *site = bpf_map_lookup_elem(&sites, &index);

	if (!site || !hit_begin(costs.emulated_ns))
		return 0;

	site->hits++;

	/* Another trace's probe on this instruction may have performed the return already. */
	bool has_returned = site->flags & SITE_PLAIN_RETURN &&
			    (regs->rip & SITE_PAGE_MASK) != site->page_offset;
	bool is_stepped = !(site->flags & SITE_EMULATED) && !has_returned;
	struct call_event event = {thread_owner(), regs->rsp + site->stack_bytes - 8 * has_returned,
				   regs->rip, site->enters, site->flags & SITE_IN_LOOP};

	if (site->flags & SITE_GO && !event_place_in_goroutine(&event, regs->r14)) {
		COUNT(lost);
	} else {
		if (site->enters != CALLS_NO_FUNCTION)
			call_enter(&event);
		event.function = site->leaves;
		if (site->leaves != CALLS_NO_FUNCTION &&
		    condition_holds(site->condition, regs->eflags))
			call_leave(&event);
		/* The call's own entry vouches that the thread still stands on the `ret`. */
		if (performs_returns && site->flags & SITE_PLAIN_RETURN && event.entry_addr &&
		    regs->rip == event.entry_addr + site->from_entry && return_perform(regs))
			is_stepped = false;
	}
	if (is_stepped)
		__sync_fetch_and_add(&counters.cost_ns, costs.stepped_ns - costs.emulated_ns);
	return 0;
}
