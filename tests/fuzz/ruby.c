// The input is an ELF file, and also a function's lines, its name, and the memory of a process.
#include "fuzz.h"
#include "runtime/ruby/layout.h"
#include "runtime/runtime.h"

static void take_step(int memory_fd, struct cursor input)
{
	struct ruby_process process = { .code_size = UINT32_MAX, .thread_context = 48 };
	struct unwind_registers registers = { .known = ALL_REGISTERS, .interrupted = true };
	if (size_of(input) < sizeof(registers.value))
		return;
	memcpy(registers.value, input.at, sizeof(registers.value));
	struct stack_piece stack = { .address = registers.value[REGISTER_SP],
				     .size = size_of(input),
				     .bytes = input.at };
	struct walk walk = { .pieces = &stack, .piece_count = 1 };
	struct frame_step step = { .rule = rule_of_generated_code(QUIRK_JIT) };
	ruby_runtime.step(&process, &(struct target){ .memory_fd = memory_fd, .walk = &walk },
			  &registers, &step);
	assert(step.rule.cfa_base < REGISTER_COUNT && step.rule.cfa_offset > 0);
}

FUZZ_TARGET
{
	OWNED(object_release) struct object *object = object_of(input);
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	if (elf)
		ruby_runtime.describe(elf, &(struct runtime_layout){ 0 });
	take_step(object->fd, input);

	for (uint32_t position = 0; position < 1 << 15; position += 1 + position / 8)
		assert(ruby_runtime.find_line(input.at, size_of(input), 1, position) >= 0);
	OWNED(free) char *name = string_format("%.*s", (int)size_of(input), (const char *)input.at);
	free(ruby_runtime.label(name, name));
}
