// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The interface for reading an interpreter's frames. "Script" means interpreted code.
//
// An interpreter provides NAME_begin(), which sets up `state`, and NAME_read(), which does a
// bounded amount of work and returns an `enum script_step`. script.bpf.c calls that until the stack
// ends. It reports frames, leaf first, with script_add_frame() and script_end_run(), and describes
// each new function with script_send_code().
//
// Those files are compiled into the library too, which reads threads that are blocked
// (runtime/script_reader.h). So they touch the process and send records only through this file.
#pragma once

#include "bpf/digest.h"
#include "bpf/frame_step.h"
#include "bpf/script_records.h"

enum script_step {
	SCRIPT_GOES_ON,
	SCRIPT_ENDED,
	SCRIPT_UNREADABLE,
};

struct script {
	struct runtime_layout layout;
	uint64_t load_bias; // from a link-time address to the process's
	uint64_t seed; // of digests
	uint64_t hint; // the runtime's own, and kept for the thread's next stack
	uint64_t thread_pointer;
	uint64_t state[8];
	uint64_t buffer[32];
	union {
		struct {
			struct script_stack_record stack;
			struct script_code_record code;
		};
		struct frame_notes_record notes; // sent before any interpreter is read
	};
};

// Each side defines `script_lane`, script_get(), script_target(), script_copy(),
// script_copy_text(), script_code_is_known() and script_deliver_code().
#ifdef __bpf__
#include "bpf/script_in_kernel.h"
#else
#include "bpf/script_in_library.h"
#endif

#define X(constant, name)                   \
	int name##_begin(script_lane lane); \
	int name##_read(script_lane lane);
INTERPRETERS(X)
#undef X

// Gives 0 for an address that cannot be read.
SHARED_INLINE uint64_t script_read(const struct script *script, uint64_t address)
{
	uint64_t word;
	script_copy(script, &word, sizeof(word), address);
	return word;
}

// Prepares for an interpreter's NAME_begin(). The caller sets the rest.
SHARED_INLINE void script_reset(struct script *script, const struct record_header *header,
				uint16_t interpreter, uint8_t slot)
{
	script->stack.header = *header;
	script->stack.header.type = RECORD_SCRIPT_STACK;
	script->stack.count = 0;
	script->stack.is_cut = false;
	script->stack.slot = slot;
	script->stack.interpreter = interpreter;
}

// Sends `script->code`, whose texts, first line and `size` bytes of lines are filled in.
SHARED_INLINE void script_send_filled_code(struct script *script, uint64_t code, uint64_t size)
{
	struct script_code_record *record = &script->code;
	OPAQUE(size);
	if (size > sizeof(record->lines))
		size = 0;
	record->header = script->stack.header;
	record->header.type = RECORD_SCRIPT_CODE;
	record->code = code;
	record->kind = script->layout.kind;
	script_deliver_code(script, offsetof(struct script_code_record, lines) + size);
}

// The same, with a table of lines that is at `lines` in the process.
SHARED_INLINE void script_send_code(struct script *script, uint64_t code, uint64_t lines,
				    uint64_t size)
{
	struct script_code_record *record = &script->code;
	if (size > sizeof(record->lines))
		size = sizeof(record->lines);
	OPAQUE(size);
	if (size > sizeof(record->lines) || !script_copy(script, record->lines, size, lines))
		size = 0;
	script_send_filled_code(script, code, size);
}

SHARED_INLINE void script_put(struct script *script, uint64_t code, uint32_t position,
			      enum script_mark mark)
{
	uint64_t index = script->stack.count;
	OPAQUE(index);
	if (index > SCRIPT_MAX_DEPTH)
		return;
	script->stack.entries[index].code = code;
	script->stack.entries[index].position = position;
	script->stack.entries[index].mark = mark;
	script->stack.count++;
}

// Past the limit, frames are passed over until the native frame that runs them is found.
SHARED_INLINE void script_add_frame(struct script *script, uint64_t code, uint32_t position)
{
	if (script->stack.count < SCRIPT_MAX_DEPTH)
		script_put(script, code, position, 0);
	else
		script->stack.is_cut = true;
}

// The frames that were added since the last call are run by the native frame that holds `address`.
SHARED_INLINE enum script_step script_end_run(struct script *script, uint64_t address)
{
	script_put(script, 0, address, SCRIPT_MARK_OF_ADDRESS);
	return script->stack.is_cut ? SCRIPT_ENDED : SCRIPT_GOES_ON;
}

// The same, for an interpreter that keeps nothing on the native stack: they are run by the next
// native frame that is in one of the layout's `loops`.
SHARED_INLINE enum script_step script_end_run_of_loop(struct script *script)
{
	script_put(script, 0, 0, SCRIPT_MARK_OF_LOOP);
	return script->stack.is_cut ? SCRIPT_ENDED : SCRIPT_GOES_ON;
}
