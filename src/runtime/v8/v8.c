// V8, the JavaScript engine of Node. step.h leaves a note of each frame's function, and this turns
// the notes into names.
#include "base/memory.h"
#include "runtime/v8/engine.h"
#include "runtime/v8/step.h"

#define CACHE_LIMIT (32 * MIB)

static bool recognise(Elf *elf)
{
	return elf_defines(elf, "v8dbg_SmiTag") ||
	       elf_defines(elf, "_ZN2v88internal7Version6major_E");
}

static enum attach_result attach(const struct runtime_image *image, const struct target *target,
				 void *layout, void **ret_state)
{
	if (image->has_perf_map)
		return ATTACH_NOT_NEEDED;
	OWNED(free) struct v8_engine *engine = NEW(struct v8_engine);
	if (!v8_describe(image, target, engine)) {
		// Nothing can be read of a process that has just ended, whatever its version.
		uint64_t known = elf_dynamic_address(image->elf, "v8dbg_SmiTag");
		return known && !target_read(target, image->load_bias + known, &(char){ 0 }, 1)
			       ? ATTACH_TOO_EARLY
			       : ATTACH_UNKNOWN_VERSION;
	}
	memcpy(layout, &engine->layout, sizeof(engine->layout));
	*ret_state = TAKE(engine);
	return ATTACH_DONE;
}

static void leave(void *state)
{
	struct v8_engine *engine = state;
	v8_forget(engine);
	array_free(&engine->bytecode_sizes);
	free(engine);
}

// Here the stack is a copy, and another closure may by now be where the frame's function was. So an
// interpreted frame must have that function's bytecode, and a compiled one be in its code.
static bool step(const void *layout, const struct target *target,
		 const struct unwind_registers *callee, struct frame_step *frame)
{
	if (!v8_take_step(layout, target, callee, frame))
		return false;
	struct frame_note *note = &frame->note;
	uint64_t fp = target_register(target, callee, REGISTER_FP);
	if (note->kind == V8_COMPILED)
		note->kind |= V8_IS_LATE;
	else if ((note->kind & V8_NOTE_KINDS) == V8_INTERPRETED &&
		 v8_bytecode_of(layout, target, note->subject & V8_ADDRESS_MASK) !=
			 (v8_slot(target, callee, fp, V8_FRAME_BYTECODE) ?: 1))
		*note = (struct frame_note){ .kind = V8_INTERPRETED };
	return true;
}

static bool name_function(struct v8_engine *engine, const struct target *target,
			  const struct frame_note *note, struct noted_frames *ret)
{
	bool is_compiled = (note->kind & V8_NOTE_KINDS) == V8_COMPILED;
	uint64_t shared = note->subject & V8_ADDRESS_MASK,
		 identity = note->subject >> V8_ADDRESS_BITS << 32 |
			    (note->check ^ (is_compiled ? v8_code_region(note->position) : 0));
	struct v8_function *function = v8_function(engine, target, shared, identity);
	if (!function)
		return false;
	if (is_compiled &&
	    v8_name_instruction(engine, target, function, shared, note->position, ret))
		return true;

	// The interpreter counts from the pointer to the array.
	uint64_t offset = note->position + 1 - engine->layout.bytecode_start;
	int32_t source = !is_compiled && offset < function->bytecode_size
				 ? v8_position_at(&function->positions, (int64_t)offset).source
				 : -1;
	array_push(&ret->all, v8_frame(function, source));
	ret->keeps_native_frame = note->kind & V8_CALLS_BUILTIN;
	return !(note->kind & V8_IS_LATE);
}

static bool name_frames(void *state, const struct target *target, const struct frame_note *note,
			struct noted_frames *ret)
{
	struct v8_engine *engine = state;
	if (engine->cached_bytes > CACHE_LIMIT)
		v8_forget(engine);
	switch (note->kind) {
	case V8_REGEXP:
		array_push(&ret->all, (struct script_frame){ "(regular expression)", "", 0 });
		return true;
	case V8_WASM:
		array_push(&ret->all, (struct script_frame){ "(WebAssembly)", "", 0 });
		return true;
	case V8_HALF_MADE:
		// Failing a name, these few instructions count as the caller's.
		v8_name_instruction(engine, target, NULL, 0, note->position, ret);
		return true;
	default:
		return name_function(engine, target, note, ret);
	}
}

static void forget(void *state)
{
	v8_forget(state);
}

const struct runtime v8_runtime = {
	.name = "V8",
	.versions = "Node 20, 22 and 24 to 26",
	.recognise = recognise,
	.attach = attach,
	.leave = leave,
	.forget = forget,
	.step = step,
	.name_frames = name_frames,
};
