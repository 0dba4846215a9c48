// The input is the arguments of a USDT probe, as its note has them.
#include "fuzz.h"
#include "probe/code/operand.h"
#include "unwind/registers.h"

static bool find_variable(void *context __attribute__((unused)), const char *name, uint64_t *ret)
{
	*ret = 0x4000;
	return strlen(name) > 2;
}

// BPF must be able to work out whatever is said to be readable.
static void check_operand(const struct operand *operand)
{
	assert(operand->base == NO_REGISTER || operand->base < REGISTER_COUNT);
	assert(operand->index == NO_REGISTER || operand->index < REGISTER_COUNT);
	assert(operand->size && operand->size <= sizeof(uint64_t));
	assert(operand->scale <= 4 && operand->shift <= 8);
}

FUZZ_TARGET
{
	OWNED(free) char *text = strndup((const char *)input.at, size_of(input));
	OWNED_ARRAY struct usdt_argument_array arguments =
		operands_read(text, &(struct operand_context){ 0x1000, find_variable, NULL });
	assert(arguments.count <= USDT_ARGUMENT_LIMIT);
	array_each(argument, arguments)
		if (!argument->gap)
			check_operand(&argument->operand);
}
