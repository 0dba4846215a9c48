// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the frames of CPython, behind the interface of script.h.
//
// It first searches each interpreter's list of thread states for the current thread, and then
// follows that thread's chain of frames. The offsets that differ between versions come from
// builds.c.
//
// Versions differ most in how they show which native frame runs a Python one:
//
//   3.8, 3.9    They do not, but each Python call is a native call of the interpreter's loop.
//   3.10        The same, and each such call has a "C frame" on the native stack, in a list.
//   3.11        One native call can run many frames. The oldest of those has a flag.
//   since 3.12  Each native call puts a shim frame, which is on the native stack, in the chain.
#include "bpf/script.h"
#include "runtime/python/layout.h"
#include "runtime/python/step.h"

struct python_state {
	uint64_t interpreter, thread; // the next of each to be searched
	bool is_alone; // there is no other interpreter
	bool is_hint; // `thread` is where this thread was found the last time
	uint64_t frame; // the next to be read; 0 until our thread is found
	uint64_t base_frame; // since 3.15: the chain ends with this one, which runs nothing
	uint64_t c_frame;
};

// Since 3.12, a frame whose `owner` is this or more is a shim.
#define PYTHON_OWNED_BY_C 3

// A thread's pthread_t is at most this far below its thread pointer.
#define PYTHON_THREAD_ID_SLACK 4096

#define PYTHON_FIELD(script, offset, type)    \
	(*(type *)((char *)(script)->buffer + \
		   ((offset) & (sizeof((script)->buffer) - sizeof(type)))))

SCRIPT_ENTRY int python_begin(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	state->interpreter = script_read(script, script->load_bias + layout->first_interpreter);
	state->is_alone = !script_read(script, state->interpreter + layout->interpreter_next);
	state->thread = state->is_alone ? script->hint : 0;
	state->is_hint = state->thread;
	state->frame = 0;
	return 0;
}

// Checks whether one thread state is the current thread's. Searching the list works with any C
// library, and whether or not the thread holds the GIL.
SHARED_INLINE enum script_step python_look_at_thread(struct script *script)
{
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t thread = state->thread;
	if (!thread) {
		if (!state->interpreter)
			return SCRIPT_ENDED;
		state->thread =
			script_read(script, state->interpreter + layout->interpreter_threads);
		state->interpreter =
			script_read(script, state->interpreter + layout->interpreter_next);
		return SCRIPT_GOES_ON;
	}
	state->thread = state->is_hint ? 0 : script_read(script, thread + layout->thread_next);
	state->is_hint = false;
	if (script->thread_pointer - script_read(script, thread + layout->thread_id) >=
	    PYTHON_THREAD_ID_SLACK)
		return SCRIPT_GOES_ON;

	state->c_frame =
		layout->thread_c_frame ? script_read(script, thread + layout->thread_c_frame) : 0;
	state->base_frame = layout->thread_base_frame
				    ? script_read(script, thread + layout->thread_base_frame)
				    : 0;
	uint64_t frame = script_read(script, layout->thread_frame
						     ? thread + layout->thread_frame
						     : state->c_frame + layout->c_frame_current);
	state->frame = frame == state->base_frame ? 0 : frame;
	// The search goes on to older interpreters, since the thread may have called into this one
	// from there.
	if (state->frame) {
		script->hint = thread;
		state->thread = 0;
		state->interpreter = state->is_alone ? 0 : state->interpreter;
	}
	return SCRIPT_GOES_ON;
}

// Reads one of the fields that are counted from an object's type.
SHARED_INLINE uint64_t python_word(const struct script *script, uint64_t object, uint64_t field)
{
	const struct python_layout *layout = (const void *)script->layout.own;
	return script_read(script, object + layout->object_type + field);
}

