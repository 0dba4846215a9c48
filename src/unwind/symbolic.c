#include "unwind/symbolic.h"

#include "base/memory.h"

bool symbolic_is_constant(struct symbolic value)
{
	return value.known && !value.loaded && value.base == BASE_NONE && !value.scale;
}

bool symbolic_equal(struct symbolic a, struct symbolic b)
{
	return a.known && b.known && a.loaded == b.loaded && a.base == b.base &&
	       a.index == b.index && a.scale == b.scale && a.offset == b.offset &&
	       a.addend == b.addend;
}

struct symbolic symbolic_add(struct symbolic a, struct symbolic b)
{
	if (symbolic_is_constant(b))
		return symbolic_plus(a, b.offset);
	if (symbolic_is_constant(a))
		return symbolic_plus(b, a.offset);

	struct symbolic sum = a.scale ? b : a, term = a.scale ? a : b;
	if (!term.scale)
		term = symbolic_multiply(term, symbolic_constant(1));
	if (!sum.known || !term.known || sum.loaded || term.loaded || sum.scale ||
	    term.base != BASE_NONE)
		return SYMBOLIC_UNKNOWN;
	sum.index = term.index;
	sum.scale = term.scale;
	sum.offset += term.offset;
	return sum;
}

struct symbolic symbolic_multiply(struct symbolic a, struct symbolic b)
{
	struct symbolic value = symbolic_is_constant(a) ? b : a;
	struct symbolic factor = symbolic_is_constant(a) ? a : b;
	if (symbolic_is_constant(value) && symbolic_is_constant(factor))
		return symbolic_constant(value.offset * factor.offset);
	if (!symbolic_is_constant(factor) || !factor.offset || factor.offset > UINT8_MAX ||
	    !value.known || value.loaded || value.scale || value.base >= REGISTER_COUNT)
		return SYMBOLIC_UNKNOWN;

	struct symbolic product = symbolic_constant(value.offset * factor.offset);
	product.index = value.base;
	product.scale = (uint8_t)factor.offset;
	return product;
}

struct unwind_rule rule_from_symbolic(const struct symbolic *cfa,
				      const struct symbolic slots[SLOT_COUNT])
{
	struct unwind_rule rule = { .kind = RULE_STEP };
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		rule_set_slot(&rule, slot, slots[slot]);
	return rule_set_cfa(&rule, cfa) ? rule : (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
}

static const char *base_name(uint8_t base)
{
	static const char *const names[] = { REGISTER_NAMES };
	return base < REGISTER_COUNT ? names[base] : "cfa";
}

static char *describe_step(const struct unwind_rule *rule)
{
	char *text =
		string_format("cfa=%s%s", rule->cfa_loaded ? "[" : "", base_name(rule->cfa_base));
	if (rule->cfa_scale)
		string_append(&text, "+%s*%u", base_name(rule->cfa_index), rule->cfa_scale);
	string_append(&text, "%+d%s", rule->cfa_offset, rule->cfa_loaded ? "]" : "");
	if (rule->cfa_addend)
		string_append(&text, "%+d", rule->cfa_addend);

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		const char *name = slot == SLOT_RETURN_ADDRESS
					   ? "ra"
					   : base_name((uint8_t)slot_register(slot));
		const char *base = base_name(rule->base[slot]);
		bool is_usual_sp =
			slot == SLOT_SP && rule->base[slot] == BASE_CFA && !rule->offset[slot];
		if (rule->place[slot] == PLACE_UNKNOWN)
			string_append(&text, " %s=?", name);
		else if (rule->place[slot] == PLACE_MEMORY)
			string_append(&text, " %s=[%s%+d]", name, base, rule->offset[slot]);
		else if (rule->place[slot] == PLACE_VALUE && !is_usual_sp)
			string_append(&text, " %s=%s%+d", name, base, rule->offset[slot]);
	}
	return text;
}

char *rule_describe(const struct unwind_rule *rule)
{
	static const char *const names[] = {
		[RULE_NO_CFI] = "none",
		[RULE_NO_ROW] = "none",
		[RULE_UNSUPPORTED] = "unsupported",
		[RULE_ROOT] = "root",
		[RULE_SIGNAL] = "signal",
		[RULE_CLONE] = "clone",
	};
	return rule->kind == RULE_STEP ? describe_step(rule) : string_copy(names[rule->kind]);
}
