# The least of a Go program: a table of three functions, in the layout of Go 1.20.
	.text
	.globl _start
_start:	.fill 96, 1, 0

	.section .gopclntab, "a"
	.balign 8
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 3, 1, 0
	.quad names - header, units - header, files - header, values - header, list - header
names:
main:	.asciz "main.main"
callee:	.asciz "main.inlined"
calls_c: .asciz "runtime.asmcgocall"
returns: .asciz "runtime.sigreturn"
	.balign 4
units:	.long 0
files:	.asciz "main.go"
values:	.byte 0
sizes:	.byte 2, 4, 48, 24, 47, 4, 0
file:	.byte 2, 32, 0
lines:	.byte 20, 8, 2, 24, 0
inlined: .byte 0, 8, 2, 16, 1, 8, 0
	.balign 8
list:	.long 0, 1f - list, 32, 2f - list, 64, 3f - list, 96

.macro function start, name, flags
	.long \start, \name - names, 0, 0, sizes - values, file - values, lines - values, 3, 0, 1
	.byte 0, \flags, 0, 4
	.long 0, 0, inlined - values, -1, -1, -1, 0
.endm
1:	function 0, main, 0
2:	function 32, calls_c, 2
3:	function 64, returns, 1
calls:	.long 0, callee - names, 4, 1

	.section .go.module, "a"
	.balign 8
	.quad header, names
	.fill 18, 8, 0
	.quad _start, 0, _start
	.fill 17, 8, 0
	.quad calls
	.fill 11, 8, 0
