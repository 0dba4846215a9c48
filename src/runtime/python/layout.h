// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include "bpf/script_records.h"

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

ASSERT_IS_LAYOUT(struct python_layout);
