// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The interface for reading an interpreter's frames in BPF. "Script" means interpreted code.
//
// An interpreter provides NAME_begin(), which sets up `state`, and NAME_read(), which does a
// bounded amount of work and returns an `enum script_step`. script.bpf.c calls that until the stack
// ends. It reports frames, leaf first, with script_add_frame() and script_end_run(), and describes
// each new function with script_send_code().
#pragma once

#include "bpf/digest.h"
#include "bpf/script_records.h"
#include "bpf/stack.h"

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

DEFINE_SCRATCH(script, struct script)

#define X(constant, name)                \
	int name##_begin(uint32_t lane); \
	int name##_read(uint32_t lane);
INTERPRETERS(X)
#undef X

// The digests of the functions that were last described, each in the slot that its low bits choose.
#define SENT_CODE_SLOTS 32768
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_CODE_SLOTS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} sent_codes __weak SEC(".maps");

// Gives 0 for an address that cannot be read.
static __always_inline uint64_t script_read(uint64_t address)
{
	uint64_t word;
	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline uint64_t *script_code_slot(uint64_t code)
{
	return bpf_map_lookup_elem(&sent_codes, &(uint32_t){ code % SENT_CODE_SLOTS });
}

static __always_inline bool script_code_is_known(uint64_t code)
{
	uint64_t *slot = script_code_slot(code);
	return slot && *slot == code;
}

// Sends `script->code`, whose texts, first line and `size` bytes of lines are filled in.
static __always_inline void script_send_filled_code(struct script *script, uint64_t code,
						    uint64_t size)
{
	struct script_code_record *record = &script->code;
	OPAQUE(size);
	if (size > sizeof(record->lines))
		size = 0;
	record->header = script->stack.header;
	record->header.type = RECORD_SCRIPT_CODE;
	record->code = code;
	record->kind = script->layout.kind;
	uint64_t *slot = script_code_slot(code);
	// A name whose page was missing may be there the next time.
	if (ring_has_room_for_bulk() &&
	    ring_send(record, offsetof(struct script_code_record, lines) + size, false) && slot &&
	    record->name.size)
		*slot = code;
}

// The same, with a table of lines that is at `lines` in the process.
static __always_inline void script_send_code(struct script *script, uint64_t code, uint64_t lines,
					     uint64_t size)
{
	struct script_code_record *record = &script->code;
	if (size > sizeof(record->lines))
		size = sizeof(record->lines);
	OPAQUE(size);
	if (size > sizeof(record->lines) || bpf_probe_read_user(record->lines, size, (void *)lines))
		size = 0;
	script_send_filled_code(script, code, size);
}

static __always_inline void script_put(struct script *script, uint64_t code, uint32_t position,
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
static __always_inline void script_add_frame(struct script *script, uint64_t code,
					     uint32_t position)
{
	if (script->stack.count < SCRIPT_MAX_DEPTH)
		script_put(script, code, position, 0);
	else
		script->stack.is_cut = true;
}

// The frames that were added since the last call are run by the native frame that holds `address`.
static __always_inline enum script_step script_end_run(struct script *script, uint64_t address)
{
	script_put(script, 0, address, SCRIPT_MARK_OF_ADDRESS);
	return script->stack.is_cut ? SCRIPT_ENDED : SCRIPT_GOES_ON;
}

// The same, for an interpreter that keeps nothing on the native stack: they are run by the next
// native frame that is in one of the layout's `loops`.
static __always_inline enum script_step script_end_run_of_loop(struct script *script)
{
	script_put(script, 0, 0, SCRIPT_MARK_OF_LOOP);
	return script->stack.is_cut ? SCRIPT_ENDED : SCRIPT_GOES_ON;
}
