#include "symbolizer/worker/go/go_rules.h"

enum {
	WORD_BYTES = 8,
	UCONTEXT_REGS_OFFSET = 40,
	PROLOGUE_BYTES = 32,
	ADD_TO_SP_BYTES = 4,
};

enum shape {
	PLAIN,
	ROOT,		/* nothing called it, or what did has left the thread */
	REALIGNS,	/* it moves the stack pointer, and only the frame pointer finds the frame */
	CALLED_FROM_C,	/* its caller needs the frame pointer back */
	SIGNAL_HANDLER, /* a ucontext_t lies above the return address */
	SIGNAL_RETURN,	/* a ucontext_t lies on top of the stack */
};

struct treatment {
	const char *name;
	enum shape shape;
	enum unwind_go go;
};

/* From runtime/asm_amd64.s and sys_linux_amd64.s. */
static const struct treatment treatments[] = {
	{"runtime.goexit", ROOT, UNWIND_GO_PLAIN},
	{"runtime.mstart", ROOT, UNWIND_GO_PLAIN},
	{"runtime.rt0_go", ROOT, UNWIND_GO_PLAIN},
	{"runtime.mcall", ROOT, UNWIND_GO_PLAIN},
	{"runtime.gogo", ROOT, UNWIND_GO_PLAIN},
	{"gogo", ROOT, UNWIND_GO_PLAIN},
	{"runtime.clone", PLAIN, UNWIND_GO_CLONE},
	{"runtime.systemstack", PLAIN, UNWIND_GO_SYSTEMSTACK},
	{"runtime.morestack", PLAIN, UNWIND_GO_MORESTACK},
	{"runtime.asmcgocall", PLAIN, UNWIND_GO_CALLS_C},
	{"runtime.cgocallback", PLAIN, UNWIND_GO_CALLBACK},
	{"runtime.asyncPreempt", PLAIN, UNWIND_GO_INTERRUPTS},
	{"runtime.sigtramp", SIGNAL_HANDLER, UNWIND_GO_INTERRUPTS},
	{"runtime.sigreturn", SIGNAL_RETURN, UNWIND_GO_INTERRUPTS},
	{"runtime.sigreturn__sigaction", SIGNAL_RETURN, UNWIND_GO_INTERRUPTS},
	{"crosscall2", CALLED_FROM_C, UNWIND_GO_PLAIN},
	/* For Go 1.16, which does not flag them. */
	{"runtime.nanotime1", REALIGNS, UNWIND_GO_PLAIN},
	{"runtime.walltime1", REALIGNS, UNWIND_GO_PLAIN},
};

static struct treatment treatment_of(const struct go_table *table,
				     const struct go_function *function)
{
	/* Assembly shares its name with a wrapper in Go. In Go 1.16, mstart is Go itself. */
	for (size_t i = 0; i < G_N_ELEMENTS(treatments); i++)
		if (strcmp(function->name, treatments[i].name) == 0 &&
		    (treatments[i].shape == ROOT || go_function_is_assembly(table, function)))
			return treatments[i];
	return (struct treatment){NULL, function->writes_sp ? REALIGNS : PLAIN, UNWIND_GO_PLAIN};
}

static struct unwind_save saved_at(int32_t offset)
{
	return (struct unwind_save){.kind = UNWIND_SAVE_AT_OFFSET, .operand = offset};
}

static void restore_from_ucontext(struct frame_rule *rule)
{
	static const uint8_t order[] = {
		UNWIND_R8,  UNWIND_R9,	UNWIND_R10, UNWIND_R11, UNWIND_R12, UNWIND_R13,
		UNWIND_R14, UNWIND_R15, UNWIND_RDI, UNWIND_RSI, UNWIND_RBP, UNWIND_RBX,
		UNWIND_RDX, UNWIND_RAX, UNWIND_RCX, UNWIND_RSP, UNWIND_RIP,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		rule->saves[order[i]] = saved_at(UCONTEXT_REGS_OFFSET + i * WORD_BYTES);
}

/* Go's own callers need no frame pointer to be unwound, so it is not recovered for them. */
static struct frame_rule rule_by_size(struct treatment treatment, int32_t frame_bytes)
{
	struct frame_rule rule = {
		.cfa_reg = UNWIND_SP,
		.cfa_operand = treatment.shape == SIGNAL_RETURN ? 0 : frame_bytes + WORD_BYTES,
		.go = treatment.go,
		.saves[UNWIND_PC] = saved_at(UNWIND_RECORD_PC_OFFSET),
	};

	if (treatment.shape == ROOT)
		rule.saves[UNWIND_PC] = (struct unwind_save){.kind = UNWIND_SAVE_UNDEFINED};
	else if (treatment.shape == CALLED_FROM_C && frame_bytes)
		rule.saves[UNWIND_FP] = saved_at(UNWIND_RECORD_FP_OFFSET);
	else if (treatment.shape == SIGNAL_HANDLER || treatment.shape == SIGNAL_RETURN)
		restore_from_ucontext(&rule);
	return rule;
}

/* The address after the prologue's "mov %rsp,%rbp" or "lea N(%rsp),%rbp"; or the function's end. */
static uint64_t find_pointer_set(const struct elf_file *file, const struct go_function *function)
{
	struct cursor code = elf_file_at(file, function->low_vaddr);

	for (uint64_t offset = 0; offset < PROLOGUE_BYTES; offset++, cursor_u8(&code)) {
		struct cursor instruction = code;
		uint32_t bytes = cursor_u32(&instruction);
		unsigned int length = (bytes & 0xffffff) == 0xe58948 ? 3
				      : bytes == 0x242c8d48	     ? 4
				      : bytes == 0x246c8d48	     ? 5
				      : bytes == 0x24ac8d48	     ? 8
								     : 0;

		if (length)
			return function->low_vaddr + offset + length;
	}
	return function->high_vaddr;
}

void go_rules_add(const struct elf_file *file, const struct go_table *table,
		  const struct go_function *function, struct table_builder *builder)
{
	struct treatment treatment = treatment_of(table, function);
	struct go_series run = go_function_frame_sizes(table, function);
	uint64_t end_vaddr = function->low_vaddr;
	uint64_t pointer_vaddr = treatment.shape == REALIGNS ? find_pointer_set(file, function)
							     : function->high_vaddr;
	const struct frame_rule by_pointer = {
		.cfa_reg = UNWIND_FP,
		.cfa_operand = -UNWIND_RECORD_FP_OFFSET,
		.go = UNWIND_GO_PLAIN,
		.saves[UNWIND_PC] = saved_at(UNWIND_RECORD_PC_OFFSET),
		.saves[UNWIND_FP] = saved_at(UNWIND_RECORD_FP_OFFSET),
	};

	while (go_series_next(&run) && run.value >= 0 && run.value <= INT32_MAX - WORD_BYTES) {
		struct frame_rule by_size = rule_by_size(treatment, run.value);
		uint64_t from_vaddr = MAX(run.low_vaddr, pointer_vaddr);

		table_builder_add_row(builder, run.low_vaddr, &by_size,
				      run.low_vaddr == function->low_vaddr);
		/* At the instruction that pops the frame, the pointer may be the caller's again. */
		if (run.value && from_vaddr + ADD_TO_SP_BYTES < run.high_vaddr) {
			table_builder_add_row(builder, from_vaddr, &by_pointer, false);
			table_builder_add_row(builder, run.high_vaddr - ADD_TO_SP_BYTES, &by_size,
					      false);
		}
		end_vaddr = run.high_vaddr;
	}
	table_builder_add_row(builder, end_vaddr, NULL, false);
}
