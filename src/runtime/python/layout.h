// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What user space tells BPF about one build of CPython, and how BPF describes a place in a
// function.
#pragma once

#include "bpf/script_records.h"

// BPF reads this much of each frame and of each code object at once.
#define PYTHON_FRAME_SIZE 80
#define PYTHON_CODE_SIZE 160

// Where one build of CPython keeps things. A field that its version lacks has the offset 0.
struct python_layout {
	uint64_t first_interpreter, code_type; // link-time addresses; the second may be 0
	uint16_t minor_version;
	uint16_t object_type;
	uint16_t interpreter_next, interpreter_threads;
	uint16_t thread_next, thread_id, thread_frame, thread_c_frame, thread_base_frame;
	uint16_t c_frame_current, c_frame_previous;
	uint16_t frame_code, frame_previous, frame_instruction, frame_owner, frame_copy;
	uint16_t code_file, code_name, code_qualified_name, code_lines, code_first_line;
	uint16_t code_version, code_instructions, code_copies;
	uint16_t ascii_header, unicode_header;
	uint16_t string_kind_shift; // within the word of a string's state
};

ASSERT_IS_LAYOUT(struct python_layout);

// These are counted from an object's type, which a free-threaded build has further in.
enum {
	PYTHON_OBJECT_SIZE = 8,
	PYTHON_BYTES_DATA = 24,
	PYTHON_STRING_HASH = 16,
	PYTHON_STRING_STATE = 24,
	PYTHON_TYPE_BASIC_SIZE = 24,
	PYTHON_TYPE_ITEM_SIZE = 32,
};

#define PYTHON_INSTRUCTION_SIZE 2

// A frame's position is an offset into its function's instructions. Its top bits say which format
// the function's table of lines has.
#define PYTHON_FORMAT_SHIFT 30
#define PYTHON_OFFSET_UNKNOWN ((1U << PYTHON_FORMAT_SHIFT) - 1)
#define PYTHON_OFFSET_NOT_BEGUN (PYTHON_OFFSET_UNKNOWN - 1)

enum python_line_format {
	PYTHON_LOCATIONS, // since 3.11
	PYTHON_LINE_RANGES, // 3.10
	PYTHON_LINE_STARTS, // before that
};
