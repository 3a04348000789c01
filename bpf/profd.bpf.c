/* The programs share their maps, so they are one object. */
#include "bpf/kernel_name.h"
#include "bpf/lifecycle.h"
#include "bpf/sampler.h"
#include "bpf/sweep.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";
