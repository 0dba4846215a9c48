// Frames that a compiler would not make. See awkward.c.
#define BEGIN(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

	.text

BEGIN(with_cfa_in_register)
	.cfi_startproc
	stp	x19, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x19, -16
	.cfi_offset x30, -8
	mov	x19, sp
	.cfi_def_cfa_register x19
	sub	x9, sp, #1008
	and	sp, x9, #-256
	bl	clobbers_saved_register
	mov	sp, x19
	ldp	x19, x30, [sp], #16
	ret
	.cfi_endproc
END(with_cfa_in_register)

BEGIN(clobbers_saved_register)
	.cfi_startproc
	stp	x19, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x19, -16
	.cfi_offset x30, -8
	mov	x19, #0
	blr	x0
	ldp	x19, x30, [sp], #16
	ret
	.cfi_endproc
END(clobbers_saved_register)

BEGIN(with_cfa_on_stack)
	.cfi_startproc
	str	x30, [sp, #-16]!
	.cfi_offset x30, -16
	mov	x9, sp
	sub	x10, sp, #208
	and	sp, x10, #-64
	str	x9, [sp, #24]
	// CFA = [sp + 24] + 16
	.cfi_escape 0x0f, 5, 0x8f, 24, 0x06, 0x23, 16
	blr	x0
	ldr	x9, [sp, #24]
	mov	sp, x9
	ldr	x30, [sp], #16
	ret
	.cfi_endproc
END(with_cfa_on_stack)

// Keeps a stale return address in its frame, which a search of the stack would take.
BEGIN(without_cfi)
	stp	x19, x30, [sp, #-16]!
	sub	sp, sp, #48
	adr	x19, 1f
	str	x19, [sp, #8]
	blr	x0
1:	cbnz	x19, 2f
	brk	#0
2:	add	sp, sp, #48
	ldp	x19, x30, [sp], #16
	ret
END(without_cfi)

BEGIN(without_cfi_or_way_out)
	mov	x29, #0
	b	leaves_frame_pointer_alone
END(without_cfi_or_way_out)

BEGIN(leaves_frame_pointer_alone)
	blr	x0
	mov	x0, #0
	bl	exit
	brk	#0
END(leaves_frame_pointer_alone)

BEGIN(with_zero_return_address)
	.cfi_startproc
	stp	xzr, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	blr	x0
	ldp	x9, x30, [sp], #16
	ret
	.cfi_endproc
END(with_zero_return_address)

// Claims to have been called by itself, from the same place on the stack.
BEGIN(with_looping_frames)
	.cfi_startproc
	adr	x9, 1f
	stp	x9, x30, [sp, #-16]!
	.cfi_offset x30, 0
	blr	x0
1:	ldp	x9, x30, [sp], #16
	ret
	.cfi_endproc
END(with_looping_frames)

BEGIN(with_unsupported_rule)
	.cfi_startproc
	str	x30, [sp, #-16]!
	// CFA = [[sp]]
	.cfi_escape 0x0f, 4, 0x8f, 0, 0x06, 0x06
	blr	x0
	ldr	x30, [sp], #16
	ret
	.cfi_endproc
END(with_unsupported_rule)

BEGIN(with_wild_frame)
	.cfi_startproc
	stp	x19, x30, [sp, #-16]!
	mov	x19, #16
	.cfi_def_cfa x19, 16
	.cfi_offset x30, -8
	blr	x0
	ldp	x19, x30, [sp], #16
	ret
	.cfi_endproc
END(with_wild_frame)

// A branch to an imported function goes to its stub, so this reads where one leads.
BEGIN(plt_stub_of_ffs)
	adr	x0, 1f
	ldr	w1, [x0]
	sbfiz	x1, x1, #2, #26
	add	x0, x0, x1
	ret
1:	b	ffs
END(plt_stub_of_ffs)

BEGIN(movable_code)
	stp	x29, x30, [sp, #-16]!
	mov	x29, sp
	blr	x0
	ldp	x29, x30, [sp], #16
	ret
END(movable_code)

BEGIN(movable_without_frame)
	stp	x29, x30, [sp, #-16]!
	mov	x29, #0
	blr	x0
	ldp	x29, x30, [sp], #16
	ret
END(movable_without_frame)
	.globl movable_code_end
movable_code_end:
	nop

// Ends in a state that would be wrong for the function after it.
BEGIN(precedes_fault)
	.cfi_startproc
	sub	sp, sp, #96
	.cfi_def_cfa_offset 96
	udf	#0
	.cfi_endproc
END(precedes_fault)

BEGIN(faults_at_once)
	.cfi_startproc
	udf	#0
	.cfi_endproc
END(faults_at_once)

	.section .note.GNU-stack, "", %progbits
