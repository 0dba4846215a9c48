// The input is a process's memory and registers for a step, a function's name, and a file of PHP.
#include "fuzz.h"
#include "runtime/php/step.h"
#include "runtime/runtime.h"

static void take_step(struct cursor input)
{
	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	struct walk walk = { .pieces = &(struct stack_piece){ .size = size_of(input),
							      .bytes = input.at },
			     .piece_count = size_of(input) >= sizeof(uint64_t) };
	struct target target = { .memory_fd = fd, .walk = &walk };
	struct php_jit_layout layout = { .code_size = size_of(input),
					 .loop_rule = rule_without_saves(REGISTER_SP, 160) };
	walk.registers.known = ALL_REGISTERS;
	for (uint64_t number = 0; number < REGISTER_COUNT; number++)
		walk.registers.value[number] = target_number(&target, 2 * number, 2);

	struct frame_step step = { .rule = rule_of_generated_code(QUIRK_JIT) };
	if (php_runtime.step(&layout, &target, &walk.registers, &step))
		assert(step.rule.kind == RULE_STEP && step.rule.cfa_base < REGISTER_COUNT);
}

FUZZ_TARGET
{
	take_step(input);

	OWNED(free) char *name = strndup((const char *)input.at, size_of(input));
	OWNED(free) char *label = php_runtime.label(name, name);
	check_text(label);

	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	if (elf && php_runtime.recognise(elf))
		php_runtime.describe(elf, &(struct runtime_layout){ 0 });
}
