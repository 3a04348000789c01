/* The system call that a thread sleeps in, and what kind of wait that is. */
#pragma once

#include "bpf/maps.h"

#include <asm/unistd_64.h>

#define F_SETLKW 7
#define F_OFD_SETLKW 38
#define CLONE_VFORK 0x4000
#define USER64_CS 0x33

struct syscall {
	__s64 number; /* negative outside a system call */
	__u64 args[4];
};

/* @regs are the words of a struct pt_regs. */
static __always_inline struct syscall syscall_of(const __u64 *regs)
{
	return (struct syscall){(__u16)regs[17] == USER64_CS ? regs[15] : -1,
				{regs[14], regs[13], regs[12], regs[7]}};
}

/* As its first argument. */
static __always_inline bool syscall_uses_descriptor(__s64 number)
{
	switch (number) {
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync_file_range:
	case __NR_fallocate:
	case __NR_ftruncate:
	case __NR_getdents64:
	case __NR_accept:
	case __NR_accept4:
	case __NR_connect:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
		return true;
	default:
		return false;
	}
}

/* Sets @subject to the descriptor, the number of descriptors, the child or the futex. */
static __always_inline enum wait_call syscall_classify(const struct syscall *call, __u64 *subject)
{
	*subject = call->args[0];
	switch (call->number) {
	case __NR_futex:
		return WAIT_CALL_FUTEX;
	case __NR_fcntl:
		return call->args[1] == F_SETLKW || call->args[1] == F_OFD_SETLKW
			       ? WAIT_CALL_FILE_LOCK
			       : WAIT_CALL_NONE;
	case __NR_flock:
		return WAIT_CALL_FILE_LOCK;
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
		return WAIT_CALL_EPOLL;
	case __NR_poll:
	case __NR_ppoll:
		*subject = call->args[1];
		return WAIT_CALL_POLL;
	case __NR_select:
	case __NR_pselect6:
		return WAIT_CALL_SELECT;
	case __NR_wait4:
		return WAIT_CALL_CHILD;
	case __NR_waitid:
		/* The second argument is a PID only for P_PID. */
		*subject = call->args[0] == 1 ? call->args[1] : 0;
		return WAIT_CALL_CHILD;
	case __NR_clone:
		return call->args[0] & CLONE_VFORK ? WAIT_CALL_VFORK : WAIT_CALL_NONE;
	case __NR_vfork:
		return WAIT_CALL_VFORK;
	case __NR_clone3:
		return WAIT_CALL_CLONE3;
	default:
		return syscall_uses_descriptor(call->number) ? WAIT_CALL_DESCRIPTOR
							     : WAIT_CALL_NONE;
	}
}
