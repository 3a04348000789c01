#include "symbolizer/kernel_programs.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MAX_FUNCTIONS = 256, /* the verifier's limit for one program */
};

static void visit_program(uint32_t id, kernel_program_visitor *visit, void *context)
{
	uint64_t addrs[MAX_FUNCTIONS] = {0};
	uint32_t sizes[MAX_FUNCTIONS] = {0};
	struct bpf_prog_info info = {
		.nr_jited_ksyms = MAX_FUNCTIONS,
		.jited_ksyms = (uintptr_t)addrs,
		.nr_jited_func_lens = MAX_FUNCTIONS,
		.jited_func_lens = (uintptr_t)sizes,
	};
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;

	int fd = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &attr, sizeof(attr));

	if (fd < 0)
		return;
	attr.info.bpf_fd = fd;
	attr.info.info_len = sizeof(info);
	attr.info.info = (uintptr_t)&info;
	if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) == 0)
		for (size_t i = 0; i < MAX_FUNCTIONS && addrs[i] && sizes[i]; i++)
			visit(addrs[i], sizes[i], context);
	close(fd);
}

void kernel_programs_foreach(kernel_program_visitor *visit, void *context)
{
	for (uint32_t id = 0;;) {
		union bpf_attr attr;

		memset(&attr, 0, sizeof(attr));
		attr.start_id = id;
		if (syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &attr, sizeof(attr)) < 0)
			return;
		id = attr.next_id;
		visit_program(id, visit, context);
	}
}
