/* Probes on the first and last instructions of native functions. */
#pragma once

#include "bpf/calls_stack.h"

#include <asm/processor-flags.h>
#include <asm/ptrace.h>

#define OWNER_GOROUTINE (1ULL << 63)

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct call_site);
} sites SEC(".maps");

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

SEC("uprobe")
int hit_site(struct pt_regs *regs)
{
	__u32 index = bpf_get_attach_cookie(regs);
	struct call_site *site = bpf_map_lookup_elem(&sites, &index);

	if (!site || !hit_begin(costs.emulated_ns))
		return 0;

	struct call_event event = {thread_owner(), regs->rsp + site->stack_bytes, site->enters,
				   site->enters_family, site->flags & SITE_IN_LOOP};

	site->hits++;
	if (site->flags & SITE_GO && !event_place_in_goroutine(&event, regs->r14)) {
		COUNT(lost);
	} else {
		if (site->enters != CALLS_NO_FUNCTION)
			call_enter(&event);
		event.family = site->leaves;
		if (site->leaves != CALLS_NO_FUNCTION &&
		    condition_holds(site->condition, regs->eflags))
			call_leave(&event);
	}
	if (!(site->flags & SITE_EMULATED))
		__sync_fetch_and_add(&counters.cost_ns, costs.stepped_ns - costs.emulated_ns);
	return 0;
}
