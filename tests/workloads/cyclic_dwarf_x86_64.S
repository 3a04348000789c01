/* A function for last_call.c, with DWARF in which every reference leads back to where it began. */
	.text
	.globl ends_in_call
	.type ends_in_call, @function
ends_in_call:
	.cfi_startproc
1:	jmp 1b
	.cfi_endproc
.Lcode_end:
	.size ends_in_call, . - ends_in_call

	.section .debug_abbrev, "", @progbits
.Labbreviations:
	/* Code, tag, has children; then attribute and form: low_pc, high_pc and a reference. */
	.byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x01, 0, 0			/* compile_unit */
	.byte 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x01, 0x47, 0x13, 0, 0	/* subprogram: specification */
	.byte 3, 0x1d, 0, 0x11, 0x01, 0x12, 0x01, 0x31, 0x13, 0, 0	/* inlined: abstract_origin */
	.byte 4, 0x3d, 0, 0x18, 0x10, 0, 0				/* imported_unit: import */
	.byte 5, 0x0b, 0, 0x01, 0x13, 0, 0				/* lexical_block: sibling */
	.byte 0

	.section .debug_info, "", @progbits
.Lunit:
	.long .Lunit_end - .Lunit - 4
	.short 4
	.long .Labbreviations
	.byte 8
.Lroot:
	.byte 1
	.quad ends_in_call, .Lcode_end
.Lfunction:
	.byte 2
	.quad ends_in_call, .Lcode_end
	.long .Lfunction - .Lunit
.Linlined:
	.byte 3
	.quad ends_in_call, .Lcode_end
	.long .Linlined - .Lunit
	.byte 0
	.byte 4
	.long .Lroot
.Lblock:
	.byte 5
	.long .Lblock - .Lunit
	.byte 0
.Lunit_end:

	.section .note.GNU-stack, "", @progbits
