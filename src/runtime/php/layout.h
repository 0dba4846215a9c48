// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include "bpf/script_records.h"

// Where one build of PHP keeps what moves between versions.
struct php_layout {
	uint64_t current_frame; // the link-time address of executor_globals.current_execute_data
	uint16_t function_op_count, function_ops, function_file, function_first_line;
};

ASSERT_IS_LAYOUT(struct php_layout);

// What every known version has in the same place. See Zend/zend_compile.h.
enum {
	// zend_execute_data
	PHP_FRAME_OP = 0,
	PHP_FRAME_GENERATOR = 16, // where other frames have their result
	PHP_FRAME_FUNCTION = 24,
	PHP_FRAME_THIS = 32,
	PHP_FRAME_FLAGS = 40,
	PHP_FRAME_PREVIOUS = 48,
	PHP_FRAME_SIZE = 56,
	// zend_function
	PHP_FUNCTION_TYPE = 0,
	PHP_FUNCTION_NAME = 8,
	PHP_FUNCTION_CLASS = 16,
	PHP_FUNCTION_COMMON_SIZE = 24,
	PHP_FUNCTION_SIZE = 184,
	// zend_op
	PHP_OP_LINE = 24,
	PHP_OP_SIZE = 32,
	// zend_class_entry
	PHP_CLASS_NAME = 8,
	// zend_string
	PHP_STRING_HASH = 8,
	PHP_STRING_SIZE = 16,
	PHP_STRING_TEXT = 24,
	// zend_generator
	PHP_GENERATOR_FRAME = 56,
	PHP_GENERATOR_DELEGATOR_COUNT = 160,
	PHP_GENERATOR_DELEGATOR = 168,
	PHP_GENERATOR_PLACEHOLDER = 184,
};

// A frame with this flag was called from C.
#define PHP_CALL_TOP (1 << 17)

enum php_function_type {
	PHP_BUILT_IN = 1,
	PHP_USER_FUNCTION = 2,
	PHP_EVALUATED = 4,
};

// The name that BPF gives to a file's code outside any function.
#define PHP_MAIN "{main}"
