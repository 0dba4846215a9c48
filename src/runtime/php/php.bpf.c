// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the frames of PHP, behind the interface of script.h.
//
// A global variable points to the innermost frame, and each frame to its caller's. Calls between
// scripts stay within one native execute_ex(). A call from C begins another, and flags its frame.
// Built-in functions have frames too, which are kept: a stripped PHP has no other name for them.
//
// Every instruction holds its line, so a frame's position is simply that.
#include "bpf/script.h"
#include "runtime/php/step.h"

struct php_state {
	uint64_t frame; // the next to be read
	uint64_t generator; // that of the last frame, if it had one
	uint64_t leaf_frame, leaf_op; // as the registers have them
	// Of the function in hand.
	uint64_t name, class_name, file;
};

_Static_assert(sizeof(struct php_state) <= sizeof(((struct script *)0)->state), "it is too large");

#define PHP_FIELD(script, offset, type)       \
	(*(type *)((char *)(script)->buffer + \
		   ((offset) & (sizeof((script)->buffer) - sizeof(type)))))

// A class's name is cut here, to leave room for the method's.
#define PHP_CLASS_NAME_LIMIT 256

SCRIPT_ENTRY int php_begin(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct php_state *state = (void *)script->state;
	const struct php_layout *layout = (const void *)script->layout.own;
	state->frame = script_read(script, script->load_bias + layout->current_frame);
	state->generator = 0;
	// User space reads only blocked threads, whose registers are no longer the interpreter's.
#ifdef __bpf__
	struct walk *walk = walk_get(lane);
	state->leaf_frame = walk ? PHP_SAVED_FRAME(&walk->saved) : 0;
	state->leaf_op = walk ? PHP_SAVED_OP(&walk->saved) : 0;
#endif
	return 0;
}

// Digests a string by its contents, since each request puts new ones at the old addresses. Nearly
// all have a hash already.
SCRIPT_FUNCTION uint64_t php_digest_string(script_lane lane, uint64_t digest, uint64_t string)
{
	struct script *script = script_get(lane);
	if (!script || !string || !script_copy(script, script->buffer, PHP_STRING_TEXT, string))
		return digest;
	uint64_t hash = PHP_FIELD(script, PHP_STRING_HASH, uint64_t),
		 size = PHP_FIELD(script, PHP_STRING_SIZE, uint64_t);
	digest = digest_add(digest_add(digest, size), hash);
	if (hash)
		return digest;

	uint64_t end = string + PHP_STRING_TEXT + size;
	__builtin_memset(script->buffer, 0, sizeof(script->buffer));
	if (size > sizeof(script->buffer))
		size = sizeof(script->buffer);
	OPAQUE(size);
	if (size <= sizeof(script->buffer))
		script_copy(script, script->buffer, size, end - size);
	for (unsigned i = 0; i < sizeof(script->buffer) / sizeof(uint64_t); i++)
		digest = digest_add(digest, script->buffer[i]);
	return digest;
}

// Returns the length, or 0. The name of an anonymous class goes on after a NUL, which is left out.
SHARED_INLINE uint64_t php_read_text(const struct script *script, uint64_t string, uint8_t *ret,
				     uint32_t limit)
{
	long size = script_copy_text(script, ret, limit, string + PHP_STRING_TEXT);
	return size > 0 ? size - 1 : 0;
}

SCRIPT_FUNCTION int php_describe(script_lane lane, uint64_t code)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct php_state *state = (void *)script->state;
	struct script_text *name = &script->code.name, *file = &script->code.file;
	name->character_size = file->character_size = 0;
	file->size = php_read_text(script, state->file, file->bytes, sizeof(file->bytes));
	if (!state->name) {
		__builtin_memcpy(name->bytes, PHP_MAIN, sizeof(PHP_MAIN));
		name->size = sizeof(PHP_MAIN) - 1;
	} else if (!state->class_name) {
		name->size = php_read_text(script, state->name, name->bytes, sizeof(name->bytes));
	} else {
		uint64_t before =
			php_read_text(script, state->class_name, name->bytes, PHP_CLASS_NAME_LIMIT);
		OPAQUE(before);
		before %= PHP_CLASS_NAME_LIMIT;
		name->bytes[before] = name->bytes[before + 1] = ':';
		uint64_t after = php_read_text(script, state->name, name->bytes + before + 2,
					       sizeof(name->bytes) - PHP_CLASS_NAME_LIMIT - 2);
		name->size = before && after ? before + 2 + after : 0;
	}
	script_send_filled_code(script, code, 0);
	return 0;
}

