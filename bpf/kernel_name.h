/* Names a kernel address where /proc/kallsyms cannot, as under kernel.kptr_restrict=2. */
#pragma once

#include "bpf/maps.h"

struct kernel_name_request kernel_name;

SEC("raw_tp")
int name_kernel_address(void *context)
{
	BPF_SNPRINTF(kernel_name.text, sizeof(kernel_name.text), "%pS", (void *)kernel_name.addr);
	return 0;
}
