// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads the frames of CPython 3.11 to 3.14, behind the interface of script.h.
//
// It first searches each interpreter's list of thread states for the current thread, and then
// follows that thread's chain of frames. The offsets that differ between versions come from
// python.c.
#include "bpf/script.h"
#include "runtime/python/layout.h"

struct python_state {
	uint64_t interpreter, thread; // the next of each to be searched
	bool is_alone; // there is no other interpreter
	bool is_hint; // `thread` is where this thread was found the last time
	uint64_t frame; // the next to be read; 0 until our thread is found
	uint64_t c_frame; // before 3.13: the _PyCFrame on the native stack
};

enum {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_SIZE = 16,
	PYTHON_BYTES_DATA = 32,
	PYTHON_STRING_HASH = 24,
	PYTHON_STRING_STATE = 32,
	PYTHON_THREAD_NEXT = 8,
	PYTHON_FRAME_INSTRUCTION = 56,
	PYTHON_FRAME_SIZE = 80,
	PYTHON_CODE_VERSION = 92, // since 3.12
	PYTHON_CODE_FILE = 112,
	PYTHON_CODE_NAME = 120,
	PYTHON_CODE_QUALIFIED_NAME = 128,
	PYTHON_CODE_LINES = 136,
	PYTHON_CODE_SIZE = 144,
	// In 3.11.
	PYTHON_C_FRAME_CURRENT = 8,
	PYTHON_C_FRAME_PREVIOUS = 16,
	// Since 3.12, a frame whose `owner` is this or more is a shim, which marks a call from C
	// into the interpreter.
	PYTHON_OWNED_BY_C = 3,
};

// A thread's pthread_t is at most this far below its thread pointer.
#define PYTHON_THREAD_ID_SLACK 4096

#define PYTHON_FIELD(script, offset, type)    \
	(*(type *)((char *)(script)->buffer + \
		   ((offset) & (sizeof((script)->buffer) - sizeof(type)))))

__noinline int python_begin(uint32_t lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return 0;
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	state->interpreter = script_read(script->load_bias + layout->first_interpreter);
	state->is_alone = !script_read(state->interpreter + layout->interpreter_next);
	state->thread = state->is_alone ? script->hint : 0;
	state->is_hint = state->thread;
	state->frame = 0;
	return 0;
}

// Checks whether one thread state is the current thread's. Searching the list works with any C
// library, and whether or not the thread holds the GIL.
static __always_inline enum script_step python_look_at_thread(struct script *script)
{
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t thread = state->thread;
	if (!thread) {
		if (!state->interpreter)
			return SCRIPT_ENDED;
		state->thread = script_read(state->interpreter + layout->interpreter_threads);
		state->interpreter = script_read(state->interpreter + layout->interpreter_next);
		return SCRIPT_GOES_ON;
	}
	state->thread = state->is_hint ? 0 : script_read(thread + PYTHON_THREAD_NEXT);
	state->is_hint = false;
	if (arch_thread_pointer(current_task()) - script_read(thread + layout->thread_id) >=
	    PYTHON_THREAD_ID_SLACK)
		return SCRIPT_GOES_ON;

	state->frame = state->c_frame = script_read(thread + layout->thread_frame);
	if (layout->minor_version < 13)
		state->frame =
			script_read(state->c_frame +
				    (layout->minor_version == 11 ? PYTHON_C_FRAME_CURRENT : 0));
	// The search goes on to older interpreters, since the thread may have called into this one
	// from there.
	if (state->frame) {
		script->hint = thread;
		state->thread = 0;
		state->interpreter = state->is_alone ? 0 : state->interpreter;
	}
	return SCRIPT_GOES_ON;
}

static __always_inline void python_read_text(const struct python_layout *layout, uint64_t string,
					     struct script_text *ret)
{
	enum {
		IS_COMPACT = 1 << 5,
		IS_ASCII = 1 << 6
	};
	uint64_t state = script_read(string + PYTHON_STRING_STATE), width = state >> 2 & 7;
	uint64_t size = script_read(string + PYTHON_OBJECT_SIZE) * width;
	uint64_t data = string + (state & IS_ASCII ? layout->ascii_header : layout->unicode_header);
	if (size > sizeof(ret->bytes))
		size = sizeof(ret->bytes);
	OPAQUE(size);
	bool is_read = (state & IS_COMPACT) && size <= sizeof(ret->bytes) &&
		       !bpf_probe_read_user(ret->bytes, size, (void *)data);
	ret->size = is_read ? size : 0;
	ret->character_size = width;
}