// The line that a frame is at, or 0. Its function is in the buffer.
SHARED_INLINE uint32_t php_line(struct script *script, uint64_t frame, uint64_t op)
{
	struct php_state *state = (void *)script->state;
	const struct php_layout *layout = (const void *)script->layout.own;
	uint64_t first = PHP_FIELD(script, layout->function_ops, uint64_t),
		 size = (uint64_t)PHP_FIELD(script, layout->function_op_count, uint32_t) *
			PHP_OP_SIZE;
	// The frame's copy of the instruction is brought up to date only before a call.
	if (frame == state->leaf_frame && state->leaf_op - first < size)
		op = state->leaf_op;
	if (op - first >= size || (op - first) % PHP_OP_SIZE)
		return script->code.first_line;
	return script_read(script, op + PHP_OP_LINE);
}

// Adds a frame of the function at `address`. Returns its type, or 0 if it is no function.
SHARED_INLINE uint8_t php_add_frame(script_lane lane, struct script *script, uint64_t frame,
				    uint64_t address, uint64_t op)
{
	struct php_state *state = (void *)script->state;
	const struct php_layout *layout = (const void *)script->layout.own;
	// A built-in function is shorter, and may be the last thing on its page.
	bool is_whole = script_copy(script, script->buffer, PHP_FUNCTION_SIZE, address);
	if (!is_whole)
		script_copy(script, script->buffer, PHP_FUNCTION_COMMON_SIZE, address);
	uint8_t type = PHP_FIELD(script, PHP_FUNCTION_TYPE, uint8_t);
	uint64_t class = PHP_FIELD(script, PHP_FUNCTION_CLASS, uint64_t);
	state->name = PHP_FIELD(script, PHP_FUNCTION_NAME, uint64_t);
	state->class_name = class ? script_read(script, class + PHP_CLASS_NAME) : 0;
	if (class && !state->class_name)
		return 0;

	uint32_t line = 0;
	if (type == PHP_BUILT_IN) {
		// The first frame of a fiber has no name.
		if (!state->name)
			return type;
		state->file = script->code.first_line = 0;
	} else if (is_whole && (type == PHP_USER_FUNCTION || type == PHP_EVALUATED)) {
		state->file = PHP_FIELD(script, layout->function_file, uint64_t);
		script->code.first_line = PHP_FIELD(script, layout->function_first_line, int32_t);
		line = php_line(script, frame, op);
	} else {
		return 0;
	}

	uint64_t code = digest_add(script->seed, script->code.first_line);
	code = php_digest_string(lane, code, state->name);
	code = php_digest_string(lane, code, state->class_name);
	code = php_digest_string(lane, code, state->file) | 1ULL << 63;
	if (!script_code_is_known(code))
		php_describe(lane, code);
	script_add_frame(script, code, line);
	return type;
}

// With `yield from`, a running generator's caller is a placeholder inside the outermost generator,
// and those between have no frames on the chain. Gives the frame of the next of them, or 0.
SHARED_INLINE uint64_t php_next_delegator(const struct script *script, struct php_state *state,
					  uint64_t outermost)
{
	uint64_t inner = state->generator;
	if (inner == outermost || state->frame != outermost + PHP_GENERATOR_PLACEHOLDER)
		return 0;
	bool has_one = (uint32_t)script_read(script, inner + PHP_GENERATOR_DELEGATOR_COUNT) == 1;
	state->generator =
		has_one ? script_read(script, inner + PHP_GENERATOR_DELEGATOR) : outermost;
	return script_read(script, state->generator + PHP_GENERATOR_FRAME);
}

SCRIPT_ENTRY int php_read(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return SCRIPT_ENDED;
	struct php_state *state = (void *)script->state;
	uint64_t frame = state->frame;
	if (!frame)
		return SCRIPT_ENDED;
	if (!script_copy(script, script->buffer, PHP_FRAME_SIZE, frame))
		return SCRIPT_UNREADABLE;

	bool is_top = false;
	if (PHP_FIELD(script, PHP_FRAME_FUNCTION, uint64_t)) {
		is_top = PHP_FIELD(script, PHP_FRAME_FLAGS, uint32_t) & PHP_CALL_TOP;
		state->frame = PHP_FIELD(script, PHP_FRAME_PREVIOUS, uint64_t);
		state->generator = PHP_FIELD(script, PHP_FRAME_GENERATOR, uint64_t);
	} else if ((frame = php_next_delegator(script, state,
					       PHP_FIELD(script, PHP_FRAME_THIS, uint64_t)))) {
		script_copy(script, script->buffer, PHP_FRAME_SIZE, frame);
	} else {
		state->frame = PHP_FIELD(script, PHP_FRAME_PREVIOUS, uint64_t);
		return SCRIPT_GOES_ON;
	}

	uint8_t type =
		php_add_frame(lane, script, frame, PHP_FIELD(script, PHP_FRAME_FUNCTION, uint64_t),
			      PHP_FIELD(script, PHP_FRAME_OP, uint64_t));
	if (!type)
		return SCRIPT_UNREADABLE;
	if (is_top && type != PHP_BUILT_IN)
		return script_end_run_of_loop(script);
	return SCRIPT_GOES_ON;
}

DEFINE_RUNTIME_STEP(php)
