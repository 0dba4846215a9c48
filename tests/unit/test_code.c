// A breakpoint in the middle of an instruction would wreck a program, so the lengths of
// instructions are held against objdump's, in libraries full of hand-written vector code.
#include <sys/mman.h>

#include "probe/code/arch.h"
#include "probe/code/callers.h"
#include "probe/code/code.h"
#include "unit.h"

// A line is "  ADDRESS:\tBYTES\tMNEMONIC OPERANDS".
static void compare_with_objdump(const char *library)
{
	OWNED(object_release) struct object *object = open_library(library);
	struct disassembler *disassembler = arch_disassembler_create();
	OWNED(free) char *command = string_format("objdump -dw -j .text '%s'", object->path);
	FILE *listing = popen(command, "r");
	OWNED(free) char *line = NULL;
	unsigned count = 0, unknown = 0;
	for (size_t capacity = 0; getline(&line, &capacity, listing) > 0;) {
		char *rest = line;
		uint64_t address = strtoull(strsep(&rest, "\t"), NULL, 16);
		char *digits = strsep(&rest, "\t");
		// It lists data among the code too, and prefixes that it can make nothing of.
		if (!rest || strstr(rest, "(bad)") || strstr(rest, "{bad}") || rest[0] == '.' ||
		    strncmp(rest, "rex", 3) == 0)
			continue;
		uint8_t bytes[32] = { 0 };
		size_t size = 0;
		for (char *end; (bytes[size] = (uint8_t)strtoul(digits, &end, 16)), end != digits;
		     digits = end)
			size++;

		// It also joins an fwait to the instruction after it.
		if (bytes[0] == 0x9b && size > 1)
			continue;
		struct operation operation;
		count++;
		if (!arch_disassemble(disassembler, bytes, size, address, &operation)) {
			unknown++;
			continue;
		}
		if (operation.size != size ||
		    (operation.kind == OPERATION_RETURN) !=
			    (strstr(rest, "ret") == rest ||
			     strstr(rest, " ret") == rest + strlen("repz")))
			fail_msg("%u bytes of kind %u at %#llx: %s", operation.size, operation.kind,
				 (unsigned long long)address, rest);
	}
	assert_int_equal(pclose(listing), 0);
	assert_in_range(count, 50000, UINT32_MAX);
	assert_in_range(unknown, 0, count / 2000);
	arch_disassembler_destroy(disassembler);
}

TEST(instructions_of_libc_have_their_lengths)
{
	compare_with_objdump("libc.so.6");
}

TEST(instructions_of_libm_have_their_lengths)
{
	compare_with_objdump("libm.so.6");
}

static struct function locate(struct object *object, const struct symbol_table *symbols,
			      const struct symbol *symbol)
{
	struct function function = { .address = symbol->address, .size = symbol->size };
	struct code *code = code_create(object, symbols);
	assert_null(code_locate(code, &function, 0));
	code_destroy(code);
	return function;
}

TEST(function_that_overruns_its_segment_is_probed_at_its_entry_alone)
{
	OWNED(object_release) struct object *object = open_library("libc.so.6");
	struct symbol_table *symbols = symbol_table_create(object);
	Dl_info libc;
	void *address = dlsym(RTLD_DEFAULT, "a64l");
	assert_true(dladdr(address, &libc));
	const struct symbol *symbol =
		symbol_table_symbol(symbols, (uintptr_t)address - (uintptr_t)libc.dli_fbase);

	struct function whole = locate(object, symbols, symbol);
	assert_non_null(whole.returns.items);
	assert_null(whole.no_return);
	array_free(&whole.returns);

	array_each(segment, object->segments)
		if (symbol->address - segment->address < segment->size)
			segment->size = symbol->address + 8 - segment->address;
	struct function cut = locate(object, symbols, symbol);
	assert_int_equal(cut.position, whole.position);
	assert_null(cut.returns.items);
	assert_non_null(cut.no_return);
	symbol_table_destroy(symbols);
}

// Leaves the object with one direct call as all its contents, and gives that call's address.
static uint64_t keep_one_call(struct object *object, const struct symbol_table *symbols)
{
	const struct segment *segment = object->segments.items;
	for (uint64_t at = 0;; at++) {
		uint8_t bytes[8];
		assert_int_equal(
			object_read(object, segment->file_offset + at, bytes, sizeof(bytes)),
			sizeof(bytes));
		uint64_t target = arch_direct_target(bytes, sizeof(bytes), segment->address + at);
		const struct symbol *symbol = symbol_table_symbol(symbols, target);
		if (!target || !symbol || symbol->address != target)
			continue;
		CLEANUP(close_fd) int fd = memfd_create("call", 0);
		assert_int_equal(write(fd, bytes, sizeof(bytes)), sizeof(bytes));
		dup2(fd, object->fd);
		return segment->address + at;
	}
}

// With some numbers of calls their index is exactly full, so that ASan sees a read past its end.
TEST(functions_at_the_first_and_the_last_address_have_no_callers)
{
	OWNED(object_release) struct object *object = open_library("libc.so.6");
	OWNED(symbol_table_destroy) struct symbol_table *symbols = symbol_table_create(object);
	struct segment call = { 0, keep_one_call(object, symbols), 1 };
	struct code *code = code_create(object, symbols);
	array_clear(&object->segments);
	while (object->segments.count < 8) {
		array_push(&object->segments, call);
		struct callers *callers = callers_create(object, symbols, code);
		const uint64_t addresses[] = { 0, UINT64_MAX };
		for (size_t i = 0; i < COUNT_OF(addresses); i++) {
			struct function function = { .symbol = "f",
						     .address = addresses[i],
						     .may_escape = true };
			callers_find_return_sites(callers, &function);
			assert_int_equal(function.return_sites.count, 0);
		}
		callers_destroy(callers);
	}
	code_destroy(code);
}

RUN_TESTS(CASE(functions_at_the_first_and_the_last_address_have_no_callers),
	  CASE(function_that_overruns_its_segment_is_probed_at_its_entry_alone),
	  CASE(instructions_of_libc_have_their_lengths),
	  CASE(instructions_of_libm_have_their_lengths))
