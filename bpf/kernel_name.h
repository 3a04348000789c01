/* Looks an address up in the kernel's own symbol table. */
#pragma once

#include "bpf/maps.h"

struct kernel_name_request kernel_name;

SEC("raw_tp")
int name_kernel_address(void *context)
{
	BPF_SNPRINTF(kernel_name.text, sizeof(kernel_name.text), "%pS", (void *)kernel_name.addr);
	return 0;
}
