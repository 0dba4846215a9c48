// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Ruby on arm64, where YJIT's code keeps a frame pointer.
#pragma once

// Thread-local variables lie above the thread pointer.
#define RUBY_LOCALS_DIRECTION 1

#define RUBY_CONTEXT_SLOT 4 // that of x20 in a rule

#define ruby_is_leaving(next) false
#define ruby_find_rule(process, target, callee, rule) ((void)(rule))

// These two are given eight bytes of code and their address, and return 0 for any other code.

// The target of a `b`.
SHARED_INLINE uint64_t ruby_jump_target(uint64_t code, uint64_t address)
{
	return address % 4 == 0 && (code & 0xfc000000) == 0x14000000
		       ? address + (uint64_t)((int64_t)(code << 38) >> 36)
		       : 0;
}

// The variable of an `adrp` that is followed by an `ldr` of 32 bits, or by an `add`.
SHARED_INLINE uint64_t ruby_loaded_variable(uint64_t code, uint64_t address)
{
	uint64_t first = code & UINT32_MAX, second = code >> 32;
	uint64_t pages = (first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3);
	uint64_t scale = second >> 22 == 0x2e5 ? 4 : second >> 22 == 0x244;
	if (address % 4 || (first & 0x9f000000) != 0x90000000 || !scale)
		return 0;
	return (address & ~0xfffULL) + (uint64_t)((int64_t)(pages << 43) >> 31) +
	       scale * (second >> 10 & 0xfff);
}
