// SPDX-License-Identifier: MIT OR GPL-2.0-only
#pragma once

#include "bpf/runtimes.h"

#define HOTSPOT_HEAP_LIMIT 4

// A field of one of HotSpot's structures, whose size may differ between versions.
struct hotspot_field {
	uint16_t offset, size;
};

// Where one Java process keeps its code.
struct hotspot_layout {
	// A heap is cut into segments. Its map has a byte for each, which says how far back to look
	// for the start of the block, or that the segment is free.
	struct hotspot_heap {
		uint64_t start, size, segment_map;
	} heaps[HOTSPOT_HEAP_LIMIT];
	uint64_t code_start_address, code_size; // of all the heaps, which adjoin
	uint64_t interpreter_start, interpreter_size;
	uint32_t segment_shift, block_header_size;

	// Of a CodeBlob. An address in one is a pointer if it has 8 bytes, and otherwise an offset.
	struct hotspot_field frame_size, frame_complete, code_start;
	// Of an nmethod, the CodeBlob of a compiled method.
	struct hotspot_field compile_id, deopt_handler, original_pc;
	uint16_t method_constant_part, constant_part_pool, constant_part_name;
	// A ConstantPool is followed by its entries.
	uint16_t pool_size, pool_class, class_name, symbol_length, symbol_text;
	uint8_t caller_sp_register; // as the interpreter is entered
};
ASSERT_IS_LAYOUT(struct hotspot_layout);

enum hotspot_note {
	HOTSPOT_INTERPRETED =
		1, // the subject is a Method, and the position the address of a bytecode
	HOTSPOT_BLOB, // the subject is a CodeBlob, and the position a frame as a stack holds it
};
