/* As much of libc as workload.h needs, for programs in which all code keeps frame pointers. */
#include <asm/unistd.h>

.macro system_call name, number
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
	mov $\number, %eax
	syscall
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
	.globl _start
	.type _start, @function
_start:
	.cfi_startproc
	.cfi_undefined %rip
	xor %ebp, %ebp
	call main
	ud2
	.cfi_endproc
	.size _start, . - _start

system_call write, __NR_write
system_call _exit, __NR_exit_group
system_call perror, __NR_getpid

	.section .note.GNU-stack, "", @progbits
