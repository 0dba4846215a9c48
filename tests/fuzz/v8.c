// The input is the memory of a process with V8 in it, from address 0. It begins with a note, and
// with what the engine would have learnt from V8's file.
#include "fuzz.h"
#include "runtime/v8/engine.h"

// Node 20's, but with types that take one byte to hit.
static const struct v8_layout layout = {
	.first_nonstring_type = 128,
	.shared_type = 129,
	.shared_wrapper_type = 130,
	.script_type = 131,
	.debug_info_type = 132,
	.scope_type = 133,
	.bytecode_type = 134,
	.code_type = 135,
	.stream_type = 136,
	.bytes_type = 137,
	.trusted_bytes_type = 138,
	.map_type = 12,
	.shared_data = 8,
	.shared_scope = 16,
	.shared_script = 32,
	.shared_literal_id = 52,
	.script_source = 8,
	.script_name = 16,
	.script_line_offset = 24,
	.script_id = 64,
	.debug_info_script = 24,
	.string_length = 12,
	.string_characters = 16,
	.string_first = 16,
	.string_second = 24,
	.string_parent = 16,
	.string_offset = 24,
	.string_actual = 16,
	.string_resource = 16,
	.array_length = 8,
	.array_items = 16,
	.bytecode_start = 54,
	.bytecode_positions = 32,
	.code_data = 16,
	.code_positions = 24,
	.code_stream = 32,
	.code_start = 40,
	.code_flags = 48,
	.code_size = 56,
	.baseline_kind = 11,
	.scope_local_count = 2,
	.scope_first_local = 3,
	.optimised_shared = 6,
	.optimised_literals = 2,
	.optimised_inlinings = 7,
};

static void name(struct v8_engine *engine, const struct target *target, struct frame_note note)
{
	struct noted_frames frames = { 0 };
	v8_runtime.name_frames(engine, target, &note, &frames);
	array_each(frame, frames.all) {
		check_text(frame->function);
		check_text(frame->file);
		assert(frame->line >= 0);
	}
	array_free(&frames.all);
}

FUZZ_TARGET
{
	CLEANUP(close_fd) int fd = memfd_create("fuzzed", 0);
	append_to(fd, input);
	int failure = ftruncate(fd, 1 << 16);
	assert(!failure);
	struct target target = { .memory_fd = fd };
	struct v8_engine *engine = NEW(struct v8_engine);
	engine->layout = layout;
	uint64_t shared = cursor_unsigned(&input, 2), position = cursor_unsigned(&input, 2);
	v8_copy(&target, 8, cursor_byte(&input), &engine->bytecode_sizes);

	// No fuzzer would guess the digests.
	uint64_t identity = v8_identity(&layout, &target, shared),
		 marked = v8_mark_instruction(position, target_word(&target, position & -8ULL));
	struct frame_note note = { .kind = V8_INTERPRETED,
				   .check = (uint32_t)identity,
				   .subject = shared | identity >> 32 << V8_ADDRESS_BITS,
				   .position = position };
	name(engine, &target, note);
	note.kind = V8_COMPILED;
	note.position = marked;
	note.check ^= v8_code_region(marked);
	name(engine, &target, note);
	note.kind = V8_HALF_MADE;
	name(engine, &target, note);
	v8_runtime.leave(engine);
}
