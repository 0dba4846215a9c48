// Frames that a compiler would not make. See awkward.c.
#define BEGIN(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

	.text

BEGIN(with_cfa_in_register)
	.cfi_startproc
	push	%r13
	.cfi_adjust_cfa_offset 8
	.cfi_offset %r13, -16
	mov	%rsp, %r13
	.cfi_def_cfa_register %r13
	sub	$1000, %rsp
	and	$-256, %rsp
	call	clobbers_saved_register
	mov	%r13, %rsp
	pop	%r13
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(with_cfa_in_register)

BEGIN(clobbers_saved_register)
	.cfi_startproc
	push	%r13
	.cfi_adjust_cfa_offset 8
	.cfi_offset %r13, -16
	xor	%r13d, %r13d
	call	*%rdi
	pop	%r13
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
END(clobbers_saved_register)

BEGIN(with_cfa_on_stack)
	.cfi_startproc
	mov	%rsp, %rax
	.cfi_def_cfa_register %rax
	sub	$200, %rsp
	and	$-64, %rsp
	mov	%rax, 24(%rsp)
	// CFA = [rsp + 24] + 8
	.cfi_escape 0x0f, 5, 0x77, 24, 0x06, 0x23, 8
	call	*%rdi
	mov	24(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(with_cfa_on_stack)

// Keeps a stale return address in its frame, which a search of the stack would take.
BEGIN(without_cfi)
	push	%rbx
	push	%rbp
	sub	$40, %rsp
	lea	1f(%rip), %rbp
	mov	%rbp, 8(%rsp)
	call	*%rdi
1:	test	%rbp, %rbp
	jnz	2f
	ud2
2:	add	$40, %rsp
	pop	%rbp
	pop	%rbx
	ret
END(without_cfi)

BEGIN(without_cfi_or_way_out)
	xor	%ebp, %ebp
	jmp	leaves_frame_pointer_alone
END(without_cfi_or_way_out)

BEGIN(leaves_frame_pointer_alone)
	push	%rsi
	and	$-4096, %rsp
	call	*%rdi
	xor	%edi, %edi
	call	exit@PLT
	ud2
END(leaves_frame_pointer_alone)

BEGIN(with_zero_return_address)
	.cfi_startproc
	push	$0
	call	*%rdi
	pop	%rax
	ret
	.cfi_endproc
END(with_zero_return_address)

// Claims to have been called by itself, from the same place on the stack.
BEGIN(with_looping_frames)
	.cfi_startproc
	lea	1f(%rip), %rax
	push	%rax
	.cfi_def_cfa_offset 0
	.cfi_offset %rip, 0
	call	*%rdi
1:	pop	%rax
	ret
	.cfi_endproc
END(with_looping_frames)

BEGIN(with_unsupported_rule)
	.cfi_startproc
	push	%rax
	// CFA = [[rsp]]
	.cfi_escape 0x0f, 4, 0x77, 0, 0x06, 0x06
	call	*%rdi
	pop	%rax
	ret
	.cfi_endproc
END(with_unsupported_rule)

BEGIN(with_wild_frame)
	.cfi_startproc
	push	%rbx
	mov	$8, %ebx
	.cfi_def_cfa %rbx, 8
	call	*%rdi
	pop	%rbx
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(with_wild_frame)

BEGIN(plt_stub_of_ffs)
	lea	ffs@PLT(%rip), %rax
	ret
END(plt_stub_of_ffs)

BEGIN(movable_code)
	push	%rbp
	mov	%rsp, %rbp
	call	*%rdi
	pop	%rbp
	ret
END(movable_code)

BEGIN(movable_without_frame)
	push	%rbp
	xor	%ebp, %ebp
	call	*%rdi
	pop	%rbp
	ret
END(movable_without_frame)
	.globl movable_code_end
movable_code_end:
	nop

// Ends in a state that would be wrong for the function after it.
BEGIN(precedes_fault)
	.cfi_startproc
	sub	$88, %rsp
	.cfi_adjust_cfa_offset 88
	ud2
	.cfi_endproc
END(precedes_fault)

BEGIN(faults_at_once)
	.cfi_startproc
	ud2
	.cfi_endproc
END(faults_at_once)

	.section .note.GNU-stack, "", @progbits
