// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The records that carry an interpreter's frames to user space.
//
// Interpreted frames are sent apart from the native ones. Each run of them ends with a mark, which
// says which native frame executes it. User space interleaves the two stacks by those.
#pragma once

#include "bpf/runtimes.h"

// How many different builds of interpreters a capture can know. Number 0 stands for none.
#define RUNTIME_LIMIT 256
#define SCRIPT_MAX_DEPTH 768

// What BPF knows of one build of an interpreter.
struct runtime_layout {
	uint64_t kind; // enum runtime_kind
	// From a file offset to a link-time address, in its first and its last segment of code.
	uint64_t first_bias, last_bias, last_offset;
	// The link-time addresses of the functions that SCRIPT_MARK_OF_LOOP stands for.
	struct {
		uint64_t start, size;
	} loops[4];
	uint64_t has_run_in_each_loop; // so that runs and loops can be paired from the root
	uint64_t lock_start,
		lock_size; // link-time addresses in which the only futexes are its GIL's
	uint64_t own[LAYOUT_WORDS]; // the runtime's own structure
};

// The low half of the stack pointer of each user frame of the sample that follows.
struct frame_places_record {
	struct record_header header;
	uint32_t sp[WALK_MAX_DEPTH];
};

enum script_mark {
	SCRIPT_MARK_OF_ADDRESS, // `position` is the low half of an address inside the native frame
	SCRIPT_MARK_OF_LOOP, // it is the next native frame that is in one of the layout's `loops`
};

struct script_entry {
	uint64_t code; // the digest of a function, or 0 for the mark that ends a run of frames
	uint32_t position;
	uint32_t mark; // enum script_mark
};

struct script_stack_record {
	struct record_header header;
	uint32_t count;
	uint16_t interpreter; // its number
	uint8_t slot; // below RUNTIME_SLOTS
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
