// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where Ruby keeps things, on any 64-bit machine. The names in brackets are those of its sources.
#pragma once

#include "bpf/frame_step.h"
#include "bpf/script_records.h"

// What differs between builds.
struct ruby_layout {
	// Link-time addresses. The second is of a class that is known to have a name.
	uint64_t symbols, named_class;
	uint16_t version; // such as 301 for 3.1
	uint16_t thread_context, frame_size, body_lines;
	uint16_t class_name, class_attached; // 0 if a class has no such fields
	uint16_t singleton_flag, last_operator;
};

ASSERT_IS_LAYOUT(struct ruby_layout);

// What a step through YJIT's code needs to know of a process.
struct ruby_process {
	uint64_t code_start, code_size; // of Ruby itself
	uint16_t thread_context;
	bool has_perf_map;
};

ASSERT_IS_LAYOUT(struct ruby_process);

// The start of an execution context (rb_execution_context_t), of which each fiber has one.
struct ruby_context {
	uint64_t stack, stack_words;
	uint64_t frame; // the innermost. Its callers follow it, up to the end of the stack
};

#define RUBY_CONTEXT_THREAD 48

// Whether `address` is that of the execution context which its thread is running.
SHARED_INLINE bool ruby_is_context(const struct target *target, uint64_t address,
				   uint16_t thread_context)
{
	// A read that faults is slow, so small numbers are not tried.
	uint64_t thread = address >> 16 ? target_word(target, address + RUBY_CONTEXT_THREAD) : 0;
	return thread >> 16 && target_word(target, thread + thread_context) == address;
}

// In a function's name as BPF sends it, one of these ends the name of the class.
#define RUBY_INSTANCE_METHOD '\1'
#define RUBY_SINGLETON_METHOD '\2'

// A function's lines are sent as this header, an index, and entries that each begin with a line.
// The index (succ_index_table) counts the entries that begin at or before each word of bytecode.
struct ruby_lines {
	uint32_t entry_count, index_size;
};

#define RUBY_LINE_ENTRY_SIZE 12
#define RUBY_NO_POSITION UINT32_MAX

// The index has a count of 7 bits for each of the first positions, and then blocks.
#define RUBY_COUNTS_IN_WORD 9
#define RUBY_COUNTED_POSITIONS 54
#define RUBY_BLOCK_POSITIONS 512

struct ruby_index_block {
	uint32_t count_before, unused[3];
	uint64_t begins_entry[RUBY_BLOCK_POSITIONS / 64]; // a bit for each position
};
