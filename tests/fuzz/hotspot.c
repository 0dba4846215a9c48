// The input is the memory of a Java process, from address 0. The runtime learns its layout from
// that, takes a step from each of a few sets of registers at its start, and names the frames.
#include "fuzz.h"
#include "in_place.h"
#include "runtime/runtime.h"

#define STEP_COUNT 6

static void take_step(void *state, const void *layout, const struct target *target,
		      struct cursor *input)
{
	struct unwind_registers callee = { .known = ALL_REGISTERS };
	uint64_t others = cursor_unsigned(input, 2);
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		callee.value[number] = others;
	callee.value[REGISTER_PC] = cursor_unsigned(input, 2);
	callee.value[REGISTER_SP] = cursor_unsigned(input, 2);
	callee.value[REGISTER_FP] = cursor_unsigned(input, 2);
	callee.interrupted = cursor_byte(input) & 1;

	struct frame_step step = { 0 };
	struct noted_frames frames = { 0 };
	if (hotspot_runtime.step(layout, target, &callee, &step) && step.note.kind &&
	    hotspot_runtime.name_frames(state, target, &step.note, &frames))
		array_each(frame, frames.all) {
			check_text(frame->function);
			check_text(frame->file);
			assert(frame->line >= 0);
		}
	array_free(&frames.all);
}

FUZZ_TARGET
{
	// make-seeds writes this file. Its symbols say where in the memory HotSpot's tables are.
	static struct runtime_image image;
	if (!image.elf)
		image.elf = elf_open(open("libjvm.so", O_RDONLY));
	assert(hotspot_runtime.recognise(image.elf));

	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	struct stack_piece stack = { 0, size_of(input), input.at };
	struct walk walk = { .pieces = &stack, .piece_count = stack.size >= sizeof(uint64_t) };
	struct target target = { .memory_fd = fd, .walk = &walk };
	uint64_t layout[LAYOUT_WORDS] = { 0 };
	void *state = NULL;
	if (hotspot_runtime.attach(&image, &target, layout, &state) != ATTACH_DONE)
		return;
	for (int i = 0; i < STEP_COUNT; i++)
		take_step(state, layout, &target, &input);
	hotspot_runtime.leave(state);
}
