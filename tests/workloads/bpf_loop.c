/* Loads a BPF program named "late_program" and runs it again and again. */
#include "workload.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>

#define LENGTH 2000

static int load_program(void)
{
	static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
	union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
			       .insn_cnt = LENGTH,
			       .insns = (uintptr_t)code,
			       .license = (uintptr_t) "Dual BSD/GPL",
			       .prog_name = "late_program"};

	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_X};
	code[LENGTH - 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};
	return syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
}

int main(void)
{
	static char packet[64];
	static union bpf_attr run;
	int fd = load_program();

	CHECK(fd >= 0);
	run.test.prog_fd = fd;
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	READY();
	for (;;)
		CHECK(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) == 0 ||
		      errno == EINTR);
}
