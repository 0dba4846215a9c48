// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Totals by key: the table in which the kernel counts calls, and what it tells user space of it.
//
// A key may be kilobytes of strings and stacks, so the table holds only a digest of it. The first
// call with each key also goes through the ring, as an example, with that digest after its values.
// User space words the example as it would any call, and so learns what the entry stands for. Every
// later call only adds to the entry. With `--by filename`:
//
//     openat("a")   new entry 0x51c2...: count 1     RECORD_CALL filename="a", 0x51c2...
//     openat("b")   new entry 0x07e9...: count 1     RECORD_CALL filename="b", 0x07e9...
//     openat("a")       entry 0x51c2...: count 2
//
// The digest is the whole 256-bit state of SipHash-1, begun from a random seed, so a traced program
// cannot make two keys meet. One key may well have several entries, such as one for each bucket of
// its histogram. User space adds up those that read the same.
#pragma once

#include "bpf/plan.h"

#define KEY_DIGEST_WORDS 4

struct total_key {
	uint64_t digest[KEY_DIGEST_WORDS];
	uint16_t probe;
	uint8_t bucket; // of the histogram, or NO_BUCKET
	bool has_addend; // the value to be summed could be read
	// User space raises this to have new entries made, so that it can remove the old ones.
	uint32_t generation;
};

struct total {
	uint64_t count, sum;
	uint64_t has_example; // the ring had room for one
};

// Follows the values of each call that is sent while totals are kept.
struct total_label {
	struct total_key key;
	char comm[TASK_NAME_SIZE];
	uint64_t is_counted; // if not, the kernel could not work out its key, and has left it out
};

// A user stack that the kernel can walk to its end is sent once, and then serves every call that
// has it. Its id is its digest, with this bit set.
#define STACK_IS_SHARED (1ULL << 63)
// Calls whose stacks found no room in the ring are still counted, under an id that no stack has.
#define STACK_WAS_LOST STACK_IS_SHARED

// A histogram has a bucket for zero, then one for each power of two, and their mirror images below:
//
//     bucket   ...   61        62        63       64      65      66      ...   128
//     holds    ...   -4 to -3  -2        -1       0       1       2 to 3  ...   2^63 and up
#define BUCKET_OF_ZERO 64
#define BUCKET_COUNT 129
#define NO_BUCKET 0xff

// How many bits a number needs. It has no branches, which would multiply the verifier's work.
SHARED_INLINE uint64_t significant_bits(uint64_t number)
{
	uint64_t bits = 0;
	for (uint64_t step = 32; step; step /= 2) {
		uint64_t negated = -(number >> step);
		__asm__("" : "+r"(negated));
		uint64_t shift = (uint64_t)((int64_t)negated >> 63) & step;
		number >>= shift;
		bits += shift;
	}
	return bits + number;
}

SHARED_INLINE uint8_t bucket_of(uint64_t value, bool is_signed)
{
	return (uint8_t)(is_signed && (int64_t)value < 0
				 ? BUCKET_OF_ZERO - 1 - significant_bits(~value)
				 : BUCKET_OF_ZERO + significant_bits(value));
}
