// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Probes as data: the plans that user space gives the BPF programs, and the calls that come back.
//
// No BPF is generated for a probe. Its spec is compiled to a plan, which one fixed interpreter,
// fetch.bpf.c, runs at each hit. A plan is a list of fetches: first one for each condition, then
// those of the items. A fetch is a straight run of steps, without jumps, on a very small machine:
//
//     value    64 bits: an integer, or the address of what is read next
//     length   64 bits: the size of a buffer that is about to be read
//     bytes    the fetch's output, which is added to the call's record
//
// A condition's fetch ends in a comparison, and if that fails the call is dropped. An item's ends
// with its bytes. Memory that cannot be read ends only that one fetch, whose status then says so. A
// condition that cannot be read does not hold.
//
// A fetch can stop at the call's entry and go on at its return. Its `value`, `length` and next step
// wait in the call's record meanwhile. STEP_DEFER asks for that, and it also happens when a page is
// not yet in memory, if the probe sees the return.
//
// For example, on x86-64, `syscall:read:buf,ret` with `--where 'fd == 3'` has three fetches:
//
//     fd == 3  REGISTER      size=rdi        value = the first argument
//              BITS          size=32         ...which is an unsigned int
//              COMPARE       size=ORDER_EQUAL operand=3
//              END                           (never reached)
//
//     buf      REGISTER      size=rdx        value = the third argument, count
//              LENGTH                        length = value
//              REGISTER      size=rsi        value = the second argument, buf
//              DEFER                         wait until the kernel has filled it
//              CHECK_RESULT  flag            give up if it failed, or cut length to its result
//              BUFFER        size=4096       bytes = `length` bytes at value, up to 4096
//              END
//
//     ret      DEFER
//              REGISTER      size=rax        value = the result
//              END           size=8 flag     bytes = value
//
// If read(3, buf, 100) gives "hello", the record's data has four `struct fetched`s: `buf` and `ret`
// as deferred at the entry, and then `buf` with 5 bytes and `ret` with 8. tests/unit/test_plan.c
// checks the steps above.
#pragma once

#include "bpf/records.h"

#define PROBE_LIMIT 2048
#define PROBES_AT_SITE_LIMIT 4
#define TAIL_CALLEE_LIMIT 16
#define FENTRY_SLOTS 8
// The most arguments that a function may have for fentry, in every kernel.
#define FENTRY_ARGUMENTS 6
#define TRACEPOINT_ARGUMENTS 12
// A number of bits that holds the number of any probe.
#define PROBE_NUMBER_BITS 12
#define SYSCALL_NUMBER_LIMIT 1024

#define FETCH_LIMIT 64
#define FETCH_STEP_LIMIT 48
// The most that one step reads: a string, or a piece of a structure.
#define STRING_LIMIT 4096
#define CALL_DATA_LIMIT (22 * 1024)
#define SNAPSHOT_BRANCH_LIMIT 32
#define SOCKET_ADDRESS_LIMIT 110 // the size of a `struct sockaddr_un`
#define LARGEST_ERRNO 4095

