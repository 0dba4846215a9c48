// A value in terms of a frame's registers, in the forms that a rule can hold. DWARF expressions and
// machine code are both run on such values to make rules.
#pragma once

#include "unwind/rule.h"

#define BASE_NONE 0xfe

// base + index * scale + offset; or, if loaded, the word there plus the addend.
struct symbolic {
	bool known;
	bool loaded;
	uint8_t base; // a register, BASE_CFA or BASE_NONE
	uint8_t index;
	uint8_t scale;
	uint64_t offset;
	uint64_t addend;
};

#define SYMBOLIC_UNKNOWN ((struct symbolic){ .known = false })

static inline struct symbolic symbolic_constant(uint64_t value)
{
	return (struct symbolic){ .known = true, .base = BASE_NONE, .offset = value };
}

static inline struct symbolic symbolic_cfa(uint64_t offset)
{
	return (struct symbolic){ .known = true, .base = BASE_CFA, .offset = offset };
}

static inline struct symbolic symbolic_register(uint64_t number, uint64_t offset)
{
	return (struct symbolic){ .known = number < REGISTER_COUNT,
				  .base = (uint8_t)number,
				  .offset = offset };
}

static inline struct symbolic symbolic_plus(struct symbolic value, uint64_t constant)
{
	*(value.loaded ? &value.addend : &value.offset) += constant;
	return value;
}

static inline struct symbolic symbolic_load(struct symbolic address)
{
	address.known &= !address.loaded;
	address.loaded = true;
	return address;
}

bool symbolic_is_constant(struct symbolic value);
bool symbolic_equal(struct symbolic a, struct symbolic b);
struct symbolic symbolic_add(struct symbolic a, struct symbolic b);
struct symbolic symbolic_multiply(struct symbolic a, struct symbolic b);

// Makes the rule that finds `cfa`, and then the caller's value for each slot.
struct unwind_rule rule_from_symbolic(const struct symbolic *cfa,
				      const struct symbolic slots[SLOT_COUNT]);

// Describes a rule, as in "cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16]". The caller frees the text.
char *rule_describe(const struct unwind_rule *rule);
