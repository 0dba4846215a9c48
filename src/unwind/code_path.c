#include "unwind/code_path.h"

#include "unwind/arch.h"

struct code_path code_path_at(uint64_t offset)
{
	struct code_path path = { .offset = offset };
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		path.registers[number] = symbolic_register(number, 0);
	return path;
}

struct symbolic code_path_load(const struct code_path *path, struct symbolic address)
{
	for (unsigned i = path->store_count; i-- > 0;)
		if (symbolic_equal(path->stores[i].address, address))
			return path->stores[i].value;
	// Nothing has been saved below the stack pointer yet.
	if (address.base == REGISTER_SP && !address.loaded && (int64_t)address.offset < 0)
		return SYMBOLIC_UNKNOWN;
	return symbolic_load(address);
}

void code_path_store(struct code_path *path, struct symbolic address, struct symbolic value)
{
	bool is_on_stack = address.base == REGISTER_SP || address.base == REGISTER_FP;
	if (address.known && is_on_stack && path->store_count < STORE_LIMIT) {
		path->stores[path->store_count].address = address;
		path->stores[path->store_count++].value = value;
	}
}

void code_path_call(struct code_path *path)
{
	struct code_path before = *path;
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		path->registers[number] = SYMBOLIC_UNKNOWN;
	for (unsigned slot = SLOT_SP; slot < SLOT_COUNT; slot++)
		path->registers[slot_register(slot)] = before.registers[slot_register(slot)];
}

struct unwind_rule code_path_rule(struct code_path path)
{
	struct symbolic slots[SLOT_COUNT], below_cfa = symbolic_load(symbolic_cfa(-8ULL));
	struct symbolic return_address = arch_return(&path), sp = path.registers[REGISTER_SP];
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		slots[slot] = path.registers[slot_register(slot)];
	// A word on a stack whose address was itself loaded can only be found through the CFA.
	bool is_popped = REGISTER_RETURN_ADDRESS == REGISTER_PC;
	slots[SLOT_RETURN_ADDRESS] = sp.loaded && is_popped ? below_cfa : return_address;
	slots[SLOT_SP] = symbolic_cfa(0);
	return rule_from_symbolic(&sp, slots);
}