// The instruction set. `size`, `position`, `operand` and `flag` are the fields of `struct step`.
enum step_kind {
	// Ends an item's fetch. Its output is `size` bytes, or if that is 0, as many as the last
	// step gave. With `flag`, the output is value itself.
	STEP_END,
	// value = register number `size`, plus `operand`
	STEP_REGISTER,
	// value = `operand`
	STEP_CONSTANT,
	// value = the `size` bytes at value + `operand`. With `flag`, they go to length instead.
	// The higher bytes are undefined, so STEP_BITS follows a short load.
	STEP_LOAD,
	// value = `size` of its bits, from bit `position` up. With `flag`, the sign is extended.
	STEP_BITS,
	// length = value. With `flag`, only if that makes it less.
	STEP_LENGTH,
	// Ends the fetch as unreadable if the call returned an errno. With `flag`, it also cuts
	// length to the call's result.
	STEP_CHECK_RESULT,
	// Stops, and goes on when the call returns, with the registers of that moment.
	STEP_DEFER,
	// Writes value to bytes, at `position`. This gathers a structure that is in registers.
	STEP_PUT,
	// Copies `size` bytes from value + `operand` to bytes, at `position`. With `flag`, a
	// missing page is not waited for.
	STEP_COPY,
	// bytes = the C string at value + `operand`, cut to `size`. `flag` says that it is only for
	// a condition, and so takes none of the record's room for strings.
	STEP_STRING,
	// The same for an array of `size` characters, which need not have a NUL.
	STEP_CHARACTERS,
	// The same for the `length` bytes at value.
	STEP_BUFFER,
	// The same for the path of descriptor number value, or if `operand` is 1, of the kernel's
	// `struct file` at value.
	STEP_PATH,
	// bytes = the socket address at value + `operand`, without its padding. With `flag`, it has
	// `length` bytes; otherwise its family must tell.
	STEP_ADDRESS,
	// bytes = the kernel stack's addresses, leaf first
	STEP_KERNEL_STACK,
	// bytes = the latest branches, as the kernel's `struct perf_branch_entry`s
	STEP_BRANCHES,
	// Ends a condition. It holds if the order of value to `operand` is among those in `size`, a
	// set of `enum order`s. With `flag`, the two are signed.
	STEP_COMPARE,
	// Ends a condition. It holds if bytes match pattern number `position`, or with `flag`, if
	// they do not.
	STEP_MATCH,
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

// A pattern is a string or a glob, one token a character. Any other token is a byte that stands for
// itself.
enum {
	TOKEN_END = 0x100,
	TOKEN_ANY_BYTE,
	TOKEN_ANY_BYTES,
	TOKEN_IP_FAMILY, // the first byte of an IPv4 or IPv6 socket address
};

struct pattern {
	uint16_t tokens[PATTERN_SIZE];
};

enum stack_time {
	STACK_NEVER,
	STACK_AT_ENTRY,
	STACK_AT_RETURN, // used when a filter at the return may drop most calls
};

// With --between, a span is reported as one call of the probe that began it.
enum span_part {
	SPAN_NONE,
	SPAN_START,
	SPAN_END,
};

// A number that is summed, or counted in a histogram: what a fetch gives, or one of these.
enum {
	FETCH_OF_DURATION = FETCH_LIMIT,
	FETCH_OF_NOTHING,
};

struct amount {
	uint8_t fetch;
	bool is_signed;
};

// All plans are in one map, by the number of their probe, which counts from 1. Their steps are in
// another.
struct plan {
	uint32_t first_steps[FETCH_LIMIT]; // where each fetch begins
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
	uint8_t span_part; // enum span_part
	struct amount addend, measure; // of --sum and --histogram. Other fetches make the key.
};

// One instruction may matter to the probes in several ways: the only one of a short function is its
// entry and its return. A uprobe's cookie is the set of these roles, with the number of an entry's
// first probe in the low 16 bits. The program acts on them in this order.
enum role {
	// After a call of a function that may end in code that is not probed.
	ROLE_RETURN_SITE = 1 << 16,
	// After a jump to the function's entry that was not taken.
	ROLE_LOOP_EXIT = 1 << 17,
	ROLE_GO_ENTRY = 1 << 18,
	ROLE_ENTRY = 1 << 19,
	// A jump to the function's own entry, which begins no new call.
	ROLE_LOOP_JUMP = 1 << 20,
	ROLE_GO_RETURN = 1 << 21,
	ROLE_RETURN = 1 << 22,
};

// The top 8 bits of a breakpoint's cookie are the number of its file, or 0. They let the program
// note that a process in scope has the file mapped. A breakpoint may be there for that alone.
#define COOKIE_FILE_SHIFT 24
#define COOKIE_FILE_LIMIT 256

// Before Linux 5.15 a probe has no BPF cookie, so the program looks it up in a map, under this.
struct site_key {
	uint64_t address; // in the kernel, or an offset in a file
	uint64_t file_size;
};

// Added to the offset of a USDT probe's site, where a function may begin too.
#define SITE_KEY_OF_USDT (1ULL << 62)

enum fetch_status {
	FETCH_DONE,
	FETCH_CUT,
	FETCH_UNREADABLE,
	FETCH_NULL, // the pointer to a string was NULL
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
	CALL_ENTERED, // reported at its entry, as its return was not asked for
	CALL_RETURNED,
	CALL_LEFT, // its thread went on, without a return that the probes saw
	CALL_OPEN, // still running when its thread or the capture ended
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
	bool is_looping; // it is jumping back to its first instruction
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
	uint64_t period; // user space's count, as of the last call. The longest is of that period.
	uint64_t buckets[SUMMARY_BUCKETS];
};
