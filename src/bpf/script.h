// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The interface for reading an interpreter's frames in BPF. "Script" means interpreted code.
//
// A runtime NAME provides NAME_begin(), which sets up `state`, and NAME_step(), which does a
// bounded amount of work and returns an `enum script_step`. script.bpf.c calls the step until the
// stack ends. The step reports frames, leaf first, with script_add_frame() and script_end_run(),
// and describes each new function with script_send_code().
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
	struct script_stack_record stack;
	struct script_code_record code;
};

DEFINE_SCRATCH(script, struct script)

// The digests of the functions that were last described, each in the slot that its low bits choose.
#define SENT_CODE_SLOTS 32768
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_CODE_SLOTS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} sent_codes SEC(".maps");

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

// Sends `script->code`, whose texts and first line are filled in, with the table of lines at
// `lines`.
static __always_inline void script_send_code(struct script *script, uint64_t code, uint64_t lines,
					     uint64_t size)
{
	struct script_code_record *record = &script->code;
	if (size > sizeof(record->lines))
		size = sizeof(record->lines);
	OPAQUE(size);
	if (size > sizeof(record->lines) || bpf_probe_read_user(record->lines, size, (void *)lines))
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

static __always_inline void script_put(struct script *script, uint64_t code, uint32_t position)
{
	uint64_t index = script->stack.count;
	OPAQUE(index);
	if (index > SCRIPT_MAX_DEPTH)
		return;
	script->stack.entries[index].code = code;
	script->stack.entries[index].position = position;
	script->stack.count++;
}

// Past the limit, frames are passed over until the native frame that runs them is found.
static __always_inline void script_add_frame(struct script *script, uint64_t code,
					     uint32_t position)
{
	if (script->stack.count < SCRIPT_MAX_DEPTH)
		script_put(script, code, position);
	else
		script->stack.is_cut = true;
}

// The frames that were added since the last call are run by the native frame that holds `address`.
static __always_inline enum script_step script_end_run(struct script *script, uint64_t address)
{
	script_put(script, 0, address);
	return script->stack.is_cut ? SCRIPT_ENDED : SCRIPT_GOES_ON;
}
