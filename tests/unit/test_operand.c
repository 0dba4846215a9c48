// The operands of USDT probes. tests/e2e/test_usdt.py runs what compilers usually write; these are
// the rarer forms, and broken ones.
#include "unit.h"

#include <inttypes.h>
#include <string.h>

#include "probe/code/operand.h"
#include "unwind/registers.h"

#define SITE 0x1000

static bool find_variable(void *context, const char *name, uint64_t *ret)
{
	(void)context;
	*ret = 0x5000;
	return strcmp(name, "table") == 0;
}

static const struct operand_context context = { SITE, find_variable, NULL };

// Writes what each argument stands for, with ? for one that cannot be read.
static char *explain(const char *note)
{
	static const char *const names[] = { REGISTER_NAMES };
	OWNED_ARRAY struct usdt_argument_array arguments = operands_read(note, &context);
	char *text = string_copy("");
	array_each(argument, arguments) {
		const struct operand *operand = &argument->operand;
		string_append(&text, "%s%s", *text ? " " : "", argument->gap ? "?" : "");
		if (argument->gap)
			continue;
		string_append(&text, "%s%u:%s%" PRId64,
			      argument->is_float    ? "f"
			      : argument->is_signed ? "s"
						    : "u",
			      argument->size, operand->is_in_memory ? "*" : "", operand->number);
		if (operand->base != NO_REGISTER)
			string_append(&text, "+%s%s", names[operand->base],
				      operand->shift ? ">>8" : "");
		if (operand->index != NO_REGISTER)
			string_append(&text, "+%s%s<<%u",
				      operand->index_bits == 64	 ? ""
				      : operand->is_index_signed ? "(s32)"
								 : "(u32)",
				      names[operand->index], operand->scale);
		if (operand->is_thread_local)
			string_append(&text, "+thread");
	}
	return text;
}

#ifdef __x86_64__
TEST(forms)
{
	assert_text(explain("1@%ah -2@%r9w 8@$0x10 -4@$-1 %rdi"),
		    "u1:0+rax>>8 s2:0+r9 u8:16 s4:-1 s8:0+rdi");
	assert_text(
		explain("4@-8(%rbp,%rax) 4@table+4(,%rcx,4) 4@8+table(%rip) 8@$table 4@table 4@4096"),
		"u4:*-8+rbp+rax<<0 u4:*20484+rcx<<2 u4:*16392+rip u8:20480 u4:*20480 u4:*4096");
	assert_text(explain("8@%fs:40 4@%fs:(%rdx) 4@%fs:table@TPOFF 24@8(%rsp)"),
		    "u8:*40+thread u4:*0+rdx+thread u4:*20480+thread u24:8+rsp");
	assert_text(explain("-4@DWORD PTR table[rip+8] 8@QWORD PTR -16[rbp+rax*8] 1@al -4@-5"),
		    "s4:*16392+rip u8:*-16+rbp+rax<<3 u1:0+rax s4:-5");
	assert_text(
		explain("8f@%xmm0 8f@.LC0(%rip) 4@other(%rip) 4@table@dtpoff(%rax) 4@%gs:8 4@(%eax) 16@%rax 4@(%rax,%rbx,3) 4@8(%rip) 4@ 4@%eax"),
		"? ? ? ? ? ? ? ? ? ? u4:0+rax");
}
#else
TEST(forms)
{
	assert_text(explain("8@x30 -4@w1 8@sp 8@xzr -4@-5 4@#7 4f@1.5e+0"),
		    "u8:0+x30 s4:0+x1 u8:0+sp u8:0 s4:-5 u4:7 f4:1069547520");
	assert_text(
		explain("8@[sp, #-16] 1@[x4, x0] 8@[x9, x0, lsl 3] 8@[x2, w1, sxtw 3] 1@[x2, w1, uxtw]"),
		"u8:*-16+sp u1:*0+x4+x0<<0 u8:*0+x9+x0<<3 u8:*0+x2+(s32)x1<<3 u1:*0+x2+(u32)x1<<0");
	assert_text(explain("8f@v0 4@[x0, #:lo12:.LANCHOR0] 8@x31 4@x0"), "? ? ? u4:0+x0");
}
#endif

TEST(any_text_gives_operands_within_their_limits)
{
	static const char *const parts[] = { "8@", "-4f@", "%",	 "rax", "x1",	 "(", ")", "[",
					     "]",  ",",	   "*",	 " ",	" PTR ", "$", "9", "table",
					     "-",  ":",	   "fs", "lsl", "@",	 "." };
	uint64_t seed = 1;
	for (int i = 0; i < 20000; i++) {
		OWNED(free) char *note = string_copy("");
		for (uint64_t count = random_below(&seed, 12); count; count--)
			string_append(&note, "%s", parts[random_below(&seed, COUNT_OF(parts))]);
		OWNED_ARRAY struct usdt_argument_array arguments = operands_read(note, &context);
		array_each(argument, arguments)
			assert_true(argument->operand.size <= 8 &&
				    !argument->operand.size == !!argument->gap &&
				    argument->operand.scale <= 4);
	}
}

RUN_TESTS(CASE(forms), CASE(any_text_gives_operands_within_their_limits))
