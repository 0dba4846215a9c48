// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Probes as data: the plans that user space gives the BPF programs, and the calls that come back.
#pragma once

#include "bpf/records.h"

#define PROBE_LIMIT 2048
#define PROBES_AT_SITE_LIMIT 4
#define TAIL_CALLEE_LIMIT 16
#define FENTRY_SLOTS 8
// The most arguments that a function may have for fentry, in every kernel.
#define FENTRY_ARGUMENTS 6
#define SYSCALL_NUMBER_LIMIT 1024

#define FETCH_LIMIT 64
#define FETCH_STEP_LIMIT 48
// The most that one step reads: a string, or a piece of a structure.
#define STRING_LIMIT 4096
#define CALL_DATA_LIMIT (22 * 1024)
#define SNAPSHOT_BRANCH_LIMIT 32
#define LARGEST_ERRNO 4095

// A fetch is a run of steps on two variables, `value` and `length`. It gives bytes or a verdict.
enum step_kind {
	STEP_END, // there are `size` bytes, unless that is 0; with `flag`, they are value
	STEP_REGISTER, // value = register number `size` + operand
	STEP_CONSTANT, // value = operand
	STEP_LOAD, // value, or with `flag` length, = the `size` bytes at value + operand
	STEP_BITS, // value = `size` of its bits from bit `position` on; signed if `flag`
	STEP_LENGTH, // length = value
	STEP_CHECK_RESULT, // unreadable if the call failed; with `flag`, length is at most the
			   // result
	STEP_DEFER, // goes on when the call returns, with the registers of that moment
	STEP_PUT, // bytes[position...] = value
	STEP_COPY, // bytes[position...] = the `size` bytes at value + operand; only tried once if
		   // `flag`
	STEP_STRING, // bytes = the string at value + operand, cut to `size`; for a condition if
		     // `flag`
	STEP_CHARACTERS, // the same in an array of `size` bytes, whose end is the string's
	STEP_BUFFER, // the same for the `length` bytes at value
	STEP_KERNEL_STACK, // bytes = addresses, leaf first
	STEP_BRANCHES, // bytes = the kernel's `struct perf_branch_entry`s
	STEP_COMPARE, // passes if value's order to operand is in the set `size`; signed if `flag`
	STEP_MATCH, // passes if the bytes match pattern number `position`, or with `flag`, do not
};

enum order {
	ORDER_LESS = 1 << 0,
	ORDER_EQUAL = 1 << 1,
	ORDER_GREATER = 1 << 2,
	ORDER_OVERLAPS = 1 << 3, // the two have a bit in common
};

struct step {
	uint8_t kind; // enum step_kind
	bool flag;
	uint16_t size;
	uint32_t position;
	int64_t operand;
};

#define PATTERN_SIZE 256

// Any other token is a byte that stands for itself.
enum {
	TOKEN_END = 0x100,
	TOKEN_ANY_BYTE,
	TOKEN_ANY_BYTES,
};

struct pattern {
	uint16_t tokens[PATTERN_SIZE];
};

enum stack_time {
	STACK_NEVER,
	STACK_AT_ENTRY,
	STACK_AT_RETURN, // when most calls may not be wanted
};

// Probes are numbered from 1.
struct plan {
	uint32_t first_steps[FETCH_LIMIT];
	uint8_t fetch_count;
	uint8_t condition_count; // these fetches come first
	uint16_t string_room; // what the other fetches leave of CALL_DATA_LIMIT
	uint16_t site; // the first probe at the same place
	uint16_t next; // the next one there, or 0
	uint16_t tail_callees[TAIL_CALLEE_LIMIT]; // the sites of functions that it jumps to
	int32_t stub_distance; // from its entry to its stub in the PLT of its own file, or 0
	uint64_t least_duration_ns;
	uint8_t stack_time; // enum stack_time
	uint8_t result_bits; // if a result from -4095 to -1 is an error; else 0
	bool site_takes_kernel_stack;
	bool reports_return; // rather than the entry
	bool sees_return; // so a read that met a missing page can be tried again
	bool filters_at_return;
	bool loops_to_entry;
};

// What a uprobe's instruction is to the probes, in the order that these happen. Its cookie is the
// set of them, with the first probe of an entry in the low bits.
enum role {
	ROLE_RETURN_SITE =
		1 << 16, // after a call of a function that may end in code that is not probed
	ROLE_LOOP_EXIT = 1 << 17, // after a jump to the function's entry that was not taken
	ROLE_GO_ENTRY = 1 << 18,
	ROLE_ENTRY = 1 << 19,
	ROLE_LOOP_JUMP = 1 << 20,
	ROLE_GO_RETURN = 1 << 21,
	ROLE_RETURN = 1 << 22,
};

// Finds the cookie on a kernel that keeps none.
struct site_key {
	uint64_t address; // in the kernel, or an offset in a file
	uint64_t file_size;
};

enum fetch_status {
	FETCH_DONE,
	FETCH_CUT,
	FETCH_UNREADABLE,
	FETCH_NULL, // a pointer to a string that is none
	FETCH_DEFERRED, // its bytes are `value` and `length`
};

// Comes before the bytes of a fetch, which are padded to a multiple of 8. Of several for one fetch,
// the last counts.
struct fetched {
	uint8_t fetch;
	uint8_t status; // enum fetch_status
	uint16_t size;
	uint32_t step; // where a deferred one goes on
};

SHARED_INLINE uint32_t fetched_span(uint32_t size)
{
	return sizeof(struct fetched) + ((size + 7) & ~7U);
}

enum call_state {
	CALL_ENTERED, // and its return was not asked for
	CALL_RETURNED,
	CALL_LEFT, // its thread went on, without a return that the probes saw
	CALL_OPEN, // when its thread or the capture ended
};

struct call_record {
	struct record_header header;
	uint64_t start_ns, end_ns;
	uint64_t entry_pc, return_address; // of a user function
	uint64_t stack_id; // or 0
	uint32_t exec_id;
	uint16_t probe;
	uint16_t size; // of `data`, with which the record ends
	uint16_t string_room;
	uint8_t state; // enum call_state
	bool has_deferred;
	bool is_muted; // kept only so that a later hit is not taken for another call's
	bool is_looping; // to its first instruction
	// With slack, since the verifier adds the bounds of an offset and of a size.
	uint8_t data[CALL_DATA_LIMIT + STRING_LIMIT + 64] __attribute__((aligned(8)));
};

// A call waits for its return in a map, in as many chunks as its record needs.
#define CALL_CHUNK_SIZE 256
#define CALL_CHUNK_COUNT 16384
// Calls share a frame if there are several probes at one site, or one function jumps to another.
#define CALLS_IN_FRAME_LIMIT 8

struct call_key {
	uint64_t process_start_ns;
	uint64_t owner; // the task, or a goroutine
	uint64_t frame; // the stack pointer at entry, or whatever else is the same at the return
	uint32_t position; // among the calls of that frame
	uint32_t chunk;
};

SHARED_INLINE uint64_t call_record_size(const struct call_record *call)
{
	return __builtin_offsetof(struct call_record, data) + call->size;
}

// Bucket N counts durations from 2^N to under 2^(N+1) nanoseconds.
#define SUMMARY_BUCKETS 48

struct call_summary {
	uint64_t calls, errors;
	uint64_t total_ns, longest_ns;
	uint64_t buckets[SUMMARY_BUCKETS];
};