SHARED_INLINE void python_read_text(const struct script *script, uint64_t string,
				    struct script_text *ret)
{
	const struct python_layout *layout = (const void *)script->layout.own;
	enum {
		IS_COMPACT = 1 << 3,
		IS_ASCII = 1 << 4
	};
	uint64_t state =
		python_word(script, string, PYTHON_STRING_STATE) >> layout->string_kind_shift;
	uint64_t width = state & 7;
	uint64_t size = python_word(script, string, PYTHON_OBJECT_SIZE) * width;
	uint64_t data = string + (state & IS_ASCII ? layout->ascii_header : layout->unicode_header);
	if (size > sizeof(ret->bytes))
		size = sizeof(ret->bytes);
	OPAQUE(size);
	bool is_read = (state & IS_COMPACT) && size <= sizeof(ret->bytes) &&
		       script_copy(script, ret->bytes, size, data);
	ret->size = is_read ? size : 0;
	ret->character_size = width;
}

// Before 3.12 code objects have no version number. To tell two at the same address apart, this
// digests the end of the file name and the start of the line table.
SHARED_INLINE uint64_t python_contents(const struct script *script, uint64_t code, uint64_t file,
				       uint64_t lines)
{
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t words[4],
		end = file + layout->ascii_header + python_word(script, file, PYTHON_OBJECT_SIZE);
	script_copy(script, words, sizeof(words), end - sizeof(words));
	for (int i = 0; i < 4; i++)
		code = digest_add(code, words[i]);
	code = digest_add(code, python_word(script, lines, PYTHON_OBJECT_SIZE));
	return digest_add(code, python_word(script, lines, PYTHON_BYTES_DATA));
}

// A stripped file does not say where the type of code objects is. But no other type gives these
// sizes for its objects.
SHARED_INLINE bool python_is_code_type(const struct script *script, uint64_t type)
{
	const struct python_layout *layout = (const void *)script->layout.own;
	if (layout->code_type)
		return type == script->load_bias + layout->code_type;
	return python_word(script, type, PYTHON_TYPE_BASIC_SIZE) == layout->code_instructions &&
	       python_word(script, type, PYTHON_TYPE_ITEM_SIZE) == PYTHON_INSTRUCTION_SIZE;
}

// Returns the digest of the code object at `address`, or 0 if there is none.
SCRIPT_FUNCTION uint64_t python_code(script_lane lane, uint64_t address)
{
	struct script *script = script_get(lane);
	if (!script || !script_copy(script, script->buffer, PYTHON_CODE_SIZE, address))
		return 0;
	const struct python_layout *layout = (const void *)script->layout.own;
	if (!python_is_code_type(script, PYTHON_FIELD(script, layout->object_type, uint64_t)))
		return 0;

	// Addresses alone do not identify it, since a freed code object and its name can both be
	// replaced by new ones at the same addresses.
	uint64_t file = PYTHON_FIELD(script, layout->code_file, uint64_t),
		 lines = PYTHON_FIELD(script, layout->code_lines, uint64_t),
		 name = PYTHON_FIELD(script, layout->code_qualified_name, uint64_t);
	script->code.first_line = PYTHON_FIELD(script, layout->code_first_line, int32_t);
	uint64_t code = digest_add(script->seed, address);
	code = digest_add(digest_add(digest_add(code, file), lines), name);
	code = digest_add(code,
			  python_word(script, PYTHON_FIELD(script, layout->code_name, uint64_t),
				      PYTHON_STRING_HASH));
	code = layout->code_version
		       ? digest_add(code, PYTHON_FIELD(script, layout->code_version, uint32_t))
		       : python_contents(script, code, file, lines);
	code = digest_add(code, script->code.first_line) | 1ULL << 63;
	if (script_code_is_known(code))
		return code;

	python_read_text(script, name, &script->code.name);
	python_read_text(script, file, &script->code.file);
	script_send_code(script, code, lines + layout->object_type + PYTHON_BYTES_DATA,
			 python_word(script, lines, PYTHON_OBJECT_SIZE));
	return code;
}

