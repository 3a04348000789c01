#include "symbolizer/probes.h"
#include "symbolizer/worker/probes/decoder.h"

#include <capstone/capstone.h>
#include <sys/syscall.h>

enum {
	N_GENERAL_REGS = 16,
};

/* What last wrote a register, in the order of addresses. */
struct origin {
	bool is_offset;	      /* a signed 32 bits from an array */
	bool is_sum;	      /* of such an offset and a register */
	uint64_t table_vaddr; /* it was loaded from an array there */
	uint64_t value;	      /* a constant or an address; 0 if unknown */
};

struct decoder {
	const struct elf_file *file;
	csh handle;
	cs_insn *decoded;
	struct origin origins[N_GENERAL_REGS + 1]; /* the last stands for all other registers */
};

struct decoder *decoder_new(const struct elf_file *file)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->file = file;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK &&
	    cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
		decoder->decoded = cs_malloc(decoder->handle);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->decoded)
		cs_free(decoder->decoded, 1);
	cs_close(&decoder->handle);
	g_free(decoder);
}

static struct origin *origin_of(struct decoder *decoder, x86_reg reg)
{
	static const x86_reg regs[N_GENERAL_REGS][2] = {
		{X86_REG_RAX, X86_REG_EAX},  {X86_REG_RDX, X86_REG_EDX},
		{X86_REG_RCX, X86_REG_ECX},  {X86_REG_RBX, X86_REG_EBX},
		{X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},
		{X86_REG_RBP, X86_REG_EBP},  {X86_REG_RSP, X86_REG_ESP},
		{X86_REG_R8, X86_REG_R8D},   {X86_REG_R9, X86_REG_R9D},
		{X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
		{X86_REG_R12, X86_REG_R12D}, {X86_REG_R13, X86_REG_R13D},
		{X86_REG_R14, X86_REG_R14D}, {X86_REG_R15, X86_REG_R15D},
	};

	for (size_t i = 0; i < N_GENERAL_REGS; i++)
		if (reg == regs[i][0] || reg == regs[i][1])
			return &decoder->origins[i];
	decoder->origins[N_GENERAL_REGS] = (struct origin){0};
	return &decoder->origins[N_GENERAL_REGS];
}

/* The address of the array of pointers that @operand indexes, or 0. */
static uint64_t find_table(struct decoder *decoder, const cs_x86_op *operand)
{
	if (operand->type != X86_OP_MEM || !operand->mem.index ||
	    operand->mem.scale != sizeof(uint64_t))
		return 0;
	return origin_of(decoder, operand->mem.base)->value + operand->mem.disp;
}

static void note_origin(struct decoder *decoder, const struct instruction *instruction)
{
	const cs_x86 *x86 = &decoder->decoded->detail->x86;
	const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
	unsigned int id = decoder->decoded->id;
	struct origin origin = {0};

	if (instruction->flow == FLOW_CALL || id == X86_INS_SYSCALL)
		*origin_of(decoder, X86_REG_RAX) = origin;
	if (!x86->op_count || to->type != X86_OP_REG || !(to->access & CS_AC_WRITE))
		return;
	if (id == X86_INS_MOVSXD) {
		origin.is_offset = from->type == X86_OP_MEM && from->mem.index;
	} else if (id == X86_INS_ADD && from->type == X86_OP_REG) {
		origin.is_sum = origin_of(decoder, to->reg)->is_offset ||
				origin_of(decoder, from->reg)->is_offset;
	} else if (id == X86_INS_LEA) {
		origin.is_sum = origin_of(decoder, from->mem.base)->is_offset ||
				origin_of(decoder, from->mem.index)->is_offset;
		origin.value = instruction->operand_vaddr;
	} else if (id == X86_INS_MOV && from->type == X86_OP_IMM) {
		origin.value = from->imm;
	} else if (id == X86_INS_MOV && from->type == X86_OP_REG) {
		origin = *origin_of(decoder, from->reg);
	} else if (id == X86_INS_MOV) {
		origin.table_vaddr = find_table(decoder, from);
	}
	*origin_of(decoder, to->reg) = origin;
}

/* Position-independent code adds an offset to its table's address; other code lists addresses. */
static void describe_indirect_jump(struct decoder *decoder, struct instruction *instruction)
{
	const cs_x86_op *operand = &decoder->decoded->detail->x86.operands[0];
	struct origin origin = {.table_vaddr = find_table(decoder, operand)};

	if (operand->type == X86_OP_REG)
		origin = *origin_of(decoder, operand->reg);

	struct cursor table = elf_file_at(decoder->file, origin.table_vaddr);

	instruction->flow = origin.is_sum ? FLOW_TABLE : FLOW_INDIRECT;
	instruction->target_vaddr = origin.table_vaddr ? cursor_u64(&table) : 0;
}

static enum flow find_flow(const struct decoder *decoder)
{
	switch (decoder->decoded->id) {
	case X86_INS_NOP:
		return FLOW_PADDING;
	case X86_INS_CALL:
		return FLOW_CALL;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_JMP:
		return FLOW_JUMP;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return FLOW_BRANCH;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD0:
	case X86_INS_UD2:
	case X86_INS_UD2B:
		return FLOW_TRAP;
	case X86_INS_CLI:
	case X86_INS_STI:
	case X86_INS_IN:
	case X86_INS_INSB:
	case X86_INS_INSW:
	case X86_INS_INSD:
	case X86_INS_OUT:
	case X86_INS_OUTSB:
	case X86_INS_OUTSW:
	case X86_INS_OUTSD:
	case X86_INS_INT:
	case X86_INS_INT1:
	case X86_INS_IRET:
	case X86_INS_IRETD:
	case X86_INS_IRETQ:
	case X86_INS_LCALL:
	case X86_INS_LJMP:
	case X86_INS_RETF:
	case X86_INS_RETFQ:
		return FLOW_FOREIGN;
	default:
		return cs_insn_group(decoder->handle, decoder->decoded, CS_GRP_JUMP) ? FLOW_BRANCH
										     : FLOW_NEXT;
	}
}

static bool is_one_of(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* After the kernel's arch/x86/kernel/uprobes.c. It also finds a branch's condition. */
static enum probing find_probing(const cs_insn *decoded, struct instruction *instruction)
{
	const uint8_t *byte = decoded->bytes, *last = byte + decoded->size - 1;
	bool is_direct = instruction->target_vaddr && instruction->flow != FLOW_INDIRECT;
	bool is_unsafe = instruction->flow == FLOW_TRAP || instruction->flow == FLOW_FOREIGN;
	uint8_t rex = 0;

	/* It rejects lock, the segments that mean nothing here, and branches of 16 bits. */
	for (; byte < last && is_one_of(*byte, "\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3");
	     byte++)
		is_unsafe |=
			is_one_of(*byte, "\x26\x2e\x36\x3e\xf0") || (*byte == 0x66 && is_direct);
	if (byte < last && (*byte & 0xf0) == 0x40)
		rex = *byte++;
	if ((*byte & 0xf0) == 0x70)
		instruction->condition = *byte & 0x0f;
	else if (*byte == 0x0f && byte < last && (byte[1] & 0xf0) == 0x80)
		instruction->condition = byte[1] & 0x0f;
	else if (instruction->flow == FLOW_BRANCH)
		is_unsafe = true;
	/*
	 * It goes by the opcode alone, and so would run some of AVX as jumps, and an exchange with
	 * R8 as a nop. A step over a system call, the flags or a segment register has side effects.
	 */
	if (is_unsafe || is_one_of(*byte, "\xc4\xc5\x62\x8f\x8e\x9c\x9d") ||
	    (*byte == 0x90 && rex) || decoded->id == X86_INS_SYSCALL)
		return PROBING_UNSAFE;
	if (is_direct || *byte == 0x90 ||
	    ((*byte & 0xf8) == 0x50 && decoded->size == (rex == 0x41 ? 2 : 1)))
		return PROBING_EMULATED;
	return PROBING_STEPPED;
}

static void describe_operands(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			instruction->operand_vaddr =
				decoded->address + decoded->size + operand->mem.disp;
		if (operand->type == X86_OP_MEM && operand->mem.segment == X86_REG_FS)
			instruction->reads_tls = true;
		if (operand->type == X86_OP_REG && operand->reg == X86_REG_RSP &&
		    (operand->access & CS_AC_WRITE)) {
			instruction->moves_sp = true;
			instruction->loads_sp = decoded->id == X86_INS_MOV ||
						decoded->id == X86_INS_XCHG ||
						decoded->id == X86_INS_POP;
		}
	}
	for (size_t i = 0; i < decoded->detail->regs_write_count; i++)
		instruction->moves_sp |= decoded->detail->regs_write[i] == X86_REG_RSP;
}

static struct instruction describe(struct decoder *decoder)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_x86_op *operand = &decoded->detail->x86.operands[0];
	uint64_t number = origin_of(decoder, X86_REG_RAX)->value;
	struct instruction instruction = {
		.elf_vaddr = decoded->address,
		.size = decoded->size,
		.flow = find_flow(decoder),
		.condition = PROBE_ALWAYS,
		.only_takes_address = decoded->id == X86_INS_LEA,
		.is_landing_mark = decoded->id == X86_INS_ENDBR64,
		.is_locked = decoded->bytes[0] == 0xf0,
		.forks_stack = decoded->id == X86_INS_SYSCALL &&
			       (number == SYS_vfork || number == SYS_rt_sigreturn),
	};
	bool transfers = instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP ||
			 instruction.flow == FLOW_BRANCH;

	if (transfers && operand->type == X86_OP_IMM)
		instruction.target_vaddr = operand->imm;
	else if (instruction.flow == FLOW_JUMP)
		describe_indirect_jump(decoder, &instruction);
	describe_operands(decoded, &instruction);
	instruction.probing = find_probing(decoded, &instruction);
	note_origin(decoder, &instruction);
	return instruction;
}

uint64_t decoder_run(struct decoder *decoder, uint64_t low_vaddr, uint64_t high_vaddr,
		     GArray *instructions)
{
	struct cursor code = elf_file_at(decoder->file, low_vaddr);

	code.left = MIN(code.left, high_vaddr - low_vaddr);
	memset(decoder->origins, 0, sizeof(decoder->origins));
	while (decoder->decoded && code.left &&
	       cs_disasm_iter(decoder->handle, &code.next, &code.left, &low_vaddr,
			      decoder->decoded)) {
		struct instruction instruction = describe(decoder);

		g_array_append_val(instructions, instruction);
	}
	return low_vaddr;
}
