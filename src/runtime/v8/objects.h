// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The little that both BPF and user space read of V8's heap.
//
// A word there is a pointer if its lowest bit is set, and otherwise a small integer (a Smi) in its
// upper half. Each object begins with a pointer to its map, which has its type.
#pragma once

#include "bpf/digest.h"
#include "bpf/frame_step.h"
#include "runtime/v8/layout.h"

#define V8_NO_TYPE UINT16_MAX

SHARED_INLINE bool v8_is_pointer(uint64_t word)
{
	return word & 1;
}

SHARED_INLINE int32_t v8_smi(uint64_t word)
{
	return (int32_t)(word >> 32);
}

SHARED_INLINE uint64_t v8_field(const struct target *target, uint64_t object, uint64_t offset)
{
	return target_word(target, object - 1 + offset);
}

// When the collector has copied an object, it leaves the copy's address in place of the map.
SHARED_INLINE uint16_t v8_type(const struct v8_layout *layout, const struct target *target,
			       uint64_t object)
{
	uint64_t map = v8_is_pointer(object) ? v8_field(target, object, 0) : 0;
	if (map && !v8_is_pointer(map))
		map = target_word(target, map);
	uint16_t type;
	return v8_is_pointer(map) &&
			       target_read(target, map - 1 + layout->map_type, &type, sizeof(type))
		       ? type
		       : V8_NO_TYPE;
}

// Gives 0 for a function without a script, such as a builtin.
SHARED_INLINE uint64_t v8_script_of(const struct v8_layout *layout, const struct target *target,
				    uint64_t shared)
{
	uint64_t script = v8_field(target, shared, layout->shared_script);
	uint16_t type = v8_type(layout, target, script);
	if (layout->debug_info_type && type == layout->debug_info_type) {
		script = v8_field(target, script, layout->debug_info_script);
		type = v8_type(layout, target, script);
	}
	return type == layout->script_type ? script : 0;
}

// Each worker thread numbers its scripts anew, so this has the length of the source too, and the
// hash and length with which the name begins.
SHARED_INLINE uint64_t v8_script_identity(const struct v8_layout *layout,
					  const struct target *target, uint64_t script)
{
	uint64_t digest = digest_add(1, v8_field(target, script, layout->script_id) >> 32);
	uint64_t text = v8_field(target, script, layout->script_name);
	digest = digest_add(digest, v8_field(target, text, sizeof(uint64_t)));
	text = v8_field(target, script, layout->script_source);
	return digest_add(digest, (uint32_t)v8_field(target, text, layout->string_length));
}

// The identity of a SharedFunctionInfo's function, or 0.
SHARED_INLINE uint64_t v8_identity(const struct v8_layout *layout, const struct target *target,
				   uint64_t shared)
{
	uint64_t script = v8_script_of(layout, target, shared);
	if (!script)
		return 0;
	uint64_t digest = v8_script_identity(layout, target, script);
	// The number is the upper half of a word.
	return digest_add(digest, v8_field(target, shared, layout->shared_literal_id - 4U) >> 32) &
	       V8_ADDRESS_MASK;
}

// An instruction's address, with a digest of the aligned word that it is in. That tells it from
// other code that is put there later.
SHARED_INLINE uint64_t v8_mark_instruction(uint64_t address, uint64_t word)
{
	return (digest_add(1, word) & ~V8_ADDRESS_MASK) | (address & V8_ADDRESS_MASK);
}

// User space is woken for a check that it has not seen. This is mixed into the check of compiled
// code, so that a function's new code is read at once too.
SHARED_INLINE uint32_t v8_code_region(uint64_t instruction)
{
	return (uint32_t)(instruction >> 10);
}
