/*
 * Functions whose exact layout matters. Each "neighbour" touches the function next to it and has
 * another frame size there, so an address that is off by one gives a wrong name and a wrong caller.
 */
.macro function name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro neighbour name
function \name
	sub $56, %rsp
	.cfi_adjust_cfa_offset 56
	ud2
end \name
.endm

.macro linger
	mov $10000, %ecx
1:	dec %ecx
	jnz 1b
.endm

	.text
neighbour neighbour_a

function faults_at_entry
	ud2
end faults_at_entry

neighbour neighbour_b

function spins_at_entry
1:	jmp 1b
end spins_at_entry

function ends_in_call
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	call spins_at_entry
end ends_in_call

neighbour neighbour_c

/* Spends equal time after each step of a prologue and an epilogue. */
function slow_prologue
	linger
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	linger
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	linger
	sub $32, %rsp
	linger
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	linger
	ret
end slow_prologue

	.section .note.GNU-stack, "", @progbits
