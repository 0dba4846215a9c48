#include "probe/types/convention.h"

#include "base/memory.h"
#include "probe/code/arch.h"

#define GAP_UNKNOWN "follows a parameter whose type is not fully described"

struct place convention_stack_slot(uint64_t *used, uint64_t size, uint64_t alignment)
{
	struct place place = { 0 };
	*used = (*used + alignment - 1) / alignment * alignment;
	place_add(&place, (struct piece){ 0, (uint32_t)size, PIECE_MEMORY, REGISTER_SP,
					  (int64_t)(CALL_PUSH_SIZE + *used) });
	*used += size;
	return place;
}

void convention_add_register(struct place *place, unsigned reg, uint64_t offset, uint64_t size)
{
	place_add(place, (struct piece){ (uint32_t)offset,
					 (uint32_t)(size - offset < WORD ? size - offset : WORD),
					 PIECE_VALUE, (uint8_t)reg, 0 });
}

// Anything this large is passed in memory, whatever it is made of.
static bool can_be_placed(struct type *type, struct scalar_array *ret_scalars)
{
	enum {
		LARGEST_IN_REGISTERS = 256
	};
	return type_load(type)->size > LARGEST_IN_REGISTERS || type->is_passed_by_reference ||
	       type_scalars(type, ret_scalars);
}

static void place_c(struct function *function)
{
	struct allocation used = { 0 };
	struct type *result = function->result.type;
	OWNED_ARRAY struct scalar_array result_scalars = { 0 };
	function_lose_places(function, GAP_UNKNOWN);
	if (result->kind != TYPE_OPAQUE) {
		if (!can_be_placed(result, &result_scalars))
			return;
		function->result.place = arch_place_result(&used, result, result_scalars);
	}
	array_each(parameter, function->parameters) {
		OWNED_ARRAY struct scalar_array scalars = { 0 };
		if (!can_be_placed(parameter->type, &scalars))
			return;
		parameter->place = arch_place_argument(&used, parameter->type, scalars);
	}
}

// Go gives each scalar a register of its own, or else puts the whole value on the stack. See
// src/cmd/compile/abi-internal.md in its source.
static bool place_in_go_registers(struct allocation *used, struct type *type, struct place *ret)
{
	OWNED_ARRAY struct scalar_array scalars = { 0 };
	struct allocation after = *used;
	struct place place = { 0 };
	if (!type_scalars(type, &scalars))
		return false;
	array_each(scalar, scalars) {
		bool is_float = scalar->type->kind == TYPE_FLOAT;
		if (scalar->is_in_array ||
		    (is_float ? after.floats++ >= arch_conventions.go_floats
			      : after.integers >= arch_conventions.go_integers))
			return false;
		if (is_float)
			place.gap = GAP_FLOAT;
		else
			convention_add_register(&place,
						arch_conventions.go_registers[after.integers++],
						scalar->bit_offset / 8,
						scalar->bit_offset / 8 + scalar->type->size);
	}
	*used = after;
	*ret = place;
	return true;
}

static void place_go(struct function *function)
{
	// Where a call pushes nothing, a word is left for the return address all the same.
	struct allocation used = { .stack = WORD - CALL_PUSH_SIZE };
	array_each(parameter, function->parameters)
		if (!place_in_go_registers(&used, parameter->type, &parameter->place))
			parameter->place = convention_stack_slot(&used.stack, parameter->type->size,
								 type_alignment(parameter->type));
	if (!place_in_go_registers(&(struct allocation){ 0 }, function->result.type,
				   &function->result.place))
		function->result.place = (struct place){ .gap = "is too large for registers" };
}

void convention_place(struct function *function)
{
	(function->is_go ? place_go : place_c)(function);
}
