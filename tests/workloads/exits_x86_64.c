/* Ways out of a function that no compiler can be relied on to write. It prints what it computed. */
#include "workload.h"

#include <string.h>

#define ROUNDS 30
#define N_CONDITIONS 16
#define N_CROWD 200

__asm__(".pushsection .text\n"
	".macro begin name\n"
	"	.type \\name, @function\n"
	"	\\name: .cfi_startproc\n"
	".endm\n"
	".macro finish name\n"
	"	.cfi_endproc\n"
	"	.size \\name, . - \\name\n"
	".endm\n"
	".macro enlist name\n"
	"	.pushsection .data\n"
	"	.quad \\name\n"
	"	.popsection\n"
	".endm\n"
	".pushsection .data\n"
	"	.balign 8\n"
	"	functions:\n"
	".popsection\n"

	"begin taken; mov $1, %eax; ret; finish taken\n"

	/* With its argument as the flags, each either jumps to taken() or returns 0. */
	".irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g\n"
	"	begin if_\\cc\n"
	"	push %rdi; .cfi_adjust_cfa_offset 8\n"
	"	popfq; .cfi_adjust_cfa_offset -8\n"
	"	j\\cc taken\n"
	"	xor %eax, %eax; ret\n"
	"	finish if_\\cc; enlist if_\\cc\n"
	".endr\n"

	".irp high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, a, b, c, d, e, f, g, h, i, j\n"
	".irp low, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9\n"
	"	begin crowd_\\high\\low; mov $1, %eax; ret\n"
	"	finish crowd_\\high\\low; enlist crowd_\\high\\low\n"
	".endr\n"
	".endr\n"

	/* As GCC leaves a function that it has split, and whose head it has then cloned. */
	"begin split.part.0; mov $1, %eax; ret; finish split.part.0\n"
	".irp name, split, split.constprop.0, split.isra.0\n"
	"	begin \\name\n"
	"	test %edi, %edi; jz 1f; jmp split.part.0\n"
	"	1: xor %eax, %eax; ret\n"
	"	finish \\name; enlist \\name\n"
	".endr\n"
	".popsection");

extern const struct {
	int (*conditions[N_CONDITIONS])(long flags);
	int (*crowd[N_CROWD])(void);
	int (*clones[3])(int goes_on);
} functions __attribute__((visibility("hidden")));

/* Each condition meets every setting of the carry, parity, zero, sign and overflow flags. */
static long run_conditions(void)
{
	long sum = 0;

	for (long flags = 0; flags <= 0x8c5; flags++)
		for (int i = 0; i < N_CONDITIONS && !(flags & ~0x8c5); i++)
			sum += functions.conditions[i](flags);
	return sum;
}

/* The first is called once, the second twice, and so on. */
static long run_crowd(void)
{
	long sum = 0;

	for (int round = 0; round < N_CROWD; round++)
		for (int i = round; i < N_CROWD; i++)
			sum += functions.crowd[i]();
	return sum;
}

static long run_clones(void)
{
	long sum = 0;

	for (int i = 0; i < 3; i++)
		for (int round = 0; round < (i + 1) * ROUNDS; round++)
			sum += functions.clones[i](round % 2);
	return sum;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	printf("result %ld\n", strcmp(argv[1], "conditions") == 0 ? run_conditions()
			       : strcmp(argv[1], "crowd") == 0	  ? run_crowd()
								  : run_clones());
	return 0;
}