// Gives the position of `frame`, whose start is in the buffer and whose code object is at `code`.
SCRIPT_FUNCTION uint32_t python_position(script_lane lane, uint64_t frame, uint64_t code)
{
	struct script *script = script_get(lane);
	if (!script)
		return PYTHON_OFFSET_UNKNOWN;
	const struct python_layout *layout = (const void *)script->layout.own;
	enum python_line_format format = PYTHON_LOCATIONS;
	int64_t offset;
	if (layout->minor_version < 11) {
		format = layout->minor_version == 10 ? PYTHON_LINE_RANGES : PYTHON_LINE_STARTS;
		offset = (int32_t)script_read(script, frame + layout->frame_instruction);
		offset *= layout->minor_version == 10 ? PYTHON_INSTRUCTION_SIZE : 1;
	} else {
		// In a free-threaded build, a thread may run its own copy of the instructions. The
		// array of copies begins with its size.
		uint64_t start = code + layout->code_instructions;
		uint64_t copy =
			layout->frame_copy ? PYTHON_FIELD(script, layout->frame_copy, uint32_t) : 0;
		if (copy)
			start = script_read(script,
					    script_read(script, code + layout->code_copies) +
						    (1 + copy) * sizeof(uint64_t));
		offset = PYTHON_FIELD(script, layout->frame_instruction, uint64_t) - start;
	}
	// A frame that has not begun is just before its first instruction.
	if ((uint64_t)offset >= PYTHON_OFFSET_NOT_BEGUN)
		offset = offset < 0 && offset >= -PYTHON_INSTRUCTION_SIZE ? PYTHON_OFFSET_NOT_BEGUN
									  : PYTHON_OFFSET_UNKNOWN;
	return (uint32_t)format << PYTHON_FORMAT_SHIFT | offset;
}

// Ends a run of frames at the next C frame. The last in the list is not on the stack, and is never
// moved to: 3.10 would reach it while a call returns, since that drops its C frame first.
SHARED_INLINE enum script_step python_leave_c_frame(struct script *script)
{
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t c_frame = state->c_frame,
		 next = script_read(script, c_frame + layout->c_frame_previous);
	if (script_read(script, next + layout->c_frame_previous))
		state->c_frame = next;
	return script_end_run(script, c_frame);
}

SHARED_INLINE enum script_step python_read_frame(script_lane lane, struct script *script)
{
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t frame = state->frame;
	if (!script_copy(script, script->buffer, PYTHON_FRAME_SIZE, frame))
		return SCRIPT_UNREADABLE;
	uint64_t previous = PYTHON_FIELD(script, layout->frame_previous, uint64_t);
	state->frame = previous == state->base_frame ? 0 : previous;
	// In 3.11 this is `is_entry`. Since 3.14, the low bits of a reference are tags.
	uint8_t owner = PYTHON_FIELD(script, layout->frame_owner, uint8_t);
	uint64_t address = PYTHON_FIELD(script, layout->frame_code, uint64_t) & ~7ULL;
	if (layout->minor_version > 11 && owner >= PYTHON_OWNED_BY_C)
		return script_end_run(script, frame);

	uint32_t position = python_position(lane, frame, address);
	uint64_t code = python_code(lane, address);
	if (!code)
		return SCRIPT_UNREADABLE;
	script_add_frame(script, code, position);
	if (layout->minor_version > 11 || (layout->minor_version == 11 && !owner))
		return SCRIPT_GOES_ON;
	return layout->thread_c_frame ? python_leave_c_frame(script)
				      : script_end_run_of_loop(script);
}

SCRIPT_ENTRY int python_read(script_lane lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return SCRIPT_ENDED;
	struct python_state *state = (void *)script->state;
	return (int)(state->frame ? python_read_frame(lane, script)
				  : python_look_at_thread(script));
}

DEFINE_RUNTIME_STEP(python)
