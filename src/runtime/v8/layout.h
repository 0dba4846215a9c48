// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include "bpf/runtimes.h"

// Where one build of V8 keeps things. An offset is from the start of an object, which is a byte
// below any pointer to it.
struct v8_layout {
	uint64_t wasm_frames; // a bit for each type of frame that is WebAssembly's
	uint16_t regexp_frame;

	// Instance types. One that the build lacks is 0.
	uint16_t first_function_type, last_function_type, first_nonstring_type, shared_type,
		shared_wrapper_type, script_type, debug_info_type, scope_type, bytecode_type,
		code_type, stream_type, bytes_type, trusted_bytes_type;

	uint16_t map_type, function_shared;
	// Of a SharedFunctionInfo, which all the closures of one function have in common.
	uint16_t shared_data, shared_scope, shared_script, shared_literal_id;
	uint16_t script_source, script_name, script_line_offset, script_id, debug_info_script;
	uint16_t string_length, string_characters, string_first, string_second, string_parent,
		string_offset, string_actual, string_resource;
	uint16_t array_length, array_items, bytecode_start, bytecode_positions;
	// Of a Code, which describes the machine code in an InstructionStream.
	uint16_t code_data, code_positions, code_stream, code_start, code_flags, code_size,
		baseline_kind;
	// Indices in a ScopeInfo, and in the DeoptimizationData of optimised code.
	uint16_t scope_local_count, scope_first_local;
	uint16_t optimised_shared, optimised_literals, optimised_inlinings;
};
ASSERT_IS_LAYOUT(struct v8_layout);

// A function's identity is a digest of 48 bits that does not change when the collector moves it. A
// note has the address of the SharedFunctionInfo in its subject, and the identity in the rest of
// that and in its check.
enum v8_note {
	V8_INTERPRETED = 1, // a function; the position is the frame's bytecode offset, or 0
	V8_COMPILED, // a function; the position is a marked instruction
	V8_HALF_MADE, // a marked instruction, whose frame does not say which function it is in
	V8_REGEXP,
	V8_WASM,
	V8_NOTE_KINDS = 0x0f,

	V8_CALLS_BUILTIN = 0x10, // the native frame is a builtin that the function has called
	V8_IS_LATE = 0x20, // the function was looked up after the sample, and may be another
};

#define V8_ADDRESS_BITS 48
#define V8_ADDRESS_MASK ((1ULL << V8_ADDRESS_BITS) - 1)
