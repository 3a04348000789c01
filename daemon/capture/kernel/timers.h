/*
 * The perf event on each CPU. Its timer runs the sampler, and its buffer carries the kernel's
 * notices of new processes and executable mappings.
 */
#pragma once

#include "daemon/capture/kernel/programs.h"

struct timers;

/* A buffer that fills up wakes @epoll_fd. */
struct timers *timers_new(struct profd_bpf *bpf, int epoll_fd, uint32_t period_ns, GError **error);
void timers_free(struct timers *timers);

void timers_set_period(struct timers *timers, uint32_t period_ns);

/* Varies the period, and follows CPUs that come and go. @n_samples counts from the start. */
void timers_maintain(struct timers *timers, uint64_t n_samples, bool is_dozing, uint64_t now_ns);

/* As notices_take(), for every CPU. */
uint64_t timers_read_notices(struct timers *timers, uint64_t until_ns, GByteArray *notices);

size_t timers_buffer_bytes(const struct timers *timers);
