// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The records that carry an interpreter's frames to user space, and the layouts that tell BPF where
// an interpreter keeps them.
//
// Interpreted frames are sent apart from the native ones. Each run of them ends with an address
// inside the native frame that executes it. User space compares that with the native frames' stack
// pointers to interleave the two stacks.
#pragma once

#include "bpf/records.h"

// X(constant, name). Each has NAME.h here, and NAME.c in src/runtime.
#define RUNTIMES(X) X(RUNTIME_PYTHON, python)

enum runtime_kind {
	RUNTIME_UNKNOWN_VERSION,
#define X(constant, name) constant,
	RUNTIMES(X)
#undef X
};

// How many different builds of interpreters a capture can know. Number 0 stands for none.
#define RUNTIME_LIMIT 256
#define SCRIPT_MAX_DEPTH 768

// Where one build of CPython keeps things.
struct python_layout {
	uint64_t first_interpreter, code_type; // link-time addresses
	uint16_t interpreter_next, interpreter_threads;
	uint16_t thread_id, thread_frame;
	uint16_t frame_code, frame_previous, frame_owner;
	uint16_t code_first_line, code_instructions;
	uint16_t ascii_header, unicode_header;
	uint16_t minor_version;
};

struct runtime_layout {
	uint64_t kind; // enum runtime_kind
	// From a file offset to a link-time address, in its first and its last segment of code.
	uint64_t first_bias, last_bias, last_offset;
	union {
		struct python_layout python;
	};
};

// The low half of the stack pointer of each user frame of the sample that follows.
struct frame_places_record {
	struct record_header header;
	uint32_t sp[WALK_MAX_DEPTH];
};

struct script_entry {
	// The digest of a function. If it is 0, the entry ends a run of frames, and `position` is
	// the low 32 bits of an address inside the native frame that executes them.
	uint64_t code;
	uint32_t position;
};

struct script_stack_record {
	struct record_header header;
	uint32_t count;
	bool is_cut;
	struct script_entry entries[SCRIPT_MAX_DEPTH + 1]; // leaf first; the record ends with them
};

struct script_text {
	uint16_t size; // 0 if it could not be read
	uint16_t character_size; // 1, 2 or 4 for code points, and 0 for UTF-8
	uint8_t bytes[508];
};

// Describes a function, before the first stack that has it.
struct script_code_record {
	struct record_header header;
	uint64_t code; // a digest, which no other function of any process has
	uint32_t kind; // enum runtime_kind
	int32_t first_line;
	struct script_text name, file;
	uint8_t lines[12288]; // in the runtime's own format; the record ends with them
};
