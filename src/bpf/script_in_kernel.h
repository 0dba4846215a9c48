// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What script.h needs in BPF, where the thread being read is the current one.
#pragma once

#include "bpf/stack.h"

typedef uint32_t script_lane;

// The verifier checks a global function only once.
#define SCRIPT_ENTRY __noinline
#define SCRIPT_FUNCTION __noinline

DEFINE_SCRATCH(script, struct script)

// The digests of the functions that were last described, each in the slot that its low bits choose.
#define SENT_CODE_SLOTS 32768
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_CODE_SLOTS);
	__type(key, uint32_t);
	__type(value, uint64_t);
} sent_codes __weak SEC(".maps");

#define script_target(script) ((void)(script), NULL)

// Zeroes `ret` on failure.
static __always_inline bool script_copy(const struct script *script __attribute__((unused)),
					void *ret, uint64_t size, uint64_t address)
{
	return !bpf_probe_read_user(ret, size, (void *)address);
}

// Returns the size with the NUL, or less than 1 on failure.
#define script_copy_text(script, ret, limit, address) \
	((void)(script), bpf_probe_read_user_str(ret, limit, (void *)(address)))

static __always_inline uint64_t *script_code_slot(uint64_t code)
{
	return bpf_map_lookup_elem(&sent_codes, &(uint32_t){ code % SENT_CODE_SLOTS });
}

static __always_inline bool script_code_is_known(uint64_t code)
{
	uint64_t *slot = script_code_slot(code);
	return slot && *slot == code;
}

static __always_inline void script_deliver_code(struct script *script, uint64_t size)
{
	struct script_code_record *record = &script->code;
	uint64_t *slot = script_code_slot(record->code);
	// A name whose page was missing may be there the next time.
	if (ring_has_room_for_bulk() && ring_send(record, size, false) && slot && record->name.size)
		*slot = record->code;
}