// Before 3.12 code objects have no version number. To tell two at the same address apart, this
// digests the end of the file name and the start of the line table.
static __always_inline uint64_t python_contents(const struct python_layout *layout, uint64_t code,
						uint64_t file, uint64_t lines)
{
	uint64_t words[4],
		end = file + layout->ascii_header + script_read(file + PYTHON_OBJECT_SIZE);
	bpf_probe_read_user(words, sizeof(words), (void *)(end - sizeof(words)));
	for (int i = 0; i < 4; i++)
		code = digest_add(code, words[i]);
	code = digest_add(code, script_read(lines + PYTHON_OBJECT_SIZE));
	return digest_add(code, script_read(lines + PYTHON_BYTES_DATA));
}

// Returns the digest of the code object at `address`, or 0 if there is none.
__noinline uint64_t python_code(uint32_t lane, uint64_t address)
{
	struct script *script = script_get(lane);
	if (!script || bpf_probe_read_user(script->buffer, PYTHON_CODE_SIZE, (void *)address))
		return 0;
	const struct python_layout *layout = (const void *)script->layout.own;
	if (PYTHON_FIELD(script, PYTHON_OBJECT_TYPE, uint64_t) !=
	    script->load_bias + layout->code_type)
		return 0;

	// Addresses alone do not identify it, since a freed code object and its name can both be
	// replaced by new ones at the same addresses.
	uint64_t file = PYTHON_FIELD(script, PYTHON_CODE_FILE, uint64_t),
		 lines = PYTHON_FIELD(script, PYTHON_CODE_LINES, uint64_t),
		 name = PYTHON_FIELD(script, PYTHON_CODE_QUALIFIED_NAME, uint64_t);
	script->code.first_line = PYTHON_FIELD(script, layout->code_first_line, int32_t);
	uint64_t code = digest_add(script->seed, address);
	code = digest_add(digest_add(digest_add(code, file), lines), name);
	code = digest_add(code, script_read(PYTHON_FIELD(script, PYTHON_CODE_NAME, uint64_t) +
					    PYTHON_STRING_HASH));
	code = layout->minor_version == 11
		       ? python_contents(layout, code, file, lines)
		       : digest_add(code, PYTHON_FIELD(script, PYTHON_CODE_VERSION, uint32_t));
	code = digest_add(code, script->code.first_line) | 1ULL << 63;
	if (script_code_is_known(code))
		return code;

	python_read_text(layout, name, &script->code.name);
	python_read_text(layout, file, &script->code.file);
	script_send_code(script, code, lines + PYTHON_BYTES_DATA,
			 script_read(lines + PYTHON_OBJECT_SIZE));
	return code;
}

static __always_inline enum script_step python_read_frame(uint32_t lane, struct script *script)
{
	struct python_state *state = (void *)script->state;
	const struct python_layout *layout = (const void *)script->layout.own;
	uint64_t frame = state->frame;
	if (bpf_probe_read_user(script->buffer, PYTHON_FRAME_SIZE, (void *)frame))
		return SCRIPT_UNREADABLE;
	state->frame = PYTHON_FIELD(script, layout->frame_previous, uint64_t);
	// In 3.11 this is `is_entry`. Since 3.14, the low bits of a reference are tags.
	uint8_t owner = PYTHON_FIELD(script, layout->frame_owner, uint8_t);
	uint64_t address = PYTHON_FIELD(script, layout->frame_code, uint64_t) & ~7ULL;
	uint64_t instruction = PYTHON_FIELD(script, PYTHON_FRAME_INSTRUCTION, uint64_t);
	if (layout->minor_version > 11 && owner >= PYTHON_OWNED_BY_C)
		return script_end_run(script, frame);

	uint64_t code = python_code(lane, address);
	if (!code)
		return SCRIPT_UNREADABLE;
	script_add_frame(script, code, instruction - address - layout->code_instructions);
	if (layout->minor_version > 11 || !owner)
		return SCRIPT_GOES_ON;
	uint64_t c_frame = state->c_frame;
	state->c_frame = script_read(c_frame + PYTHON_C_FRAME_PREVIOUS);
	return script_end_run(script, c_frame);
}

__noinline int python_read(uint32_t lane)
{
	struct script *script = script_get(lane);
	if (!script)
		return SCRIPT_ENDED;
	struct python_state *state = (void *)script->state;
	return state->frame ? python_read_frame(lane, script) : python_look_at_thread(script);
}

__noinline int python_step(uint32_t lane, uint32_t number)
{
	OPAQUE(lane);
	OPAQUE(number);
	return false;
}
