// An unwind rule says how to get from one frame to its caller. Shared with the BPF programs.
//
// It is a row of DWARF CFI in a fixed size. It gives the canonical frame address (CFA), normally
// the stack pointer before the call, and has a "slot" for each register that a walk tracks, which
// says where the caller's value is. After `push %rbp` on x86-64, for example, the rule is
//
//   cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16]
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include ARCH_HEADER(unwind)

#define SHARED_INLINE static inline __attribute__((always_inline))

enum rule_kind {
	RULE_NO_CFI, // nothing describes this address; a rule may yet be recovered from the code
	RULE_NO_ROW, // nothing describes it, and recovery failed
	RULE_UNSUPPORTED,
	RULE_ROOT, // the outermost frame
	RULE_SIGNAL, // the signal-return trampoline: the kernel's signal frame has every register
	RULE_STEP,
	RULE_CLONE, // just after the clone system call: the root in the child, a step in the parent
};

// See unwind/quirks.h.
enum rule_quirk {
	QUIRK_NONE,
	QUIRK_JIT, // generated code, which is taken to keep a frame pointer
	QUIRK_V8_BUILTIN, // the same, but many of these have no frame
	QUIRK_INJECTED, // Go's signal handler made it look as if this function had been called
	QUIRK_MOVING_STACK, // Go's call into C
	QUIRK_FIBER_END, // the code that a fiber's first function returns to, which called nothing
};

enum place_kind {
	PLACE_SAME,
	PLACE_UNKNOWN,
	PLACE_MEMORY, // saved at base + offset
	PLACE_VALUE, // equal to base + offset
};

// As a base, stands for the frame's canonical frame address.
#define BASE_CFA 0xff

enum {
	SLOT_RETURN_ADDRESS,
	SLOT_SP,
	SLOT_FP,
};

SHARED_INLINE unsigned slot_register(unsigned slot)
{
	switch (slot) {
	case SLOT_RETURN_ADDRESS:
		return REGISTER_RETURN_ADDRESS;
	case SLOT_SP:
		return REGISTER_SP;
	case SLOT_FP:
		return REGISTER_FP;
	default:
		return arch_slot_register(slot);
	}
}

// Rules are compared and hashed as bytes, so this has no padding and unused fields are zero.
struct unwind_rule {
	uint8_t kind; // enum rule_kind
	bool recovered; // worked out from the code, not read from CFI

	// CFA = base + index * scale + offset; or, if loaded, the word there plus the addend.
	uint8_t cfa_base;
	uint8_t cfa_index;
	uint8_t cfa_scale;
	bool cfa_loaded;
	uint8_t quirk; // enum rule_quirk
	uint8_t unused;
	int32_t cfa_offset;
	int32_t cfa_addend;

	// Where the caller's value of each slot's register is.
	uint8_t place[SLOT_COUNT]; // enum place_kind
	uint8_t base[SLOT_COUNT];
	int32_t offset[SLOT_COUNT];
};

// The caller's frame pointer, and then the return address.
#define FRAME_RECORD_SIZE 16

// A rule for a function that has saved nothing on the stack. The callee-saved registers other than
// the frame pointer are unknown, since Go and JIT code do not preserve them.
static inline struct unwind_rule rule_without_saves(uint8_t cfa_base, int32_t cfa_offset)
{
	struct unwind_rule rule = { .kind = RULE_STEP,
				    .cfa_base = cfa_base,
				    .cfa_offset = cfa_offset };
	for (unsigned slot = SLOT_FP + 1; slot < SLOT_COUNT; slot++)
		rule.place[slot] = PLACE_UNKNOWN;
	rule.place[SLOT_SP] = PLACE_VALUE;
	rule.base[SLOT_SP] = BASE_CFA;
	if (CALL_PUSH_SIZE) {
		rule.place[SLOT_RETURN_ADDRESS] = PLACE_MEMORY;
		rule.base[SLOT_RETURN_ADDRESS] = BASE_CFA;
		rule.offset[SLOT_RETURN_ADDRESS] = -CALL_PUSH_SIZE;
	}
	return rule;
}

// Makes the rule restore the frame pointer and return address from a record at CFA + `offset`.
static inline void rule_add_frame_record(struct unwind_rule *rule, int32_t offset)
{
	rule->place[SLOT_FP] = rule->place[SLOT_RETURN_ADDRESS] = PLACE_MEMORY;
	rule->base[SLOT_FP] = rule->base[SLOT_RETURN_ADDRESS] = BASE_CFA;
	rule->offset[SLOT_FP] = offset;
	rule->offset[SLOT_RETURN_ADDRESS] = offset + FRAME_RECORD_SIZE / 2;
}

static inline struct unwind_rule rule_of_generated_code(enum rule_quirk quirk)
{
	struct unwind_rule rule = rule_without_saves(REGISTER_FP, FRAME_RECORD_SIZE);
	rule_add_frame_record(&rule, -FRAME_RECORD_SIZE);
	rule.quirk = quirk;
	return rule;
}
