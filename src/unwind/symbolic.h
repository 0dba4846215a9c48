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

static inline bool fits_rule(const struct symbolic *value)
{
	return value->known && value->base != BASE_NONE &&
	       (int64_t)value->offset == (int32_t)value->offset &&
	       (int64_t)value->addend == (int32_t)value->addend;
}

static inline void rule_set_slot(struct unwind_rule *rule, unsigned slot, struct symbolic value)
{
	bool fits = fits_rule(&value) && !value.scale && !value.addend;
	bool is_same = !value.loaded && !value.offset && value.base == slot_register(slot);
	bool has_place = fits && !is_same;
	rule->place[slot] = !fits	   ? PLACE_UNKNOWN
			    : is_same	   ? PLACE_SAME
			    : value.loaded ? PLACE_MEMORY
					   : PLACE_VALUE;
	rule->base[slot] = has_place ? value.base : 0;
	rule->offset[slot] = has_place ? (int32_t)value.offset : 0;
}

// Returns whether the rule as a whole can then be followed.
static inline bool rule_set_cfa(struct unwind_rule *rule, const struct symbolic *cfa)
{
	rule->cfa_base = cfa->base;
	rule->cfa_index = cfa->index;
	rule->cfa_scale = cfa->scale;
	rule->cfa_loaded = cfa->loaded;
	rule->cfa_offset = (int32_t)cfa->offset;
	rule->cfa_addend = (int32_t)cfa->addend;
	return fits_rule(cfa) && cfa->base != BASE_CFA &&
	       rule->place[SLOT_RETURN_ADDRESS] != PLACE_UNKNOWN &&
	       rule->place[SLOT_SP] != PLACE_UNKNOWN;
}

// Makes the rule that finds `cfa`, and then the caller's value for each slot.
struct unwind_rule rule_from_symbolic(const struct symbolic *cfa,
				      const struct symbolic slots[SLOT_COUNT]);

// Describes a rule, as in "cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16]". The caller frees the text.
char *rule_describe(const struct unwind_rule *rule);
